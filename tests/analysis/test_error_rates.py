"""The planner against a naive simulation, which makes a table of participants and calls `calculate` at each look."""

import re

import numpy as np
import pytest
from scipy import stats

from monitor import Refusal, calculate, plan
from monitor.planning import error_rates
from monitor.protocol import read_protocol
from monitor.services.reading import displays
from monitor.wording import plans as words
from tests.support import TWO_GROUPS, protocol

STUDIES = 2500
ONE = {"test": "one-sample", "outcome": "x"}
RATE = {"test": "proportion", "outcome": "x"}
RATES = TWO_GROUPS | {"test": "two-proportions"}
SWAPPED = {"levels": ["placebo", "drug"]}
WOMEN = {"where": {"sex": "f"}}
MEN = {"where": {"sex": "m"}}
WIDE = {"scale": "standardized", "prior": "cauchy(0, 1)"}
NARROW = {"scale": "standardized", "prior": "normal(0, 0.5)"}
RAW = {"scale": "raw", "prior": "normal(0, 3)"}
LOOKS = {"min_n": 40, "max_n": 160, "every": 40}


def several(*hypotheses, stopping=LOOKS, **planning):
    named = [hypothesis | {"name": name} for name, hypothesis in zip("abc", hypotheses, strict=False)]
    return {"data": {"id": "id"}, "hypotheses": named, "stopping": stopping, "planning": planning}


def log_bf10(hypothesis, table, taken):
    """Return each study's Bayes factor from the rows that are taken, by the textbook's formulas."""
    options = {key: hypothesis[key] for key in ("prior", "direction", "null") if key in hypothesis}
    x = table[hypothesis["outcome"]]
    samples = [taken & (table["arm"] == level) for level in hypothesis.get("levels", [])] or [taken]
    n = [sample.sum(axis=1) for sample in samples]
    if "proportion" in hypothesis["test"]:
        hits = [(sample & (x == hypothesis.get("success", 1))).sum(axis=1) for sample in samples]
        names = ["successes", "n"] if len(n) == 1 else ["successes1", "n1", "successes2", "n2"]
        counts = [count for pair in zip(hits, n, strict=True) for count in pair]
        return calculate(hypothesis["test"], **dict(zip(names, counts, strict=True)), **options).log_bf10
    if "covariates" in hypothesis:
        return calculate("t", **adjusted_t(table, samples), **options).log_bf10
    means = [np.mean(x, axis=1, where=sample) for sample in samples]
    sds = [np.std(x, axis=1, where=sample, ddof=1) for sample in samples]
    if len(n) == 2:
        t = stats.ttest_ind_from_stats(means[0], sds[0], n[0], means[1], sds[1], n[1]).statistic
        return calculate("t", t=t, n1=n[0], n2=n[1], **options).log_bf10
    estimate = means[0] - hypothesis.get("against", 0)
    se = sds[0] / np.sqrt(n[0])
    if hypothesis.get("scale") == "raw":
        return calculate("estimate", estimate=estimate, se=se, df=n[0] - 1, **options).log_bf10
    return calculate("t", t=estimate / se, n1=n[0], **options).log_bf10


def adjusted_t(table, samples):
    """`calculate` takes whole group sizes, which overstate the effective ones by about one part in n."""
    taken = samples[0] | samples[1]
    design = np.stack([samples[0], taken, table["c"] * taken], axis=-1).astype(float)
    inverse = np.linalg.inv(design.mT @ design)
    y = (table["x"] * taken)[..., None]
    fit = inverse @ design.mT @ y
    variance = ((y - design @ fit) ** 2).sum(axis=(1, 2)) / (taken.sum(axis=1) - 3)
    t = fit[:, 0, 0] / np.sqrt(variance * inverse[:, 0, 0])
    return {"t": t, "n1": samples[0].sum(axis=1), "n2": samples[1].sum(axis=1)}


def naive(given, table, after=0):
    """Return the share of studies with each ending, and each one's n, under thresholds of 4 and 1/4."""
    hypotheses = given["hypotheses"]
    stopping = given["stopping"]
    members = []
    for hypothesis in hypotheses:
        member = ~np.isnan(table[hypothesis["outcome"]])
        for column, value in hypothesis.get("where", {}).items():
            member &= table[column] == value
        members.append(member)
    endings = np.full(STUDIES, "inconclusive")
    sizes = np.full(STUDIES, stopping["max_n"])
    looks = [n for n in range(stopping["min_n"], stopping["max_n"] + 1, stopping["every"]) if n > after]
    for n in reversed(looks):  # so that the earliest stop is the one that stays
        arrived = members[0].cumsum(axis=1) - members[0] < n
        verdicts = []
        for hypothesis, member in zip(hypotheses, members, strict=True):
            ready = (arrived & member).sum(axis=1) >= stopping["min_n"]
            evidence = log_bf10(hypothesis, table, member & (arrived | ~ready[:, None]))
            verdicts.append(np.sign(evidence) * (np.abs(evidence) >= np.log(4)) * ready)
        stops = np.all(verdicts, axis=0)
        total = np.sum(verdicts, axis=0)
        endings[stops] = np.select([total == len(members), total == -len(members)], ["h1", "h0"], "mixed")[stops]
        sizes[stops] = n
    return {ending: np.mean(endings == ending) for ending in ("h1", "h0", "mixed", "inconclusive")}, sizes


def participants(size=160, women=0.5, seed=0):
    rng = np.random.default_rng(seed)
    table = dict(zip("xyc", rng.standard_normal((3, STUDIES, size)), strict=True))
    table["sex"] = np.where(rng.random((STUDIES, size)) < women, "f", "m")
    table["arm"] = np.broadcast_to(np.resize(["drug", "placebo"], size), (STUDIES, size))
    return table


def assert_alike(found, mean_n, expected):
    shares, sizes = expected
    both = 1 / STUDIES + 1 / found["runs"]
    for ending, share in shares.items():
        assert found[ending] == pytest.approx(share, abs=0.003 + 4 * np.sqrt(share * (1 - share) * both)), ending
    assert mean_n == pytest.approx(sizes.mean(), abs=0.01 + 4 * sizes.std() * np.sqrt(both))


def shifted(effect):
    return lambda table: {"x": table["x"] + effect, "y": table["y"] + effect}


def treated(table):
    return {"x": table["x"] + 0.45 * (table["arm"] == "drug")}


def hits(first, second):
    return lambda table: {"x": 1.0 * (stats.norm.cdf(table["x"]) < np.where(table["arm"] == "drug", first, second))}


# The protocol, the effect, what makes the data from standard normal columns, and the table's size and share of women.
CASES = {
    "a subgroup that seldom reaches min_n": (
        several(ONE, ONE | WOMEN | {"outcome": "y"}, subgroup_share=0.22),
        0.5,
        shifted(0.5),
        (160, 0.22),
    ),
    "a subgroup of the same outcome": (several(ONE, ONE | WOMEN, subgroup_share=0.6), 0.2, shifted(0.2), (160, 0.6)),
    "a subgroup of two groups": (
        several(TWO_GROUPS, TWO_GROUPS | WOMEN | SWAPPED, subgroup_share=0.7),
        0.45,
        treated,
        (160, 0.7),
    ),
    "a lead that is the subgroup": (several(ONE | WOMEN, ONE, subgroup_share=0.4), 0.15, shifted(0.15), (560, 0.4)),
    "two subgroups with effects of their own": (
        several(ONE | WOMEN, ONE | MEN, subgroup_share="a = 0.7, b = 0.3"),
        {"a": 0.3, "b": 0},
        lambda table: {"x": table["x"] + 0.3 * (table["sex"] == "f")},
        (300, 0.7),
    ),
    "three priors": (several(ONE, ONE | WIDE, ONE | NARROW), 0.2, shifted(0.2), (160,)),
    "different outcomes": (several(ONE, ONE | {"outcome": "y"}), 0.2, shifted(0.2), (160,)),
    "both scales and two baselines": (
        several(ONE | {"against": 3}, ONE | RAW | {"against": 2.5}, sd=5),
        {"b": 1.5},
        lambda table: {"x": 4 + 5 * table["x"]},
        (160,),
    ),
    "swapped levels": (
        several(TWO_GROUPS | {"direction": "greater"}, TWO_GROUPS | SWAPPED | {"direction": "less"}),
        {"a": 0.45, "b": -0.45},
        treated,
        (160,),
    ),
    "with and without a covariate": (
        several(TWO_GROUPS, TWO_GROUPS | {"covariates": ["c"]} | SWAPPED | {"direction": "less"}, r_squared=0.36),
        0.45,
        lambda table: treated(table | {"x": 0.8 * table["x"] + 0.6 * table["c"]}),
        (160,),
    ),
    "success and failure": (
        several(RATE | {"direction": "greater"}, RATE | {"success": 0, "direction": "less"}),
        0.6,
        hits(0.6, 0.6),
        (160,),
    ),
    "odds and separate rates": (
        several(RATES, RATES | SWAPPED | {"prior": "beta(1, 1)"}, base_rate=0.3),
        {"b": -0.2},
        hits(0.5, 0.3),
        (160,),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_plan_agrees_with_a_naive_simulation(name):
    given, effect, make, shape = CASES[name]
    table = participants(*shape)
    found = plan(given, effect, runs=5000)
    assert_alike(found, found.mean_n, naive(given, table | make(table)))


@pytest.mark.parametrize(
    ("first", "second", "effect"),
    [
        ({"test": "paired", "outcome": ["x", "y"]}, {"test": "paired", "outcome": ["y", "x"]}, "0.3 for a and -0.3"),
        ({"test": "paired", "outcome": ["x", "y"]}, {"test": "contrast", "weights": {"x": 2, "y": -2}}, "0.3"),
        ({"test": "correlation", "x": "x", "y": "y"}, {"test": "correlation", "x": "y", "y": "x"}, "0.3"),
        (TWO_GROUPS | {"covariates": ["c", "d"]}, TWO_GROUPS | {"covariates": ["d", "c"]}, "0.3"),
    ],
)
def test_one_test_in_two_spellings_ends_as_it_would_alone(first, second, effect):
    alone = plan(several(first), 0.3, runs=400)
    twice = plan(several(first, second), 0.3, runs=400)
    assert (twice.h1, twice.h0, twice.mean_n) == (alone.h1, alone.h0, alone.mean_n)
    assert twice.effect.startswith(effect)


SLOPE = {"test": "regression", "outcome": "x", "predictor": "p"}


@pytest.mark.parametrize(
    ("given", "effect", "complaint"),
    [
        (several(ONE, ONE | WOMEN), 0.3, "subgroup_share: 'b' takes only some"),
        (several(ONE | WOMEN, ONE | MEN, subgroup_share=0.5), 0.3, "a = 0.25, b = 0.25"),
        (several(ONE | WOMEN, ONE | MEN, subgroup_share={"a": 0.6, "b": 0.6}), 0.3, "more than everyone"),
        (several(ONE | WOMEN, stopping={"max_n": 99}, batch_size=10), 0.3, "subgroup_share: 'a'"),
        (several(ONE, ONE | WOMEN, subgroup_share=25), 0.3, "0.25 is a quarter"),
        (several(ONE, ONE | WIDE), {"a": 0.5, "b": 0}, "one true effect"),
        (several(TWO_GROUPS, TWO_GROUPS | SWAPPED), {"a": 0.5, "b": 0.5}, "0.5 for 'a' is -0.5 for 'b'"),
        (several(ONE, ONE | RAW, sd=4), {"a": 0.5, "b": 0.5}, "is 2 for 'b'"),
        (several(ONE, ONE | {"against": 1}), 0.3, "^sd: "),
        (several(TWO_GROUPS, TWO_GROUPS | {"covariates": "c"}), 0.3, "^r_squared: "),
        (several(TWO_GROUPS | {"covariates": "d"}, TWO_GROUPS | {"covariates": "c"}), 0.3, "for different things"),
        (several(ONE | WOMEN, ONE | {"where": {"age": {"min": 60}}}), 0.3, "may overlap"),
        (several(TWO_GROUPS, TWO_GROUPS | {"levels": ["other", "placebo"]}), 0.3, "different comparisons"),
        (several(ONE, {"test": "paired", "outcome": ["x", "y"]}), 0.3, "different comparisons"),
        (several(SLOPE, {"test": "correlation", "x": "p", "y": "x"}), 0.3, "different comparisons"),
        (several(ONE, ONE | {"where": {"x": {"max": 3}}}, subgroup_share=0.9), 0.3, "by its own values"),
        (
            several(ONE, ONE | {"outcome": "y"}) | {"data": {"measures": {"x": {"mean": "rt"}, "y": {"median": "rt"}}}},
            0.3,
            "made from the same values",
        ),
        (several(ONE, ONE | {"outcome": "y"}) | {"data": {"measures": {"y": "x - z"}}}, 0.3, "from the same values"),
        (several(ONE, ONE | {"where": "x < 3"}, subgroup_share=0.9), 0.3, "by its own values"),
        (several(ONE | {"where": "age < 50"}, ONE | {"where": "age > 40"}), 0.3, "may overlap"),
        (
            several(ONE | {"where": "age > 40"}, ONE | {"where": "age > 60"}, subgroup_share={"a": 0.3, "b": 0.5}),
            0.3,
            "'b' takes a part of 'a'",
        ),
    ],
)
def test_what_cannot_be_simulated_truly_gets_no_rate(given, effect, complaint):
    with pytest.raises(Refusal, match=complaint):
        plan(given, effect, runs=10)


def test_a_batch_brings_a_subgroup_only_its_share():
    found = plan(several(ONE | WOMEN, stopping={"max_n": 100}, batch_size=40, subgroup_share=0.25), 0.2, runs=500)
    assert found.h1 == plan(several(ONE, stopping={"max_n": 100}, batch_size=10), 0.2, runs=500).h1


FORECASTS = {
    "three priors": several(ONE, ONE | WIDE, ONE | NARROW),
    "a subgroup of the same outcome": several(ONE, ONE | WOMEN),
    "a lead that is the subgroup": several(ONE | WOMEN, ONE),
    "an outcome that lags": several(ONE, ONE | {"outcome": "y"}),
    "both scales": several(ONE, ONE | RAW | {"against": 0.1}),
}


@pytest.mark.parametrize("name", FORECASTS)
def test_a_forecast_agrees_with_naive_continuations(quick_lab, name):
    given = FORECASTS[name]
    seen = 36
    table = participants(800, women=1 / 3)
    rng = np.random.default_rng(1)
    start = {"x": np.linspace(-1.5, 2, seen), "sex": np.resize(["m", "f", "m"], seen)}
    start["y"] = np.where(start["sex"] == "f", start["x"][::-1], np.nan)
    for column in "xy":
        values = start[column][~np.isnan(start[column])]
        mean, sd = posterior_draws(values, rng)
        table[column] = mean[:, None] + sd[:, None] * table[column]
    table["y"][table["sex"] == "m"] = np.nan
    for column, values in start.items():
        table[column][:, :seen] = values

    rows = {column: ["" if value != value else value for value in values.tolist()] for column, values in start.items()}
    quick_lab.create(given).send(rows | {"id": list(range(seen))})
    quick_lab.work()
    with quick_lab.view() as view:
        found = displays.forecast(view)
    assert_alike(found, found["n"] + found["mean_more"], naive(given, table))


def posterior_draws(values, rng):
    """Weigh draws from the default priors, half of them with no effect, by their likelihood."""
    count = 400_000
    sd = values.std() * np.exp(rng.uniform(-1.2, 1.2, count))
    mean = sd * rng.standard_cauchy(count) * 0.7071 * (rng.random(count) < 0.5)
    squares = len(values) * (values.var() + (values.mean() - mean) ** 2)
    weights = np.exp(-len(values) * np.log(sd) - squares / (2 * sd**2))
    chosen = rng.choice(count, STUDIES, p=weights / weights.sum())
    return mean[chosen], sd[chosen]


@pytest.mark.parametrize("other", [SWAPPED, {"covariates": "c", "factors": "site"} | SWAPPED])
def test_a_forecast_shares_the_data_of_two_groups(quick_lab, other):
    """The effect is so clear that any mix-up of the groups would show as a verdict for the null."""
    noise = np.random.default_rng(0).standard_normal((2, 30))
    rows = {"id": range(30), "arm": ["drug", "placebo"] * 15, "x": 50 + noise[0] + [3, 0] * 15, "c": 9 + noise[1]}
    second = TWO_GROUPS | other | {"direction": "less"}
    late = {"min_n": 300, "max_n": 300}
    quick_lab.create(several(TWO_GROUPS | {"direction": "greater"}, second, stopping=late))
    quick_lab.send(rows | {"site": list("abc") * 10})
    quick_lab.work()
    with quick_lab.view() as view:
        found = displays.forecast(view)
    assert found["h1"] == 1
    assert "share their simulated data" in found["assumptions"][0]


def test_a_forecast_does_not_take_its_horizon_for_an_ending(quick_lab):
    quick_lab.create(protocol(stopping={"upper": 30, "lower": "1/100"}))
    quick_lab.send({"id": range(200), "x": [-1, 1] * 100})
    quick_lab.work()
    with quick_lab.view() as view:
        found = displays.forecast(view)
        text = words.forecast_in_words(view.protocol, found)
    assert found["inconclusive"] == 0
    assert found["running"] > 0.9
    assert found["mean_more"] is found["quantiles_more"]["0.5"] is found["quantiles_more"]["0.9"] is None
    assert "over 99% that it is still running" in text
    assert not re.search("inconclusive|no more than|take about", text)


def test_a_plan_with_no_last_look_says_how_many_are_still_running():
    given = protocol(stopping={"upper": 10, "lower": "1/15", "every": 300})
    found = plan(given, 0, runs=1000)
    assert (found.inconclusive, found.mean_n, found.max_n, found.by_n) == (0, None, None, 620)
    assert 0.2 < found.running < 0.5
    assert found.quantiles_n["0.5"] in (320, 620)
    assert found.quantiles_n["0.9"] is None
    text = " ".join(words.plan_in_words(read_protocol(given), found))
    assert f"{found.running:.1%} are still running at n = 620" in text
    assert "n averages more than" in text
    assert not re.search("inconclusive|95% end", text)


def test_a_verdict_in_a_study_that_is_still_running_has_misled_nobody():
    given = several(ONE, ONE | {"outcome": "y"}, stopping={"upper": 3, "lower": False, "every": 240})
    found = plan(given, 0, runs=2000)
    assert found.misleading == found.h1 < 0.005


@pytest.mark.parametrize(
    ("hypothesis", "effect"),
    [
        (TWO_GROUPS, "0.5"),
        (ONE | {"direction": "less"}, "-0.5"),
        (ONE | {"prior": "bic"}, "0.5"),
        (ONE | {"scale": "standardized", "prior": "normal(-0.8, 0.1)"}, "-0.8"),
        (ONE | {"scale": "standardized", "prior": "half-normal(0.2)"}, "0.13"),
        (ONE | {"scale": "raw", "prior": "normal(0, 40)"}, "27"),
        (ONE | {"scale": "raw", "prior": "point(7)"}, "7"),
        (ONE | {"scale": "raw", "prior": "uniform(-10, 0)"}, "-5"),
        (ONE | {"null_interval": [-0.6, 0.6]}, "1.5"),
        ({"test": "correlation", "x": "x", "y": "y"}, "0.3"),
        ({"test": "correlation", "x": "x", "y": "y", "prior": "beta(1, 1)"}, "0.3"),
        (RATE, "0.65"),
        (RATE | {"null": "point(0.95)", "direction": "greater"}, "0.975"),
        (RATES, "0.67"),
        (RATES | {"prior": "beta(1, 1)"}, "0.21"),
    ],
)
def test_both_rates_are_given_at_a_typical_effect(hypothesis, effect):
    given = read_protocol(several(hypothesis, sd=50, base_rate=0.3))
    found = error_rates.simulate(given, runs=50)
    assert (found["effect"].effect, found["effect"].alternatives_true) == (effect, ["a"])
    text = words.error_rates_in_words(given, found)
    assert f"of {effect}, taken as typical, {words.percent(found['effect'].h0)} stopped" in text
    assert "smallest" not in text


def test_an_interval_null_has_its_rate_at_the_edge():
    given = read_protocol(several(ONE | {"null_interval": [-0.1, 0.2], "direction": "greater"}))
    found = error_rates.simulate(given, runs=1000)
    assert found["edge"].misleading == found["edge"].h1 > 3 * found["null"].h1
    said = f"effect of 0.2, the edge of the null interval, {found['edge'].h1:.1%} stopped with evidence for"
    assert found["effect"].effect == "0.5"
    assert said in words.error_rates_in_words(given, found)


def test_a_mean_that_decides_beside_a_rate_is_not_called_a_rate():
    given = read_protocol(several(RATE, ONE | {"outcome": "y"}))
    text = words.error_rates_in_words(given, error_rates.simulate(given, runs=20))
    assert "a true value of 0.5 for a and 0 for b" in text
