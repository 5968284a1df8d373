"""What is stored of one id: text as it was received, by folded column name. A record is never changed in place."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, NotRequired, TypedDict

from monitor.protocol import Protocol

THIS_EVENT = 0
"""Stands for the number of the event that will store a record, which is not known until then."""
FAILS_WHERE = "where"


class Session(TypedDict):
    """Some of an id's rows that pass `where`, all from one file."""

    file: str
    columns: Mapping[str, Sequence[str]]
    key: NotRequired[str]
    """Its value of `session_by`."""
    dropped: NotRequired[dict[str, int]]
    """How many more rows each condition of `where` left out."""
    unfinished: NotRequired[str]
    """The column in which its file ended with no line ending, perhaps in the middle of a value."""
    under: NotRequired[Protocol]
    """The protocol that chose its rows and columns. Rows that are only now being received have none."""


class TrialCorrection(TypedDict):
    """A cell of one trial, corrected by hand. It knows the trial by its cells, so it follows a row that moves."""

    row: dict[str, str]
    earlier_alike: int
    """How many of the id's rows before it have those cells too."""
    column: str
    text: str


class Run(TypedDict):
    """One time that someone took the study, as `repeats` tells them apart."""

    name: str
    columns: list[str]
    at: str
    """Its value of `order_by`."""
    counts: bool


class Hold(TypedDict):
    """Why an id's rows were set aside, when nobody was there to read a refusal. It quotes no value."""

    file: str
    problem: str


class Record(TypedDict, total=False):
    cells: dict[str, str]
    """Its plain columns. There is no such key once every batch that brought the id has been withdrawn."""
    trials: list[Session]
    rows: int
    """How many rows it has, if they are several and are not trials."""
    unfinished: str
    under: Protocol
    of_id: dict[str, str]
    """The columns that make up a stored id, which an amendment may come to use."""

    # What `where` made of it.
    filters: dict[str, str | None]
    """The columns of `where`, outside its trials. None stands for several values."""
    borrowed: list[str]
    """Columns of `where` that one of its files lacked, and took from another."""
    sparse: bool
    """Some plain value stands in only some of its trials."""
    dropped: dict[str, int]
    """How many rows each condition left out, besides those that its sessions count."""
    filtered: str
    """If no row passes: the condition that left out the last. It then has no values, but perhaps a `group`."""
    group: dict[str, str]
    unstored: list[str]
    """Columns of files that were left out only because another of its files failed `where`."""

    runs: list[Run]
    held: Hold

    # Changes by hand, which lie on top of the files.
    by_hand: dict[str, str]
    trials_by_hand: list[TrialCorrection]
    excluded: bool
    withdrawn: "Record"
    """While it has no cells: the data that those changes were made to."""
    corrected: int
    """The event that last corrected it, so that results can also be given without the change."""


_NOT_FROM_FILES = ("by_hand", "trials_by_hand", "excluded", "withdrawn", "corrected")


class Revision(NamedTuple):
    id: str
    record: Record
    previous: Record | None


def length(session: Session) -> int:
    for cells in session["columns"].values():
        return len(cells)
    return 0


def row_count(record: Record) -> int:
    if "trials" in record:
        return sum(map(length, record["trials"]))
    return record.get("rows", 1)


def is_only_held(record: Record) -> bool:
    """Say whether all that came of this id was set aside, so that it has no rows to judge."""
    return "held" in record and not record.get("cells") and "trials" not in record


def from_files(record: Record) -> Record:
    """Give the record without its changes by hand."""
    return without(record, *_NOT_FROM_FILES)


def without(record: Record, *keys: str) -> Record:
    rest = record.copy()
    for key in keys:
        rest.pop(key, None)  # type: ignore[misc]
    return rest


def status_of_filtered(title: str) -> str:
    """Name the reason for which an id is left out. Format 0001 did not store which condition it failed."""
    return f"{FAILS_WHERE}: {title}" if title else FAILS_WHERE
