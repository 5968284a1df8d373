"""From a CSV file to a finished analysis, beside a bare load of the file into SQLite."""

import csv
import sqlite3
from contextlib import closing
from itertools import count

from benchmarks.common import best, command, goal, heading, in_fresh_process, installation, spelt, two_group_csv
from tests.support import TWO_GROUPS, protocol

_files = count()


def bare_load(path):
    with (
        closing(sqlite3.connect(path.with_suffix(f".{next(_files)}.db"))) as database,
        path.open(newline="") as file,
        database,
    ):
        database.execute("CREATE TABLE t (id, arm, x)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?)", csv.reader(file))


def run():
    heading("Three columns", "Ours; baseline", "Result", "Goal")
    with installation() as (lab, processes):
        (path := processes.folder / "data.csv").write_text(two_group_csv(100_000))
        bare, names = best(lambda: bare_load(path), 5), (f"study-{i}" for i in count())

        def in_process():
            lab.create(protocol(**TWO_GROUPS), next(names)).send(path)
            lab.work()

        def by_command():
            command(processes, "ingest", lab.create(protocol(**TWO_GROUPS), next(names)).name, path)
            command(processes, "worker", "--once")

        for name, work in (
            ("in one process", in_process),
            ("`ingest`, then `worker --once`, start-up included", by_command),
        ):
            seconds = best(work)
            goal(f"100,000 rows, {name}", f"{spelt(seconds)}; {spelt(bare)}", seconds / bare, at_most=25)

    with installation() as (lab, processes):
        (path := processes.folder / "data.csv").write_text(two_group_csv(1_000_000))
        lab.create(protocol(**TWO_GROUPS))
        steps = [
            in_fresh_process(
                f"from monitor.cli import monitor; monitor({words}, standalone_mode=False)", env=processes.environment
            )
            for words in (["ingest", "study", str(path)], ["worker", "--once"])
        ]
        total = sum(time for time, _ in steps)
        goal(
            "1,000,000 rows by command, against 100,000",
            f"{spelt(total)}; {spelt(seconds)}",
            total / seconds,
            at_most=12,
        )
        goal("1,000,000 rows, peak memory", "", max(memory for _, memory in steps), at_most=1000, unit=" MB")
