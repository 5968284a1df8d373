"""The tests that a protocol can name, and the summary statistics that they reduce the data to."""

from monitor.designs.summaries.correlation import Correlation
from monitor.designs.summaries.estimate import Estimate
from monitor.designs.summaries.proportion import Proportion
from monitor.designs.summaries.t import TStatistic
from monitor.designs.summaries.two_proportions import TwoProportions
from monitor.stats.summaries import Summary

SUMMARIES: dict[str, type[Summary]] = {
    kind.name: kind for kind in (TStatistic, Correlation, Estimate, Proportion, TwoProportions)
}
"""What the calculator takes, in the order in which it offers them."""
