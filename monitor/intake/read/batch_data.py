"""What a batch is sent as: files, or columns that are already in Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from monitor.errors import BadArgument
from monitor.intake.uploads import Upload, listed, read_paths

Column = tuple[Any, Sequence[Any]]
"""A name and its cells. Columns are kept as pairs because a data frame may have two of one name."""


class DataFrame(Protocol):
    """A table of pandas or Polars, neither of which need be installed."""

    @property
    def columns(self) -> Any: ...


_Path = str | os.PathLike[str]
GivenData = _Path | Sequence[_Path | Upload] | Sequence[Mapping[str, Any]] | Mapping[str, Any] | DataFrame
"""What a user may give as data: paths, rows, a mapping of columns, or a data frame."""


@dataclass(frozen=True)
class BatchData:
    uploads: Sequence[Upload] = ()
    columns: Sequence[Column] | None = None
    """A table that came in no file, such as an observation that was typed in."""
    is_typed: bool = False

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]]) -> "BatchData":
        """A cell is blank where its row lacks a key that another row has."""
        names = dict.fromkeys(name for row in rows for name in row)
        return cls(columns=[(name, [row.get(name) for row in rows]) for name in names])


def read_data(given: Any) -> BatchData:
    """Work out what a user gave `monitor.analyze`: paths, rows, a mapping of columns, or a data frame.

    Only the public functions guess like this. Everything else builds the `BatchData` that it means.
    """
    if isinstance(given, str | os.PathLike):
        return BatchData(read_paths([given]))
    if _is_list_of(given, Mapping):
        return BatchData.from_rows(given)
    if _is_list_of(given, str | os.PathLike):
        return BatchData(read_paths(given))
    if _is_list_of(given, Upload):
        return BatchData(given)
    try:
        return BatchData(columns=_columns_of(given))
    except (AttributeError, TypeError):
        raise BadArgument("data", "give paths, a mapping of columns, a list of rows, or a data frame.") from None


def _is_list_of(given: Any, kind: Any) -> bool:
    return isinstance(given, Sequence) and all(isinstance(item, kind) for item in given)


def _columns_of(table: Any) -> list[Column]:
    # A mapping and a pandas frame have `items`. A Polars frame has only `columns`.
    pairs = table.items() if hasattr(table, "items") else ((name, table[name]) for name in table.columns)
    columns: list[Column] = []
    for name, cells in pairs:
        if isinstance(cells, str):
            raise TypeError("Text is one cell, and not a column of letters.")
        columns.append((name, listed(cells)))
    return columns
