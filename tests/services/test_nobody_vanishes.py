"""Every id that was sent is analysed, or is counted under a named reason."""

import pytest

from monitor import Refusal, analyze
from monitor.services.experiments import channels, corrections, erasure
from monitor.services.people.access import Actor, Role
from monitor.services.reading import reports
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.lab import file

MEAN = {"measures": {"x": {"mean": "rt"}}}


def notes_on(data, content, **hypothesis):
    return " ".join(analyze(protocol(data, **hypothesis), [file(content)]).receipt.notes)


def test_those_who_fail_where_are_counted_by_condition_and_group_without_their_values(lab):
    lab.create(protocol({"where": {"finished": True, "consent": 1}}, **TWO_GROUPS))
    lab.send("id,arm,consent,finished,x\na,drug,1,F,71.5\nb,drug,1,F,72.5\nc,placebo,0,T,73.5\nd,placebo,1,T,1\n")
    flow = lab.result().flow
    assert (flow.received, flow.analysed) == (4, 1)
    assert [tuple(one.values()) for one in flow.exclusions] == [
        ("where: consent", "placebo", 1),
        ("where: finished", "drug", 2),
    ]
    assert ".5" not in str(lab.sql("SELECT record, trials, derived FROM revision"))
    assert "Of 4 observations received, 3 were excluded" in lab.do(reports.report)


def test_someone_who_finishes_later_arrives_then(quick_lab):
    quick_lab.create(protocol({"where": {"done": 1}})).send("id,done,x\na,0,\nb,1,1\nc,1,2\n")
    assert quick_lab.send("id,done,x\na,1,9\n").rows["new"] == 1
    [expected] = analyze(protocol(), {"id": list("bca"), "x": [1, 2, 9]}).hypotheses
    assert quick_lab.result().trajectory.log_bf10 == pytest.approx(expected.trajectory.log_bf10)
    assert (quick_lab.result().flow.received, quick_lab.status().changes) == (3, [])


ERRORS = "id,ok,rt\na,1,300\na,1,400\nb,1,500\nb,0,200\n"
NEXT_DAY = {"sessions": True, "session_by": "day", "computed": {"next": "lead(mood)"}}


@pytest.mark.parametrize(
    ("data", "text", "said"),
    [
        ({"measures": {"s": {"mean": "rt"}, "x": "s[ok == 0] - s"}}, ERRORS, "has no trial for 's' where ok == 0."),
        ({"measures": {"x": {"mean": "rt", "where": "ok == 0"}}}, ERRORS, "has no trial for 'x' that meets the"),
        (
            NEXT_DAY | {"measures": {"x": {"mean": "next"}}},
            "id,day,mood\na,1,3\na,2,4\n",
            "has no value of 'next' in any trial for 'x', since lag, lead and row() start afresh in each session.",
        ),
        (
            {"measures": {"s": {"mean": ["q1", "q2"], "where": "time > 0"}, "x": "s[time == 2] - s[time == 1]"}},
            "id,time,q1,q2\na,1,1,2\na,2,,3\n",
            "lacks 'q1'.",
        ),
    ],
)
def test_an_id_is_never_said_to_lack_a_column_that_it_has_filled(data, text, said):
    assert f"id 'a', {said}" in notes_on(data, text)


def test_an_incomplete_id_is_named_with_its_file_and_its_column():
    scale = {"measures": {"x": {"mean": ["q1", "q2"]}}}
    assert "Incomplete: export.csv, id 'b', lacks 'q2'." in notes_on(scale, "id,q1,q2\na,1,2\nb,1,\n")
    assert "id 'b', lacks 'rt'" in notes_on(MEAN, "id,rt\na,1\nb,\n")
    [result] = analyze(protocol({"include": "age > 17"}), [file("id,age,x\na,,1\nb,20,\nc,,2\n")]).hypotheses
    assert result.flow.lacking == {"age": 2, "x": 1}


@pytest.mark.parametrize(
    "data",
    [
        {"where": {"block": "main"}},
        {"include": "block == 'main'"},
        {"measures": {"x": {"mean": "x", "where": {"block": "main"}}}},
    ],
)
def test_a_condition_that_nothing_met_says_what_it_saw(data):
    assert "'block' holds 'Test', 'practice'" in notes_on(data, "id,block,x\na,Test,1\nb,practice,2\n")
    assert "Nothing" not in notes_on(data, "id,block,x\na,Main,1\nb,practice,2\n")


def test_the_blind_are_told_no_label_and_no_id_is_kept_in_a_note(quick_lab):
    quick_lab.create(protocol({"where": "arm == 'secret'"}) | {"blind": True})
    notes = quick_lab.send("id,arm,x\nANNA7,other,1\n").notes
    assert "a condition on 'arm'" in notes[0]
    assert "secret" not in str(notes)
    assert "BOB9" in quick_lab.send("id,arm,x\nBOB9,secret,\n").notes[0]
    assert "BOB9" not in str(quick_lab.sql("SELECT content FROM detail"))


def test_a_blind_senders_receipt_does_not_tell_the_group(quick_lab):
    subgroup = {"name": "treated", "test": "one-sample", "outcome": "x", "where": {"arm": "drug"}}
    quick_lab.create(protocol() | {"blind": True, "hypotheses": [TWO_GROUPS, subgroup]})
    quick_lab.send("id,arm\na,drug\nb,placebo\n")
    first, second = (quick_lab.send(f"id,x\n{id_},1\n") for id_ in "ab")
    assert (first.rows, first.notes) == (second.rows, second.notes)


def test_someone_with_far_fewer_trials_is_flagged(quick_lab):
    quick_lab.create(protocol(MEAN))
    usual = [{"id": f"p{i}", "rt": i + trial / 10} for i in range(4) for trial in range(9)]
    assert "fewer trials than the usual 9: 'q' (1)" in quick_lab.send([*usual, {"id": "q", "rt": 50}]).notes[0]
    quick_lab.send("id,rt\nr,60\nr,61\n")
    assert (quick_lab.result().flow.usual_trials, quick_lab.result().flow.with_few_trials) == (9, 2)
    assert "2 of those analysed have at most a third" in quick_lab.do(reports.report)


class TestWithNobodyAtTheKeyboard:
    BAD = "id,x\np-0,55\nq,tall\nr,3\n"

    @pytest.fixture
    def watched(self, quick_lab):
        quick_lab.create().send(rows(0, 2))
        return quick_lab

    def test_a_bad_id_is_held_and_the_rest_goes_in(self, watched, receiver):
        watched.do(channels.add, "webhook", receiver.url)
        receipt = watched.send(self.BAD, unattended=True)
        assert (receipt.rows["held"], receipt.rows["new"], receipt.rows_read) == (2, 1, 3)
        assert "Held for review, since in column 'x', the value is not a number" in " ".join(receipt.notes)
        flow = watched.result().flow
        assert (flow.received, flow.analysed, flow.lacking, flow.held) == (4, 3, {"@review": 1}, 2)
        assert watched.values()["p-0"] == {"x": rows(0, 1)[0]["x"]}
        assert b"held for review" in receiver.calls[-1].body
        assert "tall" not in str(watched.sql("SELECT record FROM revision") + watched.sql("SELECT content FROM detail"))

    def test_a_hold_ends_when_the_rows_are_taken_or_the_id_is_excluded(self, watched):
        for _ in range(2):
            watched.send(self.BAD, unattended=True)
        watched.send("id,x\np-0,55\n", reason="It is right")
        assert watched.result().flow.held == 1
        watched.do(corrections.set_excluded, "q", True, "A test run")
        assert (watched.result().flow.held, watched.verify().waiting) == (0, 0)

    def test_a_person_at_the_keyboard_is_still_refused(self, watched):
        with pytest.raises(Refusal):
            watched.send(self.BAD)

    def test_a_row_with_no_id_is_named_and_stalls_nobody(self, watched):
        receipt = watched.send("id,x\nr,1\n,4\n", unattended=True)
        assert (receipt.rows["new"], receipt.rows["held"], "row 3" in receipt.notes[0]) == (1, 1, True)

    def test_a_fault_of_the_whole_file_holds_nobody(self, watched):
        with pytest.raises(Refusal, match="has 3 cells"):
            watched.send("id,x\nq,tall\nr,1\ns,4,5\n", unattended=True)

    def test_a_held_id_can_be_erased_from_a_partners_record(self, watched):
        watched.send(file("id,x\nANNA77,1\nBOB12,tall\n", "dyad_ANNA77_BOB12.csv"), unattended=True)
        watched.do(erasure.erase, "ANNA77", "Consent withdrawn")
        assert "ANNA77" not in str(watched.sql("SELECT * FROM revision")).upper()
        assert watched.verify()


def test_a_label_with_a_stray_full_stop_does_not_fall_out_of_every_subset():
    data = {"measures": {"s": {"mean": "rt"}, "x": "s[load == 'hard'] - s[load == 'easy']"}}
    text = "id,load,rt\na,easy,1\na,easy.,3\na,hard,5\nb,easy,1\nb,hard,2\n"
    with pytest.raises(Refusal, match=r"row 3.*'easy\.' is not the label 'easy'"):
        notes_on(data, text)
    recoded = analyze(protocol(data | {"recode": {"load": {"easy.": "easy"}}}), [file(text)])
    assert recoded.hypotheses[0].log_bf10 == analyze(protocol(), {"id": ["a", "b"], "x": [3, 1]}).hypotheses[0].log_bf10


def test_the_blind_are_not_told_that_someone_made_no_errors(quick_lab):
    quick_lab.create(protocol({"measures": {"x": {"mean": "rt", "where": "ok == 0"}}}))
    receipt = quick_lab.send(ERRORS, actor=Actor("token 1", grant=(1, Role.COLLECTOR)))
    assert receipt.notes == ["Incomplete: export.csv, id 'a', lacks a value."]


@pytest.mark.parametrize(("formula", "is_said"), [("lead(mood)", True), ("mood + 1", False)])
def test_the_method_says_that_lag_and_lead_keep_within_a_session(quick_lab, formula, is_said):
    quick_lab.create(protocol(NEXT_DAY | {"computed": {"next": formula}, "measures": {"x": {"mean": "next"}}}))
    assert ("within the same session only" in quick_lab.do(reports.report)) == is_said
