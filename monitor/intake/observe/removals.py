"""How many trials, runs and short records each of a protocol's rules removed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.intake.observe.amendments import change_between
from monitor.intake.observe.conditions import first_failed
from monitor.intake.observe.measures import Measures
from monitor.intake.observe.observer import IDS_AT_ONCE, Observed, observer_of
from monitor.intake.observe.standings import ENOUGH_ROWS
from monitor.intake.records import Record, Session, length
from monitor.progress import in_parts
from monitor.protocol import Protocol


@dataclass
class Sieve:
    """What some rules did to some trials. A trial counts under the first rule that removed it."""

    offered: int = 0
    failed: Counter[str] = field(default_factory=Counter)
    """By the title of a condition."""
    without_value: int = 0
    trimmed: int = 0


@dataclass
class Removals:
    where: Sieve = field(default_factory=Sieve)
    """Of `[data].where`, in the files whose trials were stored."""
    where_is_known: bool = True
    """Format 0001 did not count the rows that it left out."""
    has_files_without_trials: bool = False
    """Whether some file had no row of an id that passed. Those rows are not counted, since they may be no trials."""
    measures: defaultdict[str, Sieve] = field(default_factory=lambda: defaultdict(Sieve))
    """For each measure that a hypothesis needs. A trial counts once, in however many of its subsets it is."""
    other_runs: int = 0
    too_short: int = 0
    """How many ids have fewer rows than `min_rows`."""


def count_removals(protocol: Protocol, records: Iterable[Record]) -> Removals:
    """Count what the rules removed. The records are read only if the protocol has a rule that needs them."""
    found = Removals()
    if not (protocol.columns.measured or protocol.data.repeats or protocol.data.min_rows):
        return found
    for part in in_parts(records, IDS_AT_ONCE):
        observed = observer_of(protocol).observe(part)
        _count_where(found, part, protocol)
        _count_amended_where(found.where, observed)
        for name in dict.fromkeys(use.measure for use in observed.measures.uses):
            _count_measure(found.measures[name], name, observed.measures)
        found.other_runs += sum(not run["counts"] for record in part for run in record.get("runs", ()))
        found.too_short += sum(standings[0].lacks == ENOUGH_ROWS for standings in observed.standings)
    return found


def _count_where(found: Removals, records: Sequence[Record], protocol: Protocol) -> None:
    for record in records:
        # With `session_by`, even a session in which no row passes is stored, and has its counts.
        found.has_files_without_trials |= "dropped" in record and not protocol.columns.session
        for session in record.get("trials", ()):
            found.where_is_known &= "dropped" in session
            found.where.offered += length(session)
            for title, count in session.get("dropped", {}).items():
                found.where.offered += count
                found.where.failed[_title_today(title, session, protocol)] += count


def _title_today(title: str, session: Session, protocol: Protocol) -> str:
    """Name the condition that now leaves out the rows which an earlier version's condition did."""
    under = session.get("under", protocol)
    if under is protocol:
        return title
    return change_between(under, protocol).successors.get(title) or title


def _count_amended_where(sieve: Sieve, observed: Observed) -> None:
    for title, fails in observed.amended.left_out.items():
        sieve.failed[title] += int(fails.sum())


def _count_measure(sieve: Sieve, name: str, measures: Measures) -> None:
    uses = [use for use in measures.uses if use.measure == name]
    clauses = measures.trials.readers.columns.where_of[name]
    offered = np.any([use.offered for use in uses], axis=0)
    failed, _ = first_failed(clauses, measures.trials, offered)
    sieve.offered += int(offered.sum())
    for position, clause in enumerate(clauses):
        sieve.failed[clause.title] += int((offered & (failed == position)).sum())
    sieve.without_value += int(np.any([use.chosen & ~use.filled for use in uses], axis=0).sum())
    sieve.trimmed += int(np.any([use.filled & ~use.kept for use in uses], axis=0).sum())
