"""The manual's examples run, and it leaves nothing out."""

import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from monitor import analyze, calculate
from monitor.cli import monitor
from monitor.designs import DESIGNS
from monitor.intake import drafting
from monitor.intake.uploads import read_paths
from monitor.notation.formulas.functions import FUNCTIONS
from monitor.protocol import data, model, planning, read_protocol
from monitor.services.people import tokens
from monitor.settings import Settings
from monitor.stopping import section as stopping
from monitor.web.api import openapi
from tests.support import near, needs

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
# What each example's files hold: ids received, excluded, incomplete and analysed.
EXAMPLES = {
    "excel": (12, 0, 0, 12),
    "gorilla": (4, 0, 0, 4),
    "jatos": (4, 0, 0, 4),
    "jspsych": (4, 0, 0, 4),
    "opensesame": (4, 0, 0, 4),
    "own-model": (3, 0, 0, 3),
    "psychopy": (6, 1, 1, 4),
    "qualtrics": (14, 3, 0, 11),
    "redcap": (14, 0, 2, 12),
    "sosci": (12, 1, 1, 10),
    "spss": (16, 0, 0, 16),
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(group=monitor, prefix="monitor"):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{prefix} {name}")
            if isinstance(command, click.Group)
            else [(f"{prefix} {name}", command)]
        )


@pytest.fixture
def in_a_checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["tutorial.md", "planning.md", "operation.md"])
def test_shell_examples(page, in_a_checkout):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    assert lines
    for line in lines:
        done = CliRunner().invoke(monitor, shlex.split(line)[1:], catch_exceptions=False)
        assert done.exit_code == 0, (line, done.output)


def test_the_protocol_example_is_valid():
    assert read_protocol(blocks("protocol.md", "toml")[0]).lead.name == "interference"


def test_the_page_on_formulas_has_a_valid_example_and_every_function():
    assert read_protocol(blocks("formulas.md", "toml")[0]).data.formulas
    for name in FUNCTIONS:
        assert f"`{name}(" in PAGES["formulas.md"]


def test_python_and_r_examples(quick_lab, processes, in_a_checkout):
    processes.settings["database_url"] = quick_lab.create().url
    environment = os.environ | {
        "MONITOR_URL": processes.serve().url,
        "MONITOR_TOKEN": quick_lab.do(tokens.create, "collector"),
    }
    for block in blocks("api.md", "python"):
        subprocess.run([sys.executable, "-c", block], env=environment, check=True)
    assert quick_lab.values() == {"P01": {"x": 0.42}}
    Path("send.R").write_text(blocks("api.md", "r")[0], "utf-8")
    rscript = needs("R", shutil.which("Rscript"))
    needs("R's httr", subprocess.run([rscript, "-e", "library(httr)"], capture_output=True).returncode == 0)
    subprocess.run([rscript, "send.R"], env=environment, check=True)
    assert quick_lab.values() == {"P01": {"x": 0.42}, "P02": {"x": 0.123456789}, "P03": {}}


def test_every_command_is_in_the_manual_and_its_help_has_an_example_that_parses():
    for words, command in commands():
        assert f"`{words}" in PAGES["command-line.md"]
        example = re.search(r"Example: (.*)", command.help)[1]
        assert example.startswith(words)
        assert set(re.findall(r"(?<= )--[\w-]+", example)) <= {
            option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)
        }


def test_every_setting_protocol_key_and_route_is_in_the_manual():
    for name in Settings.model_fields:
        assert f"`MONITOR_{name.upper()}`" in PAGES["settings.md"]
    sections = [
        kind
        for module in (data, model, planning, stopping)
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, BaseModel)
    ]
    for key in {key for section in [*sections, *DESIGNS.values()] for key in section.model_fields}:
        assert re.search(f"`{key}[` ]", PAGES["protocol.md"]), key
    for path in openapi.document()["paths"]:
        assert f"/{path.replace('{name}', 'NAME').rpartition('/')[2]}`" in PAGES["api.md"], path


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text)):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ], (page, anchor)


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1] in (ROOT / ".ci" / "run").read_text("utf-8")


@pytest.mark.parametrize("source", sorted(path.parent.name for path in (ROOT / "examples").glob("*/protocol.toml")))
def test_each_recipe_reads_its_files_and_the_draft_from_init_has_its_id(source):
    folder = ROOT / "examples" / source
    result = analyze(folder / "protocol.toml", folder / "data").hypotheses[0]
    assert tuple(result.flow[key] for key in ("received", "excluded", "awaiting", "analysed")) == EXAMPLES[source]
    assert result.log_bf10 is not None
    assert f"../examples/{source}/protocol.toml" in PAGES["data.md"]
    # The rows of a lab's own fits are no participants, so there the id is left open.
    expected = [None] if source == "own-model" else read_protocol(folder / "protocol.toml").data.id
    assert [drafting.draft_from(read_paths([folder / "data"])).id] == expected


def test_the_qualtrics_recipe_gives_the_same_for_an_export_of_numeric_values(tmp_path):
    folder = ROOT / "examples" / "qualtrics"
    [export] = (folder / "data").iterdir()
    codes = {"True": "1", "False": "0", "IP Address": "0", "Survey Preview": "1", "Strongly disagree": "1"}
    codes |= {"Disagree": "2", "Neither": "3", "Agree": "4", "Strongly agree": "5"}
    lines = export.read_text("utf-8").splitlines()
    lines[3:] = [",".join(codes.get(cell, cell) for cell in line.split(",")) for line in lines[3:]]
    (tmp_path / "numeric.csv").write_text("\n".join(lines) + "\n", "utf-8")
    text, numeric = (analyze(folder / "protocol.toml", data).hypotheses[0] for data in (export, tmp_path))
    assert (numeric.n, numeric.log_bf10) == (text.n, text.log_bf10)


def test_a_recipe_against_cleaning_by_hand():
    folder, differences = ROOT / "examples" / "jspsych", []
    for path in sorted((folder / "data").iterdir()):
        trials = [trial for trial in json.loads(path.read_text("utf-8")) if trial.get("correct")]
        invalid, valid = (
            statistics.median(trial["rt"] for trial in trials if trial["cue"] == cue) for cue in ("invalid", "valid")
        )
        differences.append(invalid - valid)
    t = statistics.mean(differences) / statistics.stdev(differences) * 2
    assert analyze(folder / "protocol.toml", folder / "data").hypotheses[0].log_bf10 == near(
        calculate("t", t=t, n1=4).log_bf10
    )
