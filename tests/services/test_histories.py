"""Files that come again, in other shapes and under other names: nobody counts twice, and no value is guessed."""

import io
import zipfile

import pytest

from monitor import Refusal, analyze
from monitor.cli.watch_database import Database
from monitor.services.experiments import corrections, erasure, lifecycle, withdrawals
from monitor.watcher import Watcher
from tests.support import TWO_GROUPS, protocol
from tests.support.lab import file

SUMMED = {"measures": {"x": {"sum": "rt"}}}
DIARY = SUMMED | {"sessions": True, "session_by": "day"}
BY_FILE = SUMMED | {"id": "@file"}


def x_of(lab):
    return {id_: values.get("x") for id_, values in lab.values().items()}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file(buffer.getvalue(), "data.zip")


def needs_a_reason(lab, data, match):
    with pytest.raises(Refusal, match=match) as refusal:
        lab.send(data)
    assert refusal.value.needs_reason
    return lab.send(data, reason="It is right")


class TestTrials:
    def test_a_row_put_in_counts_no_value_twice(self, quick_lab):
        quick_lab.create(protocol(SUMMED)).send("id,rt\na,\na,6\n")
        assert quick_lab.send("id,rt\na,\na,\na,6.0\n").observations["updated"] == 1
        assert x_of(quick_lab) == {"a": 6}

    def test_rows_in_another_order_are_known_unless_the_protocol_steps_through_them(self, quick_lab):
        quick_lab.create(protocol(SUMMED)).send("id,rt\na,1\na,2\na,4\n")
        shuffled = "id,rt\na,4\na,1\na,2\n"
        assert quick_lab.send(shuffled).rows["known"] == 3
        rises = {"measures": {"x": {"count": "rt", "where": "rt > lag(rt, 1)", "if_none": 0}}}
        quick_lab.create(protocol(rises), "stepping").send("id,rt\na,1\na,2\na,4\n")
        needs_a_reason(quick_lab, shuffled, "another order")
        assert x_of(quick_lab) == {"a": 1}

    def test_an_older_copy_changes_nothing_and_says_so_but_with_a_reason_it_corrects(self, quick_lab):
        quick_lab.create(protocol(SUMMED | {"where": {"phase": "main"}}))
        quick_lab.send("id,phase,rt\na,intro,\na,main,1\na,pause,\na,main,2\n")
        older = file("id,phase,rt\na,intro,\na,main,1\n", "monday.csv")
        assert "monday.csv has only some of the stored trials" in quick_lab.send(older).notes[0]
        assert x_of(quick_lab) == {"a": 3}
        assert quick_lab.send(older, reason="The last trial was a test").observations["corrected"] == 1
        assert x_of(quick_lab) == {"a": 1}

    def test_an_older_copy_beside_the_newer_corrects_nothing(self, quick_lab):
        both = [file("id,rt\na,1\na,2\n", "new.csv"), file("id,rt\na,1\n", "old.csv")]
        quick_lab.create(protocol(SUMMED)).send(both)
        assert quick_lab.send(both, reason="Another id was mended").rows["known"] == 3

    def test_digits_that_a_spreadsheet_dropped_change_nothing(self, quick_lab):
        quick_lab.create(protocol(SUMMED)).send("id,rt\na,0.51234567890123456\na,0.7\n")
        assert quick_lab.send("id,rt\na,0.7\na,0.512345678901234\n").rows["known"] == 2

    def test_files_of_two_tasks_stand_side_by_side(self, quick_lab):
        measures = {"measures": {"a": {"mean": "rt"}, "b": {"mean": "score"}, "x": "a + b"}}
        quick_lab.create(protocol(measures)).send("id,rt\np,1\np,3\n")
        quick_lab.send("id,score\np,10\np,20\np,30\n")
        quick_lab.send("id,rt\np,1\np,3\np,5\n")
        assert x_of(quick_lab) == {"p": 23}

    def test_a_surveys_answer_can_choose_among_the_trials(self, quick_lab):
        own_hand = {"measures": {"x": {"mean": "rt", "where": "side == hand"}}}
        quick_lab.create(protocol(own_hand)).send("id,side,rt\np,left,1\np,right,5\n")
        quick_lab.send("id,hand\np,Right\n")
        assert x_of(quick_lab) == {"p": 5}

    @pytest.mark.parametrize("wiped", ["1", ""])
    def test_a_diarist_whose_rows_now_fail_where_leaves_the_analysis(self, quick_lab, wiped):
        quick_lab.create(protocol(DIARY | {"where": {"valid": 1}})).send("id,day,valid,rt\na,1,1,1\na,2,1,1\nb,1,1,5\n")
        needs_a_reason(quick_lab, file(f"id,day,valid,rt\na,1,0,{wiped}\na,2,0,{wiped}\n", "b.csv"), "now fail")
        flow = quick_lab.result().flow
        assert (x_of(quick_lab), flow.received, flow.exclusions[0].rule) == ({"b": 5}, 2, "where: valid")

    def test_two_sessions_of_few_kinds_of_rows_are_not_taken_for_one(self, quick_lab):
        def session(name, repeats):
            return file(
                "id,block,rt\n" + "".join(f"a,{i % 3},{i % 2}\n" for i in range(6) for _ in range(repeats)), name
            )

        quick_lab.create(protocol({"measures": {"x": {"sum": "rt", "where": "block >= 0"}}, "sessions": True}))
        quick_lab.send(session("one.csv", 1))
        with pytest.raises(Refusal, match="session_by"):
            quick_lab.send(session("two.csv", 5))

    def test_sending_the_same_again_stores_nothing_more(self, quick_lab):
        export = "id,day,ok,rt\na,1,1,1\na,2,0,1\nb,1,0,1\n"
        for data in (SUMMED, DIARY, {"measures": {"x": {"sum": ["day"]}}}):
            quick_lab.create(protocol(data | {"where": {"ok": 1}}), f"study-{len(data)}-{len(str(data))}").send(export)
            stored = quick_lab.sql("SELECT count(*) FROM revision")
            quick_lab.send(file(export, "again.csv"))
            assert quick_lab.sql("SELECT count(*) FROM revision") == stored

    @pytest.mark.parametrize("data", [SUMMED, DIARY])
    def test_each_row_of_a_growing_export_is_stored_once(self, quick_lab, data):
        quick_lab.create(protocol(data))
        for days in range(1, 9):
            quick_lab.send("id,day,rt\n" + "".join(f"a,{day},{day}.125\n" for day in range(days)))
        quick_lab.do(corrections.set_excluded, "a", True, "A pilot")
        assert str(quick_lab.sql("SELECT record, trials FROM revision")).count('.125"') == 8
        assert (x_of(quick_lab), quick_lab.verify().waiting) == ({"a": 29}, 9)


class TestSessions:
    @pytest.mark.parametrize("still_valid", [0, 2])
    def test_rows_that_fail_where_in_an_export_with_a_new_name_are_a_correction(self, quick_lab, still_valid):
        def export(name, valid, days):
            return file("id,valid,rt\n" + "".join(f"a,{int(not valid <= i < 6)},{2**i}\n" for i in range(days)), name)

        quick_lab.create(protocol(SUMMED | {"sessions": True, "where": {"valid": 1}})).send(export("mon.csv", 6, 6))
        needs_a_reason(quick_lab, export("tue.csv", still_valid, 7 if still_valid else 6), "id 'a'")
        assert x_of(quick_lab) == ({"a": 1 + 2 + 64} if still_valid else {})

    def test_dates_that_a_spreadsheet_rewrote_are_the_same_days(self, quick_lab):
        quick_lab.create(protocol(DIARY)).send("id,day,rt\na,2027-01-03 09:30:15,1\n")
        quick_lab.send("id,day,rt\na,03/01/2027 09:30,1\na,14/01/2027 09:30,2\n")
        assert x_of(quick_lab) == {"a": 3}
        with pytest.raises(Refusal, match="day_first"):
            quick_lab.send("id,day,rt\na,01/03/2027 09:30,7\n")

    @pytest.mark.parametrize("labels", [("1", "2", "3"), ("day 1", "day 22", "day 3")])
    def test_a_session_that_is_given_another_label_counts_once(self, quick_lab, labels):
        quick_lab.create(protocol(DIARY)).send("id,day,rt\na,1,111\na,22,222\na,3,444\n")
        needs_a_reason(quick_lab, "id,day,rt\na,{},111\na,{},222\na,{},444\n".format(*labels), "very rows of session")
        assert x_of(quick_lab) == {"a": 777}

    def test_an_export_of_the_last_few_days_is_ordinary_but_a_gap_is_named(self, quick_lab):
        quick_lab.create(protocol(DIARY)).send("id,day,rt\na,1,1\na,2,2\na,3,4\n")
        assert not quick_lab.send("id,day,rt\na,2,2\na,3,4\na,4,1\n").notes
        assert "lacks some stored sessions" in quick_lab.send("id,day,rt\na,1,1\na,2,2\na,4,1\n").notes[0]
        assert x_of(quick_lab) == {"a": 8}
        quick_lab.do(corrections.correct, "a", {"rt": ""}, "A test entry", trial=3)
        assert x_of(quick_lab) == {"a": 4}

    def test_a_folder_with_a_file_of_practice_trials_can_be_sent_again(self, quick_lab):
        folder = [
            file("id,phase,rt\na,main,1\na,main,2\n", "main.csv"),
            file("id,phase,rt\na,try,\na,try,9\n", "try.csv"),
        ]
        quick_lab.create(protocol(SUMMED | {"where": {"phase": "main"}})).send(folder)
        assert quick_lab.send(folder).rows["known"] == 2


class TestIds:
    @pytest.mark.parametrize(
        ("stored", "sent"), [("001", "1"), ("7", "007"), ("P01", "p1"), ("anna", "ANNA"), ("10", "10.0")]
    )
    def test_an_id_that_is_only_spelt_otherwise_is_refused(self, lab, stored, sent):
        lab.create().send(f"id,x\n{stored},1\n")
        with pytest.raises(Refusal, match=f"id '{sent}'.*stored id '{stored}'"):
            lab.send(f"id,x\n{sent},1\n")
        assert lab.send(f"id,x\n{sent},2\n{stored},1\n", dry_run=True).rows["new"] == 1
        receipt = lab.send(f"id,x\n{sent},2\n", reason="Another person")
        assert (receipt.rows["new"], "spelt nearly alike" in receipt.notes[0]) == (1, True)

    def test_someone_erased_does_not_come_back_without_their_zeros(self, quick_lab):
        quick_lab.create().send("id,x\n004,1\n")
        quick_lab.do(erasure.erase, "004", "Consent withdrawn")
        with pytest.raises(Refusal, match="an id that was erased"):
            quick_lab.send("id,x\n4,1\n")

    def test_an_id_that_is_cut_short_in_the_second_row_is_nobody(self, quick_lab):
        quick_lab.create(protocol(SUMMED)).send("rt,id\n5,p45\n6,p4")
        assert x_of(quick_lab) == {"p45": 5}

    @pytest.mark.parametrize("loose_first", [True, False])
    def test_a_folder_sent_loose_and_zipped_is_the_same_people(self, quick_lab, loose_first):
        def loose(last):
            return [file("rt\n1\n", "a.csv"), file(f"rt\n2\n{last}", "b.csv")]

        def in_a_zip(last):
            return zipped({"study/data/a.csv": "rt\n1\n", "study/data/b.csv": f"rt\n2\n{last}"})

        first, second = (loose, in_a_zip) if loose_first else (in_a_zip, loose)
        quick_lab.create(protocol(BY_FILE)).send(first(""))
        quick_lab.send(second("3\n"))
        assert list(x_of(quick_lab).values()) == [1, 5]

    def test_a_path_that_two_stored_files_fit_is_refused(self, quick_lab):
        quick_lab.create(protocol(BY_FILE)).send(zipped({"a/p.csv": "rt\n1\n", "b/p.csv": "rt\n2\n"}))
        with pytest.raises(Refusal, match=r"either 'a/p\.csv' or 'b/p\.csv'"):
            quick_lab.send(file("rt\n1\n5\n", "p.csv"))

    def test_files_that_are_alike_are_people_or_copies_as_the_protocol_says(self):
        files = [file("rt\n1\n", "a.csv"), file("rt\n1\n", "b.csv"), file("rt\n", "c.csv"), file("rt\n", "d.csv")]
        with pytest.raises(Refusal, match=r"b\.csv: it is exactly the same as 'a\.csv'.*copies") as refusal:
            analyze(protocol(BY_FILE), files)
        assert refusal.value.count == 1
        for copies, n in (("count", 2), ("skip", 1)):
            assert analyze(protocol(BY_FILE | {"copies": copies}), files).hypotheses[0].n == n


class TestConsentInAnotherFile:
    GIVEN = protocol(SUMMED | {"where": {"consent": 1}})
    TASK = file("id,rt\na,1\na,2\nb,70\n", "task.csv")
    SURVEY = file("id,consent\na,1\nb,0\n", "survey.csv")

    @pytest.mark.parametrize("batches", [[[TASK, SURVEY]], [[SURVEY, TASK]], [[SURVEY], [TASK]]])
    def test_the_order_does_not_matter_and_nothing_is_stored_without_it(self, quick_lab, batches):
        quick_lab.create(self.GIVEN)
        for batch in batches:
            quick_lab.send(batch)
        assert (x_of(quick_lab), quick_lab.result().flow.excluded) == ({"a": 3}, 1)
        assert '"70"' not in str(quick_lab.sql("SELECT record, trials FROM revision"))

    def test_the_task_alone_is_refused(self, quick_lab):
        with pytest.raises(Refusal, match=r"task\.csv.*id 'a', column 'consent'"):
            quick_lab.create(self.GIVEN).send(self.TASK)

    def test_consent_that_is_withdrawn_takes_the_trials_with_it(self, quick_lab):
        quick_lab.create(self.GIVEN).send([self.TASK, self.SURVEY])
        needs_a_reason(quick_lab, "id,consent\na,0\n", "now fails")
        quick_lab.send(self.TASK)
        assert (x_of(quick_lab), quick_lab.result().n) == ({}, 0)

    def test_consent_that_comes_late_awaits_the_trials_that_were_not_stored(self, quick_lab):
        quick_lab.create(self.GIVEN).send([self.TASK, self.SURVEY])
        assert "sent again" in quick_lab.send("id,consent\nb,1\n").notes[-1]
        assert quick_lab.status().awaiting_files
        quick_lab.send(self.TASK)
        assert (x_of(quick_lab), quick_lab.status().awaiting_files) == ({"a": 3, "b": 70}, False)

    @pytest.mark.parametrize("data", [{}, {"measures": {"x": {"sum": "x"}}}])
    def test_a_list_of_withdrawals_overrides_the_export(self, quick_lab, data):
        export = file("id,consent,x\na,1,5\nb,1,6\n")
        withdrawn = file("id,consent\nb,0\n", "withdrawn.csv")
        quick_lab.create(protocol(data | {"where": {"consent": 1}})).send(export)
        needs_a_reason(quick_lab, withdrawn, "now fails")
        assert x_of(quick_lab) == {"a": 5}
        with pytest.raises(Refusal, match="fails it in another"):
            quick_lab.send([export, withdrawn], reason="Both are newest")

    def test_a_consent_form_need_not_wait_for_the_conditions_on_trials(self, quick_lab):
        quick_lab.create(protocol(SUMMED | {"where": {"consent": 1, "block": "main"}})).send(self.SURVEY)
        for rows in ("a,try,9\n", "a,try,9\na,main,1\n"):
            quick_lab.send(f"id,block,rt\n{rows}")
        assert x_of(quick_lab) == {"a": 1}

    def test_a_watcher_sends_the_task_once_the_survey_is_in(self, quick_lab, tmp_path, monkeypatch):
        monkeypatch.setenv("MONITOR_DATABASE_URL", quick_lab.url)
        quick_lab.create(self.GIVEN)
        (tmp_path / "data").mkdir()
        watcher = Watcher(tmp_path / "data", tmp_path / "memory.json", Database("study", {}), print, 0)
        for upload in (self.TASK, self.SURVEY):
            (tmp_path / "data" / upload.name).write_bytes(upload.data)
            watcher.scan()
        assert (x_of(quick_lab), watcher.refused) == ({"a": 3}, {})

    def test_an_old_export_in_the_same_folder_cannot_keep_someone_who_has_withdrawn(self):
        exports = [file("id,ok,x\na,1,5\nb,1,6\n", "1.csv"), file("id,ok,x\na,0,5\nb,1,6\n", "2.csv")]
        with pytest.raises(Refusal, match=r"id 'a'.*fails it in another"):
            analyze(protocol({"where": {"ok": 1}}), exports)


class TestRetakesAndUpdates:
    @pytest.mark.parametrize("data", [SUMMED, {"measures": {"x": {"sum": ["rt"]}}}])
    @pytest.mark.parametrize(("keep", "counted"), [("first", 1), ("last", 4)])
    def test_one_run_counts_however_the_runs_are_sent(self, quick_lab, data, keep, counted):
        given = protocol(data | {"repeats": {"by": "run", "keep": keep}, "where": {"done": 1}})
        runs = [f"id,run,done,rt\na,{row}\n" for row in ("k,0,9", "z,1,1", "b,1,4")]
        quick_lab.create(given)
        for run in [*runs, *runs]:
            quick_lab.send(run)
        assert (x_of(quick_lab), quick_lab.status().changes) == ({"a": counted}, [])
        quick_lab.create(given, "at-once").send("id,run,done,rt\na,k,0,9\na,z,1,1\na,b,1,4\n")
        assert x_of(quick_lab) == {"a": counted}

    def test_order_by_says_which_run_was_first(self, quick_lab):
        quick_lab.create(protocol(SUMMED | {"repeats": {"by": "@file", "keep": "first"}, "order_by": "at"}))
        late = quick_lab.send(file("id,at,rt\na,2027-01-09,5\n", "late.csv")).batch
        early = quick_lab.send(file("id,at,rt\na,2027-01-02,7\n", "early.csv")).batch
        assert (x_of(quick_lab), late < early) == ({"a": 7}, True)
        quick_lab.do(withdrawals.withdraw, early, "Another study's")
        assert x_of(quick_lab) == {"a": 5}

    def test_a_run_that_finishes_after_a_later_one_asks_for_their_order(self, quick_lab):
        quick_lab.create(protocol(SUMMED | {"repeats": {"by": "run", "keep": "first"}, "where": {"done": 1}}))
        quick_lab.send("id,run,done,rt\na,k,0,1\na,z,1,4\n")
        with pytest.raises(Refusal, match="order_by"):
            quick_lab.send("id,run,done,rt\na,k,1,1\na,z,1,4\n")

    def test_keeping_another_run_awaits_the_files(self, quick_lab):
        export = "id,run,rt\na,1,1\na,2,4\nb,1,7\n"
        quick_lab.create(protocol(SUMMED | {"repeats": {"by": "run", "keep": "first"}})).send(export)
        quick_lab.do(lifecycle.amend, protocol(SUMMED | {"repeats": {"by": "run", "keep": "last"}}), "As planned")
        assert quick_lab.result().flow.to_send_again == 1
        quick_lab.send(export)
        assert (x_of(quick_lab), quick_lab.status().awaiting_files) == ({"a": 4, "b": 7}, False)

    def test_a_column_that_is_expected_to_change_needs_no_reason(self, quick_lab):
        quick_lab.create(protocol({"updates": ["x"]}, **TWO_GROUPS)).send("id,arm,x\na,drug,1\n")
        assert quick_lab.send("id,arm,x\na,drug,2\n").rows["updated"] == 1
        assert (x_of(quick_lab), quick_lab.status().changes) == ({"a": 2}, [])
        needs_a_reason(quick_lab, "id,arm,x\na,placebo,3\n", "'arm'")


class TestChangesByHand:
    def test_a_corrected_measure_is_never_frozen_in_silence(self, quick_lab):
        quick_lab.create(protocol(DIARY)).send("id,day,rt\na,1,1\na,2,200\n")
        quick_lab.do(corrections.correct, "a", {"x": "3"}, "A typo")
        needs_a_reason(quick_lab, "id,day,rt\na,3,4\n", "corrected by hand")
        assert x_of(quick_lab) == {"a": 205}

    def test_a_corrected_trial_lasts_as_days_arrive_until_a_file_changes_it(self, quick_lab):
        quick_lab.create(protocol(SUMMED)).send("id,rt\na,1\na,200\na,200\n")
        quick_lab.do(corrections.correct, "a", {"rt": "2"}, "A typo", trial=2)
        quick_lab.send("id,rt\na,4\na,1\na,200\na,200\n")
        assert x_of(quick_lab) == {"a": 207}
        mended = needs_a_reason(quick_lab, "id,rt\na,4\na,1\na,3\na,200\n", "differs").batch
        assert x_of(quick_lab) == {"a": 208}
        quick_lab.do(withdrawals.withdraw, mended, "The wrong file")
        assert x_of(quick_lab) == {"a": 207}

    def test_a_trial_is_corrected_only_to_what_a_file_could_hold(self, quick_lab):
        quick_lab.create(protocol(SUMMED | {"range": {"rt": [0, 9]}})).send("id,rt\na,1\n")
        for trial, value, words in ((1, "70", "outside the range"), (1, "slow", "not a number"), (2, "1", "no stored")):
            with pytest.raises(Refusal, match=words):
                quick_lab.do(corrections.correct, "a", {"rt": value}, "A typo", trial=trial)

    @pytest.mark.parametrize("data", [None, {"measures": {"x": {"sum": "x"}}}])
    @pytest.mark.parametrize(("returning", "n"), [(5, 0), (6, 1)])
    def test_an_exclusion_of_withdrawn_data_does_not_fall_on_another_person(self, quick_lab, data, returning, n):
        batch = quick_lab.create(protocol(data)).send("id,x\n7,5\n").batch
        quick_lab.do(corrections.set_excluded, "7", True, "A pilot")
        quick_lab.do(withdrawals.withdraw, batch, "The pilot's file")
        notes = quick_lab.send(f"id,x\n7,{returning}\n").notes
        assert (quick_lab.result().n, "no longer applies" in "".join(notes)) == (n, bool(n))

    def test_a_redraw_reads_no_trials_but_those_of_the_id_that_changed(self, quick_lab, monkeypatch):
        quick_lab.create(protocol(SUMMED)).send("id,rt\n" + "".join(f"p{i},{i}\n" for i in range(9)))
        quick_lab.do(lifecycle.amend, protocol({"measures": {"x": {"mean": "rt"}}}), "Means are better")
        quick_lab.work()
        quick_lab.do(corrections.set_excluded, "p1", True, "A pilot")
        monkeypatch.setattr("monitor.store.encoding.Codec.decode", None)
        assert quick_lab.result().n == 8
