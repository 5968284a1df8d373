"""What formulas add to the time of a million trials, beside the same measures written as tables."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import best, goal, heading, rng, spelt
from monitor import analyze
from tests.support import protocol

IDS = 2500
TRIALS = 400

TABLES = {
    "measures": {
        "slow": {"mean": "rt", "where": {"congruent": 0, "correct": 1}},
        "fast": {"mean": "rt", "where": {"congruent": 1, "correct": 1}},
    }
}
FORMULAS = {
    "computed": {"counts": "correct and lag(correct, 1, true)"},
    "measures": {
        "speed": {"mean": "rt", "where": "counts"},
        "slow": "speed[congruent == 0]",
        "fast": "speed[congruent == 1]",
    },
}


def write_trials(path):
    rows = np.arange(IDS * TRIALS)
    columns = {
        "id": np.repeat([f"p{i}" for i in range(IDS)], TRIALS),
        "trial": rows % TRIALS // 2,
        "congruent": rows % 2,
        "rt": rng.lognormal(-0.5, 0.3, len(rows)).round(4),
        "correct": rng.binomial(1, 0.9, len(rows)),
    }
    others = {f"other{i}": rng.choice(["left", "right", "0.0167"], len(rows)) for i in range(9)}
    pl.DataFrame(columns | others).write_csv(path)


def run():
    heading("A million trials, `analyze`", "Formulas; tables", "Ratio", "Goal")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.csv"
        write_trials(path)

        def seconds(data):
            return best(lambda: analyze(protocol(data, test="paired", outcome=["slow", "fast"]), path), 5)

        tables = seconds(TABLES)
        formulas = seconds(FORMULAS)
    figures = f"{spelt(formulas)}; {spelt(tables)}"
    goal("A computed column with `lag`, and two subsets", figures, formulas / tables, at_most=1.5)
