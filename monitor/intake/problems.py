"""What is wrong with a batch. One refusal lists it all."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from monitor.errors import Refusal

LISTED = 20


@dataclass(frozen=True)
class Problem:
    complaint: str
    remedy: str
    file: str | None = None
    row: int | None = None
    id: str | None = None
    column: str | None = None
    value: str | None = None
    stored: str | None = None
    expected: str | None = None
    """The labels that would have been accepted."""
    needs_reason: bool = False
    awaits_a_file: bool = False
    """Whether it may go away once another file has come."""
    formula: str | None = None
    """The key and the text of the formula that it is about, with a ▶ at the place."""

    def blinded(self) -> "Problem":
        # Even the sender's own value goes: "b differs from what is stored" would give away the group.
        return replace(self, value=None, stored=None, expected=None, formula=None)

    @property
    def statement(self) -> str:
        """The complaint, in which `{value}` stands for the value."""
        return self.complaint.replace("{value}", "the value" if self.value is None else quoted(self.value))

    @property
    def cause(self) -> str:
        """The column and the complaint, without the place or the remedy."""
        return f"in column {quoted(self.column)}, {self.statement}" if self.column else self.statement

    def as_dict(self) -> dict[str, Any]:
        """As the API gives it, where the remedy's key is `mend`."""
        parts = vars(self) | {"complaint": self.statement}
        return {"mend" if name == "remedy" else name: value for name, value in parts.items() if value is not None}

    def __str__(self) -> str:
        parts = (self.file, self.row and f"row {self.row}", self.id and f"id {quoted(self.id)}")
        place = ", ".join(part for part in (*parts, self.column and f"column {quoted(self.column)}") if part)
        stored = "" if self.stored is None else f" The stored value is {quoted(self.stored)}."
        expected = "" if self.expected is None else f" Expected: {self.expected}."
        formula = "" if self.formula is None else f" See the ▶ in {self.formula}"
        return f"{place}{': ' if place else ''}{self.statement}{stored}{expected} {self.remedy}{formula}"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:80] + "…")


def printable(text: str) -> str:
    """Names of files and columns are stored and shown, so they must be short and free of control codes."""
    if len(text) <= 250 and text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " for c in text[:250])


class BatchRefused(Refusal):
    def __init__(self, problems: list[Problem], count: int | None = None, *, needs_reason: bool = False) -> None:
        self.problems, self.count = problems, count or len(problems)
        self.needs_reason = needs_reason
        """Whether a reason is all that the batch lacks."""
        lines = [f"- {problem}" for problem in problems]
        if self.count > len(problems):
            lines.append(f"... and {self.count - len(problems):,} more.")
        super().__init__("\n".join(["The batch was refused, and none of it was stored.", *lines]))

    def blinded(self) -> "BatchRefused":
        return BatchRefused([p.blinded() for p in self.problems], self.count, needs_reason=self.needs_reason)


class Unreadable(BatchRefused):
    """A file that cannot be read as a table at all."""

    def __init__(self, file: str, complaint: str, remedy: str, row: int | None = None) -> None:
        super().__init__([Problem(complaint, remedy, file, row)])


class Problems:
    def __init__(self) -> None:
        self.listed: list[Problem] = []
        self.by_id: dict[str, Problem] = {}
        """The first problem of each id that has one."""
        self._count = 0
        self._needing_reason = 0
        self._of_ids = 0

    @property
    def has_room(self) -> bool:
        """Whether another problem would be listed, and not only counted."""
        return len(self.listed) < LISTED

    @property
    def are_all_of_ids(self) -> bool:
        return self._of_ids == self._count

    def copy(self) -> "Problems":
        other = copy.copy(self)
        other.listed = self.listed.copy()
        other.by_id = self.by_id.copy()
        return other

    def add(self, problem: Problem, about: str = "") -> None:
        """`about` is the id whose rows alone are at fault, if there is one."""
        self._count += 1
        self._needing_reason += problem.needs_reason
        if about:
            self._of_ids += 1
            self.by_id.setdefault(about, problem)
        if self.has_room:
            self.listed.append(problem)

    def refuse_if_any(self) -> None:
        if self._count:
            files = [problem.file for problem in self.listed]
            ordered = sorted(self.listed, key=lambda problem: (files.index(problem.file), problem.row or 0))
            raise BatchRefused(ordered, self._count, needs_reason=self._needing_reason == self._count)
