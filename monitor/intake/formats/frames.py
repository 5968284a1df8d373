"""Data that are already in Python: a mapping of columns, a data frame, or a list of rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from monitor.errors import BadArgument
from monitor.intake.tables import Table, Wanted, from_columns
from monitor.intake.uploads import UNNAMED, listed


def read(data: Any, wanted: Wanted) -> Table:
    if isinstance(data, Sequence) and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    try:
        pairs = data.items() if hasattr(data, "items") else ((name, data[name]) for name in data.columns)
        return from_columns(UNNAMED, [(name, _listed(cells)) for name, cells in pairs], wanted)
    except (AttributeError, TypeError):
        raise BadArgument("data", "give paths, a mapping of columns, a list of rows, or a data frame.") from None


def _listed(cells: Any) -> list[Any]:
    if isinstance(cells, str):
        raise TypeError
    return listed(cells)
