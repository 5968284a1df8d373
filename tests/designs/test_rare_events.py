"""Two proportions with rare events and groups of very different sizes, where the prior alone can favour an effect."""

import numpy as np
import pytest
from scipy import stats

from monitor import analyze, calculate
from monitor.calculator import answers
from monitor.protocol import read_protocol
from monitor.wording import calculations
from monitor.wording.answers import explanation
from tests.support import TWO_GROUPS, near, protocol

RATES = TWO_GROUPS | {"test": "two-proportions"}
REASON = "too few events for groups of such different sizes"


def analysed(successes1, n1, successes2, n2, **keys):
    x = np.concatenate([np.arange(n1) < successes1, np.arange(n2) < successes2]).astype(int)
    data = {"id": range(n1 + n2), "arm": ["drug"] * n1 + ["placebo"] * n2, "x": x}
    return analyze(protocol(**RATES, **keys), data)


def calculated(successes1, n1, successes2, n2, **keys):
    return calculate("two-proportions", successes1=successes1, n1=n1, successes2=successes2, n2=n2, **keys)


@pytest.mark.parametrize("counts", [(1, 2000, 0, 100), (0, 100, 1, 2000), (1999, 2000, 100, 100), (2, 500, 1, 25)])
def test_an_experiment_has_no_bayes_factor_and_does_not_stop(counts):
    found = analysed(*counts)
    assert not found.stop
    assert (found.hypotheses[0].log_bf10, found.hypotheses[0].reason) == (None, REASON)


@pytest.mark.parametrize(
    ("counts", "keys"),
    [
        ((1, 500, 0, 500), {}),  # rare, in even groups
        ((1, 300, 0, 100), {}),
        ((1, 17, 0, 3), {}),  # uneven by chance, at an early look
        ((30, 200, 0, 10), {}),  # uneven, but not rare
        ((0, 500, 5, 25), {}),  # the small group has events enough
        ((30, 800, 0, 200), {}),  # it should have had
        ((1, 500, 0, 25), {"prior": "beta(1, 1)"}),  # these two have no prior on the mean log odds
        ((1, 500, 0, 25), {"prior": "bic"}),
    ],
)
def test_other_looks_keep_their_bayes_factors(counts, keys):
    expected = calculated(*counts, **keys)
    assert analysed(*counts, **keys).hypotheses[0].log_bf10 == near(expected.log_bf10)
    assert "caveat" not in answers.of_evidence(expected)


def test_a_study_that_reaches_its_largest_n_meanwhile_says_why_it_has_no_bayes_factor():
    rule = {"max_n": 2100}
    [sentence] = explanation(read_protocol(protocol(None, rule, **RATES)), analysed(1, 2000, 0, 100, stopping=rule))
    assert sentence == f"The experiment stopped at n = 2,100 with no Bayes factor: {REASON}."


def test_the_calculator_gives_the_models_answer_with_a_caveat():
    found = calculated(1, 2000, 0, 100)
    assert found.bf10 == pytest.approx(5.39, abs=0.005)
    assert REASON in calculations.in_words(answers.of_evidence(found), found.comparison)[1]


@pytest.mark.parametrize(("rate", "before", "after"), [(0.001, 0.585, 0), (0.01, 0.096, 0.003), (0.02, 0.053, 0.039)])
def test_the_exact_chance_of_a_false_stop_at_2000_against_100(rate, before, after):
    first, second = (counts.ravel()[1:] for counts in np.indices((75, 14)))
    found = calculated(first, 2000, second, 100)
    false_stops = stats.binom.pmf(first, 2000, rate) * stats.binom.pmf(second, 100, rate) * (found.bf10 >= 4)
    guarded = found.summary.is_lopsided(found.comparison.prior)
    assert false_stops.sum() == pytest.approx(before, abs=0.001)
    assert false_stops[~guarded].sum() == pytest.approx(after, abs=0.001)
