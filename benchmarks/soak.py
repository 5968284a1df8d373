"""200 experiments, 16 clients, 2 servers and 2 workers on PostgreSQL, with random kills. It stays on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle

import numpy as np

from benchmarks.common import installation, rng, shortfalls
from monitor import Client, analyze
from monitor.client import Unreachable
from monitor.services.experiments import channels
from monitor.services.people import tokens
from tests.support import eventually, protocol
from tests.support.postgres import Cluster
from tests.support.receivers import Receiver

EXPERIMENTS, CLIENTS, BATCHES, BATCH_SIZE = 200, 16, 15, 4
SECONDS_BETWEEN_KILLS, MOST_SECONDS = 3, 600
STOPPING = {"max_n": 52}


def run():
    with Cluster() as cluster, installation(cluster.new_database()) as (lab, processes), Receiver() as receiver:
        processes.settings["lease_seconds"] = 3
        studies = {}
        for i in range(EXPERIMENTS):
            lab.create(protocol(stopping=STOPPING), f"study-{i}").do(channels.add, "webhook", receiver.url)
            values = rng.normal(rng.choice([0, 0.5]), 1, BATCHES * BATCH_SIZE)
            studies[lab.name] = lab.do(tokens.create, "collector"), [{"id": j, "x": x} for j, x in enumerate(values)]
        servers = [processes.serve("--no-link") for _ in range(2)]
        commands = [["serve", "--no-link", "--port", server.port] for server in servers] + [["worker"]] * 2
        running = servers + [processes.start("worker") for _ in range(2)]

        start, kills = time.monotonic(), 0
        with ThreadPoolExecutor(CLIENTS) as pool:
            sending = [
                pool.submit(send, [server.url for server in servers], *study, start + MOST_SECONDS)
                for study in studies.values()
            ]
            while wait(sending, SECONDS_BETWEEN_KILLS).not_done:
                running[victim := rng.integers(4)].kill()
                running[victim].wait()
                running[victim], kills = processes.start(*commands[victim]), kills + 1
            for job in sending:
                job.result()
        unfinished = (
            "SELECT 1 FROM experiment WHERE analysed < last_input UNION SELECT 1 FROM outbox WHERE status !="
            " 'delivered'"
        )
        eventually(lambda: not lab.sql(unfinished), MOST_SECONDS)
        seconds, equal = time.monotonic() - start, 0
        for lab.name, (_, data) in studies.items():
            equal += equals_its_replay(lab, data, receiver)
    print(
        f"{EXPERIMENTS * BATCHES:,} batches in {seconds:.0f} s, through {kills} kills; {len(receiver.calls)} webhooks"
        f" for {EXPERIMENTS} decisions."
    )
    print(f"{equal} of {EXPERIMENTS} experiments equal their offline replay, and verify.")
    shortfalls.extend(["soak"] * (equal < EXPERIMENTS))


def send(urls, token, data, deadline):
    clients = cycle(Client(url, token, retries=0) for url in urls)
    for start in range(0, len(data), BATCH_SIZE):
        while True:
            assert time.monotonic() < deadline
            try:
                next(clients).send(data[start : start + BATCH_SIZE])
                break
            except Unreachable:
                time.sleep(0.2)


def equals_its_replay(lab, data, receiver):
    # Batches of one size look where a fixed step does.
    offline = analyze(protocol(stopping=STOPPING | {"every": BATCH_SIZE}), data)
    with lab.view() as view:
        status = view.status()
    stored, replayed = status["hypotheses"][0], offline["hypotheses"][0]
    alerts = {call.headers["webhook-id"] for call in receiver.calls if call.json["data"]["experiment"] == lab.name}
    return (
        (status["stopped_at"], stored["verdict"], stored["n"]) == (offline.stopped_at, replayed["verdict"], len(data))
        and np.allclose(stored["trajectory"]["log_bf10"][1:], replayed["trajectory"]["log_bf10"][1:], atol=1e-6)
        and (len(lab.events("decision")), len(alerts), lab.verify().recomputed) == (1, 1, BATCHES)
    )
