"""Slow work is shared, and never takes the threads that uploads and health checks need."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from urllib.parse import urlsplit

import pytest
import urllib3
from playwright.sync_api import expect

from monitor import Client
from monitor.progress import tracked
from monitor.services.people import accounts, tokens
from monitor.web import slow
from tests.support import eventually, protocol, rows
from tests.support.held import HeldSimulations, serving
from tests.support.lab import OPERATOR
from tests.support.site import Site

CROWD = 20  # more than the server has threads
STUDY = "/experiments/study"
FORM = {"data.id": "id", "hypotheses.0.test": "one-sample", "hypotheses.0.outcome": "x"}
WORKING = "The error rates are being worked out"


@pytest.fixture
def held(monkeypatch):
    simulations = HeldSimulations(monkeypatch)
    earlier_threads = set(threading.enumerate())
    yield simulations
    simulations.go.set()
    # Work that goes on in the background would be counted among the next test's simulations.
    for thread in set(threading.enumerate()) - earlier_threads:
        thread.join(60)


@pytest.fixture
def url(quick_lab, held):
    quick_lab.create().send(rows(0, 10))
    quick_lab.work()
    with quick_lab.view() as view:
        view.status()  # the first viewing is an event, which would tell otherwise equal requests apart
    with serving(quick_lab.context) as address:
        yield address
        held.go.set()


class Caller:
    """One person's browser, and their program."""

    def __init__(self, lab, url):
        self.url = url
        self.pool = urllib3.PoolManager(maxsize=CROWD, retries=False, timeout=60)
        self.headers = {"Authorization": f"Bearer {lab.do(tokens.create, 'owner')}"}
        for path in (urlsplit(accounts.operator_link(lab.context, OPERATOR)).path, "/"):
            reply = self.pool.request("GET", url + path, headers=self.headers)
            self.headers["Cookie"] = reply.headers.get("Set-Cookie", self.headers.get("Cookie")).partition(";")[0]
        self.token = re.search(r'name="csrf_token" value="([^"]+)"', reply.data.decode())[1]

    def ask(self, path, body=None):
        if body is None:
            return self.pool.request("GET", self.url + path, headers=self.headers)
        content = {"json": body} if path.startswith("/api/") else {"fields": body | {"csrf_token": self.token}}
        return self.pool.request("POST", self.url + path, headers=self.headers, **content)


@pytest.mark.parametrize(
    ("path", "body", "simulations"),
    [
        (f"{STUDY}/protocol", None, 2),
        ("/new/preview", FORM, 2),
        (f"{STUDY}/plan", {"effect": "0.3"}, 1),
        (f"{STUDY}/forecast", None, 1),
        (f"{STUDY}/report", None, 2),
        (f"/api/v1{STUDY}/report", None, 2),
        (f"/api/v1{STUDY}/forecast", None, 1),
        ("/api/v1/plan", {"protocol": protocol(), "effect": 0.3}, 1),
    ],
)
def test_reloads_share_their_work_and_leave_threads_free(quick_lab, url, held, monkeypatch, path, body, simulations):
    monkeypatch.setattr(slow, "PATIENCE_SECONDS", 120)
    caller = Caller(quick_lab, url)
    collector = Client(url, quick_lab.do(tokens.create, "collector"), retries=0, timeout=60)
    with ThreadPoolExecutor(CROWD) as crowd:
        try:
            asked = [crowd.submit(caller.ask, path, body) for _ in range(CROWD)]
            eventually(lambda: held.started and sum(one.done() for one in asked) == CROWD - slow.SEATS)
            waiting = [one for one in asked if not one.done()]
            assert caller.ask("/healthz").status == 200
            assert collector.send(rows(10, 11))["observations"]["new"] == 1
            assert WORKING in caller.ask(f"{STUDY}/protocol").data.decode() or path.endswith("protocol")
        finally:
            held.go.set()
    answers = [one.result() for one in waiting]
    assert [answer.status for answer in answers] == [200] * slow.SEATS
    assert not any(WORKING in answer.data.decode() for answer in answers)
    for reply in [one.result() for one in asked if one not in waiting]:
        assert WORKING in reply.data.decode() or (reply.status, reply.headers["Retry-After"]) == (503, "5")
    # The Protocol tab, opened above, needs two simulations as well.
    assert len(held.started) <= simulations + 2


def test_different_slow_requests_leave_threads_free(quick_lab, url, held):
    caller = Caller(quick_lab, url)
    with ThreadPoolExecutor(CROWD) as crowd:
        try:
            bodies = [{"protocol": protocol(), "effect": i / 100} for i in range(CROWD)]
            asked = [crowd.submit(caller.ask, "/api/v1/plan", body) for body in bodies]
            eventually(lambda: len(held.started) + sum(one.done() for one in asked) == CROWD)
            assert caller.ask("/healthz").status == 200
            for path in (f"{STUDY}/export", "/calculator?summary=t&t=2&n1=30"):
                assert caller.ask(path).status == 503
            figures = {"summary": "t", "t": 2, "n1": 30}
            assert caller.ask("/api/v1/calculate", figures | {"robustness": True}).status == 503
            assert caller.ask("/api/v1/calculate", figures).status == 200
        finally:
            held.go.set()
    for body, reply in zip(bodies, [one.result() for one in asked], strict=True):
        assert reply.status == 503 or float(reply.json()["effect"]) == body["effect"]


def test_someone_blind_never_gets_the_report_that_another_is_waiting_for(quick_lab, held):
    site = Site(quick_lab.create(protocol(top={"blind": ["owner"]})))
    quick_lab.send(rows(0, 10))
    quick_lab.work()
    analyst = site.program("analyst")
    owner = site.program("owner")
    analyst.get(f"/api/v1{STUDY}")
    with ThreadPoolExecutor(2) as both:
        try:
            sighted = both.submit(analyst.get, f"/api/v1{STUDY}/report")
            eventually(lambda: held.started)
            blind = both.submit(owner.get, f"/api/v1{STUDY}/report")
            eventually(lambda: len(held.started) == 2)
        finally:
            held.go.set()
    assert "<h2>Results" in sighted.result().text
    assert "<h2>Results" not in blind.result().text


def test_a_failure_frees_its_seat_and_is_not_kept():
    work = slow.SlowWork()
    for ask in (work.result, work.result_if_soon):
        for _ in range(slow.SEATS + 1):
            with pytest.raises(ZeroDivisionError):
                ask("key", lambda: 1 / 0)
        assert ask("key", lambda: "done") == "done"


@pytest.mark.parametrize("path", [f"{STUDY}/protocol", f"{STUDY}/protocol/edit"])
def test_a_page_opens_without_its_rates_and_shows_them_when_they_come(quick_lab, url, held, browser, monkeypatch, path):
    monkeypatch.setattr(slow, "PATIENCE_SECONDS", 0)
    with browser.new_context() as profile:
        page = profile.new_page()
        page.goto(f"{accounts.operator_link(quick_lab.context, OPERATOR)}?next={path}")
        expect(page.get_by_text(WORKING)).to_be_visible(timeout=45_000)
        held.go.set()
        expect(page.locator("table.rates")).to_contain_text("taken as typical", timeout=45_000)
        expect(page.get_by_text(WORKING)).to_have_count(0)
        expect(page.locator(".prose")).to_contain_text("simulated studies")


def test_a_long_plan_goes_on_in_the_background_and_its_page_shows_progress(quick_lab, held, monkeypatch):
    monkeypatch.setattr(slow, "PATIENCE_SECONDS", 0.05)
    operator = Site(quick_lab.create()).operator()
    try:
        assert all("<progress" in operator.submit(f"{STUDY}/plan", effect=size).text for size in ("1", "2", "1"))
        assert operator.submit(f"{STUDY}/plan", effect="3").status_code == 503
    finally:
        held.go.set()
    eventually(lambda: "studies with a true effect of 1 " in operator.submit(f"{STUDY}/plan", effect="1").text)
    assert len(held.started) == 2


def test_a_job_says_how_far_it_is_and_is_given_up_once_nobody_asks(monkeypatch):
    job = slow.Job()
    seen = []

    def work():
        for step in tracked(range(4), "Simulating", 4, every=1):
            seen.append(job.share_done)
            if step == 2:
                monkeypatch.setattr(slow, "_FORGOTTEN_AFTER_SECONDS", -1)

    copy_context().run(job.run, work)
    assert seen == [0, 0.25, 0.5]
    assert "given up" in str(job.future.exception())
