"""Workbooks, and the files of SPSS, JASP, jamovi and Parquet.

The files of JASP and jamovi are made here, to the layouts in those programs' sources.
"""

import datetime
import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from monitor import Refusal
from monitor.intake import limits
from tests.intake.read.support import columns_of, edited, sources_of, workbook, zipped
from tests.support import TWO_GROUPS

SHEET = "xl/worksheets/sheet1.xml"

THREE = {"id": ["p1", "p2", "p3"], "arm": ["drug", "drug", "placebo"], "x": ["0.5", "7", ""]}
NO_INTEGER = -(2**31)


def test_a_merged_cell_holds_for_each_of_its_rows():
    rows = [["Study 3"], ["id", "arm", "x"], ["p1", "drug", 0.5], ["p2", None, 7], ["p3", "placebo"]]
    assert columns_of(workbook(rows, ["A1:C1", "B3:B4"]), **TWO_GROUPS) == THREE


def test_a_merged_cell_holds_for_each_of_its_columns_but_not_in_the_header():
    rows = [["id", "pre", "x", None], ["p1", 4, None, "a"], ["p2", 1, 2, "b"]]
    assert columns_of(workbook(rows, ["C1:D1", "B2:C2"]))["x"] == ["4", "2"]


def test_a_workbook_in_which_excel_regrouped_the_digits_is_refused():
    with pytest.raises(Refusal, match=r"column 'x' .* Excel has regrouped"):
        sources_of(workbook([["id", "x"], ["p1", "0.52"], ["p2", 1234]]))
    assert columns_of(workbook([["id", "x"], ["p1", "0.52"], ["p2", 1234.5]]))["x"] == ["0.52", "1234.5"]


def test_a_merged_cell_holds_for_each_of_its_rows_in_opendocument():
    def cell(text, span=""):
        return f'<table:table-cell office:value-type="string" {span}><text:p>{text}</text:p></table:table-cell>'

    rows = [
        cell("id") + cell("arm") + cell("x"),
        cell("p1") + cell("drug", 'table:number-rows-spanned="2"') + cell("0.5"),
        cell("p2") + "<table:covered-table-cell/>" + cell("7"),
        cell("p3") + cell("placebo"),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="a">{table}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    }
    assert columns_of(zipped(members), **TWO_GROUPS) == THREE


FORMULAS = workbook([["id", "item", "x"], ["p1", 1, "=B2*2"], ["p2", 2, 4]])


@pytest.mark.parametrize("result", [b"<v />", b"", b"<v>0</v>"])
def test_a_formula_with_no_stored_result_is_refused(result):
    with pytest.raises(Refusal, match="row 2: column 'x' holds formulas whose results were not stored"):
        sources_of(edited(FORMULAS, SHEET, b"<v />", result))


def test_formulas_do_no_harm_if_they_have_results_or_are_not_used():
    assert columns_of(edited(FORMULAS, SHEET, b"<v />", b"<v>2</v>"))["x"] == ["2", "4"]
    assert columns_of(edited(FORMULAS, SHEET, b'<c r="C2">', b'<c r="C2" t="str">'))["x"] == ["", "4"]
    assert columns_of(FORMULAS, outcome="item")["item"] == ["1", "2"]
    assert sources_of(workbook([["id", "x"], ["p1", 1], ["Mean", "=AVERAGE(B2:B2)"]])).tables[0].totals == [1]


def test_an_spss_file_whose_text_is_not_as_it_says_needs_its_encoding(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"id": ["Zoe"], "x": [1.0]}), str(path := tmp_path / "a.sav"))
    data = path.read_bytes().replace(b"Zoe", "Zoë".encode("cp1252"))
    # Not at the end of the cell, where the library drops what it takes for half a character.
    data = data.replace("Zoë".encode("cp1252"), "Zëo".encode("cp1252"))
    with pytest.raises(Refusal, match="`encoding`"):
        sources_of(data)
    assert columns_of(data, {"encoding": "latin_1"}) == {"id": ["Zëo"], "x": ["1"]}


def parquet(**columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer)
    return buffer.getvalue()


def test_parquet_is_read():
    arm = pl.Series(THREE["arm"], dtype=pl.Categorical)
    assert columns_of(parquet(ID=THREE["id"], arm=arm, x=[0.5, 7.0, float("nan")]), **TWO_GROUPS) == THREE
    found = columns_of(parquet(id=[datetime.date(2027, 1, 4)], x=pl.Series([0.7], dtype=pl.Float32)))
    assert found == {"id": ["2027-01-04"], "x": ["0.7"]}


def jamovi(missing=("== 99",), filtered=False):
    fields = [
        {"name": "Filter 1", "type": "integer", "measureType": "Nominal", "columnType": "Filter", "active": filtered},
        {"name": "id", "type": "string", "measureType": "ID", "dataType": "Text"},
        {"name": "x", "type": "number", "measureType": "Continuous", "missingValues": list(missing)},
        {"name": "arm", "type": "integer", "measureType": "Nominal", "dataType": "Text"},
    ]
    cells = [([1, 0, 1], "<i4"), ([0, 3, 6], "<i4"), ([0.5, 7, 99], "<f8"), ([1, 1, 0], "<i4")]
    return zipped(
        {
            "metadata.json": json.dumps({"dataSet": {"rowCount": 3, "columnCount": 4, "fields": fields}}),
            "xdata.json": json.dumps({"arm": {"labels": [[0, "placebo", "B", False], [1, "drug", "A", False]]}}),
            "data.bin": b"".join(np.array(values, kind).tobytes() for values, kind in cells),
            "strings.bin": b"p1\0p2\0p3\0",
        }
    )


def old_jasp():
    kinds = {"id": "NominalText", "arm": "Nominal", "x": "Continuous"}
    labels = {
        "id": [[1, "p1", True], [2, "p2", True], [3, "p3", True]],
        "arm": [[1, "drug", True], [2, "placebo", True]],
    }
    fields = [{"name": name, "measureType": kind} for name, kind in kinds.items()]
    return zipped(
        {
            "metadata.json": json.dumps({"dataSet": {"rowCount": 3, "fields": fields}}),
            "xdata.json": json.dumps({name: {"labels": rows} for name, rows in labels.items()}),
            "data.bin": np.array([1, 2, 3, 1, 1, 2], "<i4").tobytes() + np.array([0.5, 7, np.nan], "<f8").tobytes(),
        }
    )


JASP_CELLS = {
    "a key and a number": f"""
        CREATE TABLE DataSet_1 (rowNumber INTEGER PRIMARY KEY, Filter_1 INT,
            Column_4_DBL REAL, Column_4_INT INT, Column_7_DBL REAL, Column_7_INT INT,
            Column_2_DBL REAL, Column_2_INT INT);
        INSERT INTO DataSet_1 VALUES (1, 1, 'nan', 0, 1, 1, 0.5, -1), (2, 1, 'nan', 1, 1, 1, 7, 0),
            (3, 1, 'nan', 2, 2, 0, 'nan', {NO_INTEGER});""",
    "one field": """
        ALTER TABLE Columns ADD hasLabels INT; UPDATE Columns SET hasLabels = (name != 'x');
        CREATE TABLE DataSet_1 (rowNumber INTEGER PRIMARY KEY, Filter_1 INT, Column_4 NUM, Column_7 NUM, Column_2 NUM);
        INSERT INTO DataSet_1 VALUES (1, 1, 0, 1, 0.5), (2, 1, 1, 1, 7), (3, 1, 2, 0, -99);""",
}


def jasp(cells):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            """
            CREATE TABLE DataSets (id INTEGER PRIMARY KEY, emptyValuesJson TEXT);
            INSERT INTO DataSets VALUES (1, '{"strings": ["NaN", "-99"], "custom": true}');
            CREATE TABLE Columns (id INTEGER PRIMARY KEY, dataSet INT, name TEXT, columnType TEXT, colIdx INT);
            INSERT INTO Columns VALUES (4, 1, 'id', 'nominal', 0), (7, 1, 'arm', 'nominal', 1), (2, 1, 'x', 'scale', 2);
            CREATE TABLE Labels (columnId INT, value INT, label TEXT, originalValueJson TEXT);
            INSERT INTO Labels VALUES (4, 0, '', '"p1"'), (4, 1, '', '"p2"'), (4, 2, '', '"p3"'),
                (7, 1, 'drug', '1.0'), (7, 0, 'placebo', '2'), (2, 0, '', '6');"""
            + cells
        )
        data = database.serialize()
    return zipped({"manifest.json": "{}", "internal.sqlite": data[:18] + b"\2\2" + data[20:]})


@pytest.mark.parametrize(
    "content", [jamovi(), old_jasp(), *map(jasp, JASP_CELLS.values())], ids=["jamovi", "old JASP", *JASP_CELLS]
)
def test_the_data_of_jasp_and_jamovi_are_read_with_their_labels_and_missing_values(content):
    assert columns_of(content, **TWO_GROUPS) == THREE
    assert not sources_of(content).notes


def test_a_protocol_may_name_the_values_behind_the_labels():
    assert columns_of(jamovi(), **TWO_GROUPS | {"levels": ["A", "B"]})["arm"] == ["A", "A", "B"]
    assert columns_of(jasp(JASP_CELLS["one field"]), **TWO_GROUPS | {"levels": [1, 2]})["arm"] == ["1", "1", "2"]


@pytest.mark.parametrize(
    "content",
    [jamovi(filtered=True), jasp(JASP_CELLS["one field"] + "UPDATE DataSet_1 SET Filter_1 = 0 WHERE rowNumber = 2;")],
    ids=["jamovi", "JASP"],
)
def test_a_filter_is_not_applied_and_the_receipt_says_so(content):
    sources = sources_of(content)
    assert len(sources.files[0].rows) == 3
    assert "filters were not applied" in sources.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (jamovi(missing=["is odd"]), "'is odd', cannot be understood"),
        (edited(jamovi(), "metadata.json", b'"rowCount": 3', b'"rowCount": 9'), "damaged"),
        (zipped({"internal.sqlite": b"SQLite format 3\0" + bytes(200)}), "damaged"),
        (edited(jamovi(), "strings.bin", b"p1", "é1".encode()), "damaged"),
        (jasp(""), "version that cannot be read"),
        (parquet(id=["a"], x=[1])[:-9], "damaged"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_says_so(content, words):
    with pytest.raises(Refusal, match=words):
        sources_of(content)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (jamovi(), "ROWS"),
        (jasp(JASP_CELLS["one field"]), "ROWS"),
        (parquet(id=["a", "b", "c"], x=[1, 2, 3]), "ROWS"),
        (FORMULAS, "SHEET_CELLS"),
        ("id,x\np1,1\n", "BYTES_IN_USE"),
        ('{"id": [1, 2, 3], "x": [1, 2, 3]}', "JSON_VALUES"),
    ],
    ids=range(6),
)
def test_a_file_past_a_limit_is_refused(content, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(Refusal, match="more than the limit"):
        sources_of(content)
