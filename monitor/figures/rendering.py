"""The template environment that pages and the report share."""

import gzip
from datetime import datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from monitor import __version__
from monitor.figures import calculations, estimates, events, evidence, paragraphs, plans, wording
from monitor.protocol.values import spelt
from monitor.resources import TEMPLATES


def equip(environment: Environment) -> Environment:
    modules = {
        "calculations": calculations,
        "wording": wording,
        "paragraphs": paragraphs,
        "events": events,
        "estimates": estimates,
        "evidence": evidence,
        "plans": plans,
    }
    environment.globals.update(modules, version=__version__)
    environment.filters.update(moment=_moment, thousands="{:,}".format, spelt=spelt)
    environment.undefined = StrictUndefined
    environment.trim_blocks = environment.lstrip_blocks = True
    return environment


@cache
def standalone() -> Environment:
    return equip(Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True))


def plotly_script() -> bytes:
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


@cache
def plotly_script_gzipped() -> bytes:
    return gzip.compress(plotly_script(), 4)


def _moment(iso: str) -> Markup:
    """In UTC; the page's script rewrites it in the reader's zone."""
    return Markup('<time datetime="{}">{} UTC</time>').format(iso, f"{datetime.fromisoformat(iso):%Y-%m-%d %H:%M}")
