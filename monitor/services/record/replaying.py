"""Checking a record: its integrity, and then every result against a replay."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from pydantic_core import from_json

from monitor.analysis.results import Json
from monitor.analysis.state import State
from monitor.analysis.step import Step, advance
from monitor.errors import BadArgument
from monitor.intake.records import Revision
from monitor.notation import phrases
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.services.record import analysis_events, integrity, upgrades
from monitor.services.record.integrity import AuditTrail, Mismatch, expect
from monitor.services.record.tolerance import difference, on_keys_of
from monitor.services.record.versions import input_of, protocols_at
from monitor.store.chain import Kind, StoredEvent

_FIRST_RELEASE = "0.1.0"  # some of whose rules were wrong
_DIFFERENCES_NAMED = 5


@dataclass
class Replay:
    head: str
    events: int
    protocol: Protocol
    """The one that `state` follows."""
    state: State = field(default_factory=State)
    analysed: int = 0
    recomputed: int = 0
    not_recomputable: int = 0
    before_upgrade: int = 0
    waiting: int = 0
    earlier_version: str | None = None
    """That which wrote the record, if it has not been upgraded since."""
    differences: list[str] = field(default_factory=list)
    """The places where today's rules give other results than that version recorded."""

    def sentence(self) -> str:
        parts = [f"{phrases.count(self.events, 'event')} chained", f"{_analyses(self.recomputed)} recomputed"]
        if self.before_upgrade:
            parts.append(f"{self.before_upgrade:,} from before the upgrade chained but not recomputed")
        if self.not_recomputable:
            parts.append(f"{self.not_recomputable:,} chained but not recomputable after an erasure")
        if self.waiting:
            parts.append(f"{self.waiting:,} waiting")
        return f"{', '.join(parts)}.{self._differences_in_words()} Chain head: {self.head}"

    def _differences_in_words(self) -> str:
        if not self.differences:
            return ""
        named = self.differences[:_DIFFERENCES_NAMED]
        if more := len(self.differences) - len(named):
            named.append(f"and {more:,} more")
        return (
            f" Bayes Monitor {self.earlier_version} wrote this record, and today's rules give other results in:"
            f" {'; '.join(named)}. The changelog says which rules were mended."
        )


def _analyses(count: int) -> str:
    return f"{count:,} {'analysis' if count == 1 else 'analyses'}"


def check(trail: AuditTrail, known_head: str | None = None, also: Callable[[Replay], None] | None = None) -> Replay:
    """`also` checks what is kept beside the trail against the replay."""
    try:
        integrity.check_chain(trail)
        if known_head:
            integrity.check_head(trail, known_head)
        integrity.check_contents(trail)
        replay = _Replayer(trail).run()
        if also:
            also(replay)
        return replay
    except (Mismatch, BadArgument):
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Mismatch(f"Part of the record is malformed ({type(error).__name__}).") from None


class _Replayer:
    """Takes the trail's events through the worker's own step, and compares each result with the recorded one."""

    def __init__(self, trail: AuditTrail) -> None:
        self.trail = trail
        self.versions = trail.protocols
        self.newest_records: dict[str, str] = {}
        last = trail.entries[-1]
        self.replay = Replay(last.head, last.number, protocols_at(self.versions, last.number)[0])

    def run(self) -> Replay:
        replay = self.replay
        pairs = self._events_and_analyses()
        replay.before_upgrade = len(upgrades.earlier_analyses(self.trail))
        replay.state = upgrades.carry_over(self.trail).state
        for count, (entry, analysis) in enumerate(tracked(pairs, "Replaying", len(pairs), 1)):
            revisions = self._revisions_of(entry)
            replay.protocol = protocols_at(self.versions, entry.number)[0]
            replay.analysed = entry.number
            if count >= replay.before_upgrade:
                self._recompute(entry, analysis, revisions)
        return replay

    def _events_and_analyses(self) -> list[tuple[StoredEvent, StoredEvent]]:
        entries = self.trail.entries
        inputs = [entry for entry in entries if entry.needs_analysis]
        analyses = [entry for entry in entries if entry.kind == Kind.ANALYSIS]
        expect(
            [analysis.facts["of"] for analysis in analyses] == [entry.number for entry in inputs[: len(analyses)]],
            "The analyses do not follow the batches one for one.",
        )
        for previous, entry in pairwise(entries):
            is_stray = entry.kind in analysis_events.CONSEQUENCES and previous.kind != Kind.ANALYSIS
            expect(not is_stray, f"The decision in event {entry.number} follows no analysis.")
        self.replay.waiting = len(inputs) - len(analyses)
        return list(zip(inputs, analyses, strict=False))

    def _revisions_of(self, entry: StoredEvent) -> Callable[[], Iterator[Revision]]:
        """They stay text until they are needed, since there may be millions."""
        texts = []
        for row in self.trail.revisions(entry.number, entry.number):
            if row.subject and row.record:
                texts.append((row.subject, row.record, self.newest_records.get(row.subject)))
                self.newest_records[row.subject] = row.record
        return lambda: (Revision(id_, from_json(new), from_json(old) if old else None) for id_, new, old in texts)

    def _recompute(
        self, entry: StoredEvent, analysis: StoredEvent, revisions: Callable[[], Iterator[Revision]]
    ) -> None:
        replay = self.replay
        following = self.trail.following(analysis, analysis_events.CONSEQUENCES)
        if analysis.detail(analysis_events.RESULTS) is None:
            replay.state = analysis_events.taken_on_trust(replay.state, analysis, following)
            replay.not_recomputable += 1
            return
        history = partial(self.trail.history, entry.number)
        step = advance(replay.state, input_of(entry, self.versions, revisions, history))
        self._compare(analysis, _as_recorded(analysis, following), _as_replayed(entry, step))
        replay.state = step.state
        replay.recomputed += 1

    def _compare(self, analysis: StoredEvent, recorded: Json, replayed: Json) -> None:
        version = analysis.facts["version"]
        if version != _FIRST_RELEASE or self.replay.before_upgrade:
            place = difference(recorded, replayed)
            expect(not place, f"The analysis in event {analysis.number} differs from its replay, at {place}.")
            return
        self.replay.earlier_version = version
        replayed["decision"] = [outcome for outcome in replayed["decision"] if outcome[0] != Kind.RESTORATION]
        if place := difference(recorded, on_keys_of(recorded, replayed)):
            self.replay.differences.append(f"event {analysis.number}, at {place}")


def _as_recorded(analysis: StoredEvent, following: list[StoredEvent]) -> Json:
    return {
        "facts": {key: value for key, value in analysis.facts.items() if key != "version"},
        "results": analysis.detail(analysis_events.RESULTS),
        "decision": [[outcome.kind, outcome.facts] for outcome in following],
    }


def _as_replayed(entry: StoredEvent, step: Step) -> Json:
    found = {
        "facts": analysis_events.analysis_facts(entry, step),
        "results": analysis_events.analysis_results(step),
        "decision": analysis_events.consequences(entry, step),
    }
    return json.loads(json.dumps(found))
