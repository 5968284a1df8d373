"""The steps of `[data]`."""

import math
import statistics

import pytest

from monitor import Refusal, analyze
from tests.support import TWO_GROUPS, protocol
from tests.support.lab import file


@pytest.fixture
def cleaned(quick_lab):
    def clean(data, content, **hypothesis):
        receipt = quick_lab.create(protocol(data, **hypothesis)).send(content)
        assert sum(receipt.rows.values()) == receipt.rows_read
        return {id_: values.get("x") for id_, values in quick_lab.values().items()}

    return clean


def test_missing_codes_then_recoding_then_ranges(cleaned):
    data = {"missing": [-9, 99], "recode": {"x*": {"Strongly Agree": 7, "None": 0, "?": ""}}, "range": {"x": [0, 7]}}
    content = "id,x\n99,-9.0\nb,strongly agree\nc,None\nd,N/A\ne,?\nf,[3]\n"
    assert cleaned(data, content) == {"99": None, "b": 7, "c": 0, "d": None, "e": None, "f": 3}


def test_a_value_out_of_range_refuses_the_batch_unless_its_row_is_filtered_out(cleaned, quick_lab):
    assert cleaned(
        {"range": {"x": [0, 7]}, "where": {"ok": True}}, 'id,ok,x\na,TRUE,7\nb,0,70\nc,0,"1,2"\nd,1,0.5\n'
    ) == {"a": 7, "d": 0.5}
    with pytest.raises(Refusal, match="row 2, column 'x': '70' is outside the range 0 to 7"):
        quick_lab.send("id,ok,x\nb,1,70\n")


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        (1, "a"),
        ([1, "2.0"], "ab"),
        ({"min": 2}, "bc"),
        ({"min": 1, "max": 2}, "ab"),
        ({"not": [1, 3]}, "bd"),
        ({"not": ""}, "abc"),
        ({"max": 1, "blank": "keep"}, "ad"),
        ({"not": {"min": 2}}, "ad"),
    ],
)
def test_conditions(cleaned, condition, kept):
    assert "".join(cleaned({"where": {"block": condition}}, "id,block,x\na,1.0,5\nb,2,5\nc,3,5\nd,,5\n")) == kept


def test_ids_are_text_in_conditions_too(cleaned):
    assert list(cleaned({"where": {"id": {"not": "007"}}}, "id,x\n007,1\n7,2\n")) == ["7"]


TRIALS = [0.31, 0.42, 0.38, 0.35, 0.44, 0.39, 0.36, 2.9]


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ({"mean": "rt"}, statistics.mean(TRIALS)),
        ({"median": "rt"}, statistics.median(TRIALS)),
        ({"sum": "rt"}, sum(TRIALS)),
        ({"count": "rt", "where": {"rt": {"max": 0.37}}}, 3),
        ({"mean": "rt", "trim_sd": 2}, statistics.mean(TRIALS[:-1])),
        ({"mean": "rt", "log": True}, math.log(statistics.geometric_mean(TRIALS))),
        ({"mean": "rt", "min_items": 9}, None),
        ({"mean": "correct"}, 8 / 9),
    ],
)
def test_measures_over_trials(cleaned, measure, expected):
    content = "id,phase,rt,correct\na,intro,welcome,\na,test,,false\n" + "".join(f"a,test,{rt},true\n" for rt in TRIALS)
    measure = measure | {"where": measure.get("where", {}) | {"phase": "test"}}
    assert cleaned({"measures": {"x": measure}}, content) == {"a": expected and pytest.approx(expected)}


@pytest.mark.parametrize(
    ("options", "expected"), [({}, [6, None]), ({"reverse": ["q3"]}, [8, None]), ({"min_items": 2}, [6, 9])]
)
def test_scale_scores(cleaned, options, expected):
    data = {"range": {"q*": [1, 7]}, "measures": {"x": {"sum": ["q1", "q2", "q3"]} | options}}
    assert list(cleaned(data, "id,q1,q2,q3\na,1,2,3\nb,2,4,\n").values()) == expected


def test_trials_never_pass_for_participants(cleaned):
    with pytest.raises(Refusal, match=r"row 3, id 'a', column 'x'.*measures"):
        cleaned({}, "id,x\na,0.5\na,0.6\n")


def test_sparse_rows_make_one_observation(cleaned):
    assert cleaned({}, "id,arm,x\na,drug,\nb,placebo,\na,,5\n,,\n", **TWO_GROUPS) == {"a": 5, "b": None}


def test_the_flow_of_participants_by_rule_and_group():
    given = protocol(
        {"include": {"acc": {"min": 0.7}, "note": {"not": "bad", "blank": "keep"}}},
        **TWO_GROUPS,
        where={"arm": {"not": "pilot"}},
    )
    content = "id,arm,x,acc,note,ip\n1,drug,1,.9,,a\n2,drug,2,.5,,a\n3,placebo,3,.9,bad,a\n"
    content += "4,placebo,4,,,a\n5,drug,,.9,,a\n6,pilot,6,.9,,a\n"
    found = analyze(given, [file(content)])
    flow = found.hypotheses[0].flow
    assert (flow.received, flow.excluded, flow.awaiting, flow.analysed) == (6, 3, 2, 1)
    assert [tuple(one.values()) for one in flow.exclusions] == [
        ("include: acc", "drug", 1),
        ("include: note", "placebo", 1),
        ("where: arm", None, 1),
    ]
    assert found.receipt.ignored_columns == ["ip"]


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        (["10", "9", "11"], {}),
        (["2027-01-10 09:00", "2027-01-09T23:00:00+01:00", "2027-02-01"], {}),
        (["10/01/2027 9:00", "09/01/2027 23:00", "13/01/2027 1:00"], {}),
        (["1/10/2027 9:00 AM", "1/10/2027 8:00 AM", "1/10/2027 1:00 PM"], {}),
        (["02.01.2027", "01.01.2027", "01.02.2027"], {"day_first": True}),
        (["2027-01-10_09h30.05.120", "2027-01-10_09h29.58.866", "2027_Feb_01_1200"], {}),
        (["5", "4", ""], {}),
    ],
)
def test_order_by(cleaned, times, settings):
    content = "id,at,x\n" + "".join(f"{id_},{time},1\n" for id_, time in zip("bac", times, strict=True))
    assert list(cleaned({"order_by": "at"} | settings, content)) == ["a", "b", "c"]


def test_dates_that_could_be_read_two_ways_are_refused(cleaned):
    with pytest.raises(Refusal, match="day_first"):
        cleaned({"order_by": "at"}, "id,at,x\na,02/01/2027,1\nb,01/02/2027,1\n")


def test_without_an_id_each_row_is_an_observation_in_analyze_only(quick_lab):
    without = protocol({"id": []})
    assert analyze(without, [file("x\n1\n1\n"), file("x\n2\n")]).hypotheses[0].n == 3
    with pytest.raises(Refusal, match=r"data\.id"):
        quick_lab.create(without)


@pytest.mark.parametrize("words", [("T", "F"), ("WAHR", "FALSCH"), ("Vrai", "Faux"), ("yes", "no"), ("1", "0")])
@pytest.mark.parametrize("where", [{"speeder": {"not": True}}, "not speeder", "speeder == false"])
def test_true_and_false_as_other_programs_write_them(cleaned, words, where):
    assert list(cleaned({"where": where}, "id,speeder,x\na,{},1\nb,{},2\n".format(*words))) == ["b"]


@pytest.mark.parametrize(("condition", "word"), [({"not": True}, "Igaz"), ({"not": 1}, "T")])
def test_a_word_that_may_mean_true_is_never_taken_for_false(cleaned, condition, word):
    with pytest.raises(Refusal, match=f"column 'speeder': '{word}' is not known to mean true or false"):
        cleaned({"where": {"speeder": condition}}, f"id,speeder,x\na,{word},1\n")


@pytest.mark.parametrize(("data", "n"), [({"missing": ["None"]}, 1), ({"recode": {"dose": {"None": "no dose"}}}, 2)])
def test_a_level_called_none_is_missing_or_a_level_as_the_protocol_says(data, n):
    content = [file("id,arm,dose,x\na,drug,None,1\nb,placebo,Low,2\n")]
    with pytest.raises(Refusal, match="column 'dose': 'None' could be a level"):
        analyze(protocol(**TWO_GROUPS, factors="dose"), content)
    assert analyze(protocol(data, **TWO_GROUPS, factors="dose"), content).hypotheses[0].n == n


def test_the_id_na_is_refused_with_the_way_to_keep_it(cleaned, quick_lab):
    with pytest.raises(Refusal, match=r"'NA', which means a missing value.*\[data\.recode\]"):
        analyze(protocol(), [file("id,x\nNA,1\n")])
    assert cleaned({"recode": {"id": {"NA": "NA"}}}, "id,x\nNA,1\n") == {"NA": 1}


@pytest.mark.parametrize("statistic", ["count", "sum"])
def test_a_count_of_no_rows_is_zero_or_missing_as_the_protocol_says(statistic):
    def n_with(more, **data):
        measure = {statistic: "word", "where": {"phase": "post"}} | more
        content = "id,phase,word\na,pre,1\na,post,1\nb,pre,1\n"
        return analyze(protocol({"measures": {"x": measure}} | data), [file(content)]).hypotheses[0].n

    with pytest.raises(Refusal, match=r"id 'b', column 'x'.*if_none"):
        n_with({})
    assert (n_with({"if_none": 0}), n_with({"if_none": "missing"}), n_with({}, min_rows=2)) == (2, 1, 1)
