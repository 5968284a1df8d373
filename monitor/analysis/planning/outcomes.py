"""What a simulation found, each figure with its simulation error."""

import math

import numpy as np

from monitor.analysis.planning import screening
from monitor.analysis.planning.simulation import ENDINGS, Simulation, Tally
from monitor.analysis.results import Json

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.8, 0.9, 0.95)
_FAN_STUDIES, _FAN_LOOKS, _BINS = 60, 60, 40


def outcomes(tally: Tally) -> Json:
    runs, ended = tally.runs, tally.endings.sum(axis=0)
    counts = dict(zip(ENDINGS, tally.endings.sum(axis=1), strict=True)) | {
        "correct": tally.right.sum(),
        "misleading": tally.misleading.sum(),
    }
    shares = {name: float(count / runs) for name, count in counts.items()}
    mean = float(np.average(tally.n, weights=ended))

    def error(share: float) -> float:
        return math.sqrt(share * (1 - share) / runs)

    def quantile(share: float) -> int:
        return int(tally.n[np.searchsorted(np.cumsum(ended), min(max(share * runs, 1), runs) - 1e-9)])

    errors: Json = {name: error(share) for name, share in shares.items()}
    errors["mean_n"] = math.sqrt(np.average((tally.n - mean) ** 2, weights=ended) / runs)
    errors["quantiles_n"] = {f"{q:g}": (quantile(q + error(q)) - quantile(q - error(q))) / 2 for q in _QUANTILES}
    starts = np.arange(0, len(tally.n), math.ceil(len(tally.n) / _BINS))
    binned = np.add.reduceat(tally.endings, starts, axis=1) / runs
    return shares | {
        "runs": runs,
        "mean_n": mean,
        "quantiles_n": {f"{q:g}": quantile(q) for q in _QUANTILES},
        "standard_errors": errors,
        "distribution_n": {"from": tally.n[starts].tolist(), **dict(zip(ENDINGS, binned.tolist(), strict=True))},
    }


def fan(simulation: Simulation, runs: int, seed: int) -> list[Json]:
    """The first studies' trajectories, each to its end."""
    comparison, found = simulation.sources[0].world.design.hypothesis.comparison, list[Json]()
    looks = np.arange(len(simulation.n))
    regular = looks % math.ceil(len(looks) / _FAN_LOOKS) == 0
    for chunk in simulation.chunks(runs, seed):
        wanted = np.arange(len(chunk.look))[:, None] < _FAN_STUDIES - len(found)
        shown = wanted & chunk.defined & ((regular & (looks < chunk.look[:, None])) | (looks == chunk.look[:, None]))
        values = np.zeros(shown.shape)
        values[shown] = comparison.log_bf10(screening.picked(chunk.summary, shown.shape, shown))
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
