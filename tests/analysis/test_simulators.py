"""Designs that simulate themselves, with survival as the example: one rule, honest limits, and every entrance."""

import json
import math
import re

import numpy as np
import pytest
import tomli_w
from click.testing import CliRunner
from scipy.stats import norm

from monitor import Refusal, analyze, plan
from monitor.cli import monitor
from monitor.designs.shared.simulator import Basis
from monitor.designs.survival import _TrialSimulator
from monitor.planning import error_rates, forecasts
from monitor.planning.timing import Pace
from monitor.protocol import read_protocol
from monitor.wording.plans import _whole_percents
from tests.support import protocol
from tests.support.site import Site

TEST = {"test": "survival", "time": "t", "event": "e", "group": "g", "levels": ["a", "b"]}
SUPPOSED = {"base_rate": 0.5, "hazard_ratio": 0.4}


def trial(stopping=None, supposed=SUPPOSED, **keys):
    return protocol(None, {"every": 40, "max_n": 120} | (stopping or {}), {"planning": supposed}, **TEST | keys)


def test_one_look_has_the_power_that_schoenfeld_gives():
    """With d events the estimate is about normal with a variance of 4/d, and so is the Bayes factor's bound."""
    found = plan(trial({"min_n": 300, "max_n": 300}), hazard_ratio=0.7, runs=1000)
    variance = 4 / (150 * (0.5 + 1 - 0.5**0.7))
    bound = math.sqrt((1 + variance) * math.log(16 * (1 + 1 / variance)))
    assert found.h1 == pytest.approx(norm.sf(bound + math.log(0.7) / math.sqrt(variance)), abs=0.05)


def test_follow_up_that_there_was_no_time_for_is_not_counted():
    hurried = plan(trial(), runs=200, follow_up=10, recruitment_rate=50)
    assert hurried.h1 < plan(trial(), runs=200).h1 - 0.2


def test_no_look_past_a_stop_is_fitted(monkeypatch):
    asked = []
    studies = _TrialSimulator.studies

    def counted(*arguments):
        evidence = studies(*arguments)
        return lambda study, look: asked.extend(look) or evidence(study, look)

    monkeypatch.setattr(_TrialSimulator, "studies", counted)
    monkeypatch.setattr(_TrialSimulator, "looks_at_once", 1)
    found = plan(trial(), runs=100)
    assert len(asked) == round(100 * found.mean_n / 40) < 300


def test_the_searches_the_width_and_the_error_rates_work_as_for_any_design():
    assert 40 <= plan(trial(), runs=100, power=0.8).smallest_max_n.max_n <= 240
    assert plan(trial({"width": 2.5, "upper": 1e9}), runs=20).precise == 1
    rates = error_rates.simulate(read_protocol(trial()), runs=200, trajectories=True)
    assert rates.null.h1 < 0.1 < 0.6 < rates.effect.h1
    assert (rates.effect.truth, rates.effect.typical) == ("a true hazard ratio of 0.4 (log hazard ratio −0.916)", None)
    assert all(study.log_bf10[-1] >= math.log(4) for study in rates.effect.trajectories if study.ending == "h1")


def test_hypotheses_that_differ_in_their_priors_share_data_and_others_are_refused():
    def beside(**keys):
        return trial() | {"hypotheses": [TEST, {"name": "other"} | keys]}

    twins = plan(beside(**TEST, prior="normal(0, 1)"), runs=100)
    assert (twins.mixed, twins.h1) == (0, plan(trial(), runs=100).h1)
    with pytest.raises(Refusal, match="differ in `covariates`"):
        plan(beside(**TEST, covariates=["age"]))
    with pytest.raises(Refusal, match="use different tests"):
        plan(beside(test="one-sample", outcome="x"), 0.5)
    assert plan(beside(test="one-sample", outcome="x", decides=False), runs=10).runs == 10


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        (trial({"every": 1, "max_n": 20_000}), {}, "100 runs of 19,961 looks could take 4 hours.*30 minutes"),
        (trial(supposed={"hazard_ratio": 2}), {}, "base_rate: to simulate this design"),
        (trial(supposed={"base_rate": 0.5}), {}, "effect: give the true effect"),
        (trial(), {"recruitment_rate": 3}, "follow_up: to simulate this design"),
        (trial(), {"pilot": [{"id": 1}]}, "not from pilot data"),
    ],
)
def test_what_cannot_be_planned_is_refused_at_once(written, options, message):
    with pytest.raises(Refusal, match=message):
        plan(written, **options)


def test_a_designs_own_keys_reach_the_command_line_the_api_and_the_page(quick_lab, tmp_path):
    written = trial({"max_n": 40})
    wanted = plan(written, hazard_ratio=0.25, runs=50).h1
    (tmp_path / "trial.toml").write_text(tomli_w.dumps(written))
    words = ["plan", str(tmp_path / "trial.toml"), "--hazard-ratio", "1/4", "--runs", "50", "--json"]
    assert json.loads(CliRunner().invoke(monitor, words).stdout)["h1"] == wanted

    site = Site(quick_lab.create(written))
    body = {"protocol": written, "hazard_ratio": 0.25, "runs": 50}
    assert site.program("owner").open("POST", "/api/v1/plan", json=body).json["h1"] == wanted
    refused = site.operator().submit("/experiments/study/plan", hazard_ratio="-1")
    assert refused.status_code == 422
    assert re.search("hazard_ratio", refused.text)


def so_far():
    rng = np.random.default_rng(2)
    x = rng.normal(size=80).round(2)
    time = rng.exponential(size=80) / np.exp(x)
    pairs = enumerate(zip(time.round(3).tolist(), x.tolist(), strict=True))
    return [
        {"id": i, "t": min(t, 0.5), "e": int(t < 0.5), "g": "ab"[i % 2], "x": own, "s": i % 3} for i, (t, own) in pairs
    ]


def test_a_forecast_starts_from_the_evidence_in_hand_and_follow_up_adds_to_it(quick_lab):
    written = trial({"upper": 30, "lower": "1/5", "max_n": 82}, {}, covariates=["x"], factors=["s"])
    quick_lab.create(written).send(so_far())
    quick_lab.work()
    with quick_lab.view() as view:
        state = view.state
    read = read_protocol(written)

    basis = Basis(dict(read.planning), so_far=forecasts.kept_sample(state.hypothesis_states["main"]))
    studies = _TrialSimulator(read.lead, basis).studies(
        np.random.default_rng(1), np.zeros(1), np.zeros(2, int), np.array([80])
    )
    now = analyze(written, so_far()).hypotheses[0].log_bf10
    assert studies(np.array([0]), np.array([0])).log_bf10[0] == pytest.approx(now, abs=0.05)

    followed = read_protocol(written | {"planning": {"follow_up": 50, "recruitment_rate": 0.01}})
    without, with_more = (forecasts.forecast(one, state, Pace(2), most_seconds=0.05) for one in (read, followed))
    assert without.inconclusive > 0.95 > with_more.inconclusive


def test_a_forecasts_chances_add_up_to_a_hundred():
    assert _whole_percents([0.335, 0.335, 0.33]) == [34, 33, 33]
    for shares in np.random.default_rng(1).multinomial(400, [0.5, 0.29, 0.2, 0.01, 0], 200) / 400:
        percents = _whole_percents(shares.tolist())
        assert sum(percents) == 100
        assert np.abs(percents - 100 * shares).max() < 1
