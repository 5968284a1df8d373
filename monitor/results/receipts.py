"""The account of a batch, in which nothing is dropped in silence."""

from monitor.results.base import Answer

ROW_OUTCOMES = {
    "new": "new",
    "updated": "updated",
    "corrected": "corrected",
    "known": "already known",
    "incomplete": "incomplete",
    "excluded": "excluded",
    "filtered_out": "filtered out",
    "empty": "empty",
    "erased": "erased earlier",
    "held": "held for review",
}
"""What can become of a row: its key in a receipt, and its words."""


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

    @classmethod
    def empty(cls) -> "Receipt":
        return cls(
            rows_read=0,
            rows=dict.fromkeys(ROW_OUTCOMES, 0),
            observations=dict.fromkeys(ROW_OUTCOMES, 0),
            ignored_columns=[],
            notes=[],
            batch=None,
            head=None,
        )

    def sentence(self) -> str:
        return counts_in_words(self.rows_read, self.rows, self.observations)


def counts_in_words(rows_read: int, rows: dict[str, int], observations: dict[str, int]) -> str:
    """Say what became of the rows, and of the ids too if that differs."""
    by_row = [f"{rows[key]:,} {words}" for key, words in ROW_OUTCOMES.items() if rows[key] or key == "new"]
    text = f"{rows_read:,} {'row' if rows_read == 1 else 'rows'} read: {', '.join(by_row)}."
    by_id = {key: count for key, count in observations.items() if count}
    if any(rows[key] != count for key, count in by_id.items()):
        text += f" By id: {', '.join(f'{count:,} {ROW_OUTCOMES[key]}' for key, count in by_id.items())}."
    return text
