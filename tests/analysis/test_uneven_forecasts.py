"""A forecast lets newcomers join the groups in the shares that they have had so far."""

import numpy as np
import pytest
from scipy import stats

from monitor import calculate
from monitor.services.reading import displays
from tests.support import TWO_GROUPS

RULE = {"max_n": 400, "upper": 10, "lower": False, "min_per_group": 5}
STUDIES = 4000
ARMS = np.array(["drug"] * 10 + ["placebo"] * 90)
X = np.concatenate([0.4 + stats.zscore(np.arange(10), ddof=1), stats.zscore(np.arange(90), ddof=1)])


def forecast_of(lab, *hypotheses, stopping=RULE, **columns):
    named = [hypothesis | {"name": name} for name, hypothesis in zip("ab", hypotheses, strict=False)]
    lab.create({"data": {"id": "id"}, "hypotheses": named, "stopping": stopping})
    lab.send({"id": range(100), "arm": ARMS, "x": X} | columns)
    lab.work()
    with lab.view() as view:
        return displays.forecast(view)


def naive_chance_of_an_effect():
    """Add three more batches of 10 and 90 to the data, under effects that are drawn from the posterior."""
    rng = np.random.default_rng(1)
    t = stats.ttest_ind(X[:10], X[10:]).statistic
    bf10 = calculate("t", t=t, n1=10, n2=90).bf10
    grid = np.linspace(-1.2, 2, 801)
    density = stats.nct.pdf(t, 98, grid * 3) * stats.cauchy.pdf(grid, 0, 0.5**0.5)
    effects = rng.choice(grid, STUDIES, p=density / density.sum()) * (rng.random(STUDIES) < bf10 / (1 + bf10))
    baseline = rng.normal(X.mean() - effects / 10, 0.1)

    drug = np.tile(X[:10], (STUDIES, 1))
    placebo = np.tile(X[10:], (STUDIES, 1))
    stopped = np.zeros(STUDIES, bool)
    for batches in (2, 3, 4):
        drug = np.hstack([drug, rng.normal((baseline + effects)[:, None], 1, (STUDIES, 10))])
        placebo = np.hstack([placebo, rng.normal(baseline[:, None], 1, (STUDIES, 90))])
        t = stats.ttest_ind(drug, placebo, axis=1).statistic
        stopped |= calculate("t", t=t, n1=10 * batches, n2=90 * batches).bf10 >= 10
    return stopped.mean()


@pytest.mark.parametrize("others", [[], [TWO_GROUPS | {"levels": ["placebo", "drug"]}]])
def test_uneven_groups_stay_uneven(quick_lab, others):
    found = forecast_of(quick_lab, TWO_GROUPS, *others)
    assert found.h1 == pytest.approx(naive_chance_of_an_effect(), abs=0.025)
    assert found.mixed == 0
    assert "Newcomers join the groups in the shares seen so far." in found.assumptions


def test_a_subgroup_keeps_shares_of_its_own(quick_lab):
    """Its 4 on the drug become 16 by the last look, which is too few for a verdict. Even shares would give about 80."""
    women = TWO_GROUPS | {"where": {"sex": "f"}}
    sex = ["f"] * 4 + ["m"] * 6 + ["f", "m"] * 45
    rule = {"min_n": 20, "every": [400], "min_per_group": 30}
    found = forecast_of(quick_lab, TWO_GROUPS, women, stopping=rule, sex=sex, x=X + 3 * (ARMS == "drug"))
    assert found.inconclusive == 1
