"""The thresholds, `min_n` and `max_n` that meet a lab's goals with the fewest participants on average.

Studies are simulated once without an effect and once with it, to a far horizon and with no rule. Where each would
first cross each threshold then gives the rates of any design at little cost. The best is tried on fresh studies.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from monitor.errors import BadArgument
from monitor.planning import effects, searches
from monitor.planning.outcomes import outcomes
from monitor.planning.planner import FURTHEST_SEARCH, Planner
from monitor.results import Design
from monitor.stats.arrays import Floats, Ints, require
from monitor.stats.categories import CATEGORIES

# A milder threshold would stop a study on what Jeffreys's categories call anecdotal evidence.
_UPPER = [float(size) for size in searches.THRESHOLDS if size >= CATEGORIES["moderate"]]
_LOWER = [3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 12, 15, 20, 30, 50, 100, math.inf]
"""For the null. The last is no threshold at all."""
_FEWEST_PER_GROUP = 10
_FIRST_LOOKS = 12  # how many values of min_n are tried
_MARGINS = (1.5, 2.5, 3.5)  # in simulation errors. The next is tried if a design misses a goal on fresh studies
_HORIZONS = (2, 4)  # as multiples of an n that is enough for a fixed design
_ROUGH_RUNS = 500
_LOOKS_KEPT = 100  # at which the Bayes factors themselves are kept, to find the fixed design
_NO_DESIGN = (
    "no design up to n = {:,} meets these goals. Ask for less power or higher error rates, or take a prior that suits"
    " this effect."
)


class Goals(NamedTuple):
    power: float
    """The least chance of stopping for the alternative, given the effect."""
    false_positives: float
    """The greatest chance of stopping for the alternative, given no effect."""
    false_negatives: float
    """The greatest chance of stopping for the null, given the effect."""

    def tightened(self, errors: float, runs: int) -> "Goals":
        power, positives, negatives = (errors * math.sqrt(share * (1 - share) / runs) for share in self)
        return Goals(
            min(self.power + power, 1),
            max(self.false_positives - positives, 0),
            max(self.false_negatives - negatives, 0),
        )


class _Studies(NamedTuple):
    """Those under one truth. A look is given by its index, which is the number of looks if there is none."""

    first_above: Ints
    """The first look that reaches each upper threshold, as [first look, threshold, study]."""
    first_below: Ints
    log_bf10: Floats
    """At the looks that are kept, as [study, look]."""


class _Candidate(NamedTuple):
    mean_n: float
    stopping: dict[str, Any]


def search(with_effect: Planner, goals: Goals) -> Design:
    without = _without_effect(with_effect)
    planners = (without, with_effect)
    enough = _enough_for_a_fixed_design(planners, goals)
    for multiple in _HORIZONS:
        space = _Space(planners, multiple * enough, enough)
        for attempt, margin in enumerate(_MARGINS, 1):
            best = min(
                space.candidates(goals.tightened(margin, with_effect.runs)), key=lambda one: one.mean_n, default=None
            )
            if best is None:
                break
            design = _tried(planners, best.stopping, with_effect.seed + attempt, space.fixed_n(goals))
            if _meets(design, goals):
                return design
    raise BadArgument("power", _NO_DESIGN.format(int(space.n[-1])))


def _without_effect(planner: Planner) -> Planner:
    """Refuse what the search cannot do, and return the planner for the null at its most misleading."""
    protocol = planner.protocol
    stopping = protocol.stopping
    require("power", len(planner.names) == 1, "a whole design is searched for one deciding hypothesis at a time.")
    require("power", searches.is_by_thresholds(protocol), searches.NOT_BY_THRESHOLDS)
    is_by_n = not stopping.until and protocol.ends_with_all_counted(protocol.lead)
    require(
        "power", is_by_n, "the search moves the hypothesis's own n, so take out `until` and `count` while you plan."
    )
    require(
        "effect", bool(planner.scenario.alternatives_true()), "give the smallest effect that the study should find."
    )
    comparison = protocol.lead.comparison
    null = 0.0
    if comparison:
        null = effects.edge(comparison) if comparison.null_interval else effects.null_effect(comparison)
    return Planner(protocol, null, planner.runs, planner.seed, planner.limits, planner.pilot)


def _fewest(planner: Planner) -> int:
    stopping = planner.protocol.stopping
    usual = min(_FEWEST_PER_GROUP * planner.groups, stopping.least_n(planner.groups))
    return max(usual, (stopping.min_per_group or 0) * planner.groups)


def _enough_for_a_fixed_design(planners: tuple[Planner, Planner], goals: Goals) -> int:
    """Find roughly, and from above, the n at which a single look has the power."""
    planner = planners[1]
    n = 2 * _fewest(planner)
    while n < FURTHEST_SEARCH:
        keys = planner.without_criteria | {"every": [n], "min_n": n, "max_n": n}
        runs = min(_ROUGH_RUNS, planner.runs)
        chunks = [one.simulation(**keys).chunks(runs, one.seed) for one in planners]
        null, effect = (np.vstack([chunk.lead.rough_log_bf10() for chunk in own]) for own in chunks)
        if _power_of_one_look(null, effect, goals)[0] >= goals.power:
            return n
        n += planner.groups * math.ceil(n / planner.groups * 0.4)
    raise BadArgument("power", _NO_DESIGN.format(FURTHEST_SEARCH))


def _power_of_one_look(null: Floats, effect: Floats, goals: Goals) -> Floats:
    """At each look, take the threshold that allows just so many false positives, and count who passes it."""
    threshold = np.quantile(np.nan_to_num(null, nan=-np.inf), 1 - goals.false_positives, axis=0, method="higher")
    return np.mean(effect > threshold, axis=0)


class _Space:
    """All the designs whose looks are among those of the protocol's own schedule, up to a horizon."""

    def __init__(self, planners: tuple[Planner, Planner], horizon: int, latest_first_look: int) -> None:
        planner = planners[1]
        every = planner.protocol.stopping.every
        keys = planner.without_criteria | {"min_n": _fewest(planner), "max_n": horizon}
        if isinstance(every, int):  # so that the looks are at round numbers
            keys["min_n"] = every * math.ceil(keys["min_n"] / every)
            keys["max_n"] = every * math.ceil(max(horizon, keys["min_n"]) / every)
        simulations = [one.simulation(**keys) for one in planners]
        self.n = simulations[0].n
        self.groups = planner.groups
        last_first = max(int(np.searchsorted(self.n, latest_first_look)) - 1, 0)
        self.first_looks = np.unique(np.linspace(0, last_first, _FIRST_LOOKS).round().astype(int))
        self.kept = np.unique(np.linspace(0, len(self.n) - 1, _LOOKS_KEPT).round().astype(int))
        self.null, self.effect = (
            self._studies(chunk.lead.rough_log_bf10() for chunk in simulation.chunks(planner.runs, planner.seed))
            for simulation in simulations
        )

    def _studies(self, chunks: Iterator[Floats]) -> _Studies:
        parts = [
            (self._crossings(values, _UPPER), self._crossings(-values, _LOWER), values[:, self.kept])
            for values in chunks
        ]
        above, below, kept = zip(*parts, strict=True)
        return _Studies(np.concatenate(above, axis=-1), np.concatenate(below, axis=-1), np.vstack(kept))

    def _crossings(self, log_bf: Floats, thresholds: list[float]) -> Ints:
        """Find the first look that reaches each threshold, from each first look on."""
        studies, looks = log_bf.shape
        reached = np.searchsorted(np.log(thresholds), np.fmax(log_bf, 0), side="right")  # how many of the thresholds
        first = np.full((len(self.first_looks) + 1, len(thresholds), studies), looks)
        for i, start in reversed(list(enumerate(self.first_looks))):
            # Count the looks up to the next candidate for the first that come before each threshold is reached.
            stop = self.first_looks[i + 1] if i + 1 < len(self.first_looks) else looks
            highest = np.maximum.accumulate(reached[:, start:stop], axis=1)
            cells = highest * studies + np.arange(studies)[:, None]
            by_level = np.bincount(cells.ravel(), minlength=(len(thresholds) + 1) * studies).reshape(-1, studies)
            crossing = start + by_level[:-1].cumsum(axis=0)
            first[i] = np.where(crossing < stop, crossing, first[i + 1])
        return first[:-1]

    def candidates(self, goals: Goals) -> Iterator[_Candidate]:
        """For each first look and lower threshold, yield the design with the mildest upper threshold that will do."""
        for first in range(len(self.first_looks)):
            for lower in range(len(_LOWER)):
                upper = self._mildest_upper(first, lower, goals)
                candidate = self._candidate(first, upper, lower, goals) if upper < len(_UPPER) else None
                if candidate:
                    yield candidate

    def _mildest_upper(self, first: int, lower: int, goals: Goals) -> int:
        def has_few_false_positives(upper: int) -> bool:
            above = self.null.first_above[first, upper]
            last = min(self._last_look(first, upper, lower, goals), len(self.n) - 1)
            stops_wrongly = (above < self.null.first_below[first, lower]) & (above <= last)
            return bool(stops_wrongly.mean() <= goals.false_positives)

        return bisect_left(range(len(_UPPER)), True, key=has_few_false_positives)

    def _last_look(self, first: int, upper: int, lower: int, goals: Goals) -> int:
        """Find the look by which enough studies with the effect have stopped for it."""
        above = self.effect.first_above[first, upper]
        found_at = np.where(above < self.effect.first_below[first, lower], above, len(self.n))
        needed = math.ceil(goals.power * len(above)) - 1
        return int(np.partition(found_at, needed)[needed])

    def _candidate(self, first: int, upper: int, lower: int, goals: Goals) -> _Candidate | None:
        last = self._last_look(first, upper, lower, goals)
        below = self.effect.first_below[first, lower]
        false_negatives = np.mean((below < self.effect.first_above[first, upper]) & (below <= last))
        if last == len(self.n) or false_negatives > goals.false_negatives:
            return None
        ends = [
            np.minimum(own.first_above[first, upper], own.first_below[first, lower]) for own in (self.null, self.effect)
        ]
        stopping = {
            "upper": _UPPER[upper],
            "lower": 1 / _LOWER[lower] or False,
            "min_n": int(self.n[self.first_looks[first]]),
            "max_n": int(self.n[last]),
        }
        return _Candidate(float(self.n[np.minimum(ends, last)].mean()), stopping)

    def fixed_n(self, goals: Goals) -> int:
        """Return the n of a study with one look that has the same power and rate of false positives."""
        power = np.maximum.accumulate(_power_of_one_look(self.null.log_bf10, self.effect.log_bf10, goals))
        return self.groups * math.ceil(np.interp(goals.power, power, self.n[self.kept]) / self.groups)


def _tried(planners: tuple[Planner, Planner], stopping: dict[str, Any], seed: int, fixed_n: int) -> Design:
    """Simulate the design as any protocol is, on studies that played no part in choosing it."""
    null, effect = (outcomes(planner.simulation(**stopping).tally(planner.runs, seed)) for planner in planners)
    mean_n = (null.mean_n_at_least + effect.mean_n_at_least) / 2
    return Design(
        **stopping,
        lines=searches.as_lines(stopping),
        runs=effect.runs,
        power=effect.h1,
        false_positives=null.h1,
        false_negatives=effect.h0,
        mean_n_with_effect=effect.mean_n_at_least,
        mean_n_without_effect=null.mean_n_at_least,
        fixed_n=fixed_n,
        saving=1 - mean_n / fixed_n,
    )


def _meets(design: Design, goals: Goals) -> bool:
    has_power = design.power >= goals.power
    return (
        has_power
        and design.false_positives <= goals.false_positives
        and design.false_negatives <= goals.false_negatives
    )
