"""Five looks at a mixed model with crossed and correlated slopes, beside lme4 where R has that."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import best, goal, heading, rng, row, spelt
from monitor import analyze
from tests.support import protocol

FORMULA = "y ~ x + (1 + x | id) + (1 + x | item)"
PEOPLE = 60
ITEMS = 96
LOOKS = [20, 30, 40, 50, 60]


def trials(family):
    person = np.repeat(np.arange(PEOPLE), ITEMS)
    item = np.tile(np.arange(ITEMS), PEOPLE)
    x = (person + item) % 2 - 0.5
    linear = 0.8 + sum(rng.normal(0, 0.7, ITEMS)[by] + rng.normal(0, 0.4, ITEMS)[by] * x for by in (person, item))
    outcomes = {
        "gaussian": rng.normal(linear),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-linear))),
        "poisson": rng.poisson(np.exp(linear)),
    }
    return pd.DataFrame({"id": person, "item": item, "x": x, "y": outcomes[family]})


def seconds_of_glmer(file):
    """Return None if R or lme4 is missing."""
    if not shutil.which("Rscript"):
        return None
    looks = f"for (n in c({str(LOOKS)[1:-1]})) glmer({FORMULA}, d[1:({ITEMS} * n), ], binomial)"
    script = f"library(lme4); d <- read.csv(commandArgs(TRUE)); cat(system.time({looks})[3])"
    ran = subprocess.run(["Rscript", "-e", script, file], capture_output=True, text=True, check=False)
    return None if ran.returncode else float(ran.stdout)


def run():
    heading(f"{len(LOOKS)} looks at {PEOPLE} people and {ITEMS} items", "Time")
    stopping = {"upper": False, "lower": False, "every": LOOKS}
    ours = {}
    with tempfile.TemporaryDirectory() as folder:
        for family in ("gaussian", "poisson", "binomial"):
            file = Path(folder) / f"{family}.csv"
            trials(family).to_csv(file, index=False)
            keys = {"formula": FORMULA, "family": family, "term": "x", "prior": "normal(0, 0.5)"}
            ours[family] = best(partial(analyze, protocol(stopping=stopping, test="model", **keys), file), 2)
            row(family, spelt(ours[family]))
        theirs = seconds_of_glmer(file)
    if theirs is None:
        print("\nR with lme4 is not installed, so there is no comparison.")
        return
    print()
    heading("What", "Figures", "Result", "Goal")
    figures = f"{spelt(ours['binomial'])}, against {spelt(theirs)}"
    goal("A logistic mixed model, beside lme4", figures, theirs / ours["binomial"], at_least=5)
