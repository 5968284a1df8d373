"""What a user's editor knows of `import monitor`."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import monitor
from tests.support import needs

ROOT = Path(__file__).parents[2]
SCRIPT = """\
from pathlib import Path

import monitor

study = monitor.analyze(Path("protocol.toml"), [{"id": "P01", "x": 0.4}])
analysed: int = study.hypotheses[0].flow.analysed
power: float = monitor.plan("protocol.toml", effect={"main": 0.3}, sd=12).h1
print(monitor.calculate("t", t=[2.1, 3.5], n1=20, null_interval=(-0.1, 0.1)).posterior.median)

client = monitor.Client("https://example.org", "token")
new: int = client.send({"id": ["P01"], "x": [0.4]}).rows["new"]
status = client.status()
if not status.blind:
    print(status.hypotheses[0].log_bf10)

print(study.hypotheses[0].log_bf01)  # the slip
"""


def test_mypy_finds_the_one_slip_in_a_script(tmp_path):
    needs("mypy", importlib.util.find_spec("mypy"))
    script = tmp_path / "script.py"
    script.write_text(SCRIPT + "".join(f"print(monitor.{name})\n" for name in monitor.__all__))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--no-error-summary", script]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    [complaint] = done.stdout.splitlines()
    assert f'script.py:{len(SCRIPT.splitlines())}: error: "HypothesisResult" has no attribute "log_bf01"' in complaint


def test_importing_monitor_loads_nothing_until_it_is_used():
    code = "import sys, monitor; print([name for name in sys.modules if name.startswith(('monitor.', 'numpy'))])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, encoding="utf-8").strip() == "[]"
    assert all(getattr(monitor, name).__name__ == name for name in monitor.__all__)
