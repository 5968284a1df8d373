"""The promises about what goes in."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from monitor import Refusal, analyze
from monitor.services.experiments import corrections, erasure, lifecycle
from tests.support import TWO_GROUPS, near, protocol, rows
from tests.support.lab import file

TRIALS = {"measures": {"x": {"mean": "rt"}}}
names = (f"study-{i}" for i in count())


def trials(*values, id_="a", name="export.csv"):
    return file("id,rt\n" + "".join(f"{id_},{value}\n" for value in values), name)


def counts(receipt):
    assert sum(receipt.rows.values()) == receipt.rows_read
    return {outcome: n for outcome, n in receipt.rows.items() if n}


def test_a_refused_batch_stores_only_the_fact_of_it(lab):
    with pytest.raises(Refusal):
        lab.create().send([*rows(0, 5), {"id": "p-9", "x": "tall"}])
    assert lab.sql("SELECT count(*) FROM revision") == [(0,)]
    assert [(event.facts, event.details) for event in lab.events("refusal")] == [
        ({"problems": 1, "unattended": False}, {})
    ]


def test_only_named_columns_are_stored_and_plain_sql_reads_them(lab):
    lab.create().send("id,x,email\n007,1.50,someone@example.org\n")
    assert lab.sql("SELECT subject, record FROM revision") == [("007", '{"cells":{"x":"1.50"}}')]
    assert "someone" not in str(lab.sql("SELECT content FROM detail"))
    assert lab.events("batch")[0].details["files"]["files"][0]["name"] == "export.csv"


def test_re_exports_follow_ups_and_blanks(lab):
    lab.create(protocol(**TWO_GROUPS))
    assert counts(lab.send("id,arm,x\na,drug,1\nb,placebo,\n")) == {"new": 1, "incomplete": 1}
    assert counts(lab.send("id;arm;x\na;DRUG;1,0\nb;placebo;\nc;drug;3\n")) == {"known": 2, "new": 1}
    assert counts(lab.send("id,x\nb,2\na,\n")) == {"new": 1, "known": 1}
    assert lab.values() == {"a": {"arm": "drug", "x": 1}, "b": {"arm": "placebo", "x": 2}, "c": {"arm": "drug", "x": 3}}


def test_an_observation_joins_when_it_becomes_complete(quick_lab):
    quick_lab.create().send("id,x\na,\nb,1\nc,2\n")
    quick_lab.send("id,x\na,9\n")
    in_order = analyze(protocol(), {"id": list("bca"), "x": [1, 2, 9]})
    assert quick_lab.result()["trajectory"]["log_bf10"][1:] == near(in_order.hypotheses[0].trajectory.log_bf10[1:])


def test_a_counted_value_changes_only_with_a_reason_even_before_it_is_analysed(lab):
    lab.create().send("id,x\na,1\n")
    with pytest.raises(Refusal, match=r"id 'a', column 'x': '2' differs.*stored value is '1'.*reason") as refusal:
        lab.send("id,x\nb,5\na,2\n")
    assert refusal.value.needs_reason
    assert counts(lab.send("id,x\nb,5\na,2\n", reason="Copied wrongly")) == {"new": 1, "corrected": 1}
    assert lab.values()["a"] == {"x": 2}


def test_a_value_not_yet_counted_may_change_but_a_judged_inclusion_may_not(quick_lab):
    quick_lab.create(protocol({"include": {"age": {"min": 18}}}, **TWO_GROUPS)).send(
        "id,arm,age,x\na,drug,20,\nb,drug,17,1\n"
    )
    quick_lab.send("id,arm,age,x\na,placebo,20,\n")
    for changed in ("a,placebo,16,", "b,drug,19,1"):
        with pytest.raises(Refusal, match="'age'"):
            quick_lab.send(f"id,arm,age,x\n{changed}\n")


def test_a_known_row_that_now_fails_where_is_a_correction(quick_lab):
    quick_lab.create(protocol({"where": {"ok": 1}})).send("id,ok,x\na,1,1\nb,0,2\n")
    assert counts(quick_lab.send("id,ok,x\na,,1\nb,1,2\n")) == {"filtered_out": 1, "new": 1}
    with pytest.raises(Refusal, match="id 'a', column 'ok'"):
        quick_lab.send("id,ok,x\na,0,7\n")
    assert counts(quick_lab.send("id,ok,x\na,0,7\n", reason="Consent form missing")) == {"filtered_out": 1}
    assert quick_lab.result()["n"] == 1
    with pytest.raises(Refusal, match="now passes"):
        quick_lab.send("id,ok,x\na,1,1\n")


def test_a_follow_up_file_needs_neither_the_filter_nor_earlier_columns(quick_lab):
    quick_lab.create(protocol({"where": {"consent": 1}, "later": ["x"]})).send("id,consent,note\na,1,\nb,0,\n")
    assert counts(quick_lab.send("id,x\na,1\nb,2\n")) == {"new": 1, "filtered_out": 1}
    with pytest.raises(Refusal, match="lacks this column"):
        quick_lab.send("id,x\nc,3\n")


def test_a_column_that_never_turns_up_is_taken_for_a_misspelling(quick_lab):
    with pytest.raises(Refusal, match=r"no column 'arm'\. Did you mean 'arms'"):
        quick_lab.create(protocol(**TWO_GROUPS)).send("id,arms,x\na,drug,1\n")


def test_an_ids_trials_come_from_one_file_which_may_grow(lab):
    lab.create(protocol(TRIALS | {"min_rows": 3}))
    receipt = lab.send(trials(1, 2))
    assert (counts(receipt), "The longest has 2." in receipt.notes[0]) == ({"incomplete": 2}, True)
    assert counts(lab.send(trials(1, 2, 3))) == {"new": 3}
    assert counts(lab.send(trials(1, 2, 3, name="copy.csv"))) == {"known": 3}
    assert counts(lab.send(trials(1, 2))) == {"known": 2}
    assert counts(lab.send(trials(1, 2, 3, 6))) == {"updated": 4}
    with pytest.raises(Refusal, match="another person"):
        lab.send(trials(4, 5, 6, name="other.csv"))
    assert (lab.values()["a"]["x"], lab.result()["n"]) == (3, 1)


def test_trials_that_come_to_fail_where(quick_lab):
    quick_lab.create(protocol(TRIALS | {"where": {"ok": 1}})).send("id,ok,rt\na,1,1\na,1,2\na,1,90\n")
    assert counts(quick_lab.send(file("id,ok,rt\na,0,5\na,0,6\n", "practice.csv"))) == {"filtered_out": 2}
    with pytest.raises(Refusal, match="now fails"):
        quick_lab.send(last_dropped := "id,ok,rt\na,1,1\na,1,2\na,0,90\n")
    quick_lab.send(last_dropped, reason="The phone rang")
    assert quick_lab.values()["a"]["x"] == 1.5


def test_sessions_are_pooled_and_no_trial_counts_twice(quick_lab):
    quick_lab.create(protocol(TRIALS | {"sessions": True}))
    one, two = (1, 2, 3, 4, 5), (10, 20, 30, 40, 50)
    for values, name in ((one, "one"), (two, "two"), (one + two, "both"), (two, "two again")):
        quick_lab.send(trials(*values, name=name))
    assert quick_lab.values()["a"]["x"] == 16.5
    with pytest.raises(Refusal, match="reason"):
        quick_lab.send(trials(1, 2, 8, 4, 5, *two, name="mended"))
    quick_lab.send(trials(1, 2, 8, 4, 5, *two, name="mended"), reason="A typo")
    assert quick_lab.values()["a"]["x"] == 17


def test_two_days_of_a_diary_with_one_value_are_never_taken_for_one(quick_lab):
    days = [file(f"id,day,rt\na,{day},{x}\n", f"{day}.csv") for day, x in enumerate([0, 0, 0, 0, 6])]
    quick_lab.create(protocol(TRIALS | {"sessions": True})).send(days[0])
    assert counts(quick_lab.send(days[0])) == {"known": 1}
    with pytest.raises(Refusal, match="session_by"):
        quick_lab.send(days[1])
    quick_lab.do(lifecycle.amend, protocol(TRIALS | {"sessions": True, "session_by": "day"}), "As it says")
    for _ in range(2):
        quick_lab.send(days)
        assert quick_lab.values()["a"]["x"] == 1.2


@given(st.lists(st.dictionaries(st.integers(1, 5), st.integers(0, 1), min_size=1), min_size=1, max_size=6))
def test_with_session_by_each_day_counts_once_whatever_the_files(quick_lab, exports):
    quick_lab.create(protocol({"measures": {"x": {"sum": "rt"}}, "sessions": True, "session_by": "day"}), next(names))
    days = {}
    for export in exports:
        sent = file("id,day,rt\n" + "".join(f"a,{day},{x + 1}\n" for day, x in export.items()), "today.csv")
        if changes := any(days.get(day, x) != x for day, x in export.items()):
            with pytest.raises(Refusal, match="reason"):
                quick_lab.send(sent)
        quick_lab.send(sent, reason="Mended" if changes else None)
        days |= export
        assert quick_lab.values()["a"]["x"] == sum(days.values()) + len(days)


def test_naming_the_session_column_later_counts_no_day_twice(quick_lab):
    summed, export = {"measures": {"x": {"sum": "rt"}}, "sessions": True}, "id,day,rt\na,1,1\na,2,2\na,1,4\n"
    quick_lab.create(protocol(summed)).send(export)
    quick_lab.do(lifecycle.amend, protocol(summed | {"session_by": "day"}), "Days can look alike")
    quick_lab.send(export + "a,3,8\n")
    assert quick_lab.values()["a"]["x"] == 15


def test_a_correction_of_a_measure_goes_with_the_trials_that_it_corrected(quick_lab):
    quick_lab.create(protocol(TRIALS)).send(trials(1, 200))
    quick_lab.do(corrections.correct, "a", {"x": "1.5"}, "A typo")
    quick_lab.send(trials(1, 200))
    assert quick_lab.values()["a"]["x"] == 1.5
    quick_lab.send(trials(7, 8, 9), reason="That was another person's file")
    assert quick_lab.values()["a"]["x"] == 8


def test_an_older_fit_cannot_pass_for_the_newest(quick_lab):
    fits = "id,estimate,se,n\n2,0.1,0.2,60\n1,0.9,0.3,25\n"
    with pytest.raises(Refusal, match="order_by"):
        quick_lab.create(protocol(test="estimate", prior="normal(0, 1)")).send(fits)
    quick_lab.create(protocol({"order_by": "n"}, test="estimate", prior="normal(0, 1)"), "ordered").send(fits)
    with pytest.raises(Refusal, match=r"fewer observations \(58\)"):
        quick_lab.send(smaller := "id,estimate,se,n\n3,0.1,0.2,58\n")
    quick_lab.send(smaller, reason="Two were excluded")
    assert quick_lab.result()["n"] == 58


@pytest.mark.parametrize("whole", [(1, 2, 3, 4, 10), (10, 4, 3, 2, 1)])
def test_a_whole_export_gathers_sessions_of_one_row_unless_that_could_be_chance(quick_lab, whole):
    quick_lab.create(protocol(TRIALS | {"sessions": True}))
    for day, value in enumerate(sorted(whole)):
        if day == 2:
            with pytest.raises(Refusal, match="session_by"):
                quick_lab.send(trials(1, 2, name="so far"))
        quick_lab.send(trials(value, name=f"day {day}"))
    quick_lab.send(trials(*whole, 10.5, 11.5, name="all"))
    assert quick_lab.values()["a"]["x"] == 6


def test_rows_may_come_between_stored_ones_but_none_may_go(quick_lab):
    visits = {name: {"mean": "score", "where": {"visit": name}} for name in ("before", "after")}
    quick_lab.create(protocol({"measures": visits}, test="paired", outcome=["after", "before"]))
    quick_lab.send(first := "id,visit,score\na,before,1\na,extra,7\n")
    assert counts(quick_lab.send("id,visit,score\na,before,1\na,after,3\na,extra,7\n")) == {"new": 3}
    assert counts(quick_lab.send(first)) == {"known": 2}
    with pytest.raises(Refusal, match="reason"):
        quick_lab.send("id,visit,score\na,before,2\na,after,3\na,extra,7\n")
    assert quick_lab.values() == {"a": {"before": 1, "after": 3}}


def test_a_folder_in_which_only_a_later_file_passes_where_can_be_sent_again(quick_lab):
    folder = [file("id,visit,x\na,1,5\n", "1.csv"), file("id,visit,x\na,2,7\n", "2.csv")]
    quick_lab.create(protocol({"where": {"visit": 2}})).send(folder)
    assert counts(quick_lab.send(folder)) == {"known": 1, "filtered_out": 1}


def test_someone_erased_leaves_no_file_name_even_if_their_rows_fail_where(quick_lab):
    quick_lab.create(protocol({"where": {"ok": 1}})).send("id,ok,x\nANNA7,1,1\n")
    quick_lab.do(erasure.erase, "ANNA7", "Consent withdrawn")
    assert counts(quick_lab.send(file("id,ok,x\nANNA7,0,1\n", "ANNA7.csv"))) == {"erased": 1}
    assert "ANNA7" not in str(quick_lab.sql("SELECT content FROM detail"))


def test_an_erased_row_says_that_it_must_keep_its_place(quick_lab):
    quick_lab.create(protocol({"id": "@row"})).send("x\n1\n2\n")
    quick_lab.do(erasure.erase, "2", "Consent withdrawn")
    assert "data row 2" in quick_lab.send("x\n1\n0\n7\n").notes[0]


def test_an_id_in_several_files_of_one_batch_counts_once(quick_lab):
    twice = [file("id,x\na,1\nb,2\n", "a.csv"), file("id,x\na,1\na,1\n", "b.csv")]
    first, again = quick_lab.create().send(twice), quick_lab.send(twice)
    assert (counts(first), first.observations["new"]) == ({"new": 4}, 2)
    assert (counts(again), again.observations["known"]) == ({"known": 4}, 2)


def test_two_files_of_one_batch_cannot_disagree_even_with_a_reason(quick_lab):
    with pytest.raises(Refusal, match="Another file of this batch"):
        quick_lab.create().send([file("id,x\na,1\n", "a.csv"), file("id,x\na,2\n", "b.csv")], reason="Whatever")


def test_a_file_is_known_by_its_content_under_any_name(lab):
    lab.create(protocol(TRIALS | {"id": "@file", "copies": "skip"})).send(file("rt\n1\n2\n", "a.csv"))
    lab.send(file("rt,extra\n1,\n2,\n", "a.csv"))
    for content in ("rt\n1\n2\n", "rt,extra\n1,\n2,\n"):
        assert counts(lab.send(file(content, "a (1).csv"))) == {"known": 2}
    assert list(lab.values()) == ["a.csv"]


def test_with_row_ids_a_file_must_begin_with_the_stored_rows(quick_lab):
    quick_lab.create(protocol({"id": "@row"})).send("x\n1\n2\n")
    assert counts(quick_lab.send("x\n1\n2\n3\n")) == {"known": 2, "new": 1}
    for content in ("x\n4\n", "x\n1\n2\n", "x\n0\n1\n2\n3\n"):
        with pytest.raises(Refusal):
            quick_lab.send(content)


def test_a_constant_column_keeps_sites_apart(quick_lab):
    quick_lab.create(protocol({"id": ["site", "id"]}))
    for site in "AB":
        quick_lab.send("id,x\n1,5\n", constants={"site": site})
    assert list(quick_lab.values()) == ["A / 1", "B / 1"]


def test_a_dry_run_stores_nothing(lab):
    assert counts(lab.create().send(rows(0, 3), dry_run=True)) == {"new": 3}
    with pytest.raises(Refusal):
        lab.send("id,x\na,tall\n", dry_run=True)
    assert [event.kind for event in lab.events()] == ["protocol"]


@pytest.mark.parametrize(
    ("data", "content"),
    [
        ({}, "id,x\np1,512.25\np2,498\np3,-0.75\n"),
        ({}, "id,x,note\np1,512.25,\np2,498,ok\np3,-0.75,\n"),
        (TRIALS | {"min_rows": 4}, "rt,id\n512,p10\n498,p10\n475,p10\n530,p10\n"),
        (TRIALS | {"min_rows": 3}, "id,rt\np1,512\np1,498\np1,475\n"),
    ],
)
def test_a_file_caught_half_written_does_no_lasting_harm(quick_lab, data, content):
    whole = analyze(protocol(data), [file(content)]).hypotheses[0]
    for cut in range(len(content)):
        quick_lab.create(protocol(data), next(names))
        try:
            quick_lab.send(content[:cut])
        except Refusal as refusal:
            assert not refusal.needs_reason  # noqa: PT017
        quick_lab.send(content)
        assert (quick_lab.result()["n"], quick_lab.result()["log_bf10"]) == (
            whole.n,
            whole.log_bf10 and near(whole.log_bf10),
        ), cut


def test_a_last_value_once_confirmed_cannot_grow(quick_lab):
    quick_lab.create().send("id,x\na,5")
    assert counts(quick_lab.send("id,x\na,5\nb,6")) == {"known": 1, "new": 1}
    with pytest.raises(Refusal, match="reason"):
        quick_lab.send("id,x\na,55\nb,6")


@given(
    seed=st.integers(0, 10**6),
    plan=st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12), st.booleans()), max_size=6),
)
def test_how_participants_are_batched_re_sent_or_re_exported_never_matters(quick_lab, seed, plan):
    rng = np.random.default_rng(seed)
    people = [
        [
            {
                "id": f"p{i}",
                "arm": ["drug", "placebo"][i % 2],
                "rt": round(rng.normal(5, 1), 2),
                "ok": int(rng.random() < 0.8),
            }
            for _ in range(4)
        ]
        for i in range(12)
    ]
    given = protocol(
        {
            "measures": {"x": {"mean": "rt", "where": {"ok": 1}}, "acc": {"mean": "ok"}},
            "include": {"acc": {"min": 0.6}},
        },
        **TWO_GROUPS,
    )
    everyone = [trial for person in people for trial in person]
    quick_lab.create(given, next(names)).send(everyone)
    at_once, values = quick_lab.result(), quick_lab.values()

    quick_lab.create(given, next(names))
    for start, end, work in plan:
        if part := [trial for person in people[start:end] for trial in person]:
            quick_lab.send(part)
        if work:
            quick_lab.work()
    quick_lab.send(everyone)
    result = quick_lab.result()
    assert (quick_lab.values(), result["flow"], result["log_bf10"]) == (
        values,
        at_once["flow"],
        near(at_once["log_bf10"]),
    )
    assert quick_lab.verify().recomputed


def test_batches_sent_at_once_each_count_once(lab):
    lab.create()
    with ThreadPoolExecutor(6) as pool:
        receipts = list(pool.map(lambda start: lab.send(rows(start, start + 10)), range(0, 90, 5)))
    assert sum(receipt.rows["new"] for receipt in receipts) == lab.result()["n"] == 95
    assert lab.verify().waiting == 0


def test_a_small_batch_costs_the_database_the_same_however_much_is_stored(quick_lab):
    steps = []
    event.listen(
        quick_lab.context.database.engine,
        "checkout",
        lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 10),
    )

    def cost(start):
        steps.clear()
        quick_lab.send(rows(start, start + 3))
        quick_lab.work()
        return len(steps)

    quick_lab.create(protocol(stopping={"upper": False, "lower": "1/4"})).send(rows(0, 30))
    quick_lab.work()
    early = cost(30)
    quick_lab.send(rows(100, 3000))
    for start in range(3000, 3300, 3):
        quick_lab.send(rows(start, start + 3))
    quick_lab.work()
    cost(4000)  # this turn still passes over the hundred analyses of the last one
    assert 0 < cost(5000) < 1.2 * early
