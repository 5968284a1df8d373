"""The web application through Flask's test client, as a browser or as a program."""

import re
from urllib.parse import urlsplit

from monitor.services.people import accounts, members, tokens
from monitor.web import create_app
from tests.support.lab import OPERATOR

PASSWORD = "correct horse battery"


class Visitor:
    def __init__(self, app, token=None):
        self.client, self.headers = app.test_client(), {"Authorization": f"Bearer {token}"} if token else {}

    def get(self, path, **options):
        return self.open("GET", path, **options)

    def open(self, method, path, **options):
        return self.client.open(path, method=method, **options | {"headers": self.headers | options.get("headers", {})})

    def form_token(self):
        return re.search(r'name="csrf_token" value="([^"]+)"', self.get("/sign-in").text)[1]

    def submit(self, path, **fields):
        return self.open("POST", path, data=fields | {"csrf_token": self.form_token()})


class Site:
    def __init__(self, lab):
        self.lab, self.app = lab, create_app(lab.context)

    def nobody(self):
        return Visitor(self.app)

    def operator(self):
        visitor = self.nobody()
        assert visitor.get(urlsplit(accounts.operator_link(self.lab.context, OPERATOR)).path).status_code == 302
        return visitor

    def member(self, role, email=None):
        visitor, link = self.nobody(), self.lab.do(members.invite, email or f"{role}@example.org", role)
        assert visitor.submit(urlsplit(link).path, password=PASSWORD).status_code == 302
        return visitor

    def program(self, role):
        return Visitor(self.app, self.lab.do(tokens.create, role))
