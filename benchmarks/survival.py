"""How often a survival study with no effect stops for one under the default rule, and what a plan costs.

The data are not the planner's: hazards rise with time, people differ in frailty, some drop out, and follow-up grows
between looks. Everyone is followed for one unit of time at most. There is a look at every tenth newcomer from n = 40
to 400, and then four more as the last are followed up.
"""

import time
from dataclasses import dataclass

import numpy as np

from benchmarks.common import heading, row
from monitor import plan
from monitor.designs.shared.sample import Sample
from monitor.designs.survival import PartialLikelihood
from monitor.protocol import read_protocol
from monitor.stats import cox
from monitor.stats.risk_sets import RiskSets
from monitor.stopping.registry import code_of
from tests.support import protocol

N = 400
JOIN_IN_A_UNIT = 100
LOOKS = [*range(40, N + 1, 10), 425, 450, 475, 500]  # in newcomers' worth of time
TEST = {"test": "survival", "time": "t", "event": "e", "group": "g", "levels": [0, 1]}


@dataclass(frozen=True)
class World:
    name: str
    hazard: float = 1.0
    """The cumulative hazard of an average person at the end of follow-up."""
    frailty: float = 0.0
    """The variance of a gamma factor on each person's hazard."""
    first_share: float = 0.5
    steps: int = 0
    """If given, times are rounded up to so many visits."""
    strata: int = 1
    covariates: int = 0
    runs: int = 4000
    upper: float = 4


WORLDS = [
    World("Equal groups"),
    World("Equal groups, thresholds of 10 and 1/10", upper=10, runs=2000),
    World("Frailty with a variance of 2", frailty=2),
    World("Few events", hazard=0.05, frailty=1),
    World("Groups of 1 to 4", frailty=1, first_share=0.2),
    World("Groups of 1 to 9, few events", hazard=0.05, frailty=1, first_share=0.1),
    World("Times known to four visits", frailty=1, steps=4),
    World("Twenty strata", frailty=1, strata=20),
    World("Two covariates", frailty=1, covariates=2, runs=400),
    World("Five covariates, few events", hazard=0.15, frailty=1, covariates=5, runs=120),
]


class Studies:
    """Arrays are [study, person]."""

    def __init__(self, world, rng):
        shape = (world.runs, N)
        self.world = world
        self.group = (rng.random(shape) >= world.first_share).astype(int)
        self.stratum = rng.integers(world.strata, size=shape)
        self.covariates = rng.normal(size=(world.covariates, *shape))
        frailty = rng.gamma(1 / world.frailty, world.frailty, shape) if world.frailty else 1
        hazard = world.hazard * frailty * np.exp(0.3 * self.covariates.sum(axis=0))
        self.event_time = (rng.exponential(size=shape) / hazard) ** (1 / 1.5)
        self.last_seen = np.minimum(rng.exponential(5, shape), 1)

    def at(self, look, studies):
        """Return each one's time, and whether it is that of the event."""
        n = min(look, N)
        until = np.minimum(self.last_seen[studies, :n], (look - 1 - np.arange(n)) / JOIN_IN_A_UNIT)
        event_time = self.event_time[studies, :n]
        if self.world.steps:
            event_time = np.ceil(event_time * self.world.steps) / self.world.steps
            until = np.floor(until * self.world.steps) / self.world.steps
        return np.minimum(event_time, until), event_time <= until

    def log_bf10(self, hypothesis, look, studies):
        times, has_event = self.at(look, studies)
        n = times.shape[1]
        if self.world.covariates:
            return np.array([self._adjusted(hypothesis, *own) for own in zip(studies, times, has_event, strict=True)])
        study = np.repeat(np.arange(len(studies)), n)
        risk_sets = RiskSets(times.ravel(), has_event.ravel(), study * N + self.stratum[studies, :n].ravel())
        likelihood = cox.TwoGroups(risk_sets, self.group[studies, :n].ravel() == 0, study, len(studies))
        summary = PartialLikelihood.of(likelihood, has_event.sum(axis=1))
        return np.where(summary.gap() == 0, hypothesis.comparison.log_bf10(summary), np.nan)

    def _adjusted(self, hypothesis, study, times, has_event):
        n = len(times)
        rows = list(zip(times, *self.covariates[:, study, :n], has_event, strict=True))
        refitter = hypothesis.refitter(hypothesis, Sample(self.group[study, :n], rows))
        return refitter.evidence([refitter.fit(n)]).log_bf10[0]


def false_stops(world):
    """Return the share of the studies that stop for an effect, and the share of the people who have the event."""
    covariates = [f"x{i}" for i in range(world.covariates)]
    read = read_protocol(protocol(None, {"upper": world.upper}, **TEST, covariates=covariates))
    studies = Studies(world, np.random.default_rng(1))
    running = np.arange(world.runs)
    for_an_effect = 0
    for look in LOOKS:
        n = min(look, N)
        second = studies.group[running, :n].sum(axis=1)
        ready = read.looks.have_enough(np.array(n), np.array([second, n - second]))
        verdicts = read.rules[read.lead.name].zones(studies.log_bf10(read.lead, look, running)) * ready
        for_an_effect += np.sum(verdicts == code_of("h1"))
        running = running[verdicts == code_of("inconclusive")]
    return for_an_effect / world.runs, studies.at(LOOKS[-1], slice(None))[1].mean()


def run(worlds=WORLDS):
    heading("With no effect", "Have the event", "Studies", "Stop for an effect")
    for world in worlds:
        share, events = false_stops(world)
        error = np.sqrt(share * (1 - share) / world.runs)
        row(world.name, f"{events:.0%}", f"{world.runs:,}", f"{share:.1%} ± {100 * error:.1f}")


def time_plans():
    """The thresholds are out of reach, so that every look is fitted, as the simulator's estimate supposes."""
    heading("Plan of 1,000 studies, 10 looks", "CPU time")
    for n in (100, 1000):
        written = protocol(None, {"min_n": n // 10, "max_n": n, "every": n // 10, "upper": 1e30}, **TEST)
        start = time.process_time()
        plan(written, 0, runs=1000, base_rate=0.5)
        row(f"n up to {n:,}", f"{time.process_time() - start:.2f} s")


if __name__ == "__main__":
    run()
    print()
    time_plans()
