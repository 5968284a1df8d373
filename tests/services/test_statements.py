"""People paste the report into manuscripts, so each sentence must be true of what happened."""

import html
import re
from functools import partial

import numpy as np
import pytest
from scipy import stats

from monitor import Refusal
from monitor.planning import error_rates
from monitor.protocol import read_protocol
from monitor.services.experiments import corrections, erasure, lifecycle
from monitor.services.reading import combining, reports
from monitor.wording import plans
from tests.releases.make import people
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.lab import OPERATOR
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")


def prose(lab):
    lab.work()
    paragraphs = re.findall(r'<p class="prose">(.*?)</p>', lab.do(reports.report))
    return html.unescape(re.sub("</?i>", "", " ".join(paragraphs)))


def sample(n, mean, start=0):
    """With exactly that mean, and an SD of 1."""
    values = stats.zscore([row["x"] for row in rows(0, n)], ddof=1) + mean
    return [{"id": f"p-{i}", "x": x} for i, x in enumerate(values.tolist(), start)]


def test_statistics_and_descriptives_against_scipy(quick_lab):
    tests = [
        {"name": "groups", **TWO_GROUPS},
        {"name": "adjusted", **TWO_GROUPS, "covariates": "y"},
        {"name": "pairs", "test": "paired", "outcome": ["x", "y"], "scale": "raw", "prior": "normal(0, 1)"},
        {
            "name": "related",
            "test": "correlation",
            "x": "x",
            "y": "y",
            "prior": "normal(0.6, 0.2)",
            "null": "point(0.6)",
        },
        {"name": "trend", "test": "contrast", "weights": {"x": 3, "y": -3}},
    ]
    quick_lab.create(protocol(stopping={"min_n": 50}) | {"hypotheses": tests}).send(sent := people(0, 30))
    x, y = (np.array([row[name] for row in sent]) for name in "xy")
    text = prose(quick_lab).replace("−", "-")
    for words in (
        f"t(28) = {stats.ttest_ind(x[::2], x[1::2]).statistic:.2f}",
        f"estimate of {np.mean(x - y):.2f}, SE = {stats.sem(x - y):.2f}, t(29) = {stats.ttest_rel(x, y).statistic:.2f}",
        f"r(28) = {stats.pearsonr(x, y).statistic:.2f}".replace("0.", "."),
        f"y, n = 30, M = {y.mean():.2f}, SD = {y.std(ddof=1):.2f}; difference, n = 30, M = {np.mean(x - y):.2f}",
        "a null of z = 0.6 (ρ = 0.537)",
        "(x +1, y -1)",
    ):
        assert words in text
    assert text.count(f"placebo, n = 15, M = {x[1::2].mean():.2f}") == 2


def test_a_decision_under_an_amended_rule_gives_the_first_rule_and_says_so(quick_lab):
    quick_lab.create(protocol(stopping={"upper": 10})).send(sample(30, 0.5))
    quick_lab.status()
    quick_lab.do(lifecycle.amend, protocol(stopping={"upper": 3}), "Impatience")
    assert re.search(
        r"was to stop when BF₁₀ reached 10 .* amended at n = 30, after evidence had been shown, for this reason:"
        r" “Impatience”.* from then on.* reached 3 .* The stopping rule itself had been amended",
        prose(quick_lab),
    )


@pytest.mark.parametrize(
    ("mean", "amended", "untrue"),
    [
        (0.4, protocol(stopping={"max_n": 30, "upper": 1.2}), "fewer observations"),
        (
            0.1,
            protocol(stopping={"max_n": 30}, null_interval=[-0.3, 0.3]),
            r"0\.223[^.]*\.\d+\), \w+ evidence for a negligible",
        ),
    ],
)
def test_a_decision_is_not_retold_in_the_terms_of_a_later_protocol(quick_lab, mean, amended, untrue):
    quick_lab.create(protocol(stopping={"max_n": 30})).send(sample(30, mean))
    quick_lab.work()
    quick_lab.do(lifecycle.amend, amended, "Second thoughts")
    assert "stopped at n = 30, under the protocol as it then was," in (text := prose(quick_lab))
    assert not re.search(untrue, text)


def test_closing_and_early_unblinding_are_not_passed_off_as_the_rules_doing(quick_lab):
    quick_lab.create(protocol(stopping={"every": [20, 60]}, top={"blind": True})).send(sample(20, 0.3))
    quick_lab.do(lifecycle.unblind, "Curiosity")
    quick_lab.send(sample(15, 0.9, start=20))
    quick_lab.do(lifecycle.close, "It looked good")
    text = prose(quick_lab)
    assert re.search(r"blinded to the evidence until \S+, while data could still be collected", text)
    assert "Not the rule but an owner ended the experiment, by closing it at n = 35" in text


def test_a_decision_that_was_set_aside_or_has_lapsed_is_in_the_results(quick_lab):
    quick_lab.create().send(sample(25, 0))
    quick_lab.work()
    quick_lab.do(lifecycle.reopen, "Disbelief")
    quick_lab.send(sample(30, 0.9, start=25))
    assert re.search(r"stopped at n = 25 \(for H0\), but an owner reopened it.*stopped at n = 55", prose(quick_lab))
    quick_lab.do(corrections.correct, "p-1", {"x": "-20"}, "A lost digit")
    assert "That decision no longer holds" in prose(quick_lab)


def test_an_erasure_leaves_the_verdict_and_a_count_but_no_made_up_point(quick_lab):
    quick_lab.create().send(sample(25, 0.8))
    quick_lab.do(erasure.erase, "p-3", "Consent withdrawn")
    assert re.search("A further 1 was erased.*stopped at n = 25: evidence for an effect", prose(quick_lab))
    assert '"diamond"' not in Site(quick_lab).operator().get("/experiments/study").text


def test_a_one_sided_test_never_speaks_for_no_effect(quick_lab):
    quick_lab.create(protocol(direction="greater")).send(sample(25, -0.8))
    assert "evidence against a positive effect" in (text := prose(quick_lab))
    assert "evidence for no effect" not in text


def test_thresholds_that_do_not_exist_are_not_cited(quick_lab):
    quick_lab.create(protocol(stopping={"upper": False, "lower": False, "width": 0.8})).send(sample(40, 0.7))
    assert "narrow enough" in (text := prose(quick_lab))
    assert "threshold" not in text


def test_the_smallest_effect_takes_the_sign_of_the_direction():
    def rates(**hypothesis):
        given = protocol(None, {"max_n": 60}, {"planning": {"smallest_effect": 0.3}}, **hypothesis)
        return error_rates.simulate(read_protocol(given), runs=4000)["effect"]

    assert rates(direction="less").effect == "-0.3"
    assert rates(direction="less").misleading == pytest.approx(rates(direction="greater").misleading, abs=0.04)
    with pytest.raises(Refusal, match="smallest_effect: give a true rate"):
        rates(test="proportion", outcome="x", direction="greater")


def test_the_quoted_error_rate_of_several_hypotheses_counts_any_false_verdict():
    tests = [{"name": name, "test": "one-sample", "outcome": name} for name in "xy"]
    both = read_protocol(protocol(stopping={"max_n": 100}) | {"hypotheses": tests})
    found = error_rates.simulate(both, runs=4000)
    assert found["null"].misleading > 10 * found["null"].h1
    assert (
        f"{found['null'].misleading:.1%} stopped with evidence for an effect in at least one"
        in plans.error_rates_in_words(both, found)
    )


RATE = {"test": "proportion", "outcome": "hit"}


@pytest.mark.parametrize(
    ("first", "second", "options", "words"),
    [
        (TWO_GROUPS, TWO_GROUPS | {"levels": ["placebo", "drug"]}, {}, "another order"),
        ({"test": "paired", "outcome": ["x", "y"]}, {"test": "paired", "outcome": ["y", "x"]}, {}, "another order"),
        (RATE, RATE | {"success": 0}, {}, "another order"),
        (RATE, RATE | {"null": "point(0.25)"}, {"prior": "beta(1, 1)"}, "null: the experiments differ"),
        ({}, {"direction": "less"}, {"prior": "normal(0, 1)"}, "direction: the experiments differ"),
        (
            {"test": "contrast", "weights": {"x": 1, "y": -1}},
            {"test": "contrast", "outcome": "x", "group": "arm", "weights": {"drug": 1, "placebo": -1}},
            {},
            "different scales",
        ),
    ],
)
def test_experiments_that_ask_different_questions_are_not_combined(quick_lab, first, second, options, words):
    for name, hypothesis in (("a", first), ("b", second)):
        quick_lab.create(protocol(**hypothesis), name).send(people(0, 12))
    quick_lab.work()
    with pytest.raises(Refusal, match=words):
        combining.combine(quick_lab.context, OPERATOR, ["a", "b"], **options)


def test_the_pages_answer_the_reverse_questions_and_give_a_ranges_probability(quick_lab):
    quick_lab.create(protocol(stopping={"max_n": 100})).send(sample(10, 0))
    quick_lab.work()
    operator = Site(quick_lab).operator()
    plan = partial(operator.submit, "/experiments/study/plan", effect="normal(0.6, 0.1)")
    assert re.search(r"smallest max_n that will do is \d+", plan(power="0.8").text)
    assert "mildest lower threshold" in plan(misleading="0.05").text
    assert "lies above 0 is 0.500" in operator.submit("/experiments/study/probability", **{"from": "0"}).text


def test_a_hypothesis_added_after_the_decision_neither_undoes_it_nor_shares_its_verdict(quick_lab):
    quick_lab.create().send(sample(25, 0.8))
    quick_lab.work()
    added = protocol()
    added["hypotheses"].append({"name": "later", "test": "one-sample", "outcome": "x"})
    quick_lab.do(lifecycle.amend, added, "An afterthought")
    assert quick_lab.status()["decision_holds"]
    quick_lab.do(lifecycle.reopen, "To go on")
    assert "stopped at n = 25, but an owner reopened it" in prose(quick_lab)


def test_the_overview_does_not_retell_a_decision_while_an_amendment_waits(quick_lab):
    quick_lab.create(protocol(direction="greater")).send(sample(25, 0.8))
    quick_lab.work()
    quick_lab.do(lifecycle.amend, protocol(direction="less"), "Second thoughts")
    assert "evidence for the alternative" in Site(quick_lab).operator().get("/").text
