import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from monitor.settings import sqlite_url
from tests.support.lab import Lab
from tests.support.processes import Processes

rng = np.random.default_rng()  # unseeded, so that nothing can be tuned to the input
shortfalls = []


def best(work, times=3):
    """The least of a few timings, in seconds: other work on the machine only ever adds."""
    found = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        found.append(time.perf_counter() - start)
    return min(found)


def spelt(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def heading(*cells):
    print(f"| {' | '.join(cells)} |\n{'|---' * len(cells)}|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def goal(what, figures, value, *, at_most=None, at_least=None, unit="×"):
    met = value <= at_most if at_most else value >= at_least
    shortfalls.extend([what] * (not met))
    row(
        what,
        figures,
        f"{value:.3g}{unit}" if value < 1000 else f"{value:,.0f}{unit}",
        f"{'≤' if at_most else '≥'} {round(at_most or at_least, 3):,}{unit}" + " **short**" * (not met),
    )


@contextmanager
def installation(url=None):
    with tempfile.TemporaryDirectory() as name, Processes(Path(name)) as processes:
        processes.settings["database_url"] = url = url or sqlite_url(Path(name) / "monitor.db")
        with Lab(url) as lab:
            yield lab, processes


def command(processes, *words):
    subprocess.run(
        [sys.executable, "-m", "monitor", *map(str, words)],
        env=processes.environment,
        cwd=processes.folder,
        check=True,
        capture_output=True,
    )


def in_fresh_process(code, **options):
    """Seconds and peak megabytes of some Python."""
    measured = f"{code}\nprint(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    start = time.perf_counter()
    printed = subprocess.run(
        [sys.executable, "-c", measured], check=True, capture_output=True, text=True, **options
    ).stdout
    return time.perf_counter() - start, int(printed.split()[-1]) / 1000


def two_group_csv(n, start=0):
    values = rng.normal(50, 10, n).round(3).tolist()
    return "id,arm,x\n" + "".join(f"p{start + i},{('drug', 'placebo')[i % 2]},{x}\n" for i, x in enumerate(values))
