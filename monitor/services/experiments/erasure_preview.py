"""What an erasure would destroy, and what the results would then be. Nothing is changed."""

from collections.abc import Iterator

from monitor import events
from monitor.analysis.history import Derived
from monitor.analysis.results import is_same_evidence
from monitor.analysis.state import State
from monitor.analysis.step import Input, advance
from monitor.designs.shared.trajectory import Point
from monitor.errors import Conflict
from monitor.protocol import Protocol
from monitor.results import BayesFactorAt, ErasurePreview, WithAndWithout
from monitor.services.context import Context
from monitor.services.experiments import erasure
from monitor.services.people.access import Actor, Right, reading
from monitor.services.pipeline import analyses
from monitor.services.reading.view import note_viewings
from monitor.services.record.versions import protocols_at
from monitor.store import checkpoints
from monitor.store.ledger import Ledger
from monitor.wording import erasures


def preview(context: Context, actor: Actor, name: str, typed_id: str) -> ErasurePreview:
    with reading(context, actor, name, Right.MANAGE):
        pass
    analyses.catch_up(context, name)  # as the erasure itself would
    with reading(context, actor, name, Right.MANAGE) as access:
        ledger = access.ledger
        id_ = erasure.whom(access, typed_id)
        if id_ is None:
            return _only_notes(erasures.ERASED_ALREADY)
        if access.blind:
            return _only_notes(erasures.WHAT_GOES, erasures.FOR_THE_BLIND)
        if ledger.experiment.analysed < ledger.experiment.last_input:
            raise Conflict(erasure.STILL_WAITING)
        before = checkpoints.load(ledger)
        after = _state_without(ledger, before, id_)

    hypotheses = [_compare(name, before, after) for name in after.hypothesis_states]
    if not ledger.experiment.evidence_shown and any(map(_has_evidence, hypotheses)):
        note_viewings(context, actor, [name])
    notes = [erasures.WHAT_GOES, *erasures.consequences(before.decision, after.decision, hypotheses)]
    destroys = False
    holds = None
    if before.decision and after.decision:
        destroys = before.decision.points is not None and after.decision.points is None
        holds = not after.decision.lapse
    return ErasurePreview(
        notes=notes, destroys_stopping_evidence=destroys, decision_would_hold=holds, hypotheses=hypotheses
    )


def _only_notes(*notes: str) -> ErasurePreview:
    return ErasurePreview(notes=list(notes), destroys_stopping_evidence=None, decision_would_hold=None, hypotheses=[])


def _state_without(ledger: Ledger, state: State, id_: str) -> State:
    """Take the very step that would follow the erasure."""
    number = ledger.head_number + 1
    protocol, first_protocol = protocols_at(ledger.protocols(), number)
    arrival = ledger.stored_revisions_of(id_)[0].event
    history = _LedgerWithout(ledger, id_)
    return advance(state, Input(number, events.Erasure.kind, protocol, history, first_protocol, arrival)).state


class _LedgerWithout(Ledger):
    def __init__(self, ledger: Ledger, id_: str) -> None:
        super().__init__(ledger.connection, ledger.experiment)
        self._left_out = id_

    def listed(self, protocol: Protocol, first: int, last: int) -> Iterator[tuple[int, str, Derived | None]]:
        return (revision for revision in super().listed(protocol, first, last) if revision[1] != self._left_out)


def _compare(name: str, before: State, after: State) -> WithAndWithout:
    recorded = _point_of(name, before.decision.points if before.decision else None)
    with_them = _point_of(name, before.decision.redrawn if before.decision else None)
    without_them = _point_of(name, after.decision.redrawn if after.decision else None)
    if recorded and with_them and is_same_evidence(recorded, with_them):
        with_them = None
    return WithAndWithout(
        name=name,
        at_decision=_numbers(recorded) if recorded else None,
        at_decision_now=_numbers(with_them) if with_them else None,
        at_decision_without=_numbers(without_them) if without_them else None,
        all_data=_numbers(before.hypothesis_states[name].latest),
        all_data_without=_numbers(after.hypothesis_states[name].latest),
    )


def _point_of(name: str, points: dict[str, Point] | None) -> Point | None:
    return points.get(name) if points else None


def _numbers(point: Point) -> BayesFactorAt:
    return BayesFactorAt(n=point.n, log_bf10=point.log_bf10)


def _has_evidence(compared: WithAndWithout) -> bool:
    at_the_look = (compared.at_decision, compared.at_decision_now, compared.at_decision_without)
    points = (*at_the_look, compared.all_data, compared.all_data_without)
    return any(point and point.log_bf10 is not None for point in points)
