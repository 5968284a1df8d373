"""What changed between two versions of a protocol, and carrying one person's changes over to a newer version.

Protocols are given as their `as_dict`.
"""

import json
from typing import Any

Table = dict[str, Any]
Path = tuple[str, ...]

# A setting is a key of a section or of a hypothesis, or one whole condition, range, recoding or measure.
_DEEPEST = 3


def describe_changes(old: Table, new: Table) -> list[str]:
    """A line for each setting that differs, such as "stopping.max_n: from 100 to 200"."""
    before = _settings(old)
    after = _settings(new)
    return [
        f"{'.'.join(path)}: from {_spelt(before.get(path))} to {_spelt(after.get(path))}"
        for path in before | after
        if before.get(path) != after.get(path)
    ]


def carry_over(start: Table, edited: Table, newer: Table) -> Table:
    """`newer`, with the changes that lead from `start` to `edited`. Where both changed a setting, the edit wins."""
    before = _settings(start)
    after = _settings(edited)
    changed = {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}

    settings = _settings(newer) | changed
    # A formula and a table of conditions cannot be merged, so there the edit stands whole.
    present = [path for path, value in settings.items() if value is not None]
    for clash in {path[:-1] for path in present}.intersection(present):
        settings = {path: value for path, value in settings.items() if path[: len(clash)] != clash}
        settings |= {path: value for path, value in after.items() if path[: len(clash)] == clash}

    merged: Table = {}
    for path, value in settings.items():
        if value is not None:
            table = merged
            for key in path[:-1]:
                table = table.setdefault(key, {})
            table[path[-1]] = value

    # If one side removed a hypothesis that the other changed, only parts of it are left. The edit decides.
    own = _by_name(edited)
    hypotheses = [kept if "test" in kept else own.get(name) for name, kept in merged.get("hypotheses", {}).items()]
    merged["hypotheses"] = list(filter(None, hypotheses)) or edited["hypotheses"]
    return merged


def _by_name(protocol: Table) -> Table:
    return {hypothesis.get("name", "main"): hypothesis for hypothesis in protocol["hypotheses"]}


def _settings(protocol: Table) -> dict[Path, Any]:
    return _flattened(protocol | {"hypotheses": _by_name(protocol)}, ())


def _flattened(value: Any, path: Path) -> dict[Path, Any]:
    if not isinstance(value, dict) or len(path) == _DEEPEST:
        return {path: value}
    found: dict[Path, Any] = {}
    for key, inner in value.items():
        found |= _flattened(inner, (*path, key))
    return found


def _spelt(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
