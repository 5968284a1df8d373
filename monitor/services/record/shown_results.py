"""The results on show, against their replay."""

import json
from dataclasses import replace

import numpy as np

from monitor.analysis import thinning
from monitor.analysis.arrivals import redrawn
from monitor.analysis.results import Json, describe
from monitor.analysis.state import Plot, State, Totals, Track
from monitor.analysis.trajectories import follow
from monitor.services.record.integrity import Trail
from monitor.services.record.replaying import Replay
from monitor.services.record.tolerance import difference
from monitor.store import checkpoints
from monitor.store.ledger import Ledger

_OF_A_POINT = ("index", "n", "log_bf10", "lower", "median", "upper", "gap")


def first_difference(ledger: Ledger, trail: Trail, replay: Replay) -> str | None:
    overview = describe(replay.protocol, replay.state, trajectories=False) if replay.analysed else None
    if place := difference(checkpoints.load_overview(ledger), json.loads(json.dumps(overview))):
        return place
    stored = checkpoints.load(ledger)
    return difference(_comparable(stored), _comparable(_with_the_points_of(stored, trail, replay)))


def _with_the_points_of(stored: State, trail: Trail, replay: Replay) -> State:
    """Rounding can settle which points a long plot shows. So the stored choice is taken, and its values checked."""
    tracks = dict(replay.state.tracks)
    chosen = {name: stored.tracks.get(name, Track()).plot.index for name in tracks}
    if all(chosen[name] == track.plot.index for name, track in tracks.items()):
        return replay.state
    protocol = replay.protocol
    for hypothesis, arrived in zip(protocol.hypotheses, redrawn(protocol, trail.history(replay.analysed)), strict=True):
        trace = follow(hypothesis, Totals(), arrived.groups, arrived.entries)
        plot = thinning.plot_at(trace, np.array(chosen[hypothesis.name], int), protocol.credible_level)
        tracks[hypothesis.name] = replace(tracks[hypothesis.name], plot=plot)
    return replace(replay.state, tracks=tracks)


def _comparable(state: State) -> Json:
    plain = checkpoints.STATE.dump_python(state, mode="json")
    for name, track in state.tracks.items():
        plain["tracks"][name]["plot"] = _points(track.plot)
    return plain


def _points(plot: Plot) -> list[Json]:
    columns = [getattr(plot, name) for name in _OF_A_POINT]
    return [dict(zip(_OF_A_POINT, point, strict=True)) for point in zip(*columns, strict=True)]
