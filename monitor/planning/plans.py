"""`monitor.plan`: how a protocol's studies end, and the thresholds or sample size that a goal calls for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.analysis import offline
from monitor.designs.shared.sample import Sample
from monitor.errors import BadArgument
from monitor.intake.read.batch_data import GivenData
from monitor.planning import effects, searches, whole_design
from monitor.planning.outcomes import fan, outcomes, verdicts_of_each
from monitor.planning.planner import Planner, with_keys
from monitor.planning.simulation import Limits
from monitor.planning.whole_design import Goals
from monitor.protocol import Protocol, read_protocol
from monitor.protocol.reading import GivenProtocol
from monitor.results import Plan
from monitor.stats.arrays import as_float, require

SEED = 1
MOST_DRAWS = 2_000_000_000
MOST_SECONDS = 24 * 3600
MOST_SECONDS_UNASKED = 1800  # unless the runs are stated
_SIMULATIONS_IN_A_SEARCH = 6  # about as many as a bisection of the thresholds takes


def plan(
    protocol: GivenProtocol,
    effect: float | str | Mapping[str, float | str] | None = None,
    *,
    runs: int | None = None,
    seed: int = SEED,
    power: float | None = None,
    misleading: float | None = None,
    false_positives: float | None = None,
    false_negatives: float | None = None,
    max_n: int | None = None,
    pilot: GivenData | None = None,
    trajectories: bool = False,
    most_draws: int = MOST_DRAWS,
    most_seconds: float | None = None,
    **supposed: Any,
) -> Plan:
    """Simulate the protocol. `effect` is a number or a distribution, or one for each hypothesis by name.

    Hypotheses on the same data have one true effect: that of the one that is named, or else of the first. Some tests
    can take it from `[planning]` instead, and some can take what else they need from `pilot` data, which are given
    as to `analyze`. There are 10,000 `runs` by default, or fewer of a test that is slow.

    `power` asks for the smallest `max_n` with that chance of a correct decision, and `misleading` for the
    smallest threshold that keeps misleading evidence under that rate. Both together ask for a whole `design`, for which
    `false_positives` and `false_negatives` can set the two rates apart. Other keywords override `[planning]`.
    """
    is_count = isinstance(runs, int | np.integer) and runs >= 1
    require("runs", runs is None or is_count, "must be a whole number, at least 1.")
    require("seed", isinstance(seed, int | np.integer) and seed >= 0, "must be a whole number, at least 0.")
    power = None if power is None else _share("power", power)
    misleading = None if misleading is None else _share("misleading", misleading)
    goals = _goals(power, misleading, false_positives, false_negatives)
    read = with_keys(read_protocol(protocol), "planning", **supposed)
    read = with_keys(read, "stopping", max_n=max_n)

    # A search simulates several times, and each gets its part of the time.
    simulations = 1 + _SIMULATIONS_IN_A_SEARCH * (2 if goals else power is not None or misleading is not None)
    seconds = most_seconds or (MOST_SECONDS if runs else MOST_SECONDS_UNASKED)
    limits = Limits(most_draws, seconds / simulations)
    if effect is None and goals and read.lead.comparison and read.planning.smallest_effect is not None:
        effect = effects.mattering(read.lead.comparison, read.planning.smallest_effect)
    planner = Planner(read, effect, runs and int(runs), int(seed), limits, _pilot_sample(read, pilot))
    simulation = planner.simulation()
    tally = simulation.tally(planner.runs, seed)
    return Plan(
        **outcomes(tally),
        verdicts=verdicts_of_each(tally) if len(planner.names) > 1 else None,
        effect=planner.scenario.effects_in_words(),
        truth=planner.scenario.truth_in_words(),
        seed=int(seed),
        alternatives_true=planner.scenario.alternatives_true(),
        max_n=read.stopping.last_n,
        assumptions=planner.assumptions(),
        smallest_max_n=searches.smallest_max_n(planner, power) if power and not goals else None,
        smallest_threshold=searches.smallest_threshold(planner, misleading) if misleading and not goals else None,
        design=whole_design.search(planner, goals) if goals else None,
        trajectories=fan(simulation, planner.runs, seed) if trajectories else None,
    )


def _goals(power: float | None, misleading: float | None, false_positives: Any, false_negatives: Any) -> Goals | None:
    """Return what a whole design must achieve, if one is asked for."""
    if false_positives is None and false_negatives is None and not (power and misleading):
        return None
    given = {
        "power": power,
        "false_positives": misleading if false_positives is None else false_positives,
        "false_negatives": misleading if false_negatives is None else false_negatives,
    }
    for name, share in given.items():
        require(name, share is not None, "is needed too: a whole design takes the power and both error rates.")
    return Goals(**{name: _share(name, share) for name, share in given.items()})


def _pilot_sample(protocol: Protocol, pilot: GivenData | None) -> Sample | None:
    """Return the observations that the lead hypothesis takes from the pilot data."""
    if pilot is None:
        return None
    lead = protocol.lead
    takes_pilot = lead.simulator is not None and lead.simulator.takes_pilot
    require("pilot", takes_pilot, f"the test {lead.test!r} is planned from [planning], and not from pilot data.")
    sample = offline.sample_of(protocol, pilot, lead)
    require("pilot", len(sample) > 0, f"{lead.name!r} can analyse none of these data. See why with `monitor analyze`.")
    return sample


def _share(name: str, given: Any) -> float:
    share = as_float(name, given)
    if not 0 < share < 1:
        raise BadArgument(name, "must lie between 0 and 1: 0.8 is 80%.")
    return share
