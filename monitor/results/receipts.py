"""The account of a batch, in which nothing is dropped in silence."""

from monitor.results.base import Answer


class Receipt(Answer):
    """What became of each row of a batch."""

    rows_read: int
    rows: dict[str, int]
    """How many rows were `new`, `known`, `excluded` and so on. These sum to `rows_read`."""
    observations: dict[str, int]
    """The same by id, which differs where an id has several rows."""
    ignored_columns: list[str]
    notes: list[str]
    batch: int | None
    """The number of its event in the audit trail; None if it was not stored."""
    head: str | None
    """The head of the audit chain at that event."""
