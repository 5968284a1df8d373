"""What a simulation found, each figure with its simulation error."""

import math

import numpy as np

from monitor.analysis.results import Json
from monitor.planning import interpolation
from monitor.planning.simulation import ENDINGS, RUNNING, Simulation, Tally

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.8, 0.9, 0.95)
_FAN_STUDIES, _FAN_LOOKS, _BINS = 60, 60, 40


def outcomes(tally: Tally) -> Json:
    """A figure that depends on when the studies still running will end is None."""
    runs = tally.runs
    counts = dict(zip(ENDINGS, tally.endings.sum(axis=1), strict=True))
    counts["correct"] = tally.right.sum()
    counts["misleading"] = tally.misleading.sum()
    shares = {name: float(count / runs) for name, count in counts.items()}

    reached = tally.endings.sum(axis=0)
    mean = float(np.average(tally.n, weights=reached))
    errors: Json = {name: _error(share, runs) for name, share in shares.items()}
    errors["mean_n_at_least"] = math.sqrt(np.average((tally.n - mean) ** 2, weights=reached) / runs)
    errors["mean_n"] = None if shares["running"] else errors["mean_n_at_least"]
    errors["quantiles_n"] = {f"{q:g}": _quantile_error(tally, q) for q in _QUANTILES}

    starts = np.arange(0, len(tally.n), math.ceil(len(tally.n) / _BINS))
    binned = np.add.reduceat(tally.endings[:RUNNING], starts, axis=1) / runs
    return shares | {
        "runs": runs,
        "by_n": int(tally.n[-1]),
        "mean_n": None if shares["running"] else mean,
        "mean_n_at_least": mean,
        "quantiles_n": {f"{q:g}": _quantile(tally, q) for q in _QUANTILES},
        "standard_errors": errors,
        "distribution_n": {"from": tally.n[starts].tolist(), **dict(zip(ENDINGS, binned.tolist(), strict=False))},
    }


def _error(share: float, runs: int) -> float:
    return math.sqrt(share * (1 - share) / runs)


def _quantile(tally: Tally, share: float) -> int | None:
    ended = np.cumsum(tally.endings[:RUNNING].sum(axis=0))
    look = np.searchsorted(ended, min(max(share * tally.runs, 1), tally.runs) - 1e-9)
    return int(tally.n[look]) if look < len(tally.n) else None


def _quantile_error(tally: Tally, share: float) -> float | None:
    low = _quantile(tally, share - _error(share, tally.runs))
    high = _quantile(tally, share + _error(share, tally.runs))
    return None if low is None or high is None else (high - low) / 2


def fan(simulation: Simulation, runs: int, seed: int) -> list[Json]:
    """The first studies' trajectories, each to its end."""
    comparison, found = simulation.protocol.lead.comparison, list[Json]()
    looks = np.arange(len(simulation.n))
    regular = looks % math.ceil(len(looks) / _FAN_LOOKS) == 0
    for chunk in simulation.chunks(runs, seed):
        wanted = np.arange(len(chunk.look))[:, None] < _FAN_STUDIES - len(found)
        shown = (
            wanted & chunk.lead.defined & ((regular & (looks < chunk.look[:, None])) | (looks == chunk.look[:, None]))
        )
        values = np.zeros(shown.shape)
        values[shown] = comparison.log_bf10(interpolation.picked(chunk.lead.summary, shown.shape, shown))
        for i in np.flatnonzero(wanted):
            found.append(
                {
                    "n": simulation.n[shown[i]].tolist(),
                    "log_bf10": values[i, shown[i]].tolist(),
                    "ending": ENDINGS[chunk.ending[i]],
                }
            )
        if len(found) == _FAN_STUDIES:
            break
    return found
