"""One id's trials, and what each measure made of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.intake.cells import Readers
from monitor.intake.observe.measures import Measures, Use
from monitor.intake.observe.observer import Observed, observer_of
from monitor.intake.observe.trials import Trials, trial_of
from monitor.intake.records import Record, length
from monitor.notation.values import Value
from monitor.protocol import Protocol

USED = "used"
TRIMMED = "trimmed"
NO_VALUE = "no value"
FAILS_WHERE = "fails its where"
FATES = (USED, TRIMMED, NO_VALUE, FAILS_WHERE)


class Trial(NamedTuple):
    number: int
    """From 1, through all of the id's stored rows."""
    file: str
    cells: list[str]
    """For each of the explanation's columns: a stored one as it was sent or corrected, and a computed one's value."""
    left_out_by: str
    """The condition of an amended `[data].where` that it fails, if any."""
    fates: list[str]
    """For each of the explanation's measures, one of FATES, or "" if the trial is outside its subset or its task."""


class MeasureTaken(NamedTuple):
    """A measure over trials, or `measure[condition]`."""

    name: str
    value: Value | None
    counts: dict[str, int]
    """How many trials met each of FATES."""


class Explanation:
    def __init__(self, protocol: Protocol, record: Record) -> None:
        columns = protocol.columns
        observer = observer_of(protocol)
        observed = observer.observe([record])
        self._stored = Trials([record], observer.readers)
        self._counted = observed.amended.trials
        self._left_out = observed.amended.left_out
        self._stored_names = columns.in_sessions
        self._computed_names = columns.computed_on_trials

        self.size = self._stored.size
        self.columns = [columns.spelling[name] for name in self._stored_names + self._computed_names]
        uses = _uses_of(observed)
        self._fates = list(map(_fates, uses))
        self.measures = [_taken(use, own, observed.measures) for use, own in zip(uses, self._fates, strict=True)]

    def trials(self, first: int = 1, most: int | None = None) -> Iterator[Trial]:
        """Yield the trials from this number on."""
        files = np.repeat(np.array([session["file"] for session in self._stored.sessions]), self._stored.lengths)
        stored = [self._stored.texts_of(name).to_list() for name in self._stored_names]
        computed = [self._counted.column(name).spellings() for name in self._computed_names]
        left_out_by = np.full(self.size, "", object)
        for title, fails in self._left_out.items():
            left_out_by[fails] = title
        among_counted = np.cumsum(left_out_by == "") - 1

        for row in range(first - 1, self.size)[:most]:
            cells = [column[row] for column in stored]
            if left_out_by[row]:
                cells += [""] * len(computed)
                fates = [""] * len(self._fates)
            else:
                cells += [column[among_counted[row]] for column in computed]
                fates = [own[among_counted[row]] for own in self._fates]
            yield Trial(row + 1, str(files[row]), cells, left_out_by[row], fates)


def _uses_of(observed: Observed) -> list[Use]:
    """List what the hypotheses need first, and then the measures that are only shown."""
    for name in observed.measures.trials.readers.columns.measures:
        observed.measures.column(name)
    return observed.measures.uses


def _fates(use: Use) -> list[str]:
    fates: list[str] = np.select([use.kept, use.filled, use.chosen, use.offered], FATES, "").tolist()
    return fates


def _taken(use: Use, fates: list[str], measures: Measures) -> MeasureTaken:
    name = measures.trials.readers.columns.spelling[use.measure]
    counts = {fate: fates.count(fate) for fate in FATES}
    if use.condition is None:
        return MeasureTaken(name, measures.column(use.measure).to_list()[0], counts)
    return MeasureTaken(f"{name}[{use.condition}]", measures.subset(use.measure, use.condition).to_list()[0], counts)


class CorrectedCell(NamedTuple):
    trial: int | None
    """The trial's number, or None if the files no longer have that trial."""
    column: str
    sent: str
    corrected: str


def corrected_cells(record: Record, readers: Readers) -> Iterator[CorrectedCell]:
    """Yield the cells of an id's trials that have been corrected by hand."""
    sessions = record.get("trials", [])
    for correction in record.get("trials_by_hand", []):
        name = correction["column"]
        column = readers.columns.spelling.get(name, name)
        found = trial_of(correction, sessions, readers)
        number = None if found is None else sum(map(length, sessions[: found[0]])) + found[1] + 1
        yield CorrectedCell(number, column, correction["row"][name], correction["text"])
