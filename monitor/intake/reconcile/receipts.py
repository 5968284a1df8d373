"""What became of a batch's rows, in counts and in sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from monitor.intake.observe.amendments import ALL_ROWS
from monitor.intake.observe.conditions import Unmet
from monitor.intake.observe.few_trials import far_fewer
from monitor.intake.observe.gaps import Gaps
from monitor.intake.observe.observer import Observed
from monitor.intake.observe.standings import ANALYSED, AWAITING, ENOUGH_ROWS, Standing
from monitor.intake.problems import Problem, quoted
from monitor.intake.reconcile.findings import Findings
from monitor.intake.reconcile.pieces import Piece
from monitor.notation import phrases
from monitor.protocol import Protocol
from monitor.results import Receipt

_NAMED = 10


def outcome_of(standings: tuple[Standing, ...]) -> str:
    """Say what an id's rows count as in the receipt, if it had not been counted before."""
    outcome = "excluded"
    for standing in standings:
        if standing.status == ANALYSED:
            return "new"
        if standing.status == AWAITING:
            outcome = "incomplete"
    return outcome


class Tally:
    """Gathers a receipt. Its remarks name ids and values, so they go to the sender and are not stored."""

    def __init__(self, protocol: Protocol, *, blind: bool) -> None:
        self._protocol = protocol
        self._columns = protocol.columns
        self._blind = blind
        self.rows: Counter[str] = Counter()
        self.ids: Counter[str] = Counter()
        self.notes: list[str] = []
        self.unmet = Unmet()
        self._incomplete: list[str] = []
        self._too_short: list[int] = []
        self._by_trials: dict[int, list[str]] = defaultdict(list)
        self._ids_by_remark: dict[str, list[str]] = defaultdict(list)

    def receipt(self) -> Receipt:
        empty = Receipt.empty()
        notes = list(self.notes)
        if self._too_short:
            notes.append(
                f"Incomplete ids with fewer than the {self._protocol.data.min_rows:,} rows that min_rows asks for,"
                f" after `where`: {len(self._too_short):,}. The longest has {max(self._too_short):,}."
            )
        rows = empty.rows | self.rows
        by_id = empty.observations | self.ids
        return replace(empty, rows_read=sum(rows.values()), rows=rows, observations=by_id, notes=notes)

    def remarks(self) -> Iterator[str]:
        yield from self.unmet.sentences(with_values=not self._blind)
        if self._incomplete:
            more = self.ids["incomplete"] - len(self._incomplete)
            yield f"Incomplete: {'; '.join(self._incomplete)}{f'; and {more:,} more' if more else ''}."
        for remark, ids in self._ids_by_remark.items():
            yield f"{remark}: {_some(ids)}."
        usual, few = far_fewer({count: len(ids) for count, ids in self._by_trials.items()})
        if few:
            named = [f"{quoted(id_)} ({count:,})" for count in few for id_ in self._by_trials[count]]
            yield (
                f"Counted with far fewer trials than the usual {usual:,}: {phrases.first_of(named, _NAMED)}. To leave"
                " out runs that were broken off, set min_rows."
            )

    def note_held(self, id_: str, problem: Problem) -> None:
        if self.ids["held"] <= _NAMED:
            self._ids_by_remark[f"Held for review, since {problem.blinded().cause}"].append(id_)

    def note_findings(self, id_: str, findings: Findings) -> None:
        for name in {piece.name.stored for piece in findings.older_copies}:
            remark = (
                f"{name} has only some of the stored trials, so it was taken for an older copy and changed nothing, for"
            )
            self._ids_by_remark[remark].append(id_)
        for name in {piece.name.stored for piece in findings.other_rows}:
            self.note(
                f"No row of {name} passes `where`, but those were not taken for the stored trials, which stay, of", id_
            )
        if findings.lacks_sessions:
            self.note("The batch lacks some stored sessions, which count until their trials are set to blank, of", id_)
        if findings.other_runs:
            self._ids_by_remark["Runs that do not count under `repeats` were left out, for"].append(id_)

    def note(self, remark: str, id_: str) -> None:
        self._ids_by_remark[remark].append(id_)

    def note_counted(self, id_: str, standings: tuple[Standing, ...]) -> None:
        if standings[0].trials:
            self._by_trials[standings[0].trials].append(id_)

    def note_incomplete(self, id_: str, piece: Piece, observed: Observed, i: int) -> None:
        standing = next(standing for standing in observed.standings[i] if standing.status == AWAITING)
        if standing.lacks == ENOUGH_ROWS:
            self._too_short.append(standing.trials or observed.records[i].get("rows", 1))
        if len(self._incomplete) < _NAMED:
            self._incomplete.append(f"{piece.name.stored}, id {quoted(id_)}, {self._lack(standing, observed, i)}")

    def _lack(self, standing: Standing, observed: Observed, i: int) -> str:
        if standing.lacks == ENOUGH_ROWS:
            return "has too few rows"
        if standing.needs_files:
            brought = "" if standing.lacks == ALL_ROWS else f", with {quoted(standing.lacks)}"
            return f"needs its earlier files to be sent again{brought}"
        # Which column an id is asked for could tell the blind which subgroup it is in.
        if self._blind and any(self._columns.subgroups):
            return "lacks a value"
        gaps = Gaps(observed.measures, i)
        lack = gaps.in_trials(standing.lacks)
        if lack and self._blind:
            return "lacks a value"  # that someone made no errors, say, is a result
        lack = lack or gaps.in_columns(standing.lacks)
        record = observed.records[i]
        dropped = sum(
            count for part in (record, *record.get("trials", ())) for count in part.get("dropped", {}).values()
        )
        return f"{lack}, among the rows that pass [data]'s `where` ({dropped:,} left out)" if dropped else lack


def _some(ids: list[str]) -> str:
    return phrases.first_of([f"id {quoted(id_)}" for id_ in ids[: _NAMED + 1]] + ids[_NAMED + 1 :], _NAMED)
