import base64
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks
import trustme
from aiosmtpd.smtp import AuthResult

from monitor import Refusal
from monitor.alerts import TRANSPORTS, http
from monitor.alerts.base import Undelivered
from monitor.scheduler import Scheduler
from monitor.services.experiments import channels
from monitor.services.pipeline import deliveries
from tests.support import eventually, protocol, rows
from tests.support.receivers import Inbox, Receiver

HOSTILE = "A <b>&</b> <!channel> [x](y) =?utf-8?q?z?=\r\nBcc: thief@example.org"


def fall_due(lab):
    lab.sql("UPDATE outbox SET due_at = '2001-01-01 00:00:00' WHERE due_at IS NOT NULL")


def log(lab):
    with lab.view() as view:
        return view.deliveries()


@pytest.fixture
def channel(quick_lab, receiver, inbox):
    """Adds a channel of any kind, and gives a function that returns the text of what it has received."""

    def add(kind):
        quick_lab.configure(**inbox.settings)
        quick_lab.do(channels.add, kind, "lab@example.org" if kind == "email" else receiver.url, evidence=True)
        if kind == "email":
            return lambda: [f"{m['Subject']} {m.get_body('plain').get_content()}" for m in inbox.messages]
        return lambda: [json.dumps(call.json, ensure_ascii=False) for call in receiver.calls]

    return add


@pytest.mark.parametrize("kind", TRANSPORTS)
class TestEveryTransport:
    def test_a_decision_says_what_happened_what_to_do_where_and_the_chain_head(self, quick_lab, channel, kind):
        quick_lab.create()
        received = channel(kind)
        quick_lab.send(rows(0, 25))
        quick_lab.send(rows(25, 30))
        quick_lab.work()
        [text], [decision] = received(), quick_lab.events("decision")
        for words in (
            "extreme evidence for an effect",
            "n = 25",
            "Stop enrolling",
            "/experiments/study",
            f"{decision.number}:{decision.hash}",
        ):
            assert words in text
        assert quick_lab.events("alert")[0].facts["delivered"]

    def test_a_blind_experiment_says_only_stop(self, quick_lab, channel, kind):
        quick_lab.create(protocol(top={"blind": ["owner"]}))
        received = channel(kind)
        quick_lab.send(rows(0, 25))
        quick_lab.work()
        [text] = received()
        assert "Stop collecting" in text
        assert not any(word in text for word in ("h1", "evidence", "BF", "log_bf10"))

    def test_a_failure_is_tried_again_later(self, quick_lab, channel, kind, receiver, inbox):
        quick_lab.create()
        channel(kind)
        receiver.script, inbox.script = [500], ["451 Later"]
        quick_lab.send(rows(0, 25))
        quick_lab.work()
        assert log(quick_lab)[0]["status"] == "waiting"
        fall_due(quick_lab)
        quick_lab.work()
        assert [(one["status"], one["attempts"]) for one in log(quick_lab)] == [("delivered", 2)]

    def test_the_test_button_tells_the_outcome(self, quick_lab, channel, kind, receiver, inbox):
        quick_lab.create()
        received = channel(kind)
        quick_lab.do(channels.send_test, 1)
        assert "This channel works" in received()[0]
        receiver.script, inbox.script = [404], ["554 No"]
        with pytest.raises(Refusal, match=r"did not arrive.*(404|554)"):
            quick_lab.do(channels.send_test, 1)

    def test_a_target_that_makes_no_sense_is_refused(self, quick_lab, kind):
        for target in ("", "file:///etc/passwd", "a@example.org\nBcc: b@example.org"):
            with pytest.raises(Refusal, match="is not"):
                quick_lab.create(name=f"s{len(target)}").do(channels.add, kind, target)


def test_webhooks_are_signed_and_keep_their_id_across_attempts(lab, receiver, caplog):
    secret = lab.create().do(channels.add, "webhook", receiver.url).secret
    receiver.script = [(429, {"Retry-After": "7200"}), (307, {"Location": "/elsewhere"})]
    lab.send(rows(0, 25))
    lab.work()
    assert datetime.fromisoformat(log(lab)[0]["due_at"]) > datetime.now(UTC) + timedelta(minutes=119)
    for _ in range(2):
        fall_due(lab)
        lab.work()
    assert [call.path for call in receiver.calls] == ["/hook/s3cret-path"] * 3
    assert len({(call.headers["webhook-id"], call.body) for call in receiver.calls}) == 1
    payload = standardwebhooks.Webhook(secret).verify(receiver.calls[-1].body, receiver.calls[-1].headers)
    assert (payload["data"]["experiment"], payload["data"]["verdicts"]) == ("study", {"main": "h1"})
    assert "s3cret" not in caplog.text + str(lab.events()) + str(log(lab))


def test_gone_ends_it_and_other_failures_back_off_for_days(quick_lab):
    with Receiver() as gone, Receiver() as broken:
        gone.script, broken.script = [410], [500] * 99
        for receiver in (gone, broken):
            (quick_lab if receiver is broken else quick_lab.create()).do(channels.add, "webhook", receiver.url)
        quick_lab.send(rows(0, 25))
        for _ in range(len(deliveries.WAITS) + 3):
            quick_lab.work()
            fall_due(quick_lab)
    assert (len(gone.calls), len(broken.calls)) == (1, len(deliveries.WAITS) + 1)
    assert [event.facts["delivered"] for event in quick_lab.events("alert")] == [False, False]
    assert sum(deliveries.WAITS) > 6 * 86400


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_receiver_that_stalls_holds_up_no_other_and_gets_its_alert_in_the_end(lab, receiver, fault, monkeypatch):
    monkeypatch.setattr(http, "ANSWER_SECONDS", 1.5)
    with Receiver() as stalling:
        stalling.script = [fault]
        lab.create().do(channels.add, "webhook", stalling.url)
        lab.do(channels.add, "webhook", receiver.url)
        lab.send(rows(0, 25))
        scheduler = Scheduler(lab.context)
        scheduler.start()
        try:
            eventually(lambda: len(lab.events("alert")) == 2)
        finally:
            scheduler.stop()
    assert [event.facts["channel"] for event in lab.events("alert")] == [2, 1]
    assert len(stalling.calls) == 2


@pytest.mark.parametrize(
    ("address", "public"),
    [
        ("8.8.8.8", True),
        ("2606:4700::1", True),
        *(
            (a, False)
            for a in (
                "127.0.0.2",
                "10.0.0.1",
                "169.254.0.1",
                "100.64.0.1",
                "0.0.0.0",
                "224.0.0.1",
                "::1",
                "fd00::1",
                "::ffff:10.0.0.1",
                "64:ff9b::a00:1",
                "2002:a00:1::",
            )
        ),
    ],
)
def test_which_addresses_count_as_public(address, public):
    assert http.is_public(address) == public  # arithmetic only: nothing is contacted


def test_a_private_address_is_refused_when_added_and_again_when_sending(quick_lab, receiver):
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    quick_lab.configure(webhook_allow_hosts="")
    for host in ("127.0.0.1", "localhost", "2130706433"):
        with pytest.raises(Refusal, match="MONITOR_WEBHOOK_ALLOW_HOSTS"):
            quick_lab.do(channels.add, "slack", receiver.url.replace("127.0.0.1", host) + "2")
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    assert (receiver.calls, "private address" in log(quick_lab)[0]["error"]) == ([], True)


@pytest.fixture
def certified(tmp_path, monkeypatch):
    """A server's TLS context, and a function that makes this process trust it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def trust():
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        http._tls.cache_clear()

    yield context, trust
    http._tls.cache_clear()


def test_https_certificates_are_verified(quick_lab, certified):
    context, trust = certified
    with Receiver(tls=context) as receiver:
        with pytest.raises(Undelivered, match="certificate"):
            http.post(receiver.url, b"{}", {}, quick_lab.context.settings)
        trust()
        http.post(receiver.url, b"{}", {}, quick_lab.context.settings)
    assert len(receiver.calls) == 1


@pytest.mark.parametrize(
    ("reply", "status"),
    [("550 5.1.1 User unknown", "failed"), ("553 5.7.1 Sender address rejected", "waiting"), ("450 Later", "waiting")],
)
def test_mail_is_given_up_only_for_a_mailbox_that_does_not_exist(quick_lab, inbox, reply, status):
    quick_lab.configure(**inbox.settings)
    quick_lab.create().do(channels.add, "email", "lab@example.org")
    inbox.refusals.append(reply)
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    assert quick_lab.sql("SELECT status FROM outbox") == [(status,)]


def test_a_fault_in_a_transport_backs_off_and_shows_without_its_message(quick_lab, receiver, monkeypatch):
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    monkeypatch.setattr("monitor.alerts.webhook.post", lambda target, *_: {}[target])
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    assert quick_lab.sql("SELECT status, error FROM outbox") == [("waiting", "Sending failed (KeyError).")]


def test_a_password_in_a_url_is_sent_as_written_or_refused_at_once(quick_lab, receiver, inbox):
    quick_lab.create().do(channels.add, "webhook", receiver.url.replace("//", "//lab:%E2%82%AC@"))
    quick_lab.do(channels.send_test, 1)
    assert base64.b64decode(receiver.calls[0].headers["authorization"].split()[1]).decode() == "lab:€"
    quick_lab.configure(**inbox.settings | {"smtp_url": "smtp://lab:p%C3%A4ss@127.0.0.1"})
    with pytest.raises(Refusal, match="ASCII"):
        quick_lab.do(channels.add, "email", "lab@example.org")


def test_https_to_a_plain_port_is_not_blamed_on_a_certificate(quick_lab, receiver):
    quick_lab.create().do(channels.add, "webhook", receiver.url.replace("http:", "https:"))
    with pytest.raises(Refusal, match="scheme and port"):
        quick_lab.do(channels.send_test, 1)


@pytest.mark.parametrize(("scheme", "this_machine"), [("smtp", ()), ("smtps", ()), ("smtp", ("127.0.0.1",))])
def test_mail_certificates_are_verified_before_the_password_is_sent(
    quick_lab, certified, scheme, this_machine, monkeypatch
):
    monkeypatch.setattr("monitor.alerts.mail._THIS_MACHINE", this_machine)
    (context, trust), logins = certified, []

    def authenticator(server, session, envelope, mechanism, data):
        logins.append(data.password)
        return AuthResult(success=True)

    tls = {"tls_context": context} if scheme == "smtp" else {"ssl_context": context, "auth_require_tls": False}
    with Inbox(authenticator=authenticator, **tls) as inbox:
        quick_lab.configure(**inbox.settings | {"smtp_url": f"{scheme}://lab:p%40ss@127.0.0.1:{inbox.controller.port}"})
        quick_lab.create().do(channels.add, "email", "lab@example.org")
        with pytest.raises(Refusal, match="certificate"):
            quick_lab.do(channels.send_test, 1)
        trust()
        quick_lab.do(channels.send_test, 1)
    assert (logins, len(inbox.messages)) == ([b"p@ss"], 1)


def test_mail_to_another_machine_needs_tls_unless_it_is_turned_off(quick_lab, inbox, monkeypatch):
    monkeypatch.setattr("monitor.alerts.mail._THIS_MACHINE", ())
    quick_lab.configure(**inbox.settings)
    quick_lab.create().do(channels.add, "email", "lab@example.org")
    with pytest.raises(Refusal, match="no TLS"):
        quick_lab.do(channels.send_test, 1)
    quick_lab.configure(smtp_url=inbox.settings["smtp_url"] + "?tls=off")
    quick_lab.do(channels.send_test, 1)


def test_mail_without_a_server_is_refused_when_added(quick_lab):
    with pytest.raises(Refusal, match="MONITOR_SMTP_URL"):
        quick_lab.create().do(channels.add, "email", "lab@example.org")


def test_a_title_stays_text_in_mail_and_chat(quick_lab, receiver, inbox):
    quick_lab.configure(**inbox.settings)
    quick_lab.create(protocol(top={"title": HOSTILE}))
    for number, (kind, target) in enumerate(
        {"email": "lab@example.org", "slack": receiver.url, "teams": receiver.url + "2"}.items(), 1
    ):
        quick_lab.do(channels.add, kind, target)
        quick_lab.do(channels.send_test, number)
    [mail], (slack, teams) = inbox.messages, receiver.calls
    assert (mail["Bcc"], "utf-8?q?z" in mail["Subject"]) == (None, True)
    assert "<b>" not in mail.get_body("html").get_content()
    assert b"<!channel>" not in slack.body
    card = teams.json["attachments"][0]["content"]
    assert {run["type"] for block in card["body"] for run in block["inlines"]} == {"TextRun"}


def test_only_a_refusal_that_nobody_saw_is_alerted_and_not_over_and_over(lab, receiver):
    lab.create().do(channels.add, "webhook", receiver.url)
    for unattended, expected in ((False, 0), (True, 1), (True, 1)):
        with pytest.raises(Refusal):
            lab.send("id,x\na,tall\n", unattended=unattended)
        lab.work()
        assert [call.json["type"] for call in receiver.calls] == ["batch.refused"] * expected


def test_silence_is_alerted_once_per_spell_on_the_channels_that_asked(lab, receiver):
    lab.create().do(channels.add, "webhook", receiver.url, 3)
    lab.do(channels.add, "webhook", receiver.url + "-other")
    for days, expected in ((2, 0), (4, 1), (4, 1)):
        lab.sql(
            "UPDATE experiment SET last_data_at = :then",
            then=f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d %H:%M:%S}",
        )
        lab.work()
        assert [call.json["type"] for call in receiver.calls] == ["experiment.silent"] * expected


def test_a_removed_channel_gets_nothing_more(quick_lab, receiver):
    receiver.script = [500]
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    quick_lab.do(channels.remove, 1)
    fall_due(quick_lab)
    quick_lab.work()
    assert (len(receiver.calls), log(quick_lab)[0]["status"], quick_lab.verify().recomputed) == (1, "cancelled", 1)
