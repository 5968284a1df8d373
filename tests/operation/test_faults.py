"""Real processes, on both databases, killed and starved. All of it stays on loopback and in the test's own folder."""

import signal
import sys
import threading
from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from monitor import Client, Refusal
from monitor.client import Unreachable
from monitor.services.experiments import channels
from monitor.services.people import tokens
from monitor.settings import sqlite_url
from monitor.store.models import Base
from tests.support import eventually, protocol, rows
from tests.support.lab import Lab
from tests.support.postgres import Cluster

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


@pytest.fixture
def running(lab, processes, receiver):
    processes.settings |= {"database_url": lab.url, "lease_seconds": 2}
    lab.create().do(channels.add, "webhook", receiver.url)
    return lab


def assert_sound(lab, receiver, n):
    """Nothing lost, nothing doubled, the alert delivered, and the record whole."""
    eventually(lambda: lab.events("alert") and lab.sql("SELECT analysed = last_input FROM experiment")[0][0])
    with lab.view() as view:
        assert view.status()["hypotheses"][0]["n"] == n
    assert (len(lab.events("decision")), len(lab.events("alert"))) == (1, 1)
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1
    assert lab.verify().recomputed == len([event for event in lab.events("batch") if event.facts["rows"]["new"]])


def test_a_worker_killed_in_mid_analysis(running, processes, receiver):
    running.send(rows(0, 60_000))
    worker = processes.start("worker")
    eventually(lambda: running.sql("SELECT lease_holder FROM experiment")[0][0])
    worker.kill()
    assert running.events("analysis") == []
    processes.start("worker")
    assert_sound(running, receiver, 60_000)


def test_a_worker_killed_in_mid_delivery(running, processes, receiver):
    receiver.script = ["hang"]
    running.send(rows(0, 25))
    worker = processes.start("worker")
    eventually(lambda: receiver.calls)
    worker.kill()
    processes.start("worker")
    assert_sound(running, receiver, 25)
    assert len(receiver.calls) == 2


def test_servers_killed_under_load_lose_no_acknowledged_row(running, processes, receiver):
    token, acknowledged = running.do(tokens.create, "collector"), []
    processes.start("worker")

    def send_until_it_dies(url, first):
        with suppress(Unreachable):
            client = Client(url, token, retries=0)
            for start in range(first, first + 5000, 5):
                client.send(rows(start, start + 5))
                acknowledged.append(start)

    for round_ in range(2):
        server = processes.serve()
        senders = [
            threading.Thread(target=send_until_it_dies, args=[server.url, 10_000 * (3 * round_ + i)]) for i in range(3)
        ]
        for sender in senders:
            sender.start()
        eventually(lambda goal=30 * (round_ + 1): len(acknowledged) >= goal)
        server.kill()
        for sender in senders:
            sender.join()
    stored = running.values()
    assert {row["id"] for start in acknowledged for row in rows(start, start + 5)} <= stored.keys()
    assert len(stored) % 5 == 0
    assert_sound(running, receiver, len(stored))


def test_postgresql_restarts_under_the_service(processes, receiver):
    with Cluster() as cluster, Lab(cluster.new_database()) as lab:
        processes.settings |= {"database_url": lab.url, "lease_seconds": 2}
        lab.create().do(channels.add, "webhook", receiver.url)
        server, token = processes.serve(), lab.do(tokens.create, "collector")
        client = Client(server.url, token)
        client.send(rows(0, 10))
        cluster.stop()
        with pytest.raises(Unreachable):
            Client(server.url, token, retries=0).send(rows(10, 25))
        (restart := threading.Timer(1, cluster.start)).start()
        client.send(rows(10, 25))
        restart.join()
        assert_sound(lab, receiver, 25)


def at_most(size):
    """For a child process: no file of its own may grow past this. The real disk is never filled."""
    import resource

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": limit}


def send_until_refused(url, token):
    client = Client(url, token, retries=0)
    for start in range(0, 200_000, 2000):
        try:
            client.send(rows(start, start + 2000))
        except Unreachable:
            return start
    pytest.fail("the database never filled")


@posix_only
def test_sqlite_runs_out_of_space(quick_lab, processes, receiver):
    processes.settings |= {"database_url": quick_lab.url, "lease_seconds": 2}
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    token, server = quick_lab.do(tokens.create, "collector"), processes.serve(**at_most(2_000_000))
    stored = send_until_refused(server.url, token)
    assert stored
    assert "database could not be used" in server.output()
    server.kill()
    Client(processes.serve().url, token).send(rows(stored, stored + 5))
    assert_sound(quick_lab, receiver, stored + 5)


@posix_only
def test_postgresql_runs_out_of_space(processes, receiver):
    with Cluster() as cluster, Lab(cluster.new_database()) as lab:
        processes.settings |= {"database_url": lab.url, "lease_seconds": 2}
        lab.create().do(channels.add, "webhook", receiver.url)
        token = lab.do(tokens.create, "collector")
        for statement in ("SELECT pg_switch_wal()", "CHECKPOINT"):  # so that its log, too, starts under the limit
            lab.sql(statement)
        cluster.stop()
        cluster.start(**at_most(3_000_000))
        server = processes.serve()
        stored = send_until_refused(server.url, token)
        assert stored
        with suppress(Exception):  # it may have stopped itself
            cluster.stop()
        eventually(lambda: not (cluster.folder / "data" / "postmaster.pid").exists())
        cluster.start()
        Client(server.url, token).send(rows(stored, stored + 5))
        assert_sound(lab, receiver, stored + 5)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_processes_that_start_at_once_migrate_safely(kind, processes, tmp_path, request):
    url = (
        sqlite_url(tmp_path / "new %20 folder" / "m.db")
        if kind == "sqlite"
        else request.getfixturevalue("cluster").new_database()
    )
    processes.settings["database_url"] = url
    workers = [processes.start("worker", "--once") for _ in range(3)]
    assert [(worker.wait(120), worker.output()) for worker in workers] == [(0, "")] * 3
    with Lab(url) as lab, lab.context.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_refused(lab):
    lab.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer Bayes Monitor"):
        Lab(lab.url)


@posix_only
def test_shutdown_is_clean_and_the_log_holds_no_secret_or_data(running, processes, receiver):
    processes.fresh = True
    receiver.script = [500]
    token, server = running.do(tokens.create, "collector"), processes.serve("--no-link")
    Client(server.url, token).send(rows(0, 25))
    with pytest.raises(Refusal):
        Client(server.url, token).send([{"id": "p-1", "x": "tall"}])
    assert_sound(running, receiver, 25)
    server.terminate()
    assert server.wait(30) == 0
    assert "answered 500" in server.output()
    assert not any(secret in server.output() for secret in (token, "s3cret", "/enter/", "p-1", "tall", "Traceback"))


def test_a_huge_experiment_starves_no_other(running, processes, receiver):
    running.create(protocol(**{"test": "two-proportions", "outcome": "x", "group": "arm", "levels": [0, 1]}), "huge")
    running.send({"id": range(100_000), "x": [0, 1, 1, 0, 1] * 20_000, "arm": [0, 1] * 50_000})
    running.name = "study"
    running.send(rows(0, 25))
    processes.start("worker")
    eventually(lambda: receiver.calls)
    running.name = "huge"
    assert running.events("analysis") == []
