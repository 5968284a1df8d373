"""Which of a batch's files hold its data. Every file is used, or refused, or named with the reason why not."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from monitor.intake import limits
from monitor.intake.problems import Problem, Unreadable, printable, quoted
from monitor.intake.read import formats
from monitor.intake.read.formats.archives import Member
from monitor.intake.read.headers import filled_width, is_number
from monitor.intake.read.parts import Leftover, NoTable, Part
from monitor.intake.read.wanted import Wanted, hint_for
from monitor.intake.uploads import Upload, has_suffix_of_table, is_data_file, suffix_of
from monitor.notation.phrases import first_of

_NAMED = 100  # files, for each reason
_NO_COLUMNS = "holding no data for this protocol"
_OTHER_KIND = "not a kind of file that holds data"
_UPLOADED_IN_JATOS = re.compile(r"(.*comp-result_\d+/)files/")


@dataclass
class Candidate:
    """A file, and what came of reading it."""

    name: str
    contents: Callable[[], bytes]
    part: Part | None = None
    problem: Problem | None = None
    """Why it could not be read. A file that was not even tried has neither a part nor a problem."""
    reason: str = ""
    """Why it may be passed over, if it may."""
    is_leftover: bool = False
    """Whether it came from a folder, and is of a kind that is expected there."""

    @property
    def has_columns(self) -> bool:
        return bool(self.part and self.part.columns)


@dataclass
class Selection:
    used: list[tuple[Part, Callable[[], bytes]]] = field(default_factory=list)
    """Each file that holds data, with a way to get its bytes."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    only_leftovers: bool = False
    """Whether there are no data and nothing is wrong, as when a watched folder gets an empty file."""


def select(uploads: Sequence[Upload], wanted: Wanted) -> Selection:
    candidates = list(_read_all(uploads, wanted))
    if len(candidates) > 1:
        _compare(candidates, wanted)
    selection = Selection(only_leftovers=bool(candidates) and all(each.is_leftover for each in candidates))
    for candidate in candidates:
        if candidate.part and not candidate.reason:
            selection.used.append((candidate.part, candidate.contents))

    passed_over: dict[str, list[str]] = {}
    for candidate in candidates:
        # With no data in the batch, what is wrong with each file is the answer.
        if candidate.problem and not (candidate.reason and (selection.used or selection.only_leftovers)):
            selection.problems.append(candidate.problem)
        elif candidate.reason:
            passed_over.setdefault(candidate.reason, []).append(candidate.name)
    for reason, names in passed_over.items():
        selection.notes.append(f"Passed over, as {reason}: {first_of(names, _NAMED)}.")
    if rowless := [part.file for part, _ in selection.used if not part.rows]:
        selection.notes.append(f"No rows under the header: {first_of(rowless, _NAMED)}.")
    return selection


def _read_all(uploads: Sequence[Upload], wanted: Wanted) -> Iterator[Candidate]:
    rows = 0
    cells = 0
    size = 0
    for upload in formats.unpack(uploads):
        candidate = _read(upload, wanted)
        if candidate.part:
            rows += len(candidate.part.rows)
            cells += len(candidate.part.rows) * len(candidate.part.columns)
            size += sum(int(column.estimated_size()) for column in candidate.part.columns.values())
            limits.enforce(rows, limits.ROWS, "rows")
            limits.enforce(cells, limits.CELLS, "cells in use")
            limits.enforce(size, limits.BYTES_IN_USE, "bytes in the columns in use")
        yield candidate


def _read(upload: Upload, wanted: Wanted) -> Candidate:
    name = printable(upload.name)
    contents = upload.read_again if isinstance(upload, Member) else lambda: upload.data
    candidate = Candidate(name, contents)
    if upload.swept_up and not (is_data_file(name) and (upload.data or has_suffix_of_table(name))):
        candidate.reason = _OTHER_KIND
        return candidate
    try:
        candidate.part = formats.read_table(Upload(name, upload.data, upload.swept_up), wanted)
    except Unreadable as refusal:
        candidate.problem = refusal.problems[0]
        candidate.reason = refusal.reason if isinstance(refusal, NoTable) else ""
        candidate.is_leftover = upload.swept_up and isinstance(refusal, Leftover)
        return candidate
    if not candidate.has_columns:
        candidate.problem = _no_columns(candidate.part, wanted)
        candidate.reason = _NO_COLUMNS
    return candidate


def _no_columns(part: Part, wanted: Wanted) -> Problem:
    names = [wanted.spelling(name) for name in wanted.uses.read if name in wanted.names] if wanted.uses else []
    header = list(map(printable, part.header[:200]))
    hint = next(filter(None, (hint_for(name, header) for name in names)), "")
    complaint = f"no row names any of the protocol's columns ({', '.join(map(quoted, names[:6]))}).{hint}"
    remedy = "Check that it is the right table. If it has no header, list its `columns` under [data]."
    return Problem(complaint, remedy, part.file)


def _compare(candidates: list[Candidate], wanted: Wanted) -> None:
    """Judge the doubtful files by those that plainly hold data."""
    parts = [each.part for each in candidates if each.part and each.has_columns and _has_id(each.part, wanted)]
    sound = [part for part in parts if is_data_file(part.file) and not _has_numbers(part.header)] or parts
    if not sound:
        return
    company = _Company(sound, wanted)
    for candidate in candidates:
        if candidate.part and company.lacks_header(candidate.part):
            complaint = "it has no header, though its rows are like those of the other files."
            candidate.problem = Problem(complaint, "Put the column names in its first row.", candidate.name)
            candidate.reason = ""
            candidate.part = None
        elif not candidate.reason:
            candidate.reason = company.reason_to_pass_over(candidate)


class _Company:
    """The files of a batch that plainly hold data."""

    def __init__(self, parts: list[Part], wanted: Wanted) -> None:
        self._wanted = wanted
        self._parts = {part.file: part for part in parts}
        self._suffixes = {suffix_of(part.file) for part in parts}
        self._column_sets = {frozenset(part.columns) for part in parts}
        self._layouts = {(suffix_of(part.file), width) for part in parts for width in _widths(part.header)}

    def lacks_header(self, part: Part) -> bool:
        if self._parts.get(part.file) is part or _UPLOADED_IN_JATOS.match(part.file):
            return False
        is_alike = any((suffix_of(part.file), width) in self._layouts for width in _widths(part.header))
        return is_alike and _has_numbers(part.header) and frozenset(part.columns) not in self._column_sets

    def reason_to_pass_over(self, candidate: Candidate) -> str:
        """Say why a file that has some of the columns, or could not be read, is no part of the data."""
        part = candidate.part
        in_jatos = _UPLOADED_IN_JATOS.match(candidate.name)
        result = self._parts.get(f"{in_jatos[1]}data.txt") if in_jatos else None
        if in_jatos and (not part or (result and part.columns.keys() <= result.columns.keys())):
            return "uploaded beside a JATOS result"
        is_usual = has_suffix_of_table(candidate.name) or suffix_of(candidate.name) in self._suffixes
        if not part:
            return "" if is_usual else "not a table"
        if self._is_codebook(part):
            return "a list of the columns"

        adds_nothing = any(part.columns.keys() <= columns for columns in self._column_sets)
        if adds_nothing and not is_data_file(part.file) and part.file not in self._parts:
            return _OTHER_KIND
        return "" if _has_id(part, self._wanted) else self._reason_for_no_id(part, is_usual=is_usual)

    def _reason_for_no_id(self, part: Part, *, is_usual: bool) -> str:
        others = [columns - set(self._wanted.ids) for columns in self._column_sets]
        lacks_columns = any(part.columns.keys() < columns for columns in others)
        # A file that has all the other columns is someone's data, and it is refused for want of an id.
        is_like_data = part.columns.keys() in others or (not lacks_columns and self._has_numeric(part))
        if is_like_data and is_usual and "summary" not in part.file.lower():
            return ""
        return f"having no column {quoted(self._wanted.spelling(self._wanted.ids[0]))}"

    def _has_numeric(self, part: Part) -> bool:
        return not self._wanted.numeric.isdisjoint(part.columns)

    def _is_codebook(self, part: Part) -> bool:
        """Whether the one name that was found stands above the other names, and not beside them."""
        if len(part.columns) != 1 or len(self._wanted.names) == 1 or len(part.rows) > limits.COLUMNS:
            return False
        [(name, cells)] = part.columns.items()
        names = set(map(self._wanted.name_of, cells.head(500))) - self._wanted.labels(name)
        return not names.isdisjoint(self._wanted.names - {name})


def _has_id(part: Part, wanted: Wanted) -> bool:
    return not wanted.ids or not part.columns.keys().isdisjoint(wanted.ids)


def _has_numbers(header: Sequence[str]) -> bool:
    return any(cell[:1] in "0123456789-." and is_number(cell) for cell in header)


def _widths(header: Sequence[str]) -> set[int]:
    return {len(header), filled_width(header)}
