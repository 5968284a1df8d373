"""Checking a record: its integrity, and then every result against a replay."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from monitor import events
from monitor.analysis.state import State
from monitor.analysis.step import Step, advance
from monitor.errors import BadArgument
from monitor.notation import phrases
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.results import Json
from monitor.services.record import analysis_events, integrity, upgrades
from monitor.services.record.integrity import AuditTrail, Mismatch, expect
from monitor.services.record.tolerance import TOLERANCE, difference, on_keys_of
from monitor.services.record.versions import input_of, protocols_at

_FIRST_RELEASE = "0.1.0"  # some of whose rules were wrong
_DIFFERENCES_NAMED = 5


@dataclass
class Replay:
    """What a replay found: the state that the events lead to, and how many analyses it could recompute."""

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
    tolerance: float = TOLERANCE
    """The widest that any of its tests has had."""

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
        more = len(self.differences) - len(named)
        if more:
            named.append(f"and {more:,} more")
        return (
            f" Bayes Monitor {self.earlier_version} wrote this record, and today's rules give other results in:"
            f" {'; '.join(named)}. The changelog says which rules were mended."
        )


def _analyses(count: int) -> str:
    return f"{count:,} {'analysis' if count == 1 else 'analyses'}"


def check(trail: AuditTrail, known_head: str | None = None, also: Callable[[Replay], None] | None = None) -> Replay:
    """Check the chain, the contents and every result.

    `also` checks what is kept beside the trail against the replay.
    """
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
    except events.MalformedEvent as error:
        raise Mismatch(str(error)) from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Mismatch(f"Part of the record is malformed ({type(error).__name__}).") from None


class _Replayer:
    """Takes the trail's events through the worker's own step, and compares each result with the recorded one."""

    def __init__(self, trail: AuditTrail) -> None:
        self.trail = trail
        self.versions = trail.protocols
        last = trail.events[-1]
        self.replay = Replay(last.head, last.number, protocols_at(self.versions, last.number)[0])

    def run(self) -> Replay:
        replay = self.replay
        pairs = self._events_and_analyses()
        replay.before_upgrade = len(upgrades.earlier_analyses(self.trail))
        replay.state = upgrades.carry_over(self.trail).state
        for count, (event, analysis) in enumerate(tracked(pairs, "Replaying", len(pairs), 1)):
            replay.protocol = protocols_at(self.versions, event.number)[0]
            replay.tolerance = max(replay.tolerance, *(one.tolerance or 0 for one in replay.protocol.hypotheses))
            replay.analysed = event.number
            if count >= replay.before_upgrade:
                self._recompute(event, analysis)
        return replay

    def _events_and_analyses(self) -> list[tuple[events.Event, events.Analysis]]:
        """Pair each event that was analysed with its analysis."""
        inputs = [event for event in self.trail.events if event.needs_analysis]
        analyses = self.trail.only(events.Analysis)
        expect(
            [analysis.of for analysis in analyses] == [event.number for event in inputs[: len(analyses)]],
            "The analyses do not follow the batches one for one.",
        )
        for previous, event in pairwise(self.trail.events):
            is_stray = isinstance(event, events.Consequence) and not isinstance(previous, events.Analysis)
            expect(not is_stray, f"The decision in event {event.number} follows no analysis.")
        self.replay.waiting = len(inputs) - len(analyses)
        return list(zip(inputs, analyses, strict=False))

    def _recompute(self, event: events.Event, analysis: events.Analysis) -> None:
        replay = self.replay
        if analysis.results is None:  # an erasure destroyed them, and some of the data behind them
            replay.state = analysis_events.taken_on_trust(replay.state, analysis, self.trail.consequence_of(analysis))
            replay.not_recomputable += 1
            return
        step = advance(replay.state, input_of(event, self.versions, self.trail.history))
        if analysis.version == _FIRST_RELEASE and not replay.before_upgrade:
            self._note_differences(event, analysis, step)
        else:
            self._require_the_same(event, analysis, step)
        replay.state = step.state
        replay.recomputed += 1

    def _require_the_same(self, event: events.Event, analysis: events.Analysis, step: Step) -> None:
        recorded = _comparable(analysis, self.trail.consequence_of(analysis))
        replayed = _comparable(analysis_events.analysis_of(event, step), analysis_events.consequence_of(event, step))
        path = difference(recorded, replayed, self.replay.tolerance)
        expect(not path, f"The analysis in event {analysis.number} differs from its replay, at {path}.")

    def _note_differences(self, event: events.Event, analysis: events.Analysis, step: Step) -> None:
        """The first release's results may differ from today's, and it recorded less."""
        self.replay.earlier_version = analysis.version
        consequence = analysis_events.consequence_of(event, step)
        if isinstance(consequence, events.Restoration | events.Review):
            consequence = None
        recorded = _comparable(analysis, self.trail.consequence_of(analysis))
        replayed = _comparable(analysis_events.analysis_of(event, step), consequence)
        path = difference(recorded, on_keys_of(recorded, replayed))
        if path:
            self.replay.differences.append(f"event {analysis.number}, at {path}")


def _comparable(analysis: events.Analysis, consequence: events.Consequence | None) -> Json:
    """Give all that an analysis recorded but the program's version, under the names by which a difference is told."""
    facts = analysis.facts_as_json()
    del facts["version"]
    decision = []
    if consequence:
        decision.append([consequence.kind, consequence.facts_as_json()])
    return {"facts": facts, **analysis.details_as_json(), "decision": decision}
