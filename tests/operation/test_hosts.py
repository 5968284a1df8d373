"""The machines and networks that labs have: proxies, private authorities, poolers and low limits."""

import os
import socket
import ssl
import threading
from contextlib import contextmanager

import pytest
import trustme
from click.testing import CliRunner
from werkzeug.serving import make_server

from monitor import Client, Refusal
from monitor.alerts import http
from monitor.cli import monitor, watch_server
from monitor.services.experiments import channels, erasure
from monitor.services.operations import backups
from monitor.services.people import tokens
from monitor.web import create_app
from tests.support import rows
from tests.support.lab import OPERATOR, Lab, file
from tests.support.proxy import Proxy
from tests.support.receivers import Inbox, Receiver

HOST = "monitor.test"


@pytest.fixture(autouse=True)
def own_network(monkeypatch):
    """No proxy of the machine's applies, and the made-up host is this machine."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest, **more: resolve("127.0.0.1" if host == HOST else host, *rest, **more)
    )


@pytest.fixture
def certificates(tmp_path, monkeypatch):
    """Give a server's TLS context from each of three authorities: the system's, SSL_CERT_FILE's, and an unknown one."""
    contexts = {}
    for name in ("public", "private", "unknown"):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / f"{name}.pem")
        contexts[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1", HOST).configure_cert(contexts[name])
    paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(tmp_path / "public.pem"))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "private.pem"))
    http._tls.cache_clear()
    yield contexts
    http._tls.cache_clear()


@contextmanager
def serving(lab, tls=None):
    """Give the port of a server for a new experiment, and a collector's token."""
    server = make_server("127.0.0.1", 0, create_app(lab.create().context, HOST), threaded=True, ssl_context=tls)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield server.port, lab.do(tokens.create, "collector")
    finally:
        server.shutdown()


@pytest.mark.parametrize(("scheme", "method"), [("http", "GET"), ("https", "CONNECT")])
def test_the_client_and_the_watcher_go_through_the_proxy(quick_lab, certificates, monkeypatch, scheme, method):
    tls = certificates["private"] if scheme == "https" else None
    with serving(quick_lab, tls) as (port, token), Proxy(port) as proxy:
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"http://lab:p%40ss@{proxy.address}")
        url = f"{scheme}://{HOST}:{port}"
        Client(url, token).send(rows(0, 2))
        assert proxy.requests[0].startswith(method)
        assert "Basic bGFiOnBAc3M=" in proxy.requests[0]
        proxy.requests.clear()
        watch_server.Server("study", {}, url, token).send(file("id,x\nwatched,1\n"))
        assert proxy.requests
    assert len(quick_lab.values()) == 3


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [(HOST, "a.example", False), (HOST, "a.example, .test", True), (HOST, "*", True), ("127.0.0.1", "", True)],
)
def test_no_proxy_and_this_machine_are_reached_directly(quick_lab, monkeypatch, host, no_proxy, direct):
    with serving(quick_lab) as (port, token), Proxy(port) as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert Client(f"http://{host}:{port}", token).experiment == "study"
    assert (not proxy.requests) == direct


def test_a_proxy_setting_that_cannot_be_used_is_refused_without_its_password(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "socks5://lab:s3cret@127.0.0.1")
    with pytest.raises(Refusal, match=r"^HTTPS_PROXY must be like http://proxy\.example\.org:3128\.$"):
        Client(f"https://{HOST}", "token")


def by_client(lab, tls):
    with serving(lab, tls) as (port, token):
        Client(f"https://127.0.0.1:{port}", token, retries=0).status()


def by_webhook(lab, tls):
    with Receiver(tls=tls) as receiver:
        lab.create().do(channels.add, "webhook", receiver.url)
        lab.do(channels.send_test, 1)


def by_mail(lab, tls):
    with Inbox(ssl_context=tls) as inbox:
        lab.configure(**inbox.settings | {"smtp_url": f"smtps://127.0.0.1:{inbox.controller.port}"})
        lab.create().do(channels.add, "email", "lab@example.org")
        lab.do(channels.send_test, 1)


@pytest.mark.parametrize("connect", [by_client, by_webhook, by_mail])
class TestAPrivateAuthority:
    @pytest.mark.parametrize("authority", ["public", "private"])
    def test_is_trusted_beside_the_public_ones(self, quick_lab, certificates, connect, authority):
        connect(quick_lab, certificates[authority])

    def test_lets_no_other_in(self, quick_lab, certificates, connect):
        with pytest.raises((Refusal, ConnectionError), match=r"certificate|SSLError"):
            connect(quick_lab, certificates["unknown"])


def test_everything_works_behind_pgbouncer_in_transaction_mode(cluster, receiver, tmp_path):
    with cluster.behind_pgbouncer() as url, Lab(url) as lab, Lab(url) as other_process:
        lab.create().do(channels.add, "webhook", receiver.url)
        # psycopg would prepare a statement on its sixth use, under a name that the other process takes too.
        for start in range(0, 40, 2):
            lab.send(rows(start, start + 1))
            other_process.send(rows(start + 1, start + 2))
        lab.work()
        assert (lab.result()["n"], len(receiver.calls), lab.verify().recomputed) == (40, 1, 40)
        lab.do(erasure.erase, "p-39", "They asked.")
        backups.back_up(lab.context, OPERATOR, tmp_path / "backup.db")
        assert lab.result()["n"] == 39


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_is_not_utf8_is_refused_with_the_remedy(cluster, encoding):
    url = cluster.new_database(f"--encoding={encoding}", "--template=template0")
    done = CliRunner().invoke(monitor, ["worker", "--once"], env={"MONITOR_DATABASE_URL": url})
    assert done.exit_code == 1
    assert f"encoding is {encoding}, and Bayes Monitor needs UTF-8" in done.output
    assert "createdb" in done.output


def test_more_large_files_than_may_be_open_at_once_are_one_batch(quick_lab, processes):
    resource = pytest.importorskip("resource")
    processes.settings["database_url"] = quick_lab.create().url
    server = processes.serve("--no-worker", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    padding = ",".join(["a" * 65_000] * 8)
    files = [file(f"id,x,a,b,c,d,e,f,g,h\np-{number},1,{padding}\n", f"{number}.csv") for number in range(260)]
    Client(server.url, quick_lab.do(tokens.create, "collector"), retries=0).send(files)
    assert len(quick_lab.values()) == 260
