"""Every route, as each role and as nobody."""

import pytest

from tests.support import rows
from tests.support.site import Site

EVERYONE = {"nobody", "stranger", "collector", "analyst", "committee", "owner"}
SIGNED_IN = EVERYONE - {"nobody"}
MEMBERS = {"collector", "analyst", "committee", "owner"}
SIGHTED, SENDERS, OWNER = {"analyst", "committee", "owner"}, {"collector", "owner"}, {"owner"}
COMMITTEE, OVERSEERS = {"committee"}, {"committee", "owner"}

ALLOWED = {
    **dict.fromkeys(["static", "pages.plotly", "api.healthz", "api.readyz", "api.specification"], EVERYONE),
    **dict.fromkeys(["accounts.enter", "accounts.sign_in", "accounts.invitation", "accounts.reset"], EVERYONE),
    **dict.fromkeys(
        ["pages.home", "designer.new", "designer.preview", "calculator.page", "calculator.combine"], SIGNED_IN
    ),
    **dict.fromkeys(["api.list_experiments", "api.calculate", "api.combine", "api.prior", "api.plan"], SIGNED_IN),
    **dict.fromkeys(
        ["pages.evidence", "pages.head", "pages.audit", "pages.event", "data.page", "management.page"], MEMBERS
    ),
    **dict.fromkeys(["management.verify", "api.status", "api.events", "api.landmarks", "api.verify"], MEMBERS),
    **dict.fromkeys(
        ["pages.forecast_and_robustness", "pages.protocol", "pages.protocol_file", "pages.report", "pages.export"],
        SIGHTED,
    ),
    **dict.fromkeys(["pages.plan", "pages.probability", "data.participant"], SIGHTED),
    **dict.fromkeys(["api.protocol", "api.forecast", "api.export", "api.report"], SIGHTED),
    **dict.fromkeys(["data.add", "api.send_batch"], SENDERS),
    **dict.fromkeys(["designer.edit", "data.correct", "data.exclude", "data.withdraw", "data.erase"], OWNER),
    **dict.fromkeys(
        [f"management.{name}" for name in ("add_channel", "test_channel", "remove_channel", "unblind")], OVERSEERS
    ),
    **dict.fromkeys(["committee.page", "committee.report", "api.interim_report"], MEMBERS),
    **dict.fromkeys(["committee.choose", "api.choose"], COMMITTEE),
    "api.unblind": OVERSEERS,
    **dict.fromkeys(
        [f"management.{name}" for name in ("invite", "set_role", "create_token", "copy", "reopen", "close")], OWNER
    ),
    "management.revoke_token": OVERSEERS,
    **dict.fromkeys(
        [f"api.{name}" for name in ("amend", "correct", "exclude", "withdraw", "erase", "reopen", "close")],
        OWNER,
    ),
    **dict.fromkeys(["accounts.change_password", "accounts.sign_out"], SIGNED_IN),
}
FORM = {
    "id": "p-1",
    "column": "x",
    "value": "1",
    "reason": "r",
    "sure": "on",
    "way": "paste",
    "pasted": "id,x\nq,1",
    "kind": "slack",
    "target": "x",
    "batch": "99",
    "choice": "continue",
    "report": "99",
}
FORM |= {
    "email": "analyst@example.org",
    "role": "analyst",
    "label": "",
    "new_name": "copied",
    "password": "x",
    "old": "x",
}
BODIES = {
    "api.send_batch": rows(50, 51),
    "api.amend": {"protocol": {"data": {"id": "id"}, "hypotheses": [{"test": "one-sample", "outcome": "x"}]}},
    "api.correct": {"id": "p-2", "values": {"x": 1}, "reason": "r"},
    "api.exclude": {"id": "p-2", "reason": "r"},
    "api.erase": {"id": "p-2", "reason": "r"},
    "api.withdraw": {"batch": 99, "reason": "r"},
    "api.verify": {},
    "api.choose": {"choice": "continue", "reason": "r", "report": 99},
}


def is_barred(reply):
    """Turned away for who they are, and not for what they sent."""
    if reply.status_code == 302:
        return reply.location.startswith("/sign-in?") or (
            reply.location == "/sign-in" and reply.request.path != "/sign-out"
        )
    refused = reply.status_code == 403 and "do not match" not in reply.text
    return refused or reply.status_code == 401 or (reply.status_code == 404 and "There is no experiment" in reply.text)


@pytest.mark.parametrize("who", sorted(EVERYONE))
def test_every_route_admits_just_those_it_should(quick_lab, who):
    site = Site(quick_lab.create(name="other"))
    browsers, programs = (
        {"nobody": site.nobody(), "stranger": site.member("owner", "stranger@example.org")},
        {"stranger": site.program("owner")},
    )
    quick_lab.create().send(rows(0, 10))
    quick_lab.work()
    browser = browsers.get(who) or site.member(who)
    program = site.nobody() if who == "nobody" else programs.get(who) or site.program(who)

    rules = list(site.app.url_map.iter_rules())
    assert {rule.endpoint for rule in rules} == set(ALLOWED), "a route has no entry in ALLOWED"
    for rule in sorted(rules, key=lambda rule: list(ALLOWED).index(rule.endpoint)):
        path = rule.build(
            {"name": "study", "number": 1, "secret": "none", "filename": "icon.svg"}, append_unknown=False
        )[1]
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
            if rule.endpoint.startswith("api."):
                reply = program.open(method, path, json=BODIES.get(rule.endpoint, {"reason": "r"}))
            else:
                reply = browser.get(path) if method == "GET" else browser.submit(path, **FORM)
            expected = who in ALLOWED[rule.endpoint]
            if rule.endpoint != "accounts.sign_out" or who != "nobody":
                assert is_barred(reply) != expected, (method, path, reply.status_code)
            assert reply.status_code != 500, (method, path)


def test_a_cookie_opens_no_api_and_a_token_no_page(quick_lab):
    site = Site(quick_lab.create())
    assert site.operator().get("/api/v1/experiments/study").status_code == 401
    assert site.program("owner").get("/experiments/study").status_code == 302
