"""The account of a batch: nothing is dropped in silence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

OUTCOMES = {
    "new": "new",
    "updated": "updated",
    "corrected": "corrected",
    "known": "already known",
    "incomplete": "incomplete",
    "excluded": "excluded",
    "filtered_out": "filtered out",
    "empty": "empty",
    "erased": "erased earlier",
}


@dataclass
class Receipt:
    rows_read: int = 0
    rows: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))
    """What became of each row; these sum to `rows_read`."""
    observations: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))
    """The same by id, which differs where an id has several rows."""
    ignored_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    batch: int | None = None
    """The number of its event in the audit trail; None for a dry run."""
    head: str | None = None
    """The chain head at that event."""

    def sentence(self) -> str:
        parts = [f"{self.rows[key]:,} {words}" for key, words in OUTCOMES.items() if self.rows[key] or key == "new"]
        text = f"{self.rows_read:,} {'row' if self.rows_read == 1 else 'rows'} read: {', '.join(parts)}."
        by_id = {key: count for key, count in self.observations.items() if count}
        if any(self.rows[key] != count for key, count in by_id.items()):
            text += f" By id: {', '.join(f'{count:,} {OUTCOMES[key]}' for key, count in by_id.items())}."
        return text


def first_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
