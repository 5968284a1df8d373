"""Any valid protocol, put into the form and saved unchanged, keeps its fingerprint."""

import io

import pytest
import tomli_w
from hypothesis import Phase, assume, example, given, settings
from hypothesis import strategies as st

from monitor import Refusal
from monitor.notation.values import fold, value_of
from monitor.protocol import read_protocol
from monitor.web.form.form_filling import form_of
from monitor.web.form.protocol_form import protocol_of
from tests.protocol.test_formulas import EVERY_KEY
from tests.support import protocol
from tests.support.forms import faults_in, fields_in
from tests.support.site import Site

AWKWARD = ["Yes, I did", "a;b", "0,5", "1,000", "007", "1", "1.0", "true", '"q"', "“q”", "a\\b", "-9 -99", "x,", "é"]
TEXT = st.sampled_from(AWKWARD) | st.text('ab1.,; "\\\n“-', max_size=6)
NAME = TEXT.filter(str.strip)
NUMBER = st.integers(-2000, 2000) | st.floats(-1e30, 1e30).map(lambda number: number + 0.0)
POSITIVE = st.floats(0.01, 100) | st.sampled_from([1, 2, "1/3"])
SHARE = st.floats(0.01, 1)
COUNT = st.integers(1, 5000)
SCALAR = TEXT | NUMBER | st.booleans()
VALUES = SCALAR | st.lists(SCALAR, min_size=1, max_size=3)
ENDS = st.lists(NUMBER, min_size=2, max_size=2).map(sorted)


def optional(**parts):
    return st.fixed_dictionaries({}, optional=parts)


def names(least, most):
    return st.lists(NAME, min_size=least, max_size=most, unique_by=fold)


def table(values, keys=NAME, same=fold, least=0):
    return st.lists(st.tuples(keys, values), min_size=least, max_size=2, unique_by=lambda pair: same(pair[0])).map(dict)


BOUNDS = ENDS.flatmap(lambda ends: optional(min=st.just(ends[0]), max=st.just(ends[1])))
LABELS = optional(**{"is": VALUES, "not": VALUES | BOUNDS.filter(bool)})
TABLES = st.builds(dict.__or__, BOUNDS, LABELS).filter(bool)
FORMULA = st.sampled_from(['"a, b" == c', '"1" == "1"', "`p q` in [1,2]\r\n  and r", "c != '</textarea>\\'", " c<1"])
CONDITIONS = FORMULA | table(VALUES | st.builds(dict.__or__, TABLES, optional(blank=st.just("keep"))))
TRIM = st.floats(1, 5) | optional(above=st.floats(1, 5), below=st.floats(1, 5)).filter(bool)
MEASURE = st.builds(
    lambda statistic, sources, rest: {statistic: sources} | rest,
    st.sampled_from(["mean", "median", "sum", "count", "sd"]),
    NAME | names(1, 3),
    optional(where=CONDITIONS, log=st.booleans(), trim_sd=TRIM, min_items=st.just(1)),
)
TOTAL = st.fixed_dictionaries({"sum": NAME, "if_none": st.sampled_from([0, "missing"])})
DATA = optional(
    id=NAME | names(1, 2),
    missing=VALUES,
    recode=table(table(SCALAR, TEXT, value_of, least=1)),
    where=CONDITIONS,
    include=CONDITIONS,
    range=table(ENDS),
    measures=table(MEASURE | TOTAL | FORMULA, NAME.map("measure {}".format)),
    computed=table(FORMULA, NAME.map("computed {}".format)),
    rename=table(NAME, NAME.map("old {}".format)),
    updates=names(1, 2),
    repeats=st.fixed_dictionaries({"by": NAME, "keep": st.sampled_from(["first", "last"])}),
    copies=st.sampled_from(["count", "skip"]),
    min_rows=COUNT,
    sessions=st.booleans(),
    order_by=NAME,
    decimal=st.sampled_from(".,"),
    day_first=st.booleans(),
    label_rows=st.integers(0, 3),
    columns=st.lists(TEXT, max_size=3),
    sheet=NAME,
)
STOPPING = optional(
    binding=st.booleans(),
    upper=st.sampled_from([4, 6.5, 1000, "10", "strong", False]),
    lower=st.sampled_from(["1/4", 0.1, "moderate", False]),
    min_n=st.integers(1, 40),
    max_n=st.integers(200, 5000),
    every=st.just("batch") | COUNT | st.lists(st.integers(200, 5000), min_size=1, max_size=3, unique=True).map(sorted),
    width=POSITIVE,
    require=st.sampled_from(["all", "agree"]),
)
SHARED = optional(
    direction=st.sampled_from(["two-sided", "greater", "less"]),
    prior_odds=POSITIVE,
    decides=st.booleans(),
    where=CONDITIONS,
)
SCALES = st.sampled_from(
    [
        {},
        {"scale": "standardized"},
        {"null_interval": [-0.1, "1/10"]},
        {"scale": "raw", "prior": "normal(0,5)", "likelihood": "berry", "estimation_prior": "flat"},
    ]
)
VARIANCES = optional(variances=st.sampled_from(["equal", "unequal"]))
TWO_LEVELS = st.lists(SCALAR, min_size=2, max_size=2, unique_by=value_of)


@st.composite
def factorial_weights(draw):
    """A two-by-two interaction, as nested tables or with joined levels."""
    firsts = draw(st.lists(NAME.filter(lambda level: "," not in level), min_size=2, max_size=2, unique_by=value_of))
    seconds = draw(st.lists(NAME, min_size=2, max_size=2, unique_by=value_of))
    sizes = draw(st.sampled_from([[1, -1], [0.5, -0.5], ["1/3", "-1/3"]]))
    nested = {
        firsts[0]: dict(zip(seconds, sizes, strict=True)),
        firsts[1]: dict(zip(seconds, sizes[::-1], strict=True)),
    }
    joiner = draw(st.sampled_from([None, ",", ", "]))
    if joiner is None:
        return nested
    return {first + joiner + second: weight for first, inner in nested.items() for second, weight in inner.items()}


@st.composite
def a_test(draw):
    a, b, c, d = draw(names(4, 4))
    yes, no = draw(TWO_LEVELS)
    groups = {"group": b, "levels": draw(TWO_LEVELS)}
    contrast = {"test": "contrast", "outcome": a} | draw(VARIANCES)
    scaled = [
        contrast | {"group": [b, c], "weights": draw(factorial_weights())},
        contrast | {"group": b, "weights": {c: 1, d: -1}},
        {"test": "contrast", "weights": {a: 1, b: -0.3, c: "-1/3"}, "against": draw(NUMBER)},
        {"test": "one-sample", "outcome": a, "against": draw(NUMBER)},
        {"test": "paired", "outcome": [a, b]},
        {"test": "two-sample", "outcome": a, "covariates": [c, d]} | groups | draw(VARIANCES),
        {"test": "regression", "outcome": a, "predictor": b, "factors": c},
    ]
    fits = optional(df=st.sampled_from([d, False]), scale=st.just("raw"))
    others = [
        {"test": "correlation", "x": a, "y": b},
        {"test": "proportion", "outcome": a, "success": yes, "failure": [no]},
        {"test": "two-proportions", "outcome": a} | groups,
        {"test": "estimate", "estimate": a, "se": b, "prior": "half-normal(2)"} | draw(fits),
    ]
    scale = draw(SCALES)
    return draw(st.sampled_from([one | scale for one in scaled] + others)) | draw(SHARED)


@st.composite
def protocols(draw):
    hypotheses = draw(st.lists(a_test(), min_size=1, max_size=2))
    for hypothesis in hypotheses[draw(st.integers(0, 1)) :][:1]:
        hypothesis["name"] = draw(NAME)
    general = optional(
        title=TEXT,
        description=TEXT | st.sampled_from(["\nTwo\n\nparagraphs\n", "From\r\nWindows"]),
        simulated=st.booleans(),
        blind=st.sampled_from([True, False, [], ["owner"], ["analyst"], ["analyst", "owner"]]),
        credible_level=st.floats(0.5, 0.999),
        data=DATA,
        stopping=STOPPING,
        planning=optional(
            smallest_effect=NUMBER,
            sd=POSITIVE,
            batch_size=COUNT,
            subgroup_share=SHARE | table(SHARE, least=1),
            r_squared=st.floats(0, 0.9),
        ),
    )
    return draw(general) | {"hypotheses": hypotheses}


NESTED = {"drug": {"old": 1, "young": -1}, "placebo": {"old": -1, "young": 1}}


def test_a_protocol_that_is_saved_unchanged_keeps_its_fingerprint(quick_lab):
    operator = Site(quick_lab).operator()

    @settings(max_examples=100, phases=[Phase.explicit, Phase.generate])  # shrinking would take minutes
    @given(protocols())
    @example(protocol(test="contrast", outcome="x", group=["arm", "age"], weights=NESTED))
    @example(protocol(EVERY_KEY, where="age > 17"))
    @example(protocol(top={"description": "Two\nlines\n"}))
    def check(written):
        try:
            original = read_protocol(written)
        except Refusal:
            assume(False)
        toml = (io.BytesIO(tomli_w.dumps(written).encode()), "protocol.toml")
        form = fields_in(operator.submit("/new", action="load", toml=toml).text)
        saved = operator.submit("/new", action="download", **form)
        assert not faults_in(saved.text)
        again = read_protocol(saved.data)
        assert (again.meaning, again.fingerprint) == (original.meaning, original.fingerprint)

    check()


def test_a_slip_in_a_formula_appears_beside_it():
    form = form_of(read_protocol(protocol(EVERY_KEY)).as_dict())
    form.texts |= {
        "data.computed.0.formula": "key = target",
        "data.measures.0.where.formula.0.formula": "!correct",
        "data.measures.1.trim_sd": "2",
        "data.formulas.0.formula": "speed ^ 2",
        "data.include.0.column": "age",
        "data.include.0.value": "18",
        "data.repeats_keep": "",
    }
    with pytest.raises(Refusal):
        protocol_of(form)
    assert form.faults.keys() == {
        "data.computed.0.formula",
        "data.measures.0.where.formula.0.formula",
        "data.measures.1.trim_sd",
        "data.formulas.0.formula",
        "data.include.formula.0.formula",
        "data.repeats_keep",
    }
    assert "key ▶= target" in form.faults["data.computed.0.formula"]
