"""The same kind of trials in each format, beside the library that reads the format."""

import csv
import json
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
from python_calamine import CalamineWorkbook

from benchmarks.common import best, goal, heading, rng, row, spelt
from monitor import analyze
from monitor.intake.read.batch_data import BatchData, read_data
from monitor.intake.read.sources import read_sources
from monitor.intake.uploads import Upload
from monitor.protocol import read_protocol
from tests.support import protocol

TRIALS = 100
UNUSED_COLUMNS = 9
MEASURES = {name: {"mean": "rt", "where": {"cue": name, "correct": 1}} for name in ("valid", "invalid")}
PROTOCOL = read_protocol(protocol({"measures": MEASURES}, test="paired", outcome=["invalid", "valid"]))


def trials(people):
    n = people * TRIALS
    used = {
        "id": np.repeat([f"p{i}" for i in range(people)], TRIALS),
        "cue": rng.choice(list(MEASURES), n),
        "correct": (rng.random(n) < 0.9).astype(int),
        "rt": rng.lognormal(-0.7, 0.3, n).round(4),
    }
    return pd.DataFrame(used | {f"other{i}": rng.integers(1000, size=n) for i in range(UNUSED_COLUMNS)})


def write_zip(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for id_, own in frame.groupby("id"):
            archive.writestr(f"{id_}.csv", own.to_csv(index=False))


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return [pl.read_csv(archive.read(name)) for name in archive.namelist()]


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_workbook(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


# The number of participants, the suffix, how to write the file, and how its library reads it.
FORMATS = {
    "A zip of 2,000 CSV files; zipfile and Polars": (2000, ".zip", write_zip, read_zip),
    "JSON, 100,000 rows; json": (1000, ".json", partial(pd.DataFrame.to_json, orient="records"), read_json),
    "Excel, 50,000 rows; python-calamine": (500, ".xlsx", partial(pd.DataFrame.to_excel, index=False), read_workbook),
    "SPSS, 100,000 rows; pyreadstat": (1000, ".sav", pyreadstat.write_sav, pyreadstat.read_sav),
    "Stata, 100,000 rows; pyreadstat": (1000, ".dta", pyreadstat.write_dta, pyreadstat.read_dta),
}


def ways_to_save(frame):
    plain = frame.to_csv(index=False)
    yield "Plain", plain
    yield "Quoted text", frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    yield "Windows line endings", plain.replace("\n", "\r\n")
    yield "A byte-order mark and a title", "\ufeffCueing study\n" + plain
    yield "Semicolons and decimal commas", plain.replace(",", ";").replace(".", ",")


def read_file(path):
    return read_sources(PROTOCOL, read_data(path))


def run():
    with tempfile.TemporaryDirectory() as folder:
        heading("`analyze`; the library", "Ours; baseline", "Result", "Goal")
        for name, (people, suffix, write, read) in FORMATS.items():
            path = str(Path(folder, "trials" + suffix))
            write(trials(people), path)
            ours = best(partial(analyze, PROTOCOL, path), 2)
            theirs = best(partial(read, path), 2)
            goal(name, f"{spelt(ours)}; {spelt(theirs)}", ours / theirs, at_most=3)

        one_row = BatchData([Upload("row.json", trials(1).head(1).to_json(orient="records").encode())])
        seconds = best(partial(read_sources, PROTOCOL, one_row), 1000)
        goal("Reading one row of JSON", "", seconds * 1e6, at_most=500, unit=" µs")

        print()
        heading("A million rows of CSV", "Reading", "`analyze`")
        path = Path(folder, "trials.csv")
        for name, text in ways_to_save(trials(10_000)):
            path.write_bytes(text.encode())
            row(name, spelt(best(partial(read_file, path))), spelt(best(partial(analyze, PROTOCOL, path), 2)))
