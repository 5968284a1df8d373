"""A table that a test offers of its own, such as the models that an ANOVA compares."""

from typing import Literal

from monitor.results.base import Answer


class Column(Answer):
    heading: str
    kind: Literal["text", "count", "number", "probability", "log_bf"]
    """How its cells are shown. A `log_bf` is the natural logarithm of a Bayes factor, which a page shows unlogged."""


class Table(Answer):
    title: str
    caption: str
    columns: list[Column]
    rows: list[list[str | int | float | None]]
    """Each has a cell for each column, and the first cell names the row. None is a value that cannot be given."""
