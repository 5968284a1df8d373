"""A real HTTP server and a real SMTP server, on loopback, that keep what they are sent."""

import email
import email.policy
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support import free_port


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)


class _Scripted(BaseHTTPRequestHandler):
    """Answers as its server's `Receiver` says."""

    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = receiver.script.pop(0) if receiver.script else 204
        receiver.calls.append(Call(self.path, dict(self.headers), body, time.monotonic()))
        if answer == "hang":
            receiver.closing.wait(60)
        elif answer == "drop":
            self.close_connection = True
        elif answer == "drip":
            self.drip()
        else:
            status, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(receiver.says(receiver.calls[-1]))

    def drip(self):
        for byte in b"HTTP/1.1 200 OK\r\nX-Slow: " + b"x" * 300:
            if self.server.receiver.closing.wait(0.3):
                return
            self.wfile.write(bytes([byte]))

    def log_message(self, *_):
        pass


class Receiver:
    """`script` lists its next answers: a status, (status, headers), "hang", "drop" or "drip". Then it answers 204.

    `says` makes the body of an answer from the call.
    """

    def __init__(self, tls=None):
        self.says = lambda call: b""
        self.calls, self.script, self.closing = [], [], threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Scripted)
        self.server.receiver = self
        self.server.handle_error = lambda *_: None
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server.server_port}/hook/s3cret-path"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()


class Inbox:
    def __init__(self, host="127.0.0.1", **options):
        self.messages, self.script, self.refusals = [], [], []
        self.controller = Controller(self, hostname=host, port=free_port(), ready_timeout=30, **options)
        self.settings = {"smtp_url": f"smtp://{host}:{self.controller.port}", "mail_from": "monitor@example.org"}

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusals.pop(0) if self.refusals else "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.script:
            return self.script.pop(0)
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()
