"""A summary that the product has never heard of, with only what `Summary` requires."""

from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, require, require_count
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Likelihood
from monitor.stats.priors import Prior
from monitor.stats.summaries import PRIORS_ON_A_LINE, Argument, Summary

LOG_RATIO = Axis("log of observed over expected")


class Poisson(Likelihood):
    def __init__(self, cases, expected):
        self.cases = cases
        self.expected = expected
        self.centre = np.log((cases + 0.5) / expected)
        self.width = 1 / np.sqrt(cases + 0.5)

    def log(self, x, looks):
        return self.cases[looks] * x - self.expected[looks] * np.exp(x)


@dataclass(frozen=True)
class Cases(Summary):
    name = "cases"
    title = "A count of cases"
    statistics = (Argument("n", "Cases seen", is_count=True), Argument("expected_n", "Cases expected"))
    families = PRIORS_ON_A_LINE
    default_prior = Prior("normal", (0.0, 1.0))

    n: Floats
    expected_n: Floats

    @classmethod
    def checked(cls, n, expected_n):
        require_count("n", n, 0)
        require("expected_n", expected_n > 0, "must be above zero.")
        return cls(n, expected_n)

    @staticmethod
    def axis(prior):
        return LOG_RATIO

    def likelihood(self, prior):
        return Poisson(self.n, self.expected_n)
