"""However a table is saved, it gives the clean file's values, or a message that names the cause."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from monitor import Refusal, analyze
from monitor.intake import limits
from monitor.intake.observe.observer import Observer
from monitor.intake.read.batch_data import read_data
from monitor.intake.read.sources import read_sources
from monitor.intake.reconcile.batch import receive
from monitor.intake.reconcile.stored import Stored
from monitor.protocol import read_protocol
from tests.support import TWO_GROUPS, protocol
from tests.support.lab import file

GROUPS = TWO_GROUPS | {"levels": ["thérapie", "None"]}
ROWS = [["007", "thérapie", 1.5], ["7", "None", -2.25], ["a b", "thérapie", 1300.0], ["9", "None", None]]
CLEAN = {"007": ("thérapie", 1.5), "7": ("none", -2.25), "a b": ("thérapie", 1300), "9": ("none", None)}
CSV = "id,arm,x\n007,thérapie,1.5\n7,None,-2.25\na b,thérapie,1300\n9,None,\n"
OBJECTS = [dict(zip(("id", "arm", "x"), row, strict=True)) for row in ROWS]


def read(data, settings=None, hypothesis=GROUPS):
    given_protocol = read_protocol(protocol(settings, **hypothesis))
    sources = read_sources(given_protocol, read_data([file(data)] if isinstance(data, str | bytes) else data))
    sources.require_columns((), more_to_come=False)
    revisions = [one.revision for one in receive(given_protocol, sources, Stored(), list).revisions]
    observations = Observer(given_protocol).each(revision.record for revision in revisions)
    values = {revision.id: observation.values for revision, observation in zip(revisions, observations, strict=True)}
    return {id_: (found.get("arm"), found.get("x")) for id_, found in values.items()}


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


SAVED = {
    "plain": CSV,
    "no last line ending": CSV.rstrip(),
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CSV.replace("\n", "\r"),
    "byte-order mark": ('"id"' + CSV[2:]).encode("utf-8-sig"),
    "UTF-16 with tabs": CSV.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CSV.replace("é", "e\u0301"),
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "thousands marks": CSV.replace(",", ";").replace(".", ",").replace("1300", "1.300,00"),
    "quoted thousands": CSV.replace("1300", '"1,300.0"'),
    "Excel's separator line": "sep=|\n" + CSV.replace(",", "|"),
    "spaces": 'id  arm x\n007 thérapie 1.5\n 7 None −2.25\n"a b" thérapie 1.3e3\n9 None NA\n',
    "title, empty rows, case and padding": "Study 3, May\n\n,,\n ID , Arm ,X\n"
    + CSV[9:].replace("thérapie", " THÉRAPIE ").replace("\n", "\n,,\n\n"),
    "a row of totals": CSV + "Total,thérapie,1299.25\n",
    "rows of summaries": CSV + "\nN,,4\nM,,433\nSD,,750\nMax,,1300\n",
    "tabs, with quotes as text": CSV.replace(",", "\t")
    .replace("x\n", "x\tnote\n")
    .replace("1.5\n", '1.5\t"Blue" was hard\n'),
    "R's write.table": '"id" "arm" "x"\n"1" "007" "thérapie" 1.5\n'
    '"2" "7" "None" -2.25\n"3" "a b" "thérapie" 1300\n"4" "9" "None" NA\n',
    "full-width letters": CSV.replace("None", "Ｎｏｎｅ").replace("arm", "ａｒｍ"),  # noqa: RUF001
    "summaries before the mean": CSV + "Min,,-2\nMax,,1300\nAvg,,433\nStd. Dev.,,750\n",
    "tabs, with a quote inside quotes": CSV.replace(",", "\t")
    .replace("x\n", "x\tnote\tage\n")
    .replace("1.5\n", '1.5\t"It said:\n""go"" twice"\t35\n'),
    "tabs, with R's escapes": '"id"\t"arm"\t"x"\t"note"\n'
    + CSV[9:].replace(",", "\t").replace("1.5\n", '1.5\t"a \\"b\\" c"\n'),
    "pasted together": CSV + "id,arm,x\n",
    "Qualtrics": CSV.replace("x\n", 'x\nWho?,Which?,"How\nmuch?"\n' + ",".join(['"{""ImportId"":""Q""}"'] * 3) + "\n"),
    "Gorilla": CSV + "END OF FILE\n",
    "JSON": json.dumps(OBJECTS),
    "JSON Lines": "\n".join(map(json.dumps, OBJECTS)),
    "JSON arrays back to back": json.dumps(OBJECTS[:2]) + json.dumps(OBJECTS[2:]),
    "JSON in a wrapper": json.dumps({"study": "s", "trials": OBJECTS}),
    "JSON columns": json.dumps({key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}),
    "JSON with lists of its own": json.dumps([row | {"keys": [{"x": 9, "id": "left"}, {"x": 8}]} for row in OBJECTS]),
    "workbook": workbook(
        notes=[["Read me"]], data=[[], ["Study 3"], ["id", "arm", "x"], ROWS[0], [7, *ROWS[1][1:]], *ROWS[2:]]
    ),
    "zip": zipped(
        **{
            "a/2.csv": CSV,
            "metadata.json": '{"id": 1}',
            "readme.txt": "Hello",
            "photo.png": b"\0",
            "__MACOSX/._2.csv": b"\0",
        }
    ),
    "frame": pd.DataFrame(OBJECTS),
    "nullable frame": pd.DataFrame(OBJECTS).convert_dtypes(),
    "rows": OBJECTS,
    "arrays": {
        "id": np.array([row[0] for row in ROWS]),
        "arm": [row[1] for row in ROWS],
        "x": np.array([row[2] for row in ROWS], float),
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_values(way):
    assert read(SAVED[way]) == CLEAN


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (CSV[9:], {"columns": ["id", "arm", "x"]}),
        (CSV.replace("x\n", "x\nWho,Which,How much\n"), {"label_rows": 1}),
        (CSV.encode("mac_roman"), {"encoding": "mac_roman"}),
        (CSV.replace("1300", '"1,300"'), {"decimal": "."}),
        (workbook(old=[["id", "arm", "x"]], new=[["id", "arm", "x"], *ROWS]), {"sheet": "New"}),
        (
            "id,x,arm,x\n007,0,thérapie,1.5\n7,0,None,-2.25\na b,0,thérapie,1300\n9,0,None,\n",
            {"columns": ["id", "old", "arm", "x"], "label_rows": 1},
        ),
    ],
)
def test_settings_settle_what_a_file_leaves_open(content, settings):
    assert read(content, settings) == CLEAN


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('id,arm,x\n1,None,"1,234"\n', "'1,234' could be a decimal.*decimal ="),
        ("id;arm;x\n1;None;987\n2;None;1.250\n", "'1.250' could be a decimal"),
        ("id;arm;x\n1;None;1.5\n2;None;2,5\n3;None;3,5\n", "row 2, column 'x': '1.5' has a decimal point"),
        ("id,arm,x\n1,None,1,5\n", "row 2: has 4 cells"),
        ("id,x,arm,X\n1,1,None,2\n", "two columns are called 'X'.*`columns`"),
        ('id,arm,x\n1,"None,1\n2,None,2\n', "quotation mark"),
        ("id,arm,xx\n1,None,2\n", "no column 'x'"),
        ("name,arm,x\n1,None,2\n", "no column 'id'"),
        ("1,None,2\n2,None,3\n", "no header"),
        ("id,arm,x\n,None,2\n", "row 2, column 'id'.*no id"),
        ("id,arm,x\n,,kg\n1,None,2\n", "label_rows"),
        ("id,arm,x\n1,None,inf\n", "'inf' is not a number"),
        ("id,arm,x\n1,None,1_0\n", "'1_0' is not a number"),
        ('[{"id": 1, "arm": "None", "x": true}]', "'true' is not a number"),
        ('[{"id": 1, "arm": "None", "x": 1e999}]', "not a number"),
        ('[{"id": 1, "arm": "None", "x": 1, "x": 2}]', "two keys"),
        ('[{"id": "a\\u0000", "arm": "None", "x": 1}]', "not text"),
        ('[{"id": 1, "arm": "None", "x": 1}, {"id"', "JSON breaks off"),
        ("[[1, 2]]", "not objects"),
        (CSV.encode()[:-10] + "é".encode()[:1], "middle of a character"),
        (CSV.encode() + b"caf\xe9,None,1\n", "line 6 .* not UTF-8"),
        (CSV + "Mean,,4\nSpread,,2\n", "comes after one that sums up"),
        ('id\tarm\tx\tnote\na\tNone\t1\t"great\nb\tNone\t2\tok\nc\tNone\t3\tit is 24"\n', "quotation mark"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
        ("<!DOCTYPE html><p>Please sign in", "not a table"),
        (SAVED["workbook"][:-40], "damaged"),
        (b"$FL2 cut short", "damaged"),
        (workbook(a=[["id", "arm", "x"]], b=[["id", "arm", "x"]]), "`sheet`"),
    ],
)
def test_what_cannot_be_read_says_why(content, words):
    with pytest.raises(Refusal, match=words):
        read(content)


def test_one_refusal_lists_the_first_twenty_problems_then_a_count():
    with pytest.raises(Refusal) as refusal:
        read(
            [
                file("id,arm,x\n1,plcebo,1\n", "a.csv"),
                file("id,arm,x\n" + "".join(f"{i},None,tall\n" for i in range(2, 30)), "b.csv"),
            ]
        )
    first, second, *_ = refusal.value.problems
    assert (first.file, first.row, first.column, first.value, second.value) == ("a.csv", 2, "arm", "plcebo", "tall")
    assert (len(refusal.value.problems), refusal.value.count) == (20, 29)
    assert str(refusal.value).endswith("and 9 more.")


def far_cell(sheet="xl/worksheets/sheet1.xml"):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(buffer)
    with zipfile.ZipFile(buffer) as saved:
        usual, parts = "xl/worksheets/sheet1.xml", {name: saved.read(name).decode() for name in saved.namelist()}
    return zipped(**{name.replace(usual, sheet): text.replace(usual, sheet) for name, text in parts.items()})


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: CSV * 100, {"BYTES": 1000}),
        (lambda: CSV + "10,None,1\n" * 20, {"ROWS": 10}),
        (lambda: json.dumps(OBJECTS), {"ROWS": 3}),
        (lambda: "id,arm,x" + ",c" * 20_001 + "\n", {}),
        (lambda: zipped(**{"a.csv": "0" * 10**6}), {"UNPACKED_BYTES": 10**5}),
        (lambda: zipped(**{f"{i}.csv": CSV for i in range(5)}), {"FILES": 3}),
        (lambda: zipped(**{"a.zip": zipped(**{"b.zip": zipped(**{"c.csv": CSV})})}), {}),
        (lambda: '[{"id": ' + '{"a": ' * 50 + "1" + "}" * 51 + "]", {}),
        (lambda: '[{"id": ' + "[" * 100_000, {}),
        (lambda: f"id,arm,x\n{'a' * 500},None,1\n", {}),
        (far_cell, {}),
        (lambda: far_cell(sheet="xl/worksheets/elsewhere/sheet.xml"), {}),
    ],
)
def test_input_past_a_limit_is_refused(make, limit, monkeypatch):
    for name, value in limit.items():
        monkeypatch.setattr(limits, name, value)
    with pytest.raises(Refusal, match="more than the limit"):
        read(make())


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_a_level_matches_its_code_or_its_value_label(write, tmp_path):
    frame = pd.DataFrame({"id": [1.0, 2, 3, 4], "arm": [1, 1, 1, 2], "x": [0.7, 2, 3, None]})
    write(frame, str(path := tmp_path / "study.bin"), variable_value_labels={"arm": {1: "No", 2: "Yes"}})
    for levels, first in (([1, 2], 1), (["no", "yes"], "no"), ([1, "Yes"], 1)):
        found = read([path], hypothesis=TWO_GROUPS | {"levels": levels})
        assert (found["1"], found["4"][1]) == ((first, 0.7), None)
    # 1 is the default success, but here it is labelled "No".
    assert analyze(protocol(test="proportion", outcome="arm"), path).hypotheses[0].summary["successes"] == 1


def test_a_file_that_crashes_the_spss_library_is_refused():
    damaged = bytearray((Path(__file__).parents[2] / "examples/spss/data/trial.sav").read_bytes())
    damaged[381] = 57  # one byte of its dictionary, found by fuzzing
    with pytest.raises(Refusal, match="damaged"):
        read(bytes(damaged))


@given(
    labels=st.lists(st.text("€✓éßñ→°±µ“”…ж中🙂5", min_size=1, max_size=3), min_size=1, max_size=4),
    repeats=st.sampled_from([1, 30, 700]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    note=st.sampled_from(["", "charset=windows-1252"]),
)
@example(["€0", "€5"], 30, "utf-8", "")
def test_unicode_is_never_taken_for_windows_text(labels, repeats, encoding, note):
    ids = [f"{i}-{label}" for i, label in enumerate(labels * repeats)]
    text = "id,x,note\n" + "".join(f"{id_},1,{note}\n" for id_ in ids)
    assert list(read(text.encode(encoding), hypothesis={})) == ids


def test_two_components_of_one_jatos_run_do_not_pass_for_two_people(quick_lab):
    def component(run, number, text):
        return file(text, f"study_result_{run}/comp-result_{number}/data.txt")

    quick_lab.create(protocol({"id": "@file"}))
    quick_lab.send([component(1, 1, "x\n1\n"), component(1, 2, "x,consent\n,1\n"), component(2, 3, "x\n2\n")])
    for sent in ([component(1, 4, "x\n3\n")], [component(3, 5, "x\n4\n"), component(3, 6, "x\n5\n")]):
        with pytest.raises(Refusal, match="same JATOS run"):
            quick_lab.send(sent)
    assert quick_lab.result()["n"] == 2


@pytest.mark.parametrize(
    ("labels", "settings", "successes"),
    [
        ({1: "No", 2: "Yes", -8: "Refused", -9: "Unknown"}, {"missing": [-8, -9]}, 1),
        ({1: "No", 2: "Yes", -8: "Refused"}, {"missing": ["Refused"]}, 1),
        ({1: "Yes", 2: "No", -8: "Refused"}, {"missing": [-8]}, 3),
        ({1: "False", 2: "True", -8: "Refused"}, {"missing": [-8]}, 1),
        ({1: "0", 2: "1", -8: "Refused", -9: "Unknown"}, {"missing": [-8, -9]}, 1),
        ({1: "No, never", 2: "Yes"}, {"missing": [-8]}, None),
    ],
)
def test_a_code_is_never_read_against_its_own_label(labels, settings, successes, tmp_path):
    frame = pd.DataFrame({"id": [1.0, 2, 3, 4, 5], "hit": [1, 1, 1, 2, -8]})
    pyreadstat.write_sav(frame, str(path := tmp_path / "study.sav"), variable_value_labels={"hit": labels})
    rate = protocol(settings, test="proportion", outcome="hit")
    if successes is None:
        with pytest.raises(Refusal, match="neither success nor failure"):
            analyze(rate, path)
    else:
        assert analyze(rate, path).hypotheses[0].summary == {"successes": successes, "n": 4}


@pytest.mark.parametrize(
    ("labels", "settings", "successes"),
    [
        ({0: "No", 1: "Yes"}, {"recode": {"hit": {"0": 1, "1": 0}}, "missing": [3]}, 1),
        ({0: "No", 1: "Yes"}, {"range": {"hit": [0, 1]}, "missing": [3]}, 3),
        ({1: "Yes", 0: "No", 3: "Unsure"}, {"where": {"hit": {"not": 3}}}, 3),
        ({0: "Yes", 1: "No", 3: "Unsure"}, {"recode": {"hit": {"3": ""}}}, 1),
        ({0: "Yes", 1: "No"}, {"where": {"hit": [0, 1]}}, None),
        ({0: "No", 1: "Yes"}, {"where": {"hit": [0, 1]}, "include": {"hit": {"not": "Yes"}}}, None),
    ],
)
def test_a_code_that_the_protocol_names_always_matches_or_the_file_is_refused(labels, settings, successes, tmp_path):
    frame = pd.DataFrame({"id": [1.0, 2, 3, 4, 5], "hit": [1, 1, 1, 0, 3]})
    pyreadstat.write_sav(frame, str(path := tmp_path / "study.sav"), variable_value_labels={"hit": labels})
    rate = protocol(settings, test="proportion", outcome="hit")
    if successes is None:
        with pytest.raises(Refusal, match="by its code or by its label"):
            analyze(rate, path)
    else:
        assert analyze(rate, path).hypotheses[0].summary == {"successes": successes, "n": 4}


@pytest.mark.parametrize(
    "times",
    [
        ("2024-03-13 18h52.18.263622 +0100", "2024-03-13 18h02.18.263622 +0000"),
        ("2027-01-04 09-30-00", "2027-01-04 09-45-00"),
        ("2027-01-04_09-30-00", "2027-01-04_10-05-00"),
        ("14.01.2027 9.30", "14.01.2027 10.05"),
        ("Mon Jan 4 09:30:00 CET 2027", "Mon Jan 4 10:05:00 CET 2027"),
    ],
)
def test_times_as_lab_software_writes_them(times):
    assert list(read(f"id,at,x\nb,{times[1]},1\na,{times[0]},2\n", {"order_by": "at"}, {})) == ["a", "b"]


def test_only_summaries_are_left_out_at_the_end():
    assert list(read("id,x\nSD,1\nMax,2\nMean,1.5\nSD,0.7\n", hypothesis={})) == ["SD", "Max"]
    assert list(read("who,x\nA,1\nB,2\nTotal,3\n", {"id": "@row"}, {})) == ["1", "2"]
    assert read("word,rt\ntable,1\nmean,5\n", {"id": "@file", "measures": {"x": {"sum": "rt"}}}, {}) == {
        "export.csv": (None, 6)
    }
    assert list(read("task,x\nsum,1\nproduct,2\nsum,3\n", {"id": "@row"}, {})) == ["1", "2", "3"]


@pytest.mark.parametrize("kind", ["float32", "Float32"])
def test_a_single_precision_column_keeps_its_decimal_value(kind):
    frame = pd.DataFrame({"id": ["a", "b"], "x": pd.Series([0.7, None], dtype=kind)})
    assert read(frame, hypothesis={}) == {"a": (None, 0.7), "b": (None, None)}


def test_single_precision_keeps_its_decimal_value(tmp_path):
    pd.DataFrame({"id": [1], "arm": ["None"], "x": np.array([0.7], "float32")}).to_stata(
        tmp_path / "a.dta", write_index=False
    )
    assert read([tmp_path / "a.dta"]) == {"1": ("none", 0.7)}


def test_a_folder_is_read_in_natural_order_and_says_what_it_passed_over(tmp_path):
    for name in ("10.csv", "2.csv", "run.log"):
        (tmp_path / name).write_text(f"x\n{len(name)}\n")
    found = analyze(protocol({"id": "@file"}), tmp_path)
    assert "run.log" in found.receipt.notes[0]
    assert list(read([tmp_path], {"id": "@file"}, {})) == ["2.csv", "10.csv"]


@given(
    st.sampled_from([content for content in SAVED.values() if isinstance(content, str | bytes)]),
    st.integers(0, 10**6),
    st.binary(max_size=3),
)
def test_damaged_files_are_read_or_refused_and_never_crash(content, place, junk):
    data = content.encode() if isinstance(content, str) else content
    for damaged in (data[: place % len(data)], data[: place % len(data)] + junk + data[place % len(data) + 1 :]):
        try:
            assert len(read(damaged)) <= 8
        except Refusal as refusal:
            assert "export.csv" in str(refusal) or ".csv" in str(refusal) or "No file" in str(refusal)  # noqa: PT017
