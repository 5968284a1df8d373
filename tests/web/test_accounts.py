from urllib.parse import urlsplit

import pytest

from monitor import Refusal
from monitor.services.experiments import lifecycle
from monitor.services.people import accounts, members, tokens
from monitor.services.people.access import Actor
from tests.support import protocol
from tests.support.lab import OPERATOR
from tests.support.site import PASSWORD, Site, Visitor


@pytest.fixture
def site(lab):
    return Site(lab.create())


def signs_in(site, password, email="owner@example.org"):
    return site.nobody().submit("/sign-in", email=email, password=password).status_code


def test_the_operators_link_works_once_and_leads_only_to_our_own_pages(site):
    path = urlsplit(accounts.operator_link(site.lab.context, OPERATOR)).path
    assert site.nobody().get(f"{path}?next=//elsewhere.example").location == "/"
    assert site.nobody().get(path).status_code == 404


def test_signing_in_and_out(site):
    visitor = site.member("owner")
    assert (
        signs_in(site, PASSWORD, " Owner@Example.org"),
        signs_in(site, "wrong"),
        signs_in(site, PASSWORD, "who@example.org"),
    ) == (302, 403, 403)
    name = site.app.config["SESSION_COOKIE_NAME"]
    cookie = visitor.client.get_cookie(name)
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    visitor.submit("/sign-out")
    visitor.client.set_cookie(name, cookie.value)  # a copy of the cookie is now worthless
    assert visitor.get("/").status_code == 302


def test_sign_in_is_throttled_and_a_reset_lets_its_owner_back_in(site):
    earlier = site.member("owner")
    assert [signs_in(site, "wrong") for _ in range(11)] == [403] * 10 + [429]
    assert signs_in(site, PASSWORD) == 429
    path = urlsplit(accounts.reset_link(site.lab.context, OPERATOR, "owner@example.org")).path
    assert site.nobody().submit(path, password="short").status_code == 422
    assert site.nobody().submit(path, password="another long password").status_code == 302
    assert (signs_in(site, PASSWORD), signs_in(site, "another long password"), earlier.get("/").status_code) == (
        403,
        302,
        302,
    )


def test_an_invitation_to_an_existing_account_needs_its_password(site):
    site.member("analyst")
    site.lab.create(name="second")
    path = urlsplit(site.lab.do(members.invite, "analyst@example.org", "owner")).path
    assert site.nobody().submit(path, password="a password of my own").status_code == 403
    assert site.nobody().submit(path, password=PASSWORD).status_code == 302
    assert site.nobody().get(path).status_code == 404


def test_no_secret_is_stored_in_the_clear(site):
    token = site.lab.do(tokens.create, "owner")
    site.member("owner")
    stored = str([site.lab.sql(f"SELECT * FROM {table}") for table in ("token", "account", "event", "detail")])
    assert token not in stored
    assert PASSWORD not in stored


def test_a_password_is_stored_as_a_slow_hash(quick_lab, cheap_password_hashes):
    cheap_password_hashes.undo()
    site = Site(quick_lab.create())
    site.member("owner")
    assert quick_lab.sql("SELECT password_hash FROM account")[0][0].startswith("scrypt:32768:8:1$")
    assert signs_in(site, PASSWORD) == 302


def test_revoking_a_token_and_removing_a_member_take_effect_at_once(site):
    program, analyst = site.program("owner"), site.member("analyst")
    site.lab.do(tokens.revoke, 1)
    site.lab.do(members.set_role, "analyst@example.org", None)
    assert (program.get("/api/v1/experiments/study").status_code, analyst.get("/experiments/study").status_code) == (
        401,
        404,
    )
    assert [(event.facts["was"], event.facts["role"]) for event in site.lab.events("member")] == [
        (None, "analyst"),
        ("analyst", None),
    ]
    assert site.lab.verify().waiting == 0


def test_whoever_makes_an_experiment_owns_it_and_cannot_orphan_it(site):
    site.member("collector")
    maker = Actor("collector@example.org", account_id=1)
    site.lab.name = "mine"
    site.lab.do(lifecycle.create, protocol(), actor=maker)
    with pytest.raises(Refusal, match="only owner"):
        site.lab.do(members.set_role, maker.name, "analyst", actor=maker)


def test_a_form_without_its_csrf_token_does_nothing(site):
    reply = site.operator().open("POST", "/experiments/study/closing", data={"reason": "Forged"})
    assert (reply.status_code, site.lab.events("closing")) == (400, [])


def test_hosts_headers_and_cookies_behind_https(quick_lab):
    quick_lab.configure(base_url="https://monitor.example.org")
    visitor = Visitor(Site(quick_lab).app)
    statuses = [
        visitor.get("/sign-in", headers={"Host": host}).status_code
        for host in ("monitor.example.org", "[::1]:80", "rebound.example")
    ]
    assert statuses == [200, 200, 400]
    reply = Visitor(visitor.client.application).get("/sign-in")
    assert "Secure" in reply.headers["Set-Cookie"]
    assert "script-src 'self';" in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cache-Control"] == "no-store"
