"""The results on show, against their replay."""

import json
from dataclasses import replace

import numpy as np

from monitor.analysis import thinning
from monitor.analysis.arrivals import redrawn
from monitor.analysis.history import END, event_of
from monitor.analysis.results import describe
from monitor.analysis.state import HypothesisState, Plot, State
from monitor.results import Json
from monitor.services.people.access import protocol_in_force
from monitor.services.record.integrity import AuditTrail
from monitor.services.record.replaying import Replay
from monitor.services.record.tolerance import difference
from monitor.store import checkpoints
from monitor.store.ledger import Ledger

_OF_A_POINT = ("index", "n", "log_bf10", "lower", "median", "upper", "gap")


def first_difference(ledger: Ledger, trail: AuditTrail, replay: Replay) -> str | None:
    overview = describe(replay.protocol, replay.state, trajectories=False) if replay.analysed else None
    if place := difference(checkpoints.load_overview(ledger), json.loads(json.dumps(overview)), replay.tolerance):
        return place
    stored = checkpoints.load(ledger)
    return difference(_comparable(stored), _comparable(_with_the_points_of(stored, trail, replay)), replay.tolerance)


def misderived_event(ledger: Ledger, trail: AuditTrail) -> int | None:
    """Find an event for which what is stored as derived is not what its records give. A redraw would use that."""
    protocol = protocol_in_force(ledger.experiment)
    for (place, _, stored), (_, _, replayed) in zip(
        ledger.listed(protocol, 0, END), trail.history.revisions(protocol), strict=True
    ):
        if stored and stored != replayed and difference(*(json.loads(json.dumps(one)) for one in (stored, replayed))):
            return event_of(place)
    return None


def _with_the_points_of(stored: State, trail: AuditTrail, replay: Replay) -> State:
    """Rounding can settle which points a long plot shows. So the stored choice is taken, and its values checked."""
    hypothesis_states = dict(replay.state.hypothesis_states)
    chosen = {name: stored.hypothesis_states.get(name, HypothesisState()).plot.index for name in hypothesis_states}
    if all(chosen[name] == hypothesis_state.plot.index for name, hypothesis_state in hypothesis_states.items()):
        return replay.state
    protocol = replay.protocol
    arrivals = redrawn(protocol, trail.history, replay.analysed)
    for hypothesis, arrived in zip(protocol.hypotheses, arrivals, strict=True):
        if hypothesis.refitter:  # its plot has every look, so there is no choice
            continue
        trajectory = hypothesis.follow({}, arrived.sample)
        plot = thinning.plot_at(trajectory, np.array(chosen[hypothesis.name], int), protocol.credible_level)
        hypothesis_states[hypothesis.name] = replace(hypothesis_states[hypothesis.name], plot=plot)
    return replace(replay.state, hypothesis_states=hypothesis_states)


def _comparable(state: State) -> Json:
    plain = checkpoints.STATE.dump_python(state, mode="json")
    for name, hypothesis_state in state.hypothesis_states.items():
        plain["hypothesis_states"][name]["plot"] = _points(hypothesis_state.plot)
    return plain


def _points(plot: Plot) -> list[Json]:
    columns = [getattr(plot, name) for name in _OF_A_POINT]
    return [dict(zip(_OF_A_POINT, point, strict=True)) for point in zip(*columns, strict=True)]
