"""Nobody counts twice: files and ids that may be stored already under another name."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from monitor.intake.ids import likenesses
from monitor.intake.problems import Problem, Problems, quoted
from monitor.intake.read.tables import File
from monitor.intake.reconcile.stored import Stored
from monitor.intake.records import is_only_held
from monitor.protocol.columns import FILE, Columns

_COPIES = (
    'If they are two people with the same answers, set copies = "count" under [data]. If one is a copy of the other,'
    ' remove it, or set copies = "skip".'
)
_WHOLE_PATH = "Send it in the folders in which it was first sent, or rename it."


class FileName(NamedTuple):
    stored: str
    """Its own, unless that mentions someone who was erased."""
    as_id: str
    """Where "@file" is part of the id: that by which this file was first known."""
    is_copy: bool = False
    has_new_bytes: bool = False


def name_files(
    files: Sequence[File], stored_files: list[tuple[str, str]], columns: Columns, stored: Stored, problems: Problems
) -> dict[int, FileName]:
    """Give each file's names, by its position in the batch. `stored_files` are those that are part of an id."""
    names = {file.position: stored.name_to_store(file.name) for file in files}
    if FILE not in columns.id:
        return {position: FileName(name, name) for position, name in names.items()}
    known = _KnownFiles(stored_files, columns, problems)
    with_rows = [file for file in files if file.rows]
    # A stored file that comes under its very name is not also the one that another path could mean.
    known.claimed = {name: name for name in names.values() if name in known.hashes}
    named = {file.position: known.name(file, names[file.position]) for file in with_rows}
    return {position: named.get(position) or FileName(name, name) for position, name in names.items()}


def lies_in_other_folders(first: str, second: str) -> bool:
    """Say whether one path is the other with leading folders added."""
    return first.endswith(f"/{second}") or second.endswith(f"/{first}")


def tails(path: str) -> list[str]:
    """List the path without its first folder, without its first two, and so on."""
    return [path[position + 1 :] for position, character in enumerate(path) if character == "/"]


class _KnownFiles:
    """The files that are ids: those that are stored, and then those of the batch as they are named."""

    def __init__(self, stored: list[tuple[str, str]], columns: Columns, problems: Problems) -> None:
        self._copies = columns.data.copies
        self._problems = problems
        self.hashes: dict[str, set[str]] = defaultdict(set)
        self._by_hash: dict[str, str] = {}
        self._by_tail: dict[str, set[str]] = defaultdict(set)
        self.claimed: dict[str, str] = {}
        """For a known name, the file of this batch that was taken to mean it."""
        for sha256, name in stored:
            self._add(sha256, name)

    def name(self, file: File, own: str) -> FileName:
        name = own if own in self.hashes else self._in_other_folders(file, own)
        original = self._by_hash.get(file.sha256)
        is_copy = name is None and original is not None and self._copies != "count"
        if is_copy and self._copies is None:
            complaint = f"it is exactly the same as {quoted(original or '')}."
            self._problems.add(Problem(complaint, _COPIES, file.name))
        name = (original if is_copy else name) or own
        has_new_bytes = file.sha256 not in self.hashes.get(name, ())
        self._add(file.sha256, name)
        return FileName(own, name, is_copy, has_new_bytes)

    def _in_other_folders(self, file: File, own: str) -> str | None:
        fitting = sorted({*self._by_tail.get(own, ()), *(tail for tail in tails(own) if tail in self.hashes)})
        alike = [name for name in fitting if file.sha256 in self.hashes[name]]
        if len(alike) == 1:
            return alike[0]
        if not fitting:
            return None
        rival = self.claimed.setdefault(fitting[0], own)
        if len(fitting) > 1:
            complaint = f"it could be either {quoted(fitting[0])} or {quoted(fitting[1])}, sent again."
            self._problems.add(Problem(complaint, _WHOLE_PATH, file.name))
        elif rival == fitting[0]:
            return None
        elif rival != own:
            complaint = f"either it or {quoted(rival)} could be {quoted(fitting[0])}, sent again."
            self._problems.add(Problem(complaint, _WHOLE_PATH, file.name))
        return fitting[0]

    def _add(self, sha256: str, name: str) -> None:
        self.hashes[name].add(sha256)
        self._by_hash.setdefault(sha256, name)
        for tail in tails(name):
            self._by_tail[tail].add(name)


def respelt(new_ids: Collection[str], absent: Collection[str], stored: Stored) -> Iterator[tuple[str, str | None]]:
    """Yield each new id that is only another spelling of an earlier one, with that one unless it was erased.

    `absent` are the stored ids that could be meant, and that the batch does not have.
    """
    absent = [id_ for id_, record in stored.latest(absent).items() if "cells" in record and not is_only_held(record)]
    by_likeness = dict(zip(likenesses(absent), absent, strict=True))
    erased = stored.erased_alike(new_ids)
    if by_likeness or erased:
        for id_, likeness in zip(new_ids, likenesses(new_ids), strict=True):
            if likeness in by_likeness or id_ in erased:
                yield id_, by_likeness.get(likeness)
