import io
import json

import pytest
from sqlalchemy import event

from monitor import calculate, plan
from monitor.services.operations import health
from tests.support import protocol, rows
from tests.support.site import Site

BATCHES = "/api/v1/experiments/study/batches"


@pytest.fixture
def program(quick_lab):
    return Site(quick_lab.create()).program("owner")


def post(program, path, **options):
    reply = program.open("POST", path, **options)
    return reply.status_code, json.loads(reply.text, parse_constant=pytest.fail)


def test_batches_come_as_json_csv_or_files(program, quick_lab):
    files = {"file": [(io.BytesIO(b"id,x\nc,3\n"), "c.csv"), (io.BytesIO(b"id;x\nd;4,5\n"), "d.csv")]}
    for options, new in (
        ({"json": [{"id": "a", "x": 1}]}, 1),
        ({"data": "id,x\nb,2\n", "content_type": "text/csv"}, 1),
        ({"data": files}, 2),
        ({"data": "id,x\ne,5\n", "content_type": "application/x-www-form-urlencoded"}, 1),
    ):
        status, receipt = post(program, BATCHES, **options)
        assert (status, receipt["rows"]["new"]) == (200, new)
    assert program.get("/api/v1/experiments/study").json["pending"]
    assert quick_lab.result()["n"] == 5


def test_refusals_are_4xx_with_a_reason(program):
    post(program, BATCHES, json=[{"id": "a", "x": 1}])
    status, refusal = post(program, BATCHES, json=[{"id": "a", "x": 2}])
    assert (status, refusal["needs_reason"], refusal["problems"][0]["stored"]) == (422, True, "1")
    assert post(program, f"{BATCHES}?reason=A+typo", json=[{"id": "a", "x": 2}])[0] == 200
    for path, options, expected in (
        (f"{BATCHES}?dryrun=true", {"json": rows(0, 1)}, 422),
        (BATCHES, {"data": b""}, 422),
        (BATCHES, {"data": {"file": "id,x"}, "content_type": "multipart/form-data"}, 415),
        ("/api/v1/calculate", {"data": "x" * 2_000_000}, 413),
        ("/api/v1/calculate", {"data": '{"summary": "t", "t": NaN, "n1": 5}'}, 422),
        ("/api/v1/nowhere", {}, 404),
        ("/api/v1/experiments/study", {}, 405),
        ("/api/v1/plan", {"json": {"protocol": "pyproject.toml", "effect": 0}}, 422),
    ):
        status, refusal = post(program, path, **options)
        assert (status, bool(refusal["reason"])) == (expected, True), path
    assert "not valid TOML" in refusal["reason"]  # the text was not taken for a path


def test_the_calculator_and_planner_answer_as_python_does(program):
    given = {"summary": "t", "t": [2.5, 900], "n1": 5000, "direction": "greater"}
    _, answer = post(program, "/api/v1/calculate", json=given | {"interval": [0, None]})
    assert answer["log_bf10"] == calculate(**given).log_bf10.tolist()
    assert (answer["bf10"][1], answer["interval_probability"]["prior"]) == (None, pytest.approx(0.5))
    _, planned = post(program, "/api/v1/plan", json={"protocol": protocol(), "effect": 0.4, "runs": 300})
    assert planned == plan(protocol(), 0.4, runs=300)


def test_readiness_notices_a_stalled_scheduler_and_the_dashboard_warns(quick_lab):
    operator = Site(quick_lab.create()).operator()

    def signs():
        return (
            operator.get("/healthz").status_code,
            operator.get("/readyz").status_code,
            "scheduler is not running" in operator.get("/").text,
        )

    health.beat(quick_lab.context)
    assert signs() == (200, 200, False)
    quick_lab.sql("UPDATE note SET value = '2001-01-01T00:00:00+00:00' WHERE key = 'heartbeat'")
    assert signs() == (200, 503, True)


def test_an_unchanged_poll_costs_at_most_three_queries(lab):
    analyst, statements = Site(lab.create()).member("analyst"), []
    event.listen(
        lab.context.database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2])
    )
    assert analyst.get("/experiments/study/head").text == str(3)
    assert 0 < len(statements) <= 3
