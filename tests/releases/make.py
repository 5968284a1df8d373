"""Write this version's database and bundle, to be kept unchanged. At each release: python -m tests.releases.make"""

import json
import tempfile
from pathlib import Path

from monitor import __version__
from monitor.services.experiments import channels, corrections, erasure, lifecycle, withdrawals
from monitor.services.operations import backups
from monitor.services.people import tokens
from monitor.services.record import bundles
from monitor.settings import sqlite_url
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.lab import OPERATOR, Lab, file
from tests.support.receivers import Inbox
from tests.support.site import Site

OTHER_TESTS = [
    {"name": "groups", **TWO_GROUPS, "covariates": "y"},
    {"name": "raw", "test": "paired", "outcome": ["x", "y"], "scale": "raw", "prior": "half-normal(1)"},
    {"name": "related", "test": "correlation", "x": "x", "y": "y"},
    {"name": "rates", **TWO_GROUPS, "test": "two-proportions", "outcome": "hit"},
]


def people(start, stop):
    return [
        row | {"y": i * 7 % 11 / 4, "arm": TWO_GROUPS["levels"][i % 2], "hit": int(i % 3 > 0)}
        for i, row in enumerate(rows(start, stop), start)
    ]


def eventful(lab):
    """Every kind of change, and a decision after them."""
    first = protocol(stopping={"min_n": 30}, top={"simulated": True})
    first["hypotheses"] += [hypothesis | {"decides": False} for hypothesis in OTHER_TESTS]
    lab.create(first, "eventful").do(channels.add, "email", "lab@example.org")
    lab.send(people(0, 10))
    lab.do(erasure.erase, "p-9", "Consent withdrawn")
    mistake = lab.send(people(10, 16)).batch
    lab.send(people(0, 14))
    lab.do(withdrawals.withdraw, mistake, "It held two pilots")
    lab.do(corrections.correct, "p-1", {"x": "1.5"}, "A typing error")
    lab.do(corrections.set_excluded, "p-2", True, "Fire alarm")
    lab.do(lifecycle.amend, first | {"stopping": {"min_n": 20}}, "Slow recruitment")
    lab.send(people(16, 30))
    lab.send(people(30, 33))
    Site(lab).member("analyst")


def running(lab):
    """Blind, from trial files, and with a batch that still awaits its analysis."""
    data = {"id": "@file", "measures": {"x": {"mean": "rt"}}}
    lab.create(protocol(data, top={"simulated": True, "blind": True}), "running").do(tokens.create, "collector")
    lab.send([file(f"rt\n{i}\n{i * i}\n", f"{i}.csv") for i in range(4)])
    lab.work()
    lab.send(file("rt\n3\n4\n", "4.csv"))


if __name__ == "__main__":
    (folder := Path(__file__).with_name(__version__)).mkdir()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Inbox() as inbox,
        Lab(sqlite_url(Path(scratch, "monitor.db")), **inbox.settings) as lab,
    ):
        eventful(lab)
        status = lab.status()
        (folder / "status.json").write_text(json.dumps(status), "utf-8")
        (folder / "bundle.zip").write_bytes(lab.do(bundles.export)[0])
        running(lab)
        backups.back_up(lab.context, OPERATOR, folder / "database.sqlite")
