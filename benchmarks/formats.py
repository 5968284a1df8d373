"""The same trials in each format, through `monitor.analyze`. The baseline is the plain CSV."""

import tempfile
import zipfile
from functools import partial
from pathlib import Path

import pandas as pd
import pyreadstat

from benchmarks.common import best, heading, rng, row, spelt
from monitor import analyze
from tests.support import protocol

PEOPLE, TRIALS, UNUSED_COLUMNS = (10, 100, 1000), 100, 10
MEASURES = {name: {"mean": "rt", "where": {"cue": name, "correct": 1}} for name in ("valid", "invalid")}
PROTOCOL = protocol({"measures": MEASURES}, test="paired", outcome=["invalid", "valid"])


def zip_of_files(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for id_, own in frame.groupby("id"):
            archive.writestr(f"{id_}.csv", own.to_csv(index=False))


WRITERS = {
    ("CSV", ".csv"): partial(pd.DataFrame.to_csv, index=False),
    ("CSV, decimal commas, UTF-16", ".csv"): partial(pd.DataFrame.to_csv, sep=";", decimal=",", encoding="utf-16"),
    ("A zip with a CSV for each id", ".zip"): zip_of_files,
    ("JSON", ".json"): partial(pd.DataFrame.to_json, orient="records"),
    ("Excel", ".xlsx"): partial(pd.DataFrame.to_excel, index=False),
    ("SPSS", ".sav"): pyreadstat.write_sav,
    ("Stata", ".dta"): pyreadstat.write_dta,
}


def trials(people):
    n = people * TRIALS
    used = {
        "id": [f"p{i // TRIALS}" for i in range(n)],
        "cue": rng.choice(list(MEASURES), n),
        "correct": (rng.random(n) < 0.9).astype(int),
        "rt": rng.lognormal(-0.7, 0.3, n).round(4),
    }
    return pd.DataFrame(used | {f"other{i}": rng.integers(1000, size=n) for i in range(UNUSED_COLUMNS)})


def run():
    heading("Format", *(f"{people * TRIALS:,} rows" for people in PEOPLE))
    frames = list(map(trials, PEOPLE))
    with tempfile.TemporaryDirectory() as folder:
        for (name, suffix), write in WRITERS.items():
            path, timings = str(Path(folder, "trials" + suffix)), []
            for frame in frames:
                write(frame, path)
                timings.append(best(partial(analyze, PROTOCOL, path), 2))
            row(name, *map(spelt, timings))
