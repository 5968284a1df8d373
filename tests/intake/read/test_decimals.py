"""Each column of each file is read by its own decimal mark, and what could be two numbers is a doubt."""

import json

import pytest

from tests.intake.read.support import columns_of, sources_of, workbook

X_AND_Y = {"test": "correlation", "x": "x", "y": "y"}
QUALTRICS = 'Who?,A?,B?\n"{""ImportId"":1}",,\n'


def csv_of(x, y=None, separator=",", labels=""):
    rows = zip(x, y or ["1"] * len(x), strict=True)
    text = "".join(f'p{i},"{a}","{b}"\n'.replace(',"', f'{separator}"') for i, (a, b) in enumerate(rows))
    return separator.join(["id", "x", "y\n"]) + labels + text


@pytest.mark.parametrize(
    ("content", "settings", "x"),
    [
        (csv_of(["1,69", "2"], ["0.94", "1.250"]), {}, ["1.69", "2"]),
        (csv_of(["0.94", "1.250"], ["1,69", "2"]), {"decimal": ","}, ["0.94", "1.250"]),
        (csv_of(["1,250"], ["0,5"]), {}, ["1.250"]),
        (csv_of(["1,2", "2,3"], separator=";"), {}, ["1.2", "2.3"]),
        (csv_of(["1,2", "0,5"]), {}, ["1.2", "0.5"]),
        (csv_of(["1,2"], ["0,5"]), {}, ["1.2"]),
        (csv_of(["6,5", "5", "0,5"]), {}, ["6.5", "5", "0.5"]),
        (csv_of(["2,1", "1,7", "3,8"]), {}, ["2.1", "1.7", "3.8"]),
        (csv_of(["2,1", "1,2", "1,1"]), {}, ["2.1", "1.2", "1.1"]),
        (csv_of(["1,2"], labels=QUALTRICS), {"decimal": ","}, ["1.2"]),
        (csv_of(["1.234.567", "1.250", "0,5"], separator=";"), {}, ["1234567", "1250", "0.5"]),
        (csv_of(["1.234.567"]), {"decimal": ","}, ["1234567"]),
        (csv_of(["1,234,567", "1,250"]), {}, ["1234567", "1250"]),
        (csv_of(["1 250,5", "−1'000"], separator=";"), {}, ["1250.5", "-1000"]),
        (workbook([["id", "x", "y"], ["a", 1.125, 1], ["b", "2,75", 1]]), {}, ["1.125", "2.75"]),
        (workbook([["id", "x", "y"], ["a", 1.125, 1], ["b", "1.250", 1]]), {"decimal": ","}, ["1.125", "1250"]),
        (json.dumps([{"id": "a", "x": 1.125, "y": "0,5"}]), {"decimal": ","}, ["1.125"]),
    ],
)
def test_numbers_come_with_a_point_and_no_other_mark(content, settings, x):
    assert columns_of(content, settings, **X_AND_Y)["x"] == x


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        (csv_of(["1,2", "3"]), {}, "ticked boxes"),
        (csv_of(["2,1", "3", "1", "3,2", "1,4"]), {}, "ticked boxes"),
        (csv_of(["0,1", "0", "1"]), {}, "ticked boxes"),
        (csv_of(["0,2", "0,1", "1,2", "2"], separator="\t"), {}, "ticked boxes"),
        (csv_of(["1,2", "3"], ["0.5", "1"], "\t"), {}, "ticked boxes"),
        (csv_of(["4,1", "3"], ["0,5", "1"], labels=QUALTRICS), {}, "ticked boxes"),
        (csv_of(["1,2", "3"], ["0.5", "1"], ";"), {}, "ticked boxes"),
        ("id;x;y;ResponseId\na;2,1;1;R_1\n", {}, "ticked boxes"),
        (csv_of(["1,2", "1,2,4"], separator=";"), {}, "ticked boxes"),
        (workbook([["id", "x", "y"], ["a", "1,2", 0.5], ["b", 3, 1]]), {}, "ticked boxes"),
        (csv_of(["523.456.789", "0.52"], separator=";"), {}, "Excel has regrouped"),
        (csv_of(["1.234.567", "9.876.543"], separator=";"), {}, "Excel has regrouped"),
        (csv_of(["1,75", "3"]), {"decimal": "."}, "has a decimal comma"),
    ],
)
def test_a_number_that_could_be_something_else_is_a_doubt_and_its_cell_is_empty(content, settings, words):
    [table] = sources_of(content, settings, **X_AND_Y).tables
    [fault] = table.doubts[0]
    assert (fault.column, table.columns["x"][0]) == ("x", "")
    assert words in fault.complaint


def test_a_file_is_read_the_same_whatever_is_sent_with_it():
    files = {"german.csv": "id;x\na;0,5\nb;1,250\n", "english.csv": "id,x\nc,1.250\n"}
    assert columns_of(files)["x"] == ["0.5", "1.250", "1.250"]
    [table] = sources_of(files | {"doubtful.csv": 'id,x\nd,"1,250"\n'}).tables
    assert list(table.doubts) == [3]


def test_ticked_boxes_that_the_protocol_names_stay_a_label():
    found = columns_of(csv_of(["0,5"], ["1,2"], ";"), {"where": {"y": "1,2"}})
    assert (found["x"], found["y"]) == (["0.5"], ["1,2"])
