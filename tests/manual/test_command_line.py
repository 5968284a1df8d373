import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
from click.testing import CliRunner

from monitor import calculate
from monitor.cli import monitor
from tests.support import protocol, rows


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MONITOR_WEBHOOK_ALLOW_HOSTS", "127.0.0.1")
    Path("protocol.toml").write_text(tomli_w.dumps(protocol(top={"blind": True})), "utf-8")
    Path("notes.txt").write_text('"Bring" more chairs', "utf-8")
    Path("data.json").write_text(json.dumps(rows(0, 12)), "utf-8")

    def invoke(line, status=0):
        done = CliRunner().invoke(monitor, shlex.split(line), catch_exceptions=False)
        assert bool(done.exit_code) == bool(status), (line, done.output)
        return done.stderr if status else done.stdout

    return invoke


def test_help_loads_no_heavy_library():
    code = "import sys, monitor.cli; monitor.cli.monitor(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"scipy", "flask", "numpy", "sqlalchemy", "pydantic"}.isdisjoint(loaded)


def test_an_experiments_life(run, receiver):
    run("create a protocol.toml")
    run("copy a b")
    assert "whsec_" in run(f"alert add a --webhook {receiver.url}")
    assert "accepted" in run("alert test a 1")
    assert "delivered" in run("alert list a")
    assert run("token create a --role collector").count("\n") == 1
    assert "/invitations/" in run("member invite a x@example.org --role analyst")
    assert len(run("token list a").splitlines()) == 2
    for line in ("alert remove a 1", "token revoke a 1", "member list a", "password x@example.org", "link"):
        run(line)
    assert "nothing was stored" in run("ingest a data.json --dry-run")
    batch = json.loads(run("ingest a data.json --json"))["batch"]
    assert "await analysis" in run("status a")
    for line in (
        "ingest b data.json",
        "correct a p-1 x=-1.5 --reason r",
        "exclude a p-2 --reason r",
        "erase a p-3 --reason r --yes",
    ):
        run(line)
    assert "blind" in run("status a")
    assert "blind" in run("forecast a", 1)
    for name in "ab":
        run(f"unblind {name} --reason r")
    run("worker --once")
    assert "11 received, 1 excluded, 0 incomplete, 10 analysed" in run("status a")
    assert "Forecast, not a result" in run("forecast a")
    assert "a and b share 9 participants" in run("combine a b", 1)
    Path("studies.json").write_text(json.dumps([{"summary": "t", "t": 2.1, "n1": 30}]), "utf-8")
    assert "answers another question" in run("combine a --summaries studies.json")
    Path("amended.toml").write_text(run("protocol a") + "\n[stopping]\nmax_n = 20\nlower = 0.01\n", "utf-8")
    assert "no data can reach 1/100" in run("amend a amended.toml --reason r")
    for line in (
        f"withdraw a {batch} --reason r",
        "close a --reason r",
        "reopen a --reason r",
        "worker --once",
        "list",
    ):
        run(line)
    head = json.loads(run("audit a --json"))["head"]
    assert "not recomputable" in run(f"verify a --head {head}")


@pytest.mark.parametrize("interval", ["-0.1 0.2", "[-0.1,0.2]", "-0.1,0.2"])
def test_calculate_answers_as_python_does(run, interval):
    found = json.loads(run(f"calculate t --t -2.5 --n1 30 --null-interval {interval} --json"))
    expected = calculate("t", t=-2.5, n1=30, null_interval=[-0.1, 0.2])
    assert (found["log_bf10"], found["posterior"]["upper"]) == (expected.log_bf10, expected.posterior.upper)


def test_calculate_in_words(run):
    words = run("calculate estimate --estimate 2.8 --se 1.09 --prior 'half-normal(2)' --interval 0 1 --robustness")
    assert all(
        part in words
        for part in (
            "BF₁₀ = 12.0, strong evidence for a positive effect",
            "given the theory",
            "between 0 and 1",
            "BF₁₀ = 12.7",
        )
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("status nothing", "no experiment"),
        ("create 'a b' protocol.toml", "name:"),
        ("create a data.json", "not valid TOML"),
        ("analyze protocol.toml notes.txt", "no row names"),
        ("calculate t --t 2,5 --n1 9", "decimal point"),
        ("calculate correlation --r 2 --n 9", "r:"),
        ("verify data.json", "not a bundle"),
        ("restore data.json", "not a backup"),
        ("backup nowhere/copy.db", "nowhere"),
        ("init data.json --output protocol.toml", "exists"),
        ("combine --summaries protocol.toml", "not JSON"),
        ("ready", "No scheduler"),
    ],
)
def test_bad_input_gets_a_message(run, line, words):
    assert words in run(line, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://x"),
        ("DATABASE_URL", "sqlite:///data.json"),
        ("BASE_URL", "http://x:abc"),
        ("BASE_URL", "https://a.example?x=1"),
        ("DATABASE_URL", "sqlite+aiosqlite:///a.db"),
        ("BASE_URL", "example.org"),
    ],
)
def test_bad_settings_get_a_message(run, monkeypatch, name, value):
    monkeypatch.setenv(f"MONITOR_{name}", value)
    assert any(words in run("list", 1) for words in (f"MONITOR_{name}", "database could not be used"))


def test_a_port_in_use_gets_a_message(processes):
    server = processes.serve()
    second = processes.start("serve", "--port", server.port)
    assert (second.wait(60), "Try another --port" in second.output()) == (1, True)
