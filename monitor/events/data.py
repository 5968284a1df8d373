"""Events that bring, change or destroy data."""

from monitor.blinding import Visible
from monitor.events.base import Alerted, Analysable, Detail, Part, Reasoned


class Counts(Part):
    """How many of a batch's rows, or of its ids, had each outcome."""

    new: Visible[int]
    updated: Visible[int]
    corrected: Visible[int]
    known: Visible[int]
    incomplete: Visible[int]
    excluded: Visible[int]
    filtered_out: Visible[int]
    empty: Visible[int]
    erased: Visible[int]
    held: Visible[int] = 0


class Repeated(Part):
    """The stored ids for which a batch gave every value again."""

    ids: int
    """How many there were."""
    spans: list[tuple[int, int]]
    """The first and last place of each run of their revisions, which names them without storing them again."""


class File(Part):
    """One file of a batch. It has no hash if its name mentions someone who was erased."""

    name: str
    sha256: str | None


class Files(Part):
    """A batch's files, and what its receipt said about them."""

    files: list[File]
    ignored_columns: list[str]
    notes: list[str]


class Batch(Analysable, Reasoned):
    """A batch was stored."""

    kind = "batch"
    known_to_the_blind = True

    rows_read: Visible[int]
    rows: Visible[Counts]
    observations: Visible[Counts]
    revised: int
    """How many ids that were stored already got a new record."""
    repeated: Repeated | None = None
    files: Detail[Files | None] = None


class BatchRefusal(Alerted):
    """A batch was refused and none of it was stored, or some of its ids were held back."""

    kind = "refusal"
    known_to_the_blind = True

    problems: Visible[int]
    unattended: Visible[bool]
    """Whether it came from a source, such as a watched folder, where nobody reads the refusal."""
    held: Visible[int] = 0
    """If it was not the whole batch: how many ids were held for review, while the rest was stored."""


class Correction(Analysable, Reasoned):
    """An owner corrected an observation by hand."""

    kind = "correction"
    known_to_the_blind = True

    revised: int


class Exclusion(Analysable, Reasoned):
    """An owner excluded an observation by hand, or included it again."""

    kind = "exclusion"
    known_to_the_blind = True

    excluded: Visible[bool]
    revised: int


class Withdrawal(Analysable, Reasoned):
    """An owner took a batch back."""

    kind = "withdrawal"
    known_to_the_blind = True

    batch: Visible[int]
    """The number of the batch's event."""
    revised: int


Revising = Batch | Correction | Exclusion | Withdrawal


class Erasing(Reasoned):
    """An event that lists what was destroyed, so that `verify` can tell an erasure from damage."""

    tombstones: list[str]
    """The keyed hashes that were added."""
    revisions: list[tuple[int, int]]
    """The event and the position of each of the participant's revisions."""
    rewritten: list[tuple[int, int, str]] = []
    """The event, the position and the new digest of each revision in which a file got another name."""
    details: dict[str, list[int]]
    """For each kind of detail, the numbers of the events that lost it."""
    key: str
    """A digest of the tombstones' key."""


class Erasure(Erasing, Analysable):
    """A participant's id and values were destroyed."""

    kind = "erasure"
    known_to_the_blind = True

    @property
    def needs_analysis(self) -> bool:
        return True

    @property
    def arrival(self) -> int:
        """The number of the event that first brought the participant."""
        event_number, _ = self.revisions[0]
        return event_number


class Redaction(Erasing):
    """Further traces of someone who had been erased already were removed."""

    kind = "redaction"
