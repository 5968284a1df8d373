"""What the commands load and print besides their answers, and what they take a protocol's text for."""

import subprocess
import sys
import time

import tomli_w

from monitor.cli.common import showing_progress
from monitor.progress import tracked
from monitor.services.people import tokens
from tests.support import protocol
from tests.support.site import Site


def test_watching_for_a_server_loads_no_database_code(quick_lab, processes, tmp_path):
    processes.settings |= {"database_url": quick_lab.url, "token": quick_lab.create().do(tokens.create, "collector")}
    folder = tmp_path / "booth"
    folder.mkdir()
    (folder / "a.csv").write_text("id,x\na,1\n")
    words = ["watch", "study", str(folder), "--url", processes.serve().url, "--once", "--settle", "0"]
    code = "import sys, monitor.cli; monitor.cli.monitor(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, *words], env=processes.environment, text=True)
    assert "a.csv: 1 row read: 1 new." in printed
    assert {"sqlalchemy", "monitor.services", "numpy"}.isdisjoint(printed.split())


def test_commands_that_read_no_data_and_the_client_load_neither_polars_nor_scipy(quick_lab, processes):
    processes.settings["database_url"] = quick_lab.create().url
    quick_lab.send([{"id": "a", "x": 1}])
    quick_lab.work()
    code = (
        "import sys, monitor.cli, monitor.client\n"
        "for words in (['--help'], ['status', 'study']): monitor.cli.monitor(words, standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=processes.environment, text=True).split()
    assert "sqlalchemy" in printed
    assert {"polars", "scipy"}.isdisjoint(printed)


def test_progress_is_shown_for_a_long_stage_and_not_for_a_quick_one_in_a_long_command(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    with showing_progress():
        for _ in tracked(range(4), "Replaying", 4, every=1):
            now += 3
            list(tracked(range(10), "Comparing", 10))
    assert capsys.readouterr().err == "Replaying: 50%\n"


def test_a_protocol_in_a_request_is_never_taken_for_a_path(quick_lab, tmp_path):
    path = tmp_path / "protocol.toml"
    path.write_text(tomli_w.dumps(protocol(stopping={"max_n": 30})), "utf-8")
    program = Site(quick_lab.create()).program("owner")
    planned = program.open("POST", "/api/v1/plan", json={"protocol": str(path), "effect": 0.5})
    amended = program.open("PUT", "/api/v1/experiments/study/protocol", json={"protocol": str(path)})
    assert "not valid TOML" in planned.json["reason"]
    assert "not valid TOML" in amended.json["reason"]
