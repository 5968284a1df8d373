"""What a simulation found, each number with its simulation error."""

import math

import numpy as np

from monitor.planning.simulation import ENDINGS, RUNNING, Chunk, Simulation, Tally
from monitor.results import Outcomes, SampleSizes, SimulatedStudy, StandardErrors
from monitor.stats.arrays import Bools
from monitor.stopping.registry import VERDICTS

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.8, 0.9, 0.95)
# As many as a plot can show without crowding.
_FAN_STUDIES = 60
_FAN_LOOKS = 60
_BINS = 40


def outcomes(tally: Tally) -> Outcomes:
    """Turn the counts of a simulation into shares and sample sizes."""
    runs = tally.runs
    counts = dict(zip(ENDINGS, tally.endings.sum(axis=1), strict=True))
    counts["correct"] = tally.right.sum()
    counts["misleading"] = tally.misleading.sum()
    shares = {name: float(count / runs) for name, count in counts.items()}
    all_ended = not shares["running"]

    reached = tally.endings.sum(axis=0)
    mean = float(np.average(tally.n, weights=reached))
    error_of_mean = math.sqrt(np.average((tally.n - mean) ** 2, weights=reached) / runs)

    errors = StandardErrors(
        **{name: _error(share, runs) for name, share in shares.items()},
        mean_n=error_of_mean if all_ended else None,
        mean_n_at_least=error_of_mean,
        quantiles_n={f"{share:g}": _quantile_error(tally, share) for share in _QUANTILES},
    )
    return Outcomes(
        **shares,
        runs=runs,
        by_n=int(tally.n[-1]),
        mean_n=mean if all_ended else None,
        mean_n_at_least=mean,
        quantiles_n={f"{share:g}": _quantile(tally, share) for share in _QUANTILES},
        standard_errors=errors,
        distribution_n=_histogram(tally),
    )


def verdicts_of_each(tally: Tally) -> dict[str, dict[str, float]]:
    return {name: dict(zip(VERDICTS, (own / tally.runs).tolist(), strict=True)) for name, own in tally.verdicts.items()}


def _histogram(tally: Tally) -> SampleSizes:
    starts = np.arange(0, len(tally.n), math.ceil(len(tally.n) / _BINS))
    binned = np.add.reduceat(tally.endings[:RUNNING], starts, axis=1) / tally.runs
    return SampleSizes(from_=tally.n[starts].tolist(), **dict(zip(ENDINGS[:RUNNING], binned.tolist(), strict=True)))


def _error(share: float, runs: int) -> float:
    """Return the binomial standard error of a share."""
    return math.sqrt(share * (1 - share) / runs)


def _quantile(tally: Tally, share: float) -> int | None:
    """Return the n by which this share of the studies has ended, if it has."""
    ended = np.cumsum(tally.endings[:RUNNING].sum(axis=0))
    look = np.searchsorted(ended, min(max(share * tally.runs, 1), tally.runs) - 1e-9)
    return int(tally.n[look]) if look < len(tally.n) else None


def _quantile_error(tally: Tally, share: float) -> float | None:
    low = _quantile(tally, share - _error(share, tally.runs))
    high = _quantile(tally, share + _error(share, tally.runs))
    return None if low is None or high is None else (high - low) / 2


def fan(simulation: Simulation, runs: int, seed: int) -> list[SimulatedStudy]:
    """Return the first studies' trajectories, each to its end."""
    studies: list[SimulatedStudy] = []
    for chunk in simulation.chunks(runs, seed):
        wanted = min(_FAN_STUDIES - len(studies), len(chunk.look))
        shown = _shown_looks(chunk, len(simulation.n))
        shown[wanted:] = False
        values = np.zeros(shown.shape)
        values[shown] = chunk.lead.log_bf10(shown)
        for study in range(wanted):
            n = simulation.n[shown[study]].tolist()
            log_bf10 = values[study, shown[study]].tolist()
            studies.append(SimulatedStudy(n=n, log_bf10=log_bf10, ending=ENDINGS[chunk.ending[study]]))
        if len(studies) == _FAN_STUDIES:
            break
    return studies


def _shown_looks(chunk: Chunk, look_count: int) -> Bools:
    """Mark each study's last look, and evenly spaced ones before it, in an array of studies by looks."""
    looks = np.arange(look_count)
    evenly_spaced = looks % math.ceil(look_count / _FAN_LOOKS) == 0
    last = chunk.look[:, None]
    return chunk.lead.defined & ((evenly_spaced & (looks < last)) | (looks == last))
