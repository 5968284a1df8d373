"""`cauchy(0,707)` may be 0.707 with a decimal comma, and must not pass for a scale of 707."""

import json

import pytest

from monitor import Refusal, calculate, combine, plan
from monitor.protocol import read_protocol
from monitor.store.protocols import stored_protocol
from tests.support import protocol
from tests.support.site import Site

BOTH_SPELLINGS = r"decimal comma.*cauchy\(0, 0\.707\).*cauchy\(0, 707\)"
T = {"t": 2, "n1": 30}
SUMMARIES = {
    "t": T,
    "correlation": {"r": 0.3, "n": 40},
    "two-proportions": {"successes1": 5, "n1": 20, "successes2": 9, "n2": 20},
}


@pytest.mark.parametrize("summary", SUMMARIES)
@pytest.mark.parametrize("argument", ["prior", "null", "estimation_prior"])
def test_the_calculator_refuses_it(summary, argument):
    with pytest.raises(Refusal, match=f"{argument}.*{BOTH_SPELLINGS}"):
        calculate(summary, **SUMMARIES[summary], **{argument: "cauchy(0,707)"})


@pytest.mark.parametrize("prior", ["normal(0,5)", "Normal(0,35)", "normal(0,02)", "t(0,707,3)", "uniform(0,8)"])
def test_so_are_other_families_and_scales(prior):
    with pytest.raises(Refusal, match="decimal comma"):
        calculate("t", **T, prior=prior)


def test_a_protocol_and_a_combination_refuse_it(quick_lab):
    with pytest.raises(Refusal, match=BOTH_SPELLINGS):
        read_protocol(protocol(scale="standardized", prior="cauchy(0,707)"))
    with pytest.raises(Refusal, match=BOTH_SPELLINGS):
        combine([{"summary": "t", **T}] * 2, prior="cauchy(0,707)")
    typed = {"summary": "t", "studies": "2 30\n1 40", "prior": "cauchy(0,707)"}
    assert "decimal comma" in Site(quick_lab).operator().get("/combine", query_string=typed).text


def test_what_has_one_sensible_reading_is_taken():
    for prior in ("normal(0,1)", "normal(0,2)", "cauchy(0,0.707)", "cauchy(0, 707)", "cauchy(0,7.5)"):
        assert calculate("t", **T, prior=prior).bf10
    assert calculate("proportion", successes=3, n=10, prior="beta(1,1)").bf10
    assert calculate("estimate", estimate=30, se=10, prior="normal(0,50)").bf10


def test_a_stored_protocol_keeps_its_meaning_and_its_fingerprint():
    written = protocol(None, {"max_n": 30}, scale="standardized", prior="cauchy(0,707)")
    stored = stored_protocol(json.dumps(written), "as recorded")
    assert stored.hypotheses[0].comparison.prior.scale == 707
    assert stored.fingerprint == "as recorded"
    assert read_protocol(stored.as_dict()).meaning == stored.meaning
    assert plan(stored, 0, runs=100).h0 > 0.9
