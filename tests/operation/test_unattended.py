"""The watcher and the client."""

import time

import pandas as pd
import pytest

from monitor import Client, Refusal
from monitor.services.experiments import channels, withdrawals
from monitor.services.operations import backups
from monitor.services.people import tokens
from monitor.settings import sqlite_url
from monitor.watcher import FileRefused, TryLater, Watcher
from tests.support import eventually, free_port, protocol, rows
from tests.support.lab import OPERATOR


class Destination:
    def __init__(self):
        self.sent, self.outages, self.protocol = [], [], "strict"

    def send(self, upload):
        if self.outages:
            raise self.outages.pop()
        if upload.data == b"bad.csv" and self.protocol == "strict":
            raise FileRefused("Refused.", awaits_a_file=False)
        self.sent.append(upload.data)
        return "Stored.", f"{len(self.sent)}:hash"

    def holds(self, head):
        return int(head.partition(":")[0]) <= len(self.sent)

    def fingerprint(self):
        return self.protocol


@pytest.fixture
def clock(monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def test_the_watcher_waits_until_a_file_has_stopped_changing(tmp_path, clock):
    (folder := tmp_path / "data").mkdir()
    watcher = Watcher(folder, tmp_path / "memory.json", destination := Destination(), print, 10)
    for clock[0], content in ((0, b"a"), (9, b"ab"), (18, None)):
        if content:
            (folder / "a.csv").write_bytes(content)
        assert (watcher.scan(), destination.sent) == (1, [])
    clock[0] = 19
    assert (watcher.scan(), watcher.scan(), destination.sent) == (0, 0, [b"ab"])


@pytest.mark.parametrize("mended", ["file", "protocol"])
def test_the_watcher_reports_a_refusal_and_an_outage_once_each_and_remembers(tmp_path, clock, mended):
    (folder := tmp_path / "data").mkdir()
    for name in ("bad.csv", "good.csv", "run.log", "~$lock.xlsx"):
        (folder / name).write_text(name)
    said, destination = [], Destination()
    destination.outages = [TryLater("Down.")] * 3
    for _ in range(2):  # a restart
        watcher = Watcher(folder, tmp_path / "memory.json", destination, said.append, 0)
        for _ in range(5):
            clock[0] += 100
            watcher.scan()
        assert list(watcher.refused) == ["bad.csv"]
    if mended == "file":
        (folder / "bad.csv").write_text("mended")
    else:
        clock[0], destination.protocol = 9999, "lenient"
    watcher.scan()
    assert sorted(said) == [
        "Down. Trying again until it works.",
        "bad.csv: Refused.",
        "bad.csv: Stored.",
        "good.csv: Stored.",
    ]
    assert (watcher.refused, "csv" in (tmp_path / "memory.json").read_text()) == ({}, False)


def test_watching_against_a_server_that_comes_up_late(quick_lab, processes, receiver, tmp_path):
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    (folder := tmp_path / "data").mkdir()
    (folder / "a.csv").write_text("id,x\na,1\n")
    (folder / "b.csv").write_text("id,x\nb,tall\n")
    processes.settings |= {"database_url": quick_lab.url, "token": quick_lab.do(tokens.create, "collector")}
    watcher = processes.start(
        "watch", "study", folder, "--url", f"http://127.0.0.1:{(port := free_port())}", "--settle", 0.2
    )
    eventually(lambda: "Trying again" in watcher.output())
    processes.serve(port=port)
    (folder / "c.csv").write_text("id,x\nc,3\n")
    eventually(lambda: len(quick_lab.values()) == 2 and receiver.calls)
    assert receiver.calls[0].json["type"] == "batch.refused"
    assert watcher.output().count("was refused") == 1


def test_watching_locally_does_not_bring_back_a_withdrawn_batch(quick_lab, processes, tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "a.csv").write_text("id,x\na,1\n")
    processes.settings["database_url"] = quick_lab.create().url
    processes.fresh = True
    assert processes.start("watch", "study", folder, "--once", "--settle", 0).wait(60) == 0
    quick_lab.do(withdrawals.withdraw, quick_lab.events("batch")[0].number, "Wrong folder")
    assert processes.start("watch", "study", folder, "--once", "--settle", 0).wait(60) == 0
    assert quick_lab.values() == {}


def test_watching_sends_what_a_restored_database_lacks_and_nothing_else(quick_lab, processes, tmp_path):
    (folder := tmp_path / "data").mkdir()
    processes.settings |= {"database_url": quick_lab.create().url, "token": quick_lab.do(tokens.create, "owner")}
    for name in "ab":
        (folder / f"{name}.csv").write_text(f"id,x\n{name},1\n")
        assert processes.start("watch", "study", folder, "--once", "--settle", 0).wait(60) == 0
        backups.back_up(quick_lab.context, OPERATOR, tmp_path / f"after-{name}.db")
    processes.settings["database_url"] = sqlite_url(tmp_path / "after-a.db")
    watcher = processes.start("watch", "study", folder, "--once", "--settle", 0, "--url", processes.serve().url)
    assert (watcher.wait(60), watcher.output()) == (0, "b.csv: 1 row read: 1 new.\n")


def test_the_client_sends_rows_frames_and_files(quick_lab, processes, tmp_path):
    processes.settings["database_url"] = quick_lab.create(protocol({"id": ["site", "id"]})).url
    url = processes.serve().url
    client = Client(url, quick_lab.do(tokens.create, "owner"))
    (path := tmp_path / "é.csv").write_text("id,x\nf,2\n")
    frame = pd.DataFrame({"id": [1, 2], "x": [1.5, None]})
    for data, new in (
        (rows(0, 25), 25),
        ({"id": "one", "x": 2}, 1),
        (frame, 1),
        (frame.convert_dtypes(), 0),
        (path, 1),
    ):
        assert client.send(data, constants={"site": "A"})["rows"]["new"] == new
    assert eventually(lambda: client.status()["stop"])
    with pytest.raises(Refusal, match="tall") as refusal:
        client.send([{"site": "A", "id": "z", "x": "tall"}])
    assert refusal.value.details["problems"][0]["column"] == "x"
    with pytest.raises(Refusal, match="valid token"):
        Client(url, "wrong").status()
