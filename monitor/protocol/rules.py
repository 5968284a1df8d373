"""Which criteria each hypothesis is judged by, and whether they suit it and the schedule."""

from collections.abc import Sequence

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.errors import BadArgument
from monitor.stats.arrays import require
from monitor.stats.prediction import MOST_SUMMED
from monitor.stopping.criterion import Criterion
from monitor.stopping.section import Stopping, WithCriteria


def criteria_of(hypothesis: Hypothesis, stopping: Stopping) -> WithCriteria:
    own = hypothesis.stopping
    return own if own and own.has_criteria else stopping


def check_rules(hypotheses: Sequence[Hypothesis], lead: Hypothesis, stopping: Stopping) -> None:
    _check_schedule(lead, stopping)
    for number, hypothesis in enumerate(hypotheses, 1):
        own_key = f"hypotheses.{number}.stopping"
        complaint = "a hypothesis with decides = false stops nothing. Take out one of the two."
        require(f"{own_key}.alone", hypothesis.decides or not hypothesis.stops_alone, complaint)
        section = criteria_of(hypothesis, stopping)
        key = "stopping" if section is stopping else own_key
        for criterion in section.criteria:
            _check_limits(key, criterion, stopping, lead)
            if criterion.needs_posterior:
                _check_posterior(key, criterion, hypothesis)
            if criterion.looks_ahead:
                _check_prediction(hypothesis, stopping)


def _check_schedule(lead: Hypothesis, stopping: Stopping) -> None:
    least = stopping.least_n(lead.group_count)
    last = stopping.last_n
    complaint = f"the last look, at {last}, comes before min_n ({least}). Set a lower min_n."
    require("stopping", last is None or last >= least, complaint)
    if stopping.count == "events":
        complaint = f"the test of {lead.name!r} has no events. The first deciding hypothesis must have a yes or a no."
        require("stopping.count", lead.event_position is not None, complaint)
    if stopping.count == "study":
        complaint = f"each row of {lead.name!r} is a fit and not a participant, so there is no study to count."
        require("stopping.count", not lead.cumulative_n, complaint)


def _check_limits(key: str, criterion: Criterion, stopping: Stopping, lead: Hypothesis) -> None:
    count = len(criterion.cuts())
    if count == 1:
        return
    complaint = f"a list of {count} thresholds or probabilities needs a list of {count} looks in `every`, one for each."
    require(key, isinstance(stopping.every, list) and len(stopping.every) == count, complaint)
    complaint = "where each look has a limit of its own, the last in `every` is the last look. Take out max_n."
    require("stopping.max_n", stopping.last_n == stopping.every[-1], complaint)
    first = stopping.every[0]
    least = stopping.least_n(lead.group_count)
    complaint = f"the look at {first} has a limit of its own, but comes before min_n ({least}). Set min_n = {first}."
    require("stopping.min_n", first >= least, complaint)


def _check_posterior(key: str, criterion: Criterion, hypothesis: Hypothesis) -> None:
    if hypothesis.comparison is None:
        raise BadArgument(
            key,
            f"the rule watches {criterion.watches}, but the test of {hypothesis.name!r} gives a Bayes factor and no"
            " posterior. Stop on the Bayes factor alone, or give that hypothesis a `stopping` of its own.",
        )
    try:
        criterion.check_against(hypothesis.comparison)
    except BadArgument as fault:
        raise BadArgument(f"{key}.{fault.argument}", f"for {hypothesis.name!r}, {fault.complaint}") from None


def _check_prediction(hypothesis: Hypothesis, stopping: Stopping) -> None:
    if stopping.last_n is None:
        raise BadArgument("stopping.max_n", "is required, since the rule predicts what the last look will find.")
    comparison = hypothesis.comparison
    if comparison and comparison.gives_separate_rates(comparison.estimation_prior):
        complaint = f"under beta priors on two rates, the rule can predict up to {MOST_SUMMED:,}. Use a normal prior."
        require("stopping.max_n", stopping.last_n <= MOST_SUMMED, complaint)
        complaint = "under beta priors on two rates, the prediction needs to know the final n, and not the events."
        require("stopping.count", stopping.count != "events", complaint)
