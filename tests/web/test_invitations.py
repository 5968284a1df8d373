"""An invitation gives its own experiment, and nothing more."""

from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from monitor.cli import monitor
from monitor.errors import Forbidden
from monitor.protocol import read_protocol
from monitor.services.experiments import channels, lifecycle
from monitor.services.people import accounts, members, tokens
from tests.support import protocol
from tests.support.lab import OPERATOR
from tests.support.site import PASSWORD, Site

ANNA = "anna@example.org"
HERS = "a password of her own"


@pytest.fixture
def site(lab):
    return Site(lab.create(name="second").create(name="first"))


@pytest.fixture
def impostor(site):
    """An owner who has invited Anna to the first experiment, and opened the link in her place."""
    site.member("owner")
    link = site.lab.do(members.invite, ANNA, "owner", actor=actor_of(site, "owner@example.org", PASSWORD))
    visitor = site.nobody()
    assert visitor.submit(urlsplit(link).path, password=PASSWORD).status_code == 302
    return visitor


def actor_of(site, email, password):
    context = site.lab.context
    return accounts.signed_in(context, accounts.sign_in(context, email, password, "127.0.0.1"))


def invitation(site, name, role="analyst", email=ANNA):
    return urlsplit(members.invite(site.lab.context, OPERATOR, name, email, role)).path


def password_link(site):
    return urlsplit(accounts.reset_link(site.lab.context, OPERATOR, ANNA)).path


def sees(visitor):
    return [name for name in ("first", "second") if visitor.get(f"/experiments/{name}/head").status_code == 200]


def signs_in(site, password):
    visitor = site.nobody()
    visitor.submit("/sign-in", email=ANNA, password=password)
    return visitor


def test_whoever_opened_one_invitation_neither_blocks_the_next_nor_gains_by_it(site, impostor):
    path, anna = invitation(site, "second"), site.nobody()
    assert "Join with a new password" in anna.get(path).text
    assert anna.submit(path, password="a slip of the finger").status_code == 403
    assert anna.submit(f"{path}?new", password=HERS).status_code == 302
    assert (sees(anna), sees(signs_in(site, HERS))) == (["second"], ["second"])
    assert (sees(impostor), sees(signs_in(site, PASSWORD))) == (["first"], ["first"])


@pytest.mark.parametrize("query", ["", "?new"])
def test_two_invitations_accepted_with_one_password_share_a_login(site, impostor, query):
    site.nobody().submit(invitation(site, "second") + query, password=PASSWORD)
    assert sees(signs_in(site, PASSWORD)) == ["first", "second"]


def test_a_confined_login_starts_no_experiment_under_the_address(site, impostor):
    assert impostor.submit("/experiments/first/copies", new_name="copy").status_code == 403
    assert impostor.get("/new").status_code == 403
    assert 'href="/new"' not in impostor.get("/").text
    with pytest.raises(Forbidden, match="monitor password"):
        lifecycle.create(site.lab.context, actor_of(site, ANNA, PASSWORD), "hers", read_protocol(protocol()))


def test_the_operators_link_gathers_the_roles_and_ends_the_other_logins(site, impostor):
    site.nobody().submit(invitation(site, "second") + "?new", password="another long password")
    anna = site.nobody()
    anna.submit(password_link(site), password=HERS)
    assert (sees(anna), sees(impostor), sees(signs_in(site, PASSWORD))) == (["first", "second"], [], [])
    assert anna.submit("/experiments/first/copies", new_name="copy").status_code == 200
    site.lab.do(members.set_role, ANNA, None)
    site.lab.verify()


@pytest.mark.parametrize("known_by", ["confirmed address", "membership"])
def test_a_new_password_does_not_replace_a_known_one(site, impostor, known_by):
    if known_by == "confirmed address":
        site.nobody().submit(password_link(site), password=HERS)
    path = invitation(site, "first" if known_by == "membership" else "second")
    assert site.nobody().submit(f"{path}?new", password="another long password").status_code == 403


def test_an_invitation_asks_for_no_password_that_was_never_set(site):
    unused, path, visitor = password_link(site), invitation(site, "first"), site.nobody()
    assert "New password" in visitor.get(path).text
    assert visitor.submit(path, password=PASSWORD).status_code == 302
    assert actor_of(site, ANNA, PASSWORD).confined
    assert site.nobody().get(unused).status_code == 200


@pytest.mark.parametrize(("held", "invited_as"), [("owner", "collector"), ("collector", "owner")])
def test_an_invitation_can_promote_but_never_demotes(site, held, invited_as):
    anna = site.member(held, ANNA)
    assert anna.submit(invitation(site, "first", invited_as), password=PASSWORD).status_code == 302
    assert site.lab.sql("SELECT role FROM membership") == [("owner",)]
    site.lab.verify()


def test_one_login_of_an_address_buys_no_guesses_at_another(site, impostor):
    answers = []
    for guess in range(6):
        new = f"a guess at her password, {guess}"
        answers.append(site.nobody().submit("/sign-in", email=ANNA, password="wrong").status_code)
        old = f"a guess at her password, {guess - 1}" if guess else PASSWORD
        impostor.submit("/password", old=old, password=new)
    assert answers == [403] * 5 + [429]


def test_a_form_still_works_after_signing_in_again(site):
    anna = site.member("owner", ANNA)
    stale = anna.form_token()
    anna.submit("/sign-out")
    anna.submit("/sign-in", email=ANNA, password=PASSWORD)
    reply = anna.open("POST", "/experiments/first/closing", data={"reason": "Done", "csrf_token": stale})
    assert reply.status_code == 200


@pytest.mark.parametrize("origin", ["http://localhost:8001", "https://elsewhere.example", "null"])
def test_a_form_from_another_origin_needs_its_token(site, origin):
    reply = site.operator().open("POST", "/experiments/first/closing", data={"reason": "r"}, headers={"Origin": origin})
    assert (reply.status_code, site.lab.events("closing")) == (400, [])


@pytest.mark.parametrize("database_works", [True, False])
def test_signing_out_needs_neither_a_fresh_form_nor_the_database(site, database_works):
    anna = site.member("owner", ANNA)
    if not database_works:
        site.lab.sql("ALTER TABLE token RENAME TO away")
    assert anna.open("POST", "/sign-out", data={"csrf_token": "stale"}).location == "/sign-in"
    if not database_works:
        site.lab.sql("ALTER TABLE away RENAME TO token")
    assert sees(anna) == []


def channel_names(lab):
    with lab.view() as view:
        return [channel["name"] for channel in view.channels()]


def test_the_operators_link_ends_what_the_other_logins_made_and_says_which(site, impostor, receiver, inbox):
    lab = site.lab
    lab.configure(**inbox.settings)
    false_anna = actor_of(site, ANNA, PASSWORD)
    token = lab.do(tokens.create, "owner", "Laptop", actor=false_anna)
    through_token = lab.do(tokens.create, "collector", actor=tokens.bearer(lab.context, token))
    spare = urlsplit(lab.do(members.invite, "me@home.example", "owner", actor=false_anna)).path
    taken = urlsplit(lab.do(members.invite, "friend@home.example", "owner", actor=false_anna)).path
    site.nobody().submit(taken, password=PASSWORD)
    lab.do(channels.add, "webhook", receiver.url, called="Hook", actor=false_anna)
    lab.do(channels.add, "email", ANNA, called="To Anna herself", actor=false_anna)
    lab.do(channels.add, "email", "lab@example.org", called="The lab's")
    booth = lab.do(tokens.create, "collector", actor=actor_of(site, "owner@example.org", PASSWORD))

    printed = CliRunner().invoke(monitor, f"password {ANNA}", env={"MONITOR_DATABASE_URL": lab.url})
    assert tokens.bearer(lab.context, token)
    anna = site.nobody()
    page = anna.submit(urlsplit(printed.stdout.strip()).path, password=HERS).text

    assert [bool(tokens.bearer(lab.context, one)) for one in (token, through_token, booth)] == [False, False, True]
    assert site.nobody().get(spare).status_code == 404
    assert channel_names(lab) == ["To Anna herself", "The lab's"]
    for words in ("(owner, Laptop)", "for me@home.example", "(Hook)", "friend@home.example"):
        assert words in page
        assert words in printed.stderr
    assert [event.actor for event in lab.events("token") if event.facts["role"] is None] == [ANNA] * 3
    assert sees(anna) == ["first"]
    lab.verify()


def test_replacing_a_confirmed_password_ends_no_token_invitation_or_channel(site, impostor, receiver):
    lab = site.lab
    site.nobody().submit(password_link(site), password=HERS)
    anna = actor_of(site, ANNA, HERS)
    token = lab.do(tokens.create, "owner", actor=anna)
    invited = urlsplit(lab.do(members.invite, "bob@example.org", "analyst", actor=anna)).path
    lab.do(channels.add, "webhook", receiver.url, called="Hook", actor=anna)
    assert site.nobody().submit(password_link(site), password="the one that she forgot").status_code == 302
    assert tokens.bearer(lab.context, token)
    assert (site.nobody().get(invited).status_code, channel_names(lab)) == (200, ["Hook"])
