"""Where the package's folders are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the two folders inside the package; a checkout has them at its root.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
MIGRATIONS = _ROOT / "migrations"
TEMPLATES = _ROOT / "templates"
