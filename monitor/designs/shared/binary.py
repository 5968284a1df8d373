"""A design whose outcome is a yes or a no."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated

import numpy as np

from monitor.designs.shared.generator import DataGenerator, Question
from monitor.designs.shared.keys import Outcome
from monitor.designs.shared.running import Running, RunningDesign
from monitor.designs.shared.sample import NO, YES, Outcomes
from monitor.notation import phrases
from monitor.notation.fields import Scalars, Shown
from monitor.notation.values import fold, spelt, value_of
from monitor.stats.arrays import Bools, Floats, Ints, expit, require, require_count


class Binary(RunningDesign):
    optional_keys = (*RunningDesign.optional_keys, "failure", "success")

    outcome: Outcome
    success: Annotated[
        Scalars, Shown("What counts as success", "values", "The default is 1, true or yes.", labels_of="outcome")
    ] = []
    failure: Annotated[Scalars, Shown("What counts as failure", "values", labels_of="outcome")] = []

    @cached_property
    def outcomes(self) -> Outcomes:
        success = set(map(value_of, self.success))
        failure = set(map(value_of, self.failure))
        stated = success | failure
        has_implied = not (success and failure)
        if has_implied:
            is_reversed = success & NO or failure & YES
            yes, no = (NO, YES) if is_reversed else (YES, NO)
            complaint = "name both `success` and `failure`, so that a mistyped label cannot count as either."
            require("failure" if success else "success", success <= yes and failure <= no, complaint)
            success, failure = yes, no
        require("failure", not success & failure, "a label cannot be both a success and a failure.")
        codes = dict.fromkeys(success, 1.0) | dict.fromkeys(failure, 0.0)
        return Outcomes(self.outcome, codes, stated, has_implied)

    def effect_in_words(self) -> str:
        success = phrases.listed(list(map(spelt, self.success)), "or")
        return f"the rate of {success or 'success'} in {self.outcome}"


def successes_so_far(running: Running) -> list[Floats]:
    """Each group's count of them, at each point."""
    return [np.rint((moments.mean[0] + running.shift[0]) * moments.n) for moments in running.by_group]


def require_successes(suffix: str, successes: Floats, n: Floats) -> None:
    """Refuse impossible counts, whose arguments' names end in `suffix`."""
    require_count(f"n{suffix}", n, 1)
    require_count(f"successes{suffix}", successes, 0)
    require(f"successes{suffix}", successes <= n, f"must be at most n{suffix}.")


def smoothed_log_odds(successes: Floats, n: Floats) -> Floats:
    """Add two successes and two failures, so that the log odds change gently even at none and at all."""
    return np.log((successes + 2) / (n - successes + 2))


def successes_at(log_odds: Floats, n: Floats) -> tuple[Floats, Bools]:
    """Invert `smoothed_log_odds`, and say which results lie from 0 to n. They need not be whole."""
    successes = (n + 4) * expit(log_odds) - 2
    return successes, (successes >= 0) & (successes <= n)


class BinaryGenerator(DataGenerator):
    @abstractmethod
    def rates(self, rng: np.random.Generator, effects: Floats) -> Floats:
        """The true rate of success, as [group, study]."""

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        chances = rng.random((len(effects), len(groups)))
        is_success = chances < self.rates(rng, effects).T[:, groups]
        return is_success[None] - (self.data.shift[0] if self.data else 0.0)

    def question(self) -> Question:
        needs = list(map(fold, self.hypothesis.needs))
        return Question(("rates",), {needs[0]: 1.0}, self.weighted_cells(), related=frozenset(needs))
