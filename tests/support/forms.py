"""Reading a page's form, as a browser would send it."""

import html
import re
from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.found = {}
        self.select = None
        self.textarea = None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and given.get("type") == "checkbox":
            self.found |= {given["name"]: "on"} if "checked" in given else {}
        elif tag == "input" and given.get("type") != "file":
            self.found[given["name"]] = re.sub("[\r\n]", "", given.get("value") or "")
        elif tag == "select":
            self.select = given["name"]
        elif tag == "option" and self.select and ("selected" in given or self.select not in self.found):
            self.found[self.select] = given["value"]
        elif tag == "textarea":
            self.textarea = given["name"]

    def handle_data(self, text):
        if self.textarea:
            self.found[self.textarea] = re.sub("\r\n|\r|\n", "\r\n", text.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.select = None
            self.textarea = None


def fields_in(page):
    parser = _Fields()
    parser.feed(page)
    del parser.found["csrf_token"]
    return parser.found


def faults_in(page):
    """The protocol form's complaints, by field."""
    return {name: html.unescape(text) for name, text in re.findall(r'id="fault-([^"]+)">([^<]*)', page)}
