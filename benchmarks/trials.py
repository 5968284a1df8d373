"""Studies of many trials: beside pandas, and how their costs grow."""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.common import best, goal, heading, in_fresh_process, installation, rng, row, spelt
from benchmarks.formulas import TABLES, write_trials
from monitor import analyze
from monitor.services.experiments import corrections
from tests.support import protocol

CUEING = protocol(TABLES, test="paired", outcome=["slow", "fast"])
MEAN = {"measures": {"x": {"mean": "rt"}}}
DIARY = MEAN | {"sessions": True, "session_by": "day"}


def with_pandas(path):
    return pd.read_csv(path).query("correct == 1").groupby(["id", "congruent"]).rt.mean().unstack()


def beside_pandas():
    heading("A million trials in 13 columns", "Ours; pandas", "Ratio", "Goal")
    with installation() as (lab, processes):
        path = processes.folder / "trials.csv"
        write_trials(path)
        names = (f"study-{i}" for i in count())

        def stored():
            lab.create(CUEING, next(names)).send(path)
            lab.work()

        theirs = best(lambda: with_pandas(path), 5)
        for name, work, least in (
            ("`analyze`", lambda: analyze(CUEING, path), 2),
            ("Stored and analysed", stored, 0.5),
        ):
            ours = best(work, 5)
            goal(name, f"{spelt(ours)}; {spelt(theirs)}", theirs / ours, at_least=least)


def seconds_to_change(ids, trials):
    """Those of a correction and of an exclusion, each with its redrawing."""
    with installation() as (lab, processes):
        lab.create(protocol(MEAN))
        path = processes.folder / "trials.csv"
        for half in np.split(np.arange(ids), 2):  # one batch could not hold them all
            times = rng.normal(size=len(half) * trials).round(3)
            pl.DataFrame({"id": np.repeat(half, trials), "rt": times}).write_csv(path)
            lab.send(path)
        lab.work()
        people = map(str, count())

        def correct():
            lab.do(corrections.correct, next(people), {"x": "0.5"}, "A slip")
            lab.work()

        def exclude():
            lab.do(corrections.set_excluded, next(people), True, "Fell asleep")
            lab.work()

        return best(correct), best(exclude)


def cost_of_diary(days):
    """Seconds to verify, and megabytes stored, for 150 people who send one batch a day."""
    with installation() as (lab, processes):
        lab.create(protocol(DIARY))
        for day in range(days):
            lab.send([{"id": f"p{i}", "day": day, "rt": round(rng.normal(), 2)} for i in range(150)])
            lab.work()
        size = sum(path.stat().st_size for path in processes.folder.glob("monitor.db"))
        return best(lab.verify, 2), size / 1e6


def megabytes_to_ingest(frame, data):
    with installation() as (lab, processes):
        path = Path(processes.folder, "data.csv")
        frame.write_csv(path)
        lab.create(protocol(data))
        code = f"from monitor.cli import monitor; monitor({['ingest', 'study', str(path)]}, standalone_mode=False)"
        return in_fresh_process(code, env=processes.environment)[1]


def growth():
    heading("What", "Figures", "Result", "Goal")
    many, few = seconds_to_change(20_000, 200), seconds_to_change(20_000, 2)
    for name, long, short in zip(("A correction", "An exclusion"), many, few, strict=True):
        what = f"{name} among 20,000 ids, redrawn: with 200 trials each against 2"
        goal(what, f"{spelt(long)}; {spelt(short)}", long / short, at_most=2)

    (long, size), (short, _) = cost_of_diary(100), cost_of_diary(10)
    goal(
        "A diary of 150 people, `verify`: 100 days against 10",
        f"{spelt(long)}; {spelt(short)}",
        long / short,
        at_most=15,
    )
    row("Its storage after 100 days", "", f"{size:.3g} MB", "")

    items = {f"q{i}": rng.integers(1, 6, 500_000) for i in range(99)}
    wide = pl.DataFrame({"id": np.arange(500_000)} | items)
    memory = megabytes_to_ingest(wide, {"measures": {"x": {"mean": list(items)}}})
    goal("`ingest` of 500,000 rows in 100 columns, peak memory", "", memory, at_most=4000, unit=" MB")


def run():
    beside_pandas()
    print()
    growth()
