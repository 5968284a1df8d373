"""Someone who is removed or demoted keeps no way back."""

from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from monitor.cli import monitor
from monitor.services.experiments import channels
from monitor.services.people import accounts, members, tokens
from monitor.services.record.integrity import Mismatch
from tests.support import rows
from tests.support.site import PASSWORD, Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

ANNA = "anna@example.org"


@pytest.fixture
def site(lab, inbox):
    lab.configure(**inbox.settings)
    return Site(lab.create())


@pytest.fixture
def anna(site):
    """An owner, as the actor that she is once she has signed in."""
    site.member("owner", ANNA)
    context = site.lab.context
    return accounts.signed_in(context, accounts.sign_in(context, ANNA, PASSWORD, "127.0.0.1"))


def opens(site, link):
    return site.nobody().get(urlsplit(link).path).status_code == 200


def channel_names(lab):
    with lab.view() as view:
        return [channel["name"] for channel in view.channels()]


def test_removal_ends_spare_invitations_tokens_and_mail_and_says_so(site, anna, inbox):
    lab = site.lab
    spare = lab.do(members.invite, "Anna+2@example.org", "analyst")
    for_herself = lab.do(members.invite, "private@example.net", "owner", actor=anna)
    for_another = lab.do(members.invite, "bob@example.org", "owner")
    hers = lab.do(tokens.create, "analyst", "Laptop", actor=anna)
    booth = lab.do(tokens.create, "collector")
    lab.do(channels.add, "email", "ANNA@example.org")
    inbox.script = ["451 Later"]
    lab.send(rows(0, 25))
    lab.work()

    notes = " ".join(lab.do(members.set_role, ANNA, None))

    assert [opens(site, link) for link in (spare, for_herself, for_another)] == [False, False, True]
    assert [bool(tokens.bearer(lab.context, secret)) for secret in (hers, booth)] == [False, True]
    assert (channel_names(lab), lab.sql("SELECT status FROM outbox")) == ([], [("cancelled",)])
    for words in ("anna+2@example.org", "private@example.net", "Laptop", "ANNA@example.org", "nobody will be told"):
        assert words in notes
    lab.verify()


@pytest.mark.parametrize(
    ("role", "tokens_left", "channels_left"),
    [
        ("owner", ["owner", "analyst", "collector"], ["hers", "evidence", "stop", "bob's", "operator's"]),
        ("analyst", ["analyst"], ["evidence", "stop", "bob's", "operator's"]),
        ("collector", ["collector"], ["stop", "bob's", "operator's"]),
        (None, [], ["bob's", "operator's"]),
    ],
)
def test_only_what_is_beyond_the_new_role_ends(site, anna, receiver, role, tokens_left, channels_left):
    lab = site.lab
    site.member("analyst", "bob@example.org")
    secrets = {made: lab.do(tokens.create, made, actor=anna) for made in ("owner", "analyst", "collector")}
    lab.do(channels.add, "email", ANNA, called="hers")
    lab.do(channels.add, "webhook", receiver.url, called="evidence", actor=anna)
    lab.do(channels.add, "email", "private@example.net", called="stop", actor=anna)
    lab.do(channels.add, "email", "bob@example.org", called="bob's", actor=anna)
    lab.do(channels.add, "slack", receiver.url + "2", called="operator's")
    lab.do(members.set_role, ANNA, role)
    assert [made for made, secret in secrets.items() if tokens.bearer(lab.context, secret)] == tokens_left
    assert channel_names(lab) == channels_left
    lab.verify()


def test_what_their_tokens_made_ends_too(site, anna):
    lab = site.lab
    first = tokens.bearer(lab.context, lab.do(tokens.create, "owner", "Script", actor=anna))
    second = tokens.bearer(lab.context, lab.do(tokens.create, "owner", actor=first))
    link = lab.do(members.invite, "private@example.net", "owner", actor=second)
    lab.do(tokens.revoke, lab.events("token")[1].facts["token"], actor=anna)
    lab.do(members.set_role, ANNA, None)
    assert not opens(site, link)


def test_the_page_and_the_command_say_what_ended_and_whom_they_invited(site, anna):
    lab = site.lab
    site.nobody().submit(
        urlsplit(lab.do(members.invite, "bob@example.org", "owner", actor=anna)).path, password=PASSWORD
    )
    lab.do(tokens.create, "owner", "Laptop", actor=anna)
    lab.do(tokens.create, "analyst", "Notebook", actor=anna)
    page = site.operator().submit("/experiments/study/members", email=ANNA, role="analyst").text
    assert "(owner, Laptop)" in page
    assert "keep their roles: bob@example.org" in page
    done = CliRunner().invoke(monitor, f"member set study {ANNA} --role none", env={"MONITOR_DATABASE_URL": lab.url})
    assert "(analyst, Notebook)" in done.output


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE channel SET evidence = true",
        "UPDATE channel SET name = 'Another'",
        "UPDATE account SET confirmed = false",
        "INSERT INTO account VALUES (9, 'anna@example.org', 'x', false);UPDATE membership SET account_id = 9",
        "UPDATE token SET label = 'bob@example.org' WHERE kind = 'invitation' AND role = 'collector'",
    ],
)
def test_verify_catches_a_change_to_who_is_told_or_let_in(site, anna, statement):
    site.lab.do(channels.add, "email", "lab@example.org")
    site.lab.do(members.invite, "carl@example.org", "collector")
    site.lab.verify()
    site.lab.tamper(statement)
    with pytest.raises(Mismatch):
        site.lab.verify()


@pytest.mark.parametrize(
    ("member", "address"), [("col@uni.example", "col+x@UNI.example"), ("col+x@uni.example", "Col@uni.example")]
)
@pytest.mark.parametrize("role", ["collector", None])
def test_mail_to_another_member_is_kept_whatever_its_capitals_and_tags(site, anna, member, address, role):
    site.member("collector", member)
    site.lab.do(channels.add, "email", address, called="a colleague's", evidence=True, actor=anna)
    site.lab.do(members.set_role, ANNA, role)
    assert channel_names(site.lab) == ["a colleague's"]
