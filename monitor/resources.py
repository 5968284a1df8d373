"""Where the package's folders are, and how it treats memory during large jobs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the two folders inside the package; a checkout has them at its root.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
MIGRATIONS = _ROOT / "migrations"
TEMPLATES = _ROOT / "templates"


@contextmanager
def bulk_work() -> Iterator[None]:
    """Pause the cycle collector, which would spend a third of a large batch's time finding no cycles."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
