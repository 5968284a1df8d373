"""The template environment that pages and the report share."""

import gzip
import re
from datetime import datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from monitor import __version__
from monitor.notation import phrases
from monitor.notation.values import spelt
from monitor.plots import estimates, evidence
from monitor.plots import plans as plan_plots
from monitor.resources import TEMPLATES
from monitor.wording import (
    answers,
    calculations,
    events,
    flow,
    methods,
    outliers,
    plans,
    rules,
    standings,
    tables,
    verdicts,
)


def equip(environment: Environment) -> Environment:
    modules = {
        "calculations": calculations,
        "verdicts": verdicts,
        "phrases": phrases,
        "plan_plots": plan_plots,
        "answers": answers,
        "methods": methods,
        "outliers": outliers,
        "events": events,
        "flows": flow,
        "standings": standings,
        "estimates": estimates,
        "evidence": evidence,
        "plans": plans,
        "rules": rules,
        "tables": tables,
    }
    environment.globals.update(modules, version=__version__)
    environment.filters.update(moment=_moment, thousands="{:,}".format, spelt=spelt, apa=_apa)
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


def _apa(text: str) -> Markup:
    """Statistical symbols in italics."""
    return Markup(re.sub(r"(?<![\w&#])(M|SD|SE|n|z|[tr](?=\(\d))(?= = |\(\d)", r"<i>\1</i>", str(escape(text))))
