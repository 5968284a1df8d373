import tracemalloc

import numpy as np
import pytest

from monitor import Refusal, analyze, plan
from monitor.analysis.state import State
from monitor.analysis.step import advance
from monitor.planning import error_rates, forecasts, plans, running_designs, simulation
from monitor.planning.timing import Pace
from monitor.planning.unreachable import out_of_reach
from monitor.protocol import read_protocol
from monitor.stopping.registry import code_of
from tests.support import TWO_GROUPS, protocol
from tests.support.histories import batch_of

EVERY_PAIR = {"min_n": 40, "max_n": 400, "every": 2}
RAW = {"scale": "raw", "prior": "normal(0, 1)"}
TWO_RATES = TWO_GROUPS | {"test": "two-proportions"}
# Each design, its true effect, what else it supposes, and the column that each simulated variable stands for.
DESIGNS = {
    "one-sample": ({"test": "one-sample", "outcome": "x", "against": 3}, 0.3, {}, ["x"]),
    "paired raw": ({"test": "paired", "outcome": ["x", "zero"], **RAW}, 0.5, {"sd": 2}, ["x"]),
    "two-sample": (TWO_GROUPS | {"direction": "greater"}, "normal(0.4, 0.2)", {}, ["x"]),
    "Welch": (TWO_GROUPS | RAW, 0.5, {"sd": 1.5}, ["x"]),
    "adjusted": (TWO_GROUPS | {"covariates": ["c"]}, 0.5, {}, ["x", "dummy", "c"]),
    "contrast": (
        {"test": "contrast", "outcome": "x", "group": "arm", "weights": {"a": 2, "b": -1, "c": -1}},
        0.5,
        {},
        ["x"],
    ),
    "slope": (
        {"test": "regression", "outcome": "x", "predictor": "p", **RAW},
        0.1,
        {"sd": 1, "predictor_sd": 3},
        ["x", "p"],
    ),
    "correlation": ({"test": "correlation", "x": "x", "y": "y", "prior": "beta(1, 1)"}, 0.3, {}, ["x", "y"]),
    "proportion": ({"test": "proportion", "outcome": "x"}, 0.65, {}, ["x"]),
    "two-proportions": (TWO_RATES, 1, {"base_rate": 0.3}, ["x"]),
    "separate rates": (TWO_RATES | {"prior": "beta(1, 1)"}, 0.2, {"base_rate": 0.1}, ["x"]),
}

LIMITS = simulation.Limits(plans.MOST_DRAWS, plans.MOST_SECONDS)


def as_columns(name, variables):
    hypothesis, *_, columns = DESIGNS[name]
    groups, n = read_protocol(protocol(**hypothesis)).lead.groups, variables.shape[1]
    arms = np.resize(groups.names if groups else [""], n)
    return dict(zip(columns, variables, strict=True)) | {"id": range(n), "zero": [0] * n, "arm": arms}


def first_studies(given, effect, runs):
    planner = plans.Planner(read_protocol(given), effect, runs, 1, LIMITS)
    return planner.simulation(), next(planner.simulation().chunks(runs, 1))


@pytest.mark.parametrize("stopping", [{"every": 3}, {"every": "batch", "width": 0.9}])
@pytest.mark.parametrize("name", DESIGNS)
def test_simulated_studies_get_the_same_decisions_from_analyze(name, stopping):
    hypothesis, effect, supposed, _ = DESIGNS[name]
    stopping = {"min_n": 12, "max_n": 90} | stopping
    simulated, chunk = first_studies(
        protocol(None, stopping, {"planning": supposed | {"batch_size": 6}}, **hypothesis), effect, 2000
    )
    for study in range(12):
        data = as_columns(name, chunk.lead.data[:, study])
        found = analyze(
            protocol(None, stopping | {"every": 6 if stopping["every"] == "batch" else 3}, **hypothesis), data
        )
        assert (found.stopped_at, found.hypotheses[0].verdict) == (
            simulated.n[chunk.look[study]],
            simulation.ENDINGS[chunk.ending[study]],
        )


@pytest.mark.parametrize("name", DESIGNS)
def test_screening_changes_no_decision(name, monkeypatch):
    hypothesis, effect, supposed, _ = DESIGNS[name]
    given = protocol(None, {"min_n": 8, "max_n": 120, "every": 4, "lower": "1/3"}, {"planning": supposed}, **hypothesis)
    interpolated = plan(given, effect, runs=600)
    monkeypatch.setattr(running_designs, "_WORTH_INTERPOLATING", 10**9)
    assert plan(given, effect, runs=600) == interpolated


@pytest.mark.parametrize("name", DESIGNS)
def test_simulated_data_have_the_effect_that_was_asked_for(name):
    hypothesis, effect, supposed, _ = DESIGNS[name]
    effect = 0.4 if isinstance(effect, str) else effect
    _, chunk = first_studies(
        protocol(None, {"max_n": 12_000}, {"planning": supposed | {"batch_size": 12_000}}, **hypothesis), effect, 1
    )
    data = as_columns(name, chunk.lead.data[:, 0])
    posterior = analyze(protocol(**hypothesis), data).hypotheses[0].posterior
    assert posterior.median == pytest.approx(effect, abs=posterior.upper - posterior.lower)


@pytest.mark.parametrize(
    ("effect", "h1", "h0", "per_group"), [("normal(0.5, 0.1)", 0.706, 0.016, 69), (0, 0.006, 0.709, 66)]
)
def test_the_design_of_schoenbrodt_and_wagenmakers_2018(effect, h1, h0, per_group):
    published = protocol(
        None, {"upper": 30, "lower": "1/6", "min_n": 80, "max_n": 200, "every": 2}, **TWO_GROUPS, direction="greater"
    )
    found = plan(published, effect, runs=20_000)
    for share, printed in ((found.h1, h1), (found.h0, h0)):
        assert share == pytest.approx(printed, abs=4 * np.sqrt(printed * (1 - printed) * (1 / 10_000 + 1 / 20_000)))
    assert found.mean_n / 2 == pytest.approx(per_group, abs=1)
    assert found.h1 + found.h0 + found.inconclusive == pytest.approx(1)


def test_both_costs_of_the_default_thresholds():
    costs = error_rates.simulate(
        read_protocol(protocol(None, EVERY_PAIR, {"planning": {"smallest_effect": 0.3}}, **TWO_GROUPS))
    )
    assert costs["null"].misleading == costs["null"].h1 == pytest.approx(0.07, abs=0.012)
    assert costs["effect"].misleading == costs["effect"].h0 == pytest.approx(0.40, abs=0.02)


def test_plans_are_repeatable_and_their_errors_honest():
    given = protocol(stopping={"max_n": 60, "every": 10})
    found = [plan(given, 0.3, runs=500, seed=seed) for seed in range(40)]
    assert found[0] == plan(given, 0.3, runs=500, seed=0) != found[1]
    for key in ("h1", "mean_n"):
        assert np.std([one[key] for one in found]) == pytest.approx(found[0].standard_errors[key], rel=0.35)


def test_the_reverse_questions():
    given = protocol(None, EVERY_PAIR, **TWO_GROUPS)
    needed = plan(given, 0.5, power=0.8).smallest_max_n.max_n
    assert plan(given, 0.5, max_n=needed).correct == pytest.approx(0.8, abs=0.02)
    assert plan(given, 0.5, max_n=needed - 30).correct < 0.79
    assert "No max_n is enough" in plan(given, 0.3, power=0.9, runs=2000).smallest_max_n.reason

    found = plan(given, 0, misleading=0.03, runs=3000).smallest_threshold
    rates = [
        plan(protocol(None, EVERY_PAIR | {"upper": upper, "lower": 0.25}, **TWO_GROUPS), 0, runs=3000).misleading
        for upper in (found.threshold, found.threshold - 1)
    ]
    assert (found.bound, rates[0] <= 0.03 < rates[1]) == ("upper", True)


@pytest.mark.parametrize(("lower", "needed"), [("1/4", 34), ("1/10", 247)])
def test_thresholds_out_of_reach(lower, needed):
    def found(per_group):
        return out_of_reach(read_protocol(protocol(None, {"lower": lower, "max_n": 2 * per_group}, **TWO_GROUPS)))

    assert [one.needs_per_group for one in found(needed - 1)] == [needed]
    assert found(needed) == []


def test_several_hypotheses_take_an_effect_each():
    both = protocol(stopping={"max_n": 200, "every": 20})
    both["hypotheses"].append({"name": "other", "test": "correlation", "x": "x", "y": "y"})
    assert plan(both, {"main": 1, "other": 0}, runs=500).mixed > 0.9


@pytest.mark.parametrize(
    ("hypothesis", "arguments", "words"),
    [
        (TWO_GROUPS | RAW, {"effect": 1}, "^sd: "),
        (TWO_RATES, {"effect": 1}, "^base_rate: "),
        ({"test": "estimate", "prior": "normal(0, 1)"}, {"effect": 1}, "cannot be simulated"),
        ({"test": "correlation", "x": "x", "y": "y"}, {"effect": 1.5}, "^effect: "),
        ({}, {"effect": "large"}, "^effect: "),
        ({}, {"effect": 0, "runs": 0}, "^runs: "),
        ({}, {"effect": 0, "runs": 10**9}, "in all"),
    ],
)
def test_a_plan_asks_for_what_it_lacks(hypothesis, arguments, words):
    with pytest.raises(Refusal, match=words):
        plan(protocol(**hypothesis), **arguments)


def test_memory_does_not_grow_with_the_runs():
    def peak(runs):
        tracemalloc.start()
        plan(protocol(None, EVERY_PAIR, **TWO_GROUPS), 0.2, runs=runs)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(30_000) < 1.2 * peak(3000)


@pytest.mark.parametrize("name", ["two-sample", "correlation", "Welch", "adjusted", "proportion"])
def test_forecasts_are_calibrated(name, monkeypatch):
    """With the truth drawn from the priors, each ending comes about as often as it is forecast."""
    monkeypatch.setattr(forecasts, "_DRAWS", 1)  # the fewest runs: their noise averages out over the studies
    hypothesis, _, supposed, columns = DESIGNS[name]
    prior = {"correlation": "uniform(-1, 1)", "proportion": "uniform(0, 1)", "Welch": "normal(0, 1)"}.get(
        name, "cauchy(0, 0.7071)"
    )
    promised, happened = [], []
    for study in range(200):
        # A raw effect's forecast is unsure of the SD too, so that must also vary.
        sd = {"sd": float(np.exp(np.random.default_rng(study).uniform(-2, 2)))} if supposed else {}
        read = read_protocol(
            protocol(
                None,
                {"min_n": 40, "max_n": 100, "every": 20},
                {"planning": sd},
                **hypothesis | {"direction": "two-sided"},
            )
        )
        simulated = plans.Planner(
            read, prior if study % 2 else 0.5 * (name == "proportion"), 1, study, LIMITS
        ).simulation()
        truth = next(simulated.chunks(1, 1000 + study))
        cells = [
            dict(zip(columns, map(str, truth.lead.data[:, 0, i]), strict=True)) | {"arm": TWO_GROUPS["levels"][i % 2]}
            for i in range(24)
        ]
        state = advance(State(), batch_of(1, read, {str(i): c for i, c in enumerate(cells)})).state
        monkeypatch.setattr(forecasts, "SEED", study)
        found = forecasts.forecast(read, state, Pace(1))
        promised.append([found["h1"], found["h0"], 24 + found["mean_more"]])
        happened.append(
            [truth.ending[0] == code_of("h1"), truth.ending[0] == code_of("h0"), simulated.n[truth.look[0]]]
        )
    promised, happened = np.array(promised), np.array(happened, float)
    for chance, outcome in zip(promised.T[:2], happened.T[:2], strict=True):
        for among in np.array_split(np.argsort(chance), 3):
            assert abs((outcome - chance)[among].sum()) <= 1 + 3.5 * np.sqrt((chance * (1 - chance))[among].sum())
    misses = (happened - promised)[:, 2]
    assert abs(misses.mean()) < 3.5 * misses.std() / 200**0.5
    assert np.corrcoef(promised[:, 0], happened[:, 0])[0, 1] > 0.6
