"""Text files give the cells that were written in them, or are refused with the cause."""

import csv
import hashlib
import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor import Refusal, analyze
from monitor.intake.read.formats import delimited, json_values, lines
from tests.intake.read.support import columns_of, sources_of, zipped
from tests.support import protocol
from tests.support.lab import file

TWO = {"id": ["p1", "p2"], "x": ["0.5", "7"]}
CELLS = st.text('ab1 ,"\n\ré', max_size=6)


@given(
    rows=st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=1, max_size=40),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([1, 70, 1 << 20]),
    start=st.integers(0, 1),
)
def test_polars_and_the_survey_agree_with_the_csv_module(rows, quoting, block, start):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    data = text.getvalue().encode()
    with patch.object(lines, "_BLOCK", block):
        found = lines.survey("a.csv", data, ",")
        frame = delimited._Text(data, found, ",", data).columns(start, len(rows), {"a": 0, "c": 2})
    assert found.widths.tolist() == list(map(len, rows))
    assert frame.rows() == [(row[0], [*row, "", ""][2]) for row in rows[start:]]


@given(st.text('a,"\n\r', min_size=1, max_size=12), st.integers(0, 70))
def test_whatever_the_survey_lets_through_is_read_as_the_csv_module_reads_it(text, padding):
    text = "a" * padding + "," + text
    data = text.encode()
    if found := lines.survey("a.csv", data, ","):
        rows = [row or [""] for row in csv.reader(io.StringIO(text, newline=""), strict=True)]
        frame = delimited._Text(data, found, ",", data).columns(0, len(rows), {"a": 0, "b": 1})
        assert found.widths.tolist() == list(map(len, rows))
        assert frame.rows() == [(row[0], [*row, ""][1]) for row in rows]


SAME_AS_TWO = {
    "joined, in another order": "id,x,y\np1,0.5,9\ny,x,id\n8,7,p2\n",
    "joined, with marks": '\ufeff"id",x\r\np1,0.5\r\n\ufeff"x",id\r\n7,p2\r\n',
    "joined, with more columns": "id,x\np1,0.5\na,b,X,ID\n1,2,7,p2\n",
    "joined, with fewer columns": "a,b,id,x\n1,2,p1,0.5\nx,id\n7,p2\n",
    "joined, with other columns": "id,x,a\np1,0.5,1\nb,id,x\n2,p2,7\n",
    "joined, with numbers for names": "id,1,2,x\np1,1,2,0.5\nid,x,3,1\np2,7,5,6\n",
    "a cell of two lines with commas": 'id,said,x\np1,"Well, yes\nbut, no",0.5\np2,,7\n',
    "JATOS's runs as one text": '[{"id": "p1", "x": 0.5},\n[\n[{"id": "p2", "x": 7},{}]\n[]\n',
    "joined, with titles": "Stroop task\nid,x\np1,0.5\n\nStroop task\nid,x\np2,7\n",
    "joined, from Qualtrics": "".join(
        f'id,x\nWho?,How much?\n"{{""ImportId"":1}}","{{""ImportId"":2}}"\n{row}\n' for row in ("p1,0.5", "p2,7")
    ),
    "blank lines among Qualtrics's labels": 'id,x\n\nWho?,How?\n,\n"{""ImportId"":1}",\np1,0.5\np2,7\n',
    "a block of Markdown": "```csv\nid,x\np1,0.5\np2,7\n```\n",
    "an empty cell between spaces": "id key x sure\np1  0.5 4\np2 m 7 5\n",
    "an empty first cell": "key id x sure\n p1 0.5 4\nm p2 7 5\n",
    "an empty last cell": "id x sure\np1 0.5 \np2 7 5\n",
    "columns lined up": "id   key    x\np1   m    0.5\np2   left   7\n",
    "a space after each row": "id x\np1 0.5 \np2 7 \n",
    "a comma after each row": "id,x\np1,0.5,\np2,7,\n",
    "R's row names, quoted": '"id","x"\n"1","p1",0.5\n"2","p2",7\n',
    "R's row names, which are words": '"id"\t"x"\n"Ann"\t"p1"\t0.5\n"Bo"\t"p2"\t7\n',
    "R's row names, not quoted": "id\tx\n3\tp1\t0.5\n8\tp2\t7\n",
    "R's row names, with an empty last column": "id,age,x,note\n1,p1,17,0.5,\n2,p2,20,7,\n",
    "R's escapes, with commas": 'id,note,x\np1,"a \\"b\\", c",0.5\np2,,7\n',
    "PsychoPy's quotes": 'id,said,x,\np1,"I chose "blue", mostly",0.5,\np2,"Red" was hard,7,\n',
    "PsychoPy's quotes, twice": 'id,a,b,x,\np1,"say "yes", "no", or so","[1, 2]",0.5,\np2,,,7,\n',
    "PsychoPy's quotes, for inches": 'id,said,x,y,\np1,"about 5", I think",0.5,1,\np2,,7,1,\n',
    "PsychoPy's quotes, over two lines": 'id,said,x,\np1,"the "blue" one\nwas hard",0.5,\np2,,7,\n',
    "spaces before quotes": 'id, note, x\np1, "a, b", 0.5\np2, c, 7\n',
    "a name that Polars could take for zlib": "x^2,id,x\n1,p1,0.5\n2,p2,7\n",
    "OSWeb's unclosed array": '[{"id": "p1", "x": 0.5},\n{"id": "p2", "x": 7.0},\n',
    "OSWeb's unclosed wrapper": '{"data": [{"id": "p1", "x": 0.5},\n{"id": "p2", "x": 7},\n',
    "OSWeb's closed array": '[{"id": "p1", "x": 0.5},\n{"id": "p2", "x": 7},\n{}]',
    "a row, then columns": '{"id": "p1", "x": 0.5} {"ID": ["p2"], "x": [7.0], "y": [null]}',
    "a wrapper for each id": '[{"id": "p1", "t": [{"x": 0.5, "r": {"a": 1}}]}, {"id": "p2", "t": [{"x": 7}]}]',
    "objects with commas and no array": '{"id": "p1", "x": 0.5},\n{"id": "p2", "x": 7},\n',
    "JSON with a mark, and keys in two cases": '\ufeff[{"id": "p1", "x": 0.5}, {"ID": "p2", "X": "7"}]',
}


@pytest.mark.parametrize("way", SAME_AS_TWO)
def test_each_cell_stays_in_its_column(way):
    assert columns_of(SAME_AS_TWO[way]) == TWO


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id   key    x\np1   m    0.5\np2          7\n", "row 3: has only 2 of the 3 cells"),
        ("id key x sure\np1   0.5 4\n", "row 2: has only 3 of the 4 cells"),
        ("id,age,x,note\n1,101,17,1.5,\n2,102,20,7,\n", "R's row number.*`columns`"),
        ("id,x\n1,0,5\n2,1,25\n", "row 2: has 3 cells"),
        ("id,x\np1,1,\np2,2,,,,,,,9\n", "row 3: has 9 cells"),
        ("id,x,y\np1,0.5,9\nx,id\n7,p2,3\n", "row 4: has 3 cells, but the header has 2"),
        ("id,x,y\np1,0.5,9\nid;y;x\np2;3;7\n", "row 3: it looks like the header of another file"),
        ("id,x,y\np1,0.5,9\nid,a,b\np2,3,7\n", "row 3: it looks like the header of another file"),
        ("id x\n1 101 0.5\n2 102 7\n", "row 2: has 3 cells.*row.names = FALSE"),
        ('id,said,x\na,"great,1\nb,ok,2\nc,it is 24",3\n', "row 2: a quotation mark"),
        ("p1,0.5\np2,7\nid,x\np3,1\n", "row 3: the header stands below some of the data"),
        ('id,a,b,x\np1,"a "b","c","d" e",0.5\n', "row 2: a quotation mark"),
        ('id,a,x\np1,"open,1\np2,"b",2\n', "row 2: a quotation mark"),
        ("*** Header Start ***\r\nSubject: 1\r\n".encode("utf-16"), "E-Prime log.*E-DataAid"),
        (json.dumps({"filename": "p1.csv", "data": "id,x\np1,1\n"}), "CSV inside a JSON string"),
        (json.dumps({"id": "p1", "data": '"trial","x"\r\n1,1\r\n'}), "CSV inside a JSON string"),
        (json.dumps("id,x\np1,1\n"), "CSV inside a JSON string"),
        (json.dumps({"data": json.dumps([{"id": 1, "x": 2}])}), "JSON inside a JSON string"),
        ('[{"id": 1, "x": 1} {"id": 2, "x": 2}]', "malformed at line 1"),
        ('{"id": [1], "x": [1], "x": [2]}', "two keys are called 'x'"),
        ('{"id": [1], "x": [1], "X": [2]}', "two keys are called 'X'"),
        ('{"id": 1, "trials": [{"x": 1}, {"x": 1, "x": 2}]}', "row 2: two keys"),
        ("id,Spreadsheet: x\np1,1\n", "'Spreadsheet: x', with the prefix.*`rename`"),
        ("id,x\n1.23457E+11,1\n", "row 2: Excel has shortened the ids"),
    ],
)
def test_what_cannot_be_read_for_certain_names_the_cause(content, words):
    with pytest.raises(Refusal, match=words):
        sources_of(content)


@pytest.mark.parametrize("rest", ["p,0.5,", "drug,0.5,"])
def test_ids_that_count_up_are_not_taken_for_row_names(rest):
    assert columns_of(f"id,arm,x\n1,{rest}\n2,{rest}\n") == {"id": ["1", "2"], "x": ["0.5", "0.5"]}


def test_row_names_are_known_after_the_table_was_sorted():
    assert columns_of("id,age,x,note\n7,p7,17,1.5,\n2,p2,19,0.5,\n") == {"id": ["p7", "p2"], "x": ["1.5", "0.5"]}


@pytest.mark.parametrize("rows", ["7,107,17,1.5,\n2,102,19,0.5,\n", "p7,p7,17,1.5,\np2,p2,19,0.5,\n"])
def test_rows_that_may_begin_with_their_names_in_any_order_are_refused(rows):
    with pytest.raises(Refusal, match="one cell more than the header"):
        sources_of(f"id,age,x,note\n{rows}")


@pytest.mark.parametrize("note", ["Note. Times are in ms.", "* left before the end,"])
def test_a_footnote_is_nobody(note):
    analysis = analyze(protocol(), [file(f"id,x\np1,1\np2,\np3,4\n\n{note}\n")])
    assert analysis.receipt.observations["incomplete"] == 1
    assert "row 6 is a footnote, and was left out" in analysis.receipt.notes[0]


@pytest.mark.parametrize("rows", ["the first of them,1\nthe second of them,", "p1,1\nthe second of them,2"])
def test_an_id_of_several_words_is_no_footnote(rows):
    assert not sources_of(f"id,x\n{rows}\n").notes


def test_listing_the_columns_settles_whether_rows_have_names():
    settings = {"columns": ["row", "id", "age", "x", "note"], "label_rows": 1}
    assert columns_of("id,age,x,note\n1,101,17,1.5,\n", settings) == {"id": ["101"], "x": ["1.5"]}


def test_joined_files_may_each_lack_a_column_and_keep_their_row_numbers():
    sources = sources_of("id,x\np1,1\n\ny,id,x\n2,p2,3\n", test="correlation", x="x", y="y")
    assert sources.tables[0].columns["y"].to_list() == ["", "2"]
    assert list(sources.files[0].rows) == [2, 5]


def test_a_joined_file_that_lacks_a_column_is_read_by_its_own_header_where_files_are_ids():
    settings = {"id": "@file", "where": {"ok": 1}, "measures": {"x": {"mean": "rt"}}}
    assert columns_of("ok,rt,age\n1,5,20\nage,rt\n1,7\n", settings) == {"ok": ["1", ""], "rt": ["5", "7"]}


@pytest.mark.parametrize("last", ["0.5", "left"])
def test_a_value_that_is_also_a_columns_name_is_data(last):
    settings = {"id": "@file", "where": {"correct": "correct"}, "measures": {"x": {"count": "congruent"}}}
    found = columns_of(f"congruent,correct,key\ncongruent,correct,{last}\n", settings)
    assert found == {"congruent": ["congruent"], "correct": ["correct"]}


@pytest.mark.parametrize(
    "content", ["Person,Score,old\np1,0.5,1\np2,7,1\n", json.dumps({"person": TWO["id"], "SCORE": [0.5, 7]})]
)
def test_columns_are_renamed_as_they_are_read(content):
    settings = {"rename": {"person": "id", "Score": "x"}}
    assert columns_of(content, settings) == TWO
    assert set(sources_of(content, settings).ignored_columns) <= {"old"}


def test_a_rename_onto_a_column_that_is_there_is_refused():
    with pytest.raises(Refusal, match="two columns are called"):
        sources_of("id,person,x\n1,2,3\n", {"rename": {"person": "id"}})


@pytest.mark.parametrize("rows", [3, 3000])
def test_cells_are_stripped_and_cut(rows):
    [table] = sources_of("id,x\n" + f"\u00a0p1 ,{'é' * 1500}\n" * rows).tables
    assert table.columns["id"].unique().to_list() == ["p1"]
    assert table.columns["x"].unique().to_list() == ["é" * 1000 + "…"]


def test_files_with_the_same_columns_are_stacked_and_keep_their_places():
    files = {"a.csv": "id,x\np1,1\nMean,1\n", "b.csv": "id\np1\n", "c.csv": "x,id\n2,p2\n2,Total\n"}
    sources = sources_of({"all.zip": zipped(files)})
    assert [[file.position for file in table.files] for table in sources.tables] == [[0, 2], [1]]
    assert sources.tables[0].totals == [1, 3]
    assert [file.sha256 for file in sources.files] == [hashlib.sha256(t.encode()).hexdigest() for t in files.values()]


@given(st.lists(st.sampled_from(["a", "},{", {"b": [{"c": 1}, {"c": 2}]}]), min_size=1, max_size=30))
def test_json_read_many_rows_at_a_time_is_read_as_a_whole(notes):
    rows = [{"id": f"p{i}", "note": note} | ({"x": i} if i >= len(notes) // 2 else {}) for i, note in enumerate(notes)]
    with patch.object(json_values, "_AT_ONCE", 40), patch("monitor.intake.read.formats.json_rows._AT_ONCE", 4):
        found = columns_of(json.dumps(rows))
    assert found == {name: [str(row.get(name, "")) for row in rows] for name in ("id", "x")}
