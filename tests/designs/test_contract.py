"""Every design, with its `example`, through every entrance. A new design is covered by being in its folder."""

import ast
import html
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import numpy as np
import pytest
import tomli_w

from monitor import Refusal, analyze, plan
from monitor.designs import DESIGNS, SUMMARIES
from monitor.designs.shared.moments import Moments
from monitor.designs.shared.running import Totals
from monitor.planning import forecasts
from monitor.planning.effects import null_effect
from monitor.planning.timing import Pace
from monitor.protocol import read_protocol
from monitor.services.experiments import corrections
from monitor.services.reading import displays, error_rates
from monitor.services.record import bundles
from monitor.web.form import hypothesis_fields
from tests.support import near, protocol
from tests.support.forms import faults_in, fields_in
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

ROOT = Path(__file__).parents[2]
N = 48
TABS = ("", "/forecast", "/data", "/protocol", "/protocol/edit", "/audit", "/audit/2", "/manage", "/report")
every_design = pytest.mark.parametrize("test", DESIGNS)


@pytest.fixture(autouse=True)
def brief_simulations(monkeypatch):
    """A page would spend many seconds on a design that is fitted at each simulated look."""
    monkeypatch.setattr(error_rates, "_MOST_SECONDS", 1)
    monkeypatch.setattr(forecasts, "_SECONDS_BY_DEFAULT", 1)


def table():
    rng = np.random.default_rng(5)
    x, y, z = rng.normal(0.2, 1, (3, N)).round(3).tolist()
    hits = (rng.random(N) < 0.4).astype(int).tolist()
    return [
        {"id": i + 1, "x": x[i], "y": y[i], "z": z[i], "arm": "ab"[i % 2], "hit": hits[i], "se": 1 - i / 64}
        for i in range(N)
    ]


def example(test, **stopping):
    """Its thresholds are out of this table's reach, so that the study is still running at the end."""
    stopping = {"min_n": 20, "max_n": 80, "upper": 1e30} | stopping
    planning = {"base_rate": 0.4} | DESIGNS[test].planning_example
    return protocol(stopping=stopping, top={"planning": planning}, test=test, **DESIGNS[test].example)


@pytest.fixture
def study(quick_lab, test):
    quick_lab.create(example(test))
    for batch in (table()[:1], table()[1:30], table()[30:]):
        quick_lab.send(batch)
        quick_lab.work()
    return quick_lab


@every_design
def test_batches_give_what_analyze_gives_and_the_record_verifies(study, test, tmp_path):
    stored = study.result()
    offline = analyze(example(test), table()).hypotheses[0]
    assert stored.n == offline.n == N
    assert stored.log_bf10 == near(offline.log_bf10)
    assert stored.trajectory.log_bf10[10:] == near(offline.trajectory.log_bf10[10:])

    # A change to the past is followed again from nothing.
    study.do(corrections.set_excluded, "7", True, "Fell asleep")
    rest = [row for row in table() if row["id"] != 7]
    assert study.result().log_bf10 == near(analyze(example(test), rest).hypotheses[0].log_bf10)

    assert study.verify().state.hypothesis_states["main"].latest.log_bf10 == near(study.result().log_bf10)
    (tmp_path / "bundle.zip").write_bytes(study.do(bundles.export)[0])
    _, replay = bundles.verify(tmp_path / "bundle.zip")
    assert replay.state.hypothesis_states["main"].latest.log_bf10 == near(study.result().log_bf10)


@every_design
def test_every_tab_opens_and_the_report_says_what_the_test_is(study, test):
    operator = Site(study).operator()
    pages = {tab: operator.get(f"/experiments/study{tab}") for tab in TABS}
    assert {tab: page.status_code for tab, page in pages.items()} == dict.fromkeys(TABS, 200)
    assert "BF₁₀" in pages[""].text

    hypothesis = read_protocol(example(test)).lead
    report = html.unescape(re.sub("<[^>]+>", "", pages["/report"].text))
    assert f"The effect was defined as {hypothesis.effect_in_words()}" in report
    methods = " ".join(hypothesis.methods("was"))
    assert methods in report
    assert re.search(r"\d{4}\)", methods), "the Method cites no source"
    assert ("posterior median" in report) == (hypothesis.comparison is not None)
    assert ("There is no forecast" in pages["/forecast"].text) != hypothesis.can_be_simulated


@every_design
def test_a_stop_is_announced(quick_lab, test, receiver):
    quick_lab.create(example(test, max_n=N))
    operator = Site(quick_lab).operator()
    operator.submit("/experiments/study/channels", kind="webhook", target=receiver.url, told="evidence")
    quick_lab.send(table())
    assert quick_lab.status().stopped_at == N
    assert any(b"log_bf10" in call.body for call in receiver.calls)
    assert operator.get("/experiments/study/report").status_code == 200


@every_design
def test_the_planner_runs_it_or_says_why_not(test):
    written = example(test, upper=4)
    hypothesis = read_protocol(written).lead
    if not hypothesis.can_be_simulated:
        with pytest.raises(Refusal, match=hypothesis.cannot_simulate):
            plan(written, 0)
        return
    if hypothesis.simulator:
        without, with_effect = (plan(written, effect, runs=40, batch_size=30) for effect in (0, None))
    else:
        null = null_effect(hypothesis.comparison)
        without, with_effect = (plan(written, effect, runs=400) for effect in (null, null + hypothesis.medium_effect))
    assert without.h1 < 0.15
    assert with_effect.h1 > without.h1 + 0.2


@every_design
def test_a_look_waits_for_every_group(test):
    lopsided = [row | {"arm": "a" if row["id"] > 3 else "b"} for row in table()]
    written = example(test, upper=1.001, min_per_group=4)
    has_groups = read_protocol(written).lead.groups is not None
    assert analyze(written, lopsided).stop != has_groups
    assert analyze(example(test, upper=1.001, min_per_group=3), lopsided).stop


@every_design
def test_a_forecast_goes_on_from_the_data_in_hand(study, test):
    with study.view() as view:
        hypothesis = view.protocol.lead
        state = view.state.hypothesis_states["main"]
    if not hypothesis.can_be_simulated:
        with study.view() as view, pytest.raises(Refusal, match=hypothesis.cannot_simulate):
            displays.forecast(view)
        return
    if hypothesis.simulator:
        found = forecasts.forecast(view.protocol, view.state, Pace(N), most_seconds=2)
        assert (found.n, found.by_n, found.running) == (N, 80, 0)
        return
    data = hypothesis.standing_at(Totals(**state.kept))
    effects = np.full(200, state.latest.interval[1])
    groups = np.arange(50) % hypothesis.group_count
    drawn = hypothesis.generating({"base_rate": 0.4}, data).draw(np.random.default_rng(1), effects, groups)
    seen = Moments.pooled(data.by_group)
    sds = np.sqrt(np.diagonal(seen.comoment[..., 0]) / N)
    assert np.all(np.abs(drawn.mean(axis=(1, 2)) - seen.mean[:, 0]) < 0.15 * sds)


@every_design
def test_the_form_holds_it_and_gives_it_back(quick_lab, test):
    operator = Site(quick_lab).operator()
    toml = (io.BytesIO(tomli_w.dumps(example(test)).encode()), "protocol.toml")
    page = operator.submit("/new", action="load", toml=toml).text
    assert DESIGNS[test].title in html.unescape(page)

    saved = operator.submit("/new", action="download", **fields_in(page))
    assert not faults_in(saved.text)
    assert read_protocol(saved.data).fingerprint == read_protocol(example(test)).fingerprint
    assert read_protocol(example(test)).fingerprint in operator.submit("/new/preview", **fields_in(page)).text


@every_design
def test_the_form_asks_for_every_key_that_it_needs_in_a_field_that_fits(test):
    design = DESIGNS[test]
    required = {key for key, field in design.model_fields.items() if field.is_required()}
    assert required - {"test"} <= dict(design.shown_keys()).keys()

    # Tests share the field of a key that they have in common.
    shared = {field.key: field for field in hypothesis_fields.SINGLE + hypothesis_fields.IN_ROWS}
    for own in hypothesis_fields.of_test(test):
        assert own.kind.removesuffix("s") == shared[own.key].kind.removesuffix("s")
        assert own.choices == shared[own.key].choices


@every_design
def test_the_schema_of_the_api_has_it(quick_lab, test):
    components = Site(quick_lab).nobody().get("/openapi.json").json["components"]
    [own] = [schema for schema in components["schemas"].values() if _test_of(schema) == test]
    assert own["properties"].keys() == DESIGNS[test].model_fields.keys()
    jsonschema_rs.validate({"$ref": "#/components/schemas/Protocol", "components": components}, example(test))


def _test_of(schema):
    return schema.get("properties", {}).get("test", {}).get("const")


def test_no_source_outside_the_designs_names_a_test():
    names = DESIGNS.keys() | SUMMARIES.keys() - {"t"}  # that is a family of priors too
    naming = []
    for path in (ROOT / "monitor").rglob("*.py"):
        if "designs" in path.parts or path.name == "demo.py":
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            imported = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            imports_one = imported[:2] == ["monitor", "designs"] and imported[2:3] not in ([], ["shared"])
            if imports_one or (isinstance(node, ast.Constant) and node.value in names):
                naming.append(f"{path.name}:{node.lineno}")
    for path in (ROOT / "templates").rglob("*.*"):
        if path.suffix != ".md" and re.search(f"[\"'=]({'|'.join(names)})[\"']", path.read_text("utf-8")):
            naming.append(path.name)
    assert naming == []


def test_the_design_in_the_manual_is_all_that_a_new_test_needs(tmp_path):
    for folder in ("monitor", "templates", "migrations", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("releases"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    manual = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    [source] = re.findall(r'```python\n("""`sign`.*?)```', manual, re.DOTALL)
    (tmp_path / "monitor" / "designs" / "sign.py").write_text(source, "utf-8")

    command = [sys.executable, "-m", "pytest", "-q", "tests/designs/test_contract.py", "-k", "[sign]"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert "9 passed" in ran.stdout, ran.stdout
