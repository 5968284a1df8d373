"""The running service: uploads, appends, pages, storage, and the wait for an alert."""

import http.client
import json
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.common import best, goal, heading, installation, rng, spelt, two_group_csv
from monitor import Client
from monitor.services.experiments import channels
from monitor.services.people import tokens
from tests.support import TWO_GROUPS, eventually, free_port, protocol, rows
from tests.support.receivers import Receiver
from tests.support.site import Site

_ids = count(10**7)


def run():
    heading("What", "Figures", "Result", "Goal")
    uploads()
    appends_and_pages()
    storage()
    latency()


def poster(port, path, token=""):
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def post_many():
        for _ in range(300):
            headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
            connection.request(
                "POST", path, json.dumps([{"id": f"p{next(_ids)}", "x": rng.normal()}]).encode(), headers
            )
            reply = connection.getresponse()
            assert (reply.status, bool(reply.read())) == (200, True)

    return post_many


def uploads():
    with installation() as (lab, processes):
        port = free_port()
        processes.started.append(
            subprocess.Popen(
                [sys.executable, Path(__file__).with_name("bare_server.py"), processes.folder / "bare.db", str(port)],
                stderr=subprocess.DEVNULL,
            )
        )
        ours = poster(
            processes.serve("--no-worker").port,
            "/api/v1/experiments/study/batches",
            lab.create().do(tokens.create, "collector"),
        )
        theirs = poster(port, "/rows")
        rates = 300 / np.min([[best(ours, 1), best(theirs, 1)] for _ in range(5)], axis=0)
    goal(
        "Single-row uploads, against a bare route",
        f"{rates[0]:.0f}/s; {rates[1]:.0f}/s",
        rates[0] / rates[1],
        at_least=1 / 4,
    )


def appends_and_pages():
    appends, pages = [], []
    for n in (100_000, 1000):
        with installation() as (lab, _):
            lab.create(protocol(None, {"upper": False, "lower": False}, **TWO_GROUPS)).send(two_group_csv(n))
            lab.work()
            appends.append(best(lambda lab=lab: (lab.send(two_group_csv(10, next(_ids) * 10)), lab.work()), 15))
            operator = Site(lab).operator()
            pages.append(
                [
                    best(lambda tab=tab, operator=operator: operator.get(f"/experiments/study{tab}"), 9)
                    for tab in ("", "/data")
                ]
            )
    for name, (large, small) in {
        "One more batch, analysed": appends,
        **dict(zip(("The experiment's page", "Its data page"), zip(*pages, strict=True), strict=True)),
    }.items():
        goal(f"{name}: at 100,000 against 1,000", f"{spelt(large)}; {spelt(small)}", large / small, at_most=2)


def storage():
    sizes = []
    with installation() as (lab, _):
        lab.create(protocol(stopping={"upper": False, "lower": False}))
        for n in range(1, 10_001):
            lab.send([{"id": f"p{n}", "x": rng.normal()}])
            if n % 20 == 0:
                lab.work()
            if n in (1000, 10_000):
                sizes.append(lab.sql("PRAGMA page_count")[0][0] * lab.sql("PRAGMA page_size")[0][0] / 1e6)
    goal(
        "Storage: 10,000 one-row batches against 1,000",
        f"{sizes[1]:.1f} MB; {sizes[0]:.1f} MB",
        sizes[1] / sizes[0],
        at_most=10.5,
    )


def latency():
    waits = []
    with installation() as (lab, processes), Receiver() as receiver:
        url = processes.serve().url
        for i in range(40):
            lab.create(name=f"study-{i}").do(channels.add, "webhook", receiver.url)
            client = Client(url, lab.do(tokens.create, "collector"))
            time.sleep(rng.uniform(0, 0.2))
            start = time.monotonic()
            client.send(rows(0, 25))
            waits.append(eventually(lambda i=i: receiver.calls[i:])[0].at - start)
    goal(
        "Upload to webhook, 95th percentile of 40",
        f"median {spelt(np.median(waits))}",
        np.quantile(waits, 0.95),
        at_most=1,
        unit=" s",
    )
