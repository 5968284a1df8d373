"""Receivers that are slow, refuse, or are gone."""

import asyncio
import base64
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from aiosmtpd.smtp import AuthResult

from monitor import Refusal, scheduler
from monitor.services.experiments import channels, erasure
from monitor.services.pipeline import deliveries
from monitor.services.reading.overview import overview
from tests.support import eventually, protocol, rows
from tests.support.lab import OPERATOR
from tests.support.receivers import Inbox
from tests.support.site import Site

MANAGE = "/experiments/study/manage"


class SlowInbox(Inbox):
    """Keeps a message at once, and says so only when `answer` is set."""

    def __init__(self):
        super().__init__()
        self.answer = threading.Event()

    async def handle_DATA(self, server, session, envelope):
        reply = await super().handle_DATA(server, session, envelope)
        while not self.answer.is_set():
            await asyncio.sleep(0.02)
        return reply


@contextmanager
def slow_mail(lab):
    with SlowInbox() as inbox:
        lab.configure(lease_seconds=1, **inbox.settings)
        lab.create().do(channels.add, "email", "lab@example.org")
        try:
            yield inbox
        finally:
            inbox.answer.set()


@contextmanager
def running(lab):
    worker = scheduler.Scheduler(lab.context)
    worker.start()
    try:
        yield
    finally:
        worker.stop()


def outcomes(lab):
    return [tuple(row) for row in lab.sql("SELECT status, attempts FROM outbox ORDER BY event, channel_id")]


def errors(lab):
    with lab.view() as view:
        return [delivery["error"] for delivery in view.deliveries()]


@pytest.mark.parametrize("sender", ["worker --once", "test"])
def test_a_mail_server_that_takes_longer_than_the_lease_gets_one_copy(lab, sender):
    with ThreadPoolExecutor() as pool, slow_mail(lab) as inbox:
        if sender == "test":
            sending = pool.submit(lab.do, channels.send_test, 1)
        else:
            lab.send(rows(0, 25))
            sending = pool.submit(lab.work)
        eventually(lambda: inbox.messages)
        lease_ends = set()

        def outlasted_two_leases():
            assert outcomes(lab) == [("waiting", 1)]
            assert not sending.done()
            lease_ends.update(lab.sql("SELECT due_at FROM outbox"))
            return len(lease_ends) > 8

        eventually(outlasted_two_leases)
        inbox.answer.set()
        sending.result()
    assert (len(inbox.messages), outcomes(lab)) == (1, [("delivered", 1)])


def test_mail_waits_five_minutes_for_each_step_and_ten_after_the_message(quick_lab, inbox, monkeypatch):
    waits = []
    read = socket.SocketIO.readinto

    def note_the_wait(stream, buffer):
        waits.append(stream._sock.gettimeout())
        return read(stream, buffer)

    quick_lab.configure(**inbox.settings)
    quick_lab.create().do(channels.add, "email", "lab@example.org")
    monkeypatch.setattr(socket.SocketIO, "readinto", note_the_wait)
    quick_lab.do(channels.send_test, 1)
    *steps, after_message, _goodbye = waits
    assert (set(steps), after_message) == ({300}, 600)


def test_stopping_leaves_an_unanswered_mail_for_the_next_start(quick_lab, monkeypatch):
    monkeypatch.setattr(scheduler, "GRACE_SECONDS", 0.1)
    with slow_mail(quick_lab) as inbox:
        quick_lab.send(rows(0, 25))
        with running(quick_lab):
            eventually(lambda: inbox.messages)
        assert outcomes(quick_lab) == [("waiting", 1)]
        eventually(lambda: deliveries.due(quick_lab.context))


def test_a_silent_mail_server_holds_up_no_webhook(quick_lab, receiver):
    with slow_mail(quick_lab) as inbox:
        quick_lab.configure(lease_seconds=20)
        for number in range(35):
            quick_lab.do(channels.add, "email", f"lab{number}@example.org")
        quick_lab.do(channels.add, "webhook", receiver.url)
        quick_lab.send(rows(0, 25))
        with running(quick_lab):
            try:
                eventually(lambda: receiver.calls)
                assert errors(quick_lab) == [None] * 37
            finally:
                inbox.answer.set()


def test_the_test_button_lets_its_thread_go_and_the_outcome_follows(quick_lab, monkeypatch):
    monkeypatch.setattr("monitor.web.pages.management._TEST_WAIT_SECONDS", 0.1)
    with slow_mail(quick_lab) as inbox:
        quick_lab.configure(lease_seconds=20)
        owner = Site(quick_lab).operator()
        assert "not answered yet" in owner.submit("/experiments/study/channels/1/test").text
        assert owner.submit("/experiments/study/channels/1/test").status_code == 409
        inbox.answer.set()
        eventually(lambda: outcomes(quick_lab) == [("delivered", 1)])
    assert len(inbox.messages) == 1


@pytest.fixture
def host_with_addresses(quick_lab, receiver, monkeypatch):
    """Give a function that adds a webhook to a host whose addresses lead to the given ports on loopback."""
    resolve = socket.getaddrinfo

    def add(*ports):
        port_of = {f"127.0.0.{number}": port for number, port in enumerate(ports, 1)}

        def look_up(host, *_, **__):
            if host == "hooks.test":
                return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in port_of]
            return resolve("127.0.0.1", port_of[host], type=socket.SOCK_STREAM)

        monkeypatch.setattr(socket, "getaddrinfo", look_up)
        quick_lab.configure(webhook_allow_hosts="hooks.test")
        quick_lab.create().do(channels.add, "webhook", "http://hooks.test/hook")

    return add


def test_a_host_with_three_addresses_that_takes_the_alert_and_hangs_up_gets_one_copy(
    quick_lab, receiver, host_with_addresses
):
    host_with_addresses(*[receiver.server.server_port] * 3)
    receiver.script = ["drop"] * 3
    with pytest.raises(Refusal, match="No answer"):
        quick_lab.do(channels.send_test, 1)
    assert len(receiver.calls) == 1


def test_addresses_that_do_not_connect_are_passed_over(quick_lab, receiver, host_with_addresses):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        closed = not_listening.getsockname()[1]
        host_with_addresses(closed, closed, receiver.server.server_port, closed)
        quick_lab.do(channels.send_test, 1)
    assert len(receiver.calls) == 1


@pytest.mark.parametrize("step", ["refusals", "script"])
def test_a_mail_servers_refusal_is_shown_in_its_own_words(quick_lab, inbox, step):
    quick_lab.configure(**inbox.settings)
    quick_lab.create().do(channels.add, "email", "lab@example.org")
    getattr(inbox, step).append("550-5.7.60 Client may not\r\n550 send as this sender")
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    assert "5.7.60 Client may not send as this sender" in errors(quick_lab)[0]


def test_a_refused_sign_in_is_shown_without_the_password(quick_lab):
    def refuse(server, session, envelope, mechanism, data):
        quoted = f"{data.password.decode()} or {base64.b64encode(data.password).decode()}"
        return AuthResult(success=False, handled=False, message=f"535 5.7.139 Sign-in is disabled: {quoted}")

    with Inbox(authenticator=refuse, auth_require_tls=False) as inbox:
        quick_lab.configure(**inbox.settings | {"smtp_url": f"smtp://lab:p%40ss@127.0.0.1:{inbox.controller.port}"})
        quick_lab.create().do(channels.add, "email", "lab@example.org")
        with pytest.raises(Refusal, match=r"Sign-in is disabled: \[hidden\] or \[hidden\]"):
            quick_lab.do(channels.send_test, 1)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (b"no_service", "no_service"),
        (b"<html><h1>Cannot POST</h1>\n/hook/s3cret-path?sig=k%2Fey</html>", "Cannot POST /[hidden]?[hidden]"),
        (rb'{"path": "\/hook\/S3CRET-PATH"}', r'{"path": "\/hook\/[hidden]"}'),
        (b"See https://example.org/help for lab:pw, bGFiOnB3", "See [hidden] for [hidden], [hidden]"),
        (b"\x1b[2Ja\x00b\xe2\x80\xaec\xff", "[2Jabc\ufffd"),
        (b"word " * 100_000, ("word " * 60)[:299] + "…"),
        (b"cut" + b" " * 4088 + b"s3cret-path", "cut"),
    ],
    ids=["plain", "page", "json", "url and password", "unprintable", "long", "cut in a credential"],
)
def test_a_receivers_refusal_is_shown_short_printable_and_without_credentials(quick_lab, receiver, said, shown):
    quick_lab.create().do(channels.add, "slack", receiver.url.replace("//", "//lab:pw@") + "?sig=k%2Fey")
    receiver.script = [404]
    receiver.says = lambda call: said
    with pytest.raises(Refusal) as refusal:
        quick_lab.do(channels.send_test, 1)
    assert errors(quick_lab) == [f"The receiver answered 404. It said: “{shown}”"]
    assert errors(quick_lab)[0] in str(refusal.value)


def refuse_and_quote_the_evidence(lab, receiver):
    lab.create().do(channels.add, "webhook", receiver.url)
    receiver.script = [400]
    receiver.says = lambda call: f"Cannot parse {call.json['data']['subject']}".encode()
    lab.send(rows(0, 25))
    lab.work()


def test_evidence_that_a_receiver_quotes_reaches_neither_the_blind_nor_the_log(quick_lab, receiver, caplog):
    refuse_and_quote_the_evidence(quick_lab, receiver)
    site = Site(quick_lab)
    owner = site.member("owner")
    assert "Cannot parse Stop: extreme evidence" in owner.get(MANAGE).text
    page = site.member("collector").get(MANAGE).text
    assert "answered 400" in page
    assert "extreme" not in page + caplog.text


def test_evidence_that_a_receiver_quotes_goes_with_an_erasure(quick_lab, receiver):
    refuse_and_quote_the_evidence(quick_lab, receiver)
    quick_lab.do(erasure.erase, "p-3", "They asked.")
    assert quick_lab.sql("SELECT reply FROM outbox WHERE attempts > 0") == [(None,)]


def test_a_blind_owner_reads_the_reply_to_a_test_and_to_nothing_else(quick_lab, receiver):
    quick_lab.create(protocol(top={"blind": ["owner"]})).do(channels.add, "webhook", receiver.url)
    receiver.script = [400, 400]
    receiver.says = lambda call: f"Cannot parse {call.json['type']}".encode()
    owner = Site(quick_lab).member("owner")
    owner.submit("/experiments/study/channels/1/test")
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    page = owner.get(MANAGE).text
    assert "Cannot parse channel.test" in page
    assert "Cannot parse experiment.stopped" not in page


def test_a_channel_that_answers_410_is_switched_off_and_owners_see_why(lab, receiver):
    def flagged():
        [(_, status)] = overview(lab.context, OPERATOR)
        return status["alert_failing"]

    lab.create().do(channels.add, "webhook", receiver.url)
    receiver.script = [410]
    with pytest.raises(Refusal, match="switched off"):
        lab.do(channels.send_test, 1)
    lab.send(rows(0, 25))
    lab.work()
    assert len(receiver.calls) == 1
    assert lab.verify().recomputed == 1
    owner = Site(lab).operator()
    assert "so the channel was switched off" in owner.get(MANAGE).text
    assert "Channel 1 was switched off, because" in owner.get("/experiments/study/audit").text
    assert flagged()
    lab.do(channels.add, "webhook", receiver.url)
    lab.do(channels.send_test, 2)
    assert not flagged()
