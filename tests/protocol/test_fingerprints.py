"""A fingerprint is quoted in a preregistration, so it must change with the protocol's meaning and with nothing else."""

import pytest

from monitor import Refusal
from monitor.protocol import read_protocol
from monitor.services.experiments import lifecycle
from tests.support import TWO_GROUPS, protocol, rows

CELLS = {"test": "contrast", "outcome": "x", "group": ["arm", "age"]}
RATE = {"test": "proportion", "outcome": "x"}
INFORMED = {"scale": "standardized", "prior": "normal(0.5, 0.1)"}


def fingerprint(given):
    return read_protocol(given).fingerprint


@pytest.mark.parametrize(
    ("plain", "wordy"),
    [
        (protocol(), protocol(stopping={"lower": "1/4", "min_n": 20})),
        (protocol(), protocol(stopping={"upper": "4", "lower": 0.25, "every": "batch"})),
        (protocol(stopping={"upper": "strong"}), protocol(stopping={"upper": "strong", "lower": "1/10"})),
        (protocol(**TWO_GROUPS), protocol(None, {"min_n": 40, "min_per_group": 10}, **TWO_GROUPS, variances="equal")),
        (protocol(), protocol(scale="standardized", prior="cauchy(0, √2/2)", null="point(0)")),
        (protocol(**INFORMED), protocol(**INFORMED, estimation_prior="cauchy(0, sqrt(2)/2)")),
        (protocol(**RATE), protocol(**RATE, prior="beta(1,1)", null="point(0.5)", success=1)),
        (protocol(), protocol(top={"blind": []})),
        (protocol(top={"blind": True}), protocol(top={"blind": ["analyst", "owner"]})),
        (protocol({"where": {"a": 1}}), protocol({"where": {"a": {"is": [1]}}})),
        (protocol(where="a > 1 and b == 'x'"), protocol(where='(a>1.0) AND\n`b` == "x"')),
        (protocol({"computed": {"x": "a + b"}}), protocol({"computed": {"x": "(a+b)"}})),
        (protocol({"measures": {"x": "a + b"}}), protocol({"measures": {"x": "(a+b)"}})),
        (
            protocol({"measures": {"x": {"mean": "rt", "where": "not a", "trim_sd": 2}}}),
            protocol({"measures": {"x": {"mean": "rt", "where": "not(a)", "trim_sd": {"above": 2, "below": 2}}}}),
        ),
        (
            protocol({"measures": {"x": {"sum": ["a", "b"]}}}),
            protocol({"measures": {"x": {"sum": ["a", "b"], "min_items": 2}}}),
        ),
        (
            protocol(**CELLS, weights={"drug": {"old": 1, "young": -1}, "placebo": {"old": -1, "young": 1}}),
            protocol(
                **CELLS, weights={"drug, old": 1, "drug,young": -1, "placebo": {"old": -1, "young": 1}}, against=0
            ),
        ),
    ],
)
def test_writing_out_a_default_leaves_the_fingerprint(plain, wordy):
    assert fingerprint(wordy) == fingerprint(plain)


def test_a_protocol_of_tables_has_the_fingerprint_that_it_had_before_there_were_formulas():
    measures = {"x": {"mean": "rt", "trim_sd": 2, "where": {"ok": {"not": 0}}}, "n": {"count": "rt"}}
    given = protocol({"where": {"block": [1, 2]}, "include": {"x": {"min": 0.2}}, "measures": measures})
    assert fingerprint(given) == "42c44b61280edb88f1053224c5cae7e1ecdd7d476171f11e0d2106271efdf66a"


def test_every_change_of_meaning_changes_it():
    different = [
        protocol({"measures": {"x": "a - b - c"}}),
        protocol({"measures": {"x": "a - (b - c)"}}),
        protocol({"measures": {"x": {"mean": "rt", "trim_sd": 2}}}),
        protocol({"measures": {"x": {"mean": "rt", "trim_sd": {"above": 2}}}}),
        protocol({"measures": {"x": {"sum": "rt"}}}),
        protocol({"measures": {"x": {"sum": "rt", "if_none": 0}}}),
        protocol(),
        protocol(against=1),
        protocol(direction="less"),
        protocol(null="point(0.1)"),
        protocol(scale="standardized", prior="cauchy(0, 0.707)"),
        protocol(scale="raw", prior="cauchy(0, √2/2)"),
        protocol(**INFORMED),
        protocol(**INFORMED, estimation_prior="normal(0.5, 0.1)"),
        protocol(stopping={"min_n": 21}),
        protocol(stopping={"lower": False}),
        protocol(stopping={"upper": 6}),
        protocol(stopping={"upper": 6, "lower": "1/4"}),
        protocol(stopping={"upper": False, "lower": "1/4"}),
        protocol(top={"blind": ["owner"]}),
        protocol(**TWO_GROUPS),
        protocol(**TWO_GROUPS, variances="unequal"),
        protocol(None, {"min_n": 20}, **TWO_GROUPS),
        protocol(None, {"min_per_group": 11}, **TWO_GROUPS),
        protocol(**RATE),
        protocol(**RATE, success=0),
        protocol({"where": {"a": 1}}),
        protocol({"where": {"a": {"not": 1}}}),
    ]
    assert len(set(map(fingerprint, different))) == len(different)


def test_a_protocol_that_leaves_its_defaults_out_has_the_fingerprint_that_the_first_release_gave_it():
    assert fingerprint(protocol(top={"simulated": True})).startswith("e5cefffa5541e2941af5b3fe1b09a9ad")


def test_a_default_written_out_is_no_amendment(quick_lab):
    quick_lab.create().send(rows(0, 5))
    with pytest.raises(Refusal, match="already in force"):
        quick_lab.do(lifecycle.amend, protocol(stopping={"lower": "1/4"}), "For clarity")
    quick_lab.do(lifecycle.amend, protocol(None, {"min_n": 20}, {"title": "Named at last"}), "A title")
    quick_lab.send(rows(5, 25))
    assert quick_lab.status()["rule_amended_before"] is False
