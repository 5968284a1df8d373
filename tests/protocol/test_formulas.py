"""Formulas in a protocol: what is refused when it is made, and how the Method words them."""

import pytest

from monitor import Refusal, analyze
from monitor.notation.formulas.parsing import parse
from monitor.protocol import ProtocolRefused, read_protocol
from monitor.protocol.changes import carry_over
from monitor.protocol.origins import origins
from monitor.services.reading.status import within_a_group
from monitor.wording import methods
from monitor.wording.formulas import value_in_words
from tests.support import TWO_GROUPS, protocol

SPEED = {"speed": {"mean": "rt"}}
EVERY_KEY = {
    "rename": {"Participant id": "id"},
    "computed": {"correct": "`key press` - 48 == target"},
    "where": "trial % 120 not in [1, 2]",
    "measures": {
        "speed": {"mean": "rt", "where": "correct and lag(correct, 1, true)", "trim_sd": {"above": 2.5}},
        "spread": {"sd": "rt", "trim_sd": {"above": 3, "below": 2}},
        "errors": {"count": "rt", "where": "not correct", "if_none": 0},
        "points": {"sum": "score", "if_none": "missing"},
        "x": "(speed[side == 'left'] - speed[side != 'left']) / spread",
    },
    "include": "errors <= 10 or is_blank(age)",
    "updates": ["age"],
    "repeats": {"by": "run", "keep": "first"},
    "copies": "skip",
}


@pytest.mark.parametrize(
    ("data", "key", "words"),
    [
        ({"where": "a = 1"}, "data.where", "a ▶= 1"),
        ({"where": "'main'"}, "data.where", "no condition"),
        ({"where": 3}, "data.where", "a formula in quotes, or a table"),
        ({"measures": {"x": 3}}, "data.measures.x", "a formula in quotes, or a table"),
        ({"measures": {"x": {"mean": "rt", "where": "a && b"}}}, "data.measures.x.where", "the word and"),
        ({"computed": {"x": "log(X)"}}, "data.computed.x", "log(▶X)"),
        ({"computed": {"a": "b", "b": "c + 1", "c": "a"}}, "data.computed.a", "a uses b, which uses c, which uses a"),
        ({"computed": {"a": "1", "A": "2"}}, "data.computed", "twice"),
        ({"computed": {"@file": "a"}}, "data.computed", "cannot be renamed or replaced"),
        ({"measures": {"x": "1 + total", "total": {"sum": ["x", "q"]}}}, "data.measures.x", "1 + ▶total"),
        ({"measures": {"x": "rt[a]"}}, "data.measures.x", '{ mean = "rt" }'),
        ({"measures": SPEED | {"x": "sped[a]"}}, "data.measures.x", "Did you mean 'speed'?"),
        ({"measures": {"d": "a - b", "x": "d[c]"}}, "data.measures.x", "no rows to choose from"),
        ({"measures": {"s": {"sum": ["a", "b"]}, "x": "s[c]"}}, "data.measures.x", "give it a `where`"),
        ({"measures": SPEED | {"x": "speed[speed[a] > 1]"}}, "data.measures.x", "speed[▶speed[a] > 1]"),
        ({"measures": SPEED, "computed": {"x": "speed[a]"}}, "data.computed.x", "belongs in a measure's formula"),
        ({"measures": SPEED, "computed": {"x": "rt - speed"}}, "data.computed.x", "speed is a measure"),
        ({"measures": SPEED, "where": "speed > 1"}, "data.where", "speed is a measure"),
        ({"measures": SPEED | {"x": "speed[rt > speed]"}}, "data.measures.x", "rt > ▶speed"),
        ({"measures": SPEED | {"x": "lag(speed)"}}, "data.measures.x", "one value for each id"),
        ({"include": "row() > 1"}, "data.include", "one value for each id"),
        ({"where": "a and row() > 3"}, "data.where", "a and ▶row()"),
        ({"where": {"b": 1}, "computed": {"a": "lag(c)", "b": "a"}}, "data.where", "'b' depends on them"),
        ({"computed": {"id": "lead(c)"}}, "data.id", "'id' depends on them"),
        ({"measures": {"x": {"mean": "rt", "if_none": 0}}}, "data.measures.x.if_none", "a count or a sum"),
        ({"measures": {"x": {"mean": "rt", "trim_sd": {}}}}, "data.measures.x.trim_sd", "above, below or both"),
        ({"measures": {"x": {"mean": "rt", "trim_sd": {"abov": 2}}}}, "data.measures.x.trim_sd.abov", "'above'"),
        ({"repeats": {"by": "run"}}, "data.repeats.keep", "is required"),
        (
            {"computed": {f"c{i}": f"c{i + 1} + 1" for i in range(2000)}},
            "data.computed.c1799",
            "at most 200",
        ),
        (
            {"measures": {f"m{i}": f"m{i + 1}[a] + m{i + 1}[b]" for i in range(20)} | {"m20": {"mean": "rt"}}},
            "data.measures.m11",
            "at most 1,000 subsets",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_its_key(data, key, words):
    with pytest.raises(ProtocolRefused) as refusal:
        read_protocol(protocol(data))
    assert words in refusal.value.faults[key]


def test_a_hypothesis_has_its_own_where_checked():
    with pytest.raises(ProtocolRefused, match=r"hypotheses.1.where: .* ▶age\[a\]"):
        read_protocol(protocol(where="age[a] > 1"))


@pytest.mark.parametrize(
    "data",
    [
        {"measures": {"rt": {"mean": "rt", "where": "rt > 150"}}, "where": "rt > 0"},
        {"measures": {"rt": {"mean": "log_rt"}}, "computed": {"log_rt": "log(rt)"}},
        {"measures": {"ok": {"mean": "ok"}}, "computed": {"ok": "a == b", "after": "lag(ok)"}},
        {"measures": SPEED | {"x": "speed[lag(ok)] - age"}, "include": "x[block == 1] > 0"},
    ],
)
def test_a_measure_may_share_its_name_with_its_column(data):
    assert read_protocol(protocol(data)).data.summaries


def test_a_misspelt_name_is_pointed_at_when_no_file_has_it(tmp_path):
    (tmp_path / "trials.csv").write_text("id,rt\n1,2\n")
    with pytest.raises(Refusal) as refusal:
        analyze(protocol({"measures": SPEED, "include": "1 < Sped"}, outcome="speed"), tmp_path / "trials.csv")
    assert "Did you mean 'speed'?" in str(refusal.value)
    assert "data.include: 1 < ▶Sped" in str(refusal.value)


def test_the_method_says_what_every_key_did():
    method = methods.paragraph(read_protocol(protocol(EVERY_KEY, where="age > 17")))
    for sentence in [
        "The column “Participant id” was read as id.",
        "For each row, correct was computed as whether key press minus 48 was equal to target.",
        "Only rows where trial modulo 120 was none of 1 and 2 were used.",
        "Files with the same content and different names were counted once.",
        "Of a participant's runs, told apart by run, only the first was used.",
        "A newer value of age was taken in place of an older one.",
        "the mean of rt where correct was true and correct in the previous row (or true if there was no such row) was"
        " true, after trimming values more than 2.5 SD above the mean.",
        "the sample standard deviation of rt, after trimming values more than 2 SD below or 3 SD above the mean.",
        "the count of rt where correct was false, and as 0 if there were no such values.",
        "the sum of score, and as missing if there were no such values.",
        "x was computed as (speed (on the rows where side was “left”) minus speed (on the rows where side was not"
        " “left”)) divided by spread.",
        "Participants were included only if errors was at most 10 or age was blank.",
        "among those where age was above 17",
    ]:
        assert sentence in method


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("qnorm((a + 0.5) / n)", "the standard normal quantile of ((a plus 0.5) divided by n)"),
        ("log(a) + 1", "(the natural logarithm of a) plus 1"),
        ("rt if ok else ''", "rt if ok was true, and otherwise blank"),
        ("a and (b or not c > -1)", "whether a was true and (b was true or it was false that (c was above −1))"),
        ("between(`@file`, '', '_')", "the part of @file between its start and “_”"),
        ("lead(a, 2)", "a 2 rows later"),
    ],
)
def test_the_words_keep_a_formulas_structure(text, words):
    assert value_in_words(parse(text)) == words


def test_a_measure_is_followed_back_to_its_columns():
    found = origins(read_protocol(protocol(EVERY_KEY)).data, "x")
    assert {origin.column for origin in found} == {"rt"}
    assert len(found) == 3


def test_a_subgroup_by_a_formula_is_hidden_from_the_blind_like_any_other():
    given = protocol({"computed": {"treated": "arm == 'drug'"}}, **TWO_GROUPS)
    given["hypotheses"].append({"name": "within", "test": "one-sample", "outcome": "x", "where": "treated"})
    assert within_a_group(read_protocol(given)) == {"within"}


def test_an_edit_stands_whole_where_a_formula_meets_a_table():
    start, table, formula = (protocol({"where": where}) for where in ({"a": 1}, {"a": 1, "b": 2}, "a > 1"))
    assert carry_over(start, formula, table)["data"]["where"] == "a > 1"
    assert carry_over(start, table, formula)["data"]["where"] == {"a": 1, "b": 2}
