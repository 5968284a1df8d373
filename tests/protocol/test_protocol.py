import pytest

from monitor import Refusal
from monitor.analysis import advice
from monitor.protocol import ProtocolRefused, read_protocol
from monitor.stopping.criteria.evidence import ForNull
from tests.support import TWO_GROUPS, protocol


@pytest.mark.parametrize(
    ("given", "key", "words"),
    [
        (protocol(top={"titel": "x"}), "titel", "Did you mean 'title'"),
        (protocol(stopping={"max": 5}), "stopping.max", "Did you mean 'max_n'"),
        (protocol(directon="less"), "hypotheses.1.directon", "Did you mean 'direction'"),
        (protocol(test="pared"), "hypotheses.1.test", "Did you mean 'paired'"),
        (protocol({"where": {"a": {"mni": 1}}}), "data.where.a.mni", "Did you mean 'min'"),
        (protocol(prior="normal(0, 1)"), "hypotheses.1.scale", "which units"),
        (protocol(scale="raw"), "hypotheses.1.prior", "no default"),
        (protocol(scale="raw", prior="normal(-1, 1)", direction="greater"), "hypotheses.1.prior", "wrong side"),
        (protocol(likelihood="normal"), "hypotheses.1.likelihood", "raw"),
        (protocol(against=float("nan")), "hypotheses.1.against", "should be"),
        (protocol(**TWO_GROUPS | {"levels": ["a", " A"]}), "hypotheses.1", "one group twice"),
        (protocol(test="correlation", x="a", y="A"), "hypotheses.1", "two roles"),
        (
            protocol(test="contrast", weights={"a": 1, "b": -0.33, "c": -0.33, "d": -0.33}),
            "hypotheses.1.weights",
            "fractions",
        ),
        (protocol(test="proportion", outcome="x", success="cured"), "hypotheses.1.failure", "name both"),
        (protocol(stopping={"upper": False}), "stopping.lower", "say whether to stop for the null"),
        (protocol(stopping={"upper": 1}), "stopping.upper", "above 1"),
        (protocol(stopping={"upper": True}), "stopping.upper", "must be a number"),
        (protocol(stopping={"lower": 4}), "stopping.lower", "between 0 and 1"),
        (protocol(stopping={"every": [30, 20]}), "stopping.every", "must rise"),
        (protocol(stopping={"every": 0}), "stopping.every", "a step"),
        (protocol(stopping={"max_n": 10}), "stopping", "before min_n"),
        (protocol({"measures": {"x": {"mean": "a", "sum": "b"}}}), "data.measures.x", "exactly one"),
        (protocol({"measures": {"x": {"sum": ["a", "b"], "reverse": ["a"]}}}), "data.measures.x", "range"),
        (protocol({"measures": {"x": {"mean": "rt"}}, "where": {"x": 1}}), "data.measures.x", "include"),
        (protocol({"encoding": "klingon"}), "data.encoding", "no text encoding"),
        (protocol(top={"title": "a\x00b"}), "title", "control"),
    ],
)
def test_each_fault_is_named_by_its_key(given, key, words):
    with pytest.raises(ProtocolRefused) as refusal:
        read_protocol(given)
    assert words in refusal.value.faults[key]


@pytest.mark.parametrize(
    ("stopping", "bounds"),
    [
        ({}, (1 / 4, 4)),
        ({"upper": "Very strong"}, (1 / 30, 30)),
        ({"upper": 6, "lower": "moderate"}, (1 / 3, 6)),
        ({"lower": "1/6"}, (1 / 6, 4)),
        ({"upper": False, "lower": "1/4"}, (1 / 4, None)),
        ({"lower": False}, (None, 4)),
    ],
)
def test_thresholds(stopping, bounds):
    found = ForNull.read_from(read_protocol(protocol(stopping=stopping)).stopping.criterion_keys)
    assert (*(found.lower_bounds or [None]), *(found.upper_bounds or [None])) == pytest.approx(bounds)


def test_the_fingerprint_ignores_layout_but_not_meaning():
    plain = read_protocol('[data]\nid = "id"\n[[hypotheses]]\ntest = "one-sample"\noutcome = "x"\n')
    wordy = (
        '\ufeff# A comment\n[stopping]\nupper = 4\n[[hypotheses]]\noutcome = "x"\ntest = "one-sample"\n[data]\nid ='
        ' ["id"]\n'
    )
    assert read_protocol(wordy.encode()).fingerprint == plain.fingerprint == read_protocol(plain.as_toml()).fingerprint
    assert read_protocol(protocol(stopping={"upper": 5})).fingerprint != plain.fingerprint


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (b"title = ", "not valid TOML"),
        (b"\xff\xfe", "not UTF-8"),
        (b"#" * 300_000, "at most"),
        (b"a = " + b"[" * 5000, "nested"),
        ("no-such-file.toml", "Cannot read"),
    ],
)
def test_files_that_are_no_protocol(given, words):
    with pytest.raises(Refusal, match=words):
        read_protocol(given)


def test_settings_that_would_do_nothing_are_pointed_out():
    idle = protocol({"recode": {"trust_*": {"Agree": 1}}}, {"every": [10, 30]}, decides=False)
    assert len(advice.on_protocol(read_protocol(idle))) == 3
