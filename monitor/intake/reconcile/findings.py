"""What laying an id's new rows over its record can turn up."""

from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.intake.reconcile.pieces import Piece

GIVE_A_REASON = "If this is a correction, send it again with a reason."


class Change(NamedTuple):
    """Something stored that a piece contradicts. Taking it is a correction."""

    piece: Piece
    complaint: str
    remedy: str = GIVE_A_REASON
    row: int | None = None
    """In the piece's table."""
    column: str | None = None
    stored: str | None = None
    value: str | None = None
    only_if_counted: bool = False
    """A plain value that has played no part in the analysis so far may change freely."""


@dataclass
class Findings:
    changes: list[Change] = field(default_factory=list)
    conflicts: list[Change] = field(default_factory=list)
    """These refuse the batch, with or without a reason."""
    older_copies: list[Piece] = field(default_factory=list)
    other_rows: list[Piece] = field(default_factory=list)
    """Pieces that fail `where`, and were not taken for the stored trials."""
    lacks_sessions: bool = False
    """Whether what looks like a whole export has a gap where a stored session was."""
    other_runs: list[Piece] = field(default_factory=list)
    has_news: bool = False
    """Whether any value or row is new."""
    repeats_something: bool = False
    """Whether any of it had been sent before."""
    repeated_sessions: int = 0
