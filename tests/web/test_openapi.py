import subprocess
import sys

from monitor.services.people import tokens
from tests.support import rows

# A protocol has thousands of boundary cases, which take minutes. So the operations that take one get random cases.
SETTINGS = """
[parameters]
name = "study"

[[operations]]
include-name = ["PUT /api/v1/experiments/{name}/protocol", "POST /api/v1/plan"]
phases.coverage.enabled = false
"""


def test_schemathesis_finds_no_server_error_and_no_departure_from_the_document(quick_lab, processes, tmp_path):
    quick_lab.create().send(rows(0, 12))
    processes.settings["database_url"] = quick_lab.url
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [
        sys.executable,
        "-c",
        "from schemathesis.cli import schemathesis; schemathesis()",
        "run",
        f"{processes.serve().url}/openapi.json",
    ]
    command += [
        "--header",
        f"Authorization: Bearer {quick_lab.do(tokens.create, 'owner')}",
        "--seed",
        "1",
        "--max-examples",
        "15",
    ]
    # A schema cannot say that a prior must fit its test, or that an id must exist, so valid requests may be refused.
    command += [
        "--exclude-checks",
        "positive_data_acceptance",
        "--phases",
        "coverage,fuzzing",
        "--suppress-health-check",
        "all",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=400)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
