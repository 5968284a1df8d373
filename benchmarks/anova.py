"""The ANOVA beside BayesFactor, the cost of one more batch, and the largest designs."""

import itertools
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import best, goal, heading, installation, rng, row, spelt
from monitor import analyze, plan
from tests.support import protocol
from tests.support.anova_studies import made_up

WITHIN = {"a": ["a1", "a2"], "b": ["b1", "b2", "b3"]}
NEVER_STOPS = {"upper": False, "lower": False}
# By `random`: the participants' terms in BayesFactor's formula, and how many times as fast 40 looks must be.
RACES = {"slopes": ("id + a:id + b:id", 500), "intercepts": ("id", 30)}
LARGE = {
    "2 × 2 × 2 between": ({"a": 2, "b": 2, "c": 2}, {}),
    "2 × 2 between, 2 × 3 within": ({"a": 2, "b": 2}, {"v": 2, "w": 3}),
    "2 × 2 × 2 × 3 within": ({}, {"u": 2, "v": 2, "w": 2, "z": 3}),
    "2 × 2 × 2 × 2 between": (dict.fromkeys("abcd", 2), {}),
    "2 × 2 × 3 × 4 between": ({"a": 2, "b": 2, "c": 3, "d": 4}, {}),
}


def trials(people, start=0):
    cells = itertools.product(range(start, start + people), *WITHIN.values())
    y = rng.normal(size=6 * people) + np.repeat(rng.normal(size=2 * people), 3)
    return "id,a,b,y\n" + "".join(f"p{i},{a},{b},{value:.4f}\n" for (i, a, b), value in zip(cells, y, strict=True))


def within_design(random, **stopping):
    keys = {"test": "anova", "outcome": "m", "within": WITHIN, "term": "a:b", "random": random}
    return protocol({"measures": {"m": {"mean": "y"}}}, NEVER_STOPS | stopping, **keys)


def one_look_in_r(file, terms):
    """Time BayesFactor's two models on the first 40 participants."""
    script = f"""
        suppressMessages(library(BayesFactor))
        d <- droplevels(read.csv("{file}", stringsAsFactors = TRUE)[1:240, ])
        look <- function(f) lmBF(as.formula(paste("y ~", f, "+ {terms}")), d, whichRandom = "id", progress = FALSE)
        cat(system.time(for (f in c("a * b", "a + b")) look(f))[3])
    """
    done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=False)
    return None if done.returncode else float(done.stdout)


def races(folder):
    file = folder / "trials.csv"
    file.write_text(trials(60))
    supposed = {"cell_means": {"a1": 0, "a2": 0.3}, "sd": 1, "correlation": 0.5}
    for random, (terms, times) in RACES.items():
        ours = best(partial(analyze, within_design(random, min_n=21, every=1), file))
        planned = best(partial(plan, within_design(random, every=list(range(21, 61, 2))), runs=1000, **supposed), 1)
        look = one_look_in_r(file, terms) if shutil.which("Rscript") else None
        if look is None:
            row(f"{random}: BayesFactor is not installed", f"{spelt(ours)}; a plan {spelt(planned)}", "", "")
            continue
        figures = f"{spelt(ours)}; BayesFactor {spelt(40 * look)}"
        goal(f"40 looks, {random}", figures, 40 * look / ours, at_least=times)
        figures = f"{spelt(planned)}; BayesFactor {spelt(20 * look)} for one"
        goal(f"Planning 1,000 studies of 20 looks, {random}", figures, 20 * look / planned, at_least=1)


def one_more_batch(n, **stopping):
    """Give the least CPU time that storing and analysing one more participant takes."""
    with installation() as (lab, _):
        lab.create(within_design("slopes", **stopping)).send(trials(n))
        lab.work()
        seconds = []
        for i in range(15):
            start = time.process_time()
            lab.send(trials(1, start=n + i))
            lab.work()
            seconds.append(time.process_time() - start)
        return min(seconds)


def large_designs():
    heading("Design, n = 400", "One look", "`analyze`, with the trajectory and the tables")
    for name, (between, within) in LARGE.items():
        study = made_up(rng, between, within, 400, term=next(iter(between | within)))
        row(name, spelt(best(study.log_bf10, 1)), spelt(best(study.result, 1)))


def run():
    heading("What", "Figures", "Ratio", "Goal")
    with tempfile.TemporaryDirectory() as folder:
        races(Path(folder))
    for name, stopping in (("each batch", {}), ("every 10", {"every": 10})):
        small, large = (one_more_batch(n, **stopping) for n in (100, 10_000))
        figures = f"{spelt(large)} at n = 10,000; {spelt(small)} at 100"
        goal(f"One more batch, with a look at {name}", figures, large / small, at_most=2)
    print()
    large_designs()
