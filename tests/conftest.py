import gc
import os
import shutil
from functools import cache, partial

import pytest
from flask import Flask
from hypothesis import HealthCheck, settings
from jinja2 import FileSystemBytecodeCache
from werkzeug.security import generate_password_hash

from monitor.planning import planner
from monitor.services.context import Context
from monitor.services.people import passwords
from monitor.services.reading import error_rates
from monitor.settings import Settings, sqlite_url
from tests.support import needs, oldest_sqlite
from tests.support.lab import Lab
from tests.support.postgres import Cluster
from tests.support.processes import Processes
from tests.support.receivers import Inbox, Receiver

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # The longest test goes first, or it would end long after the other workers have run out of tests.
    items.sort(key=lambda item: item.path.name != "test_openapi.py")


def pytest_collection_finish():
    # The modules and tests loaded by now stay to the end, so the garbage collector need not search them each time.
    gc.freeze()


@pytest.fixture(autouse=True)
def away_from_real_data(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("MONITOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MONITOR_DATA_FOLDER", str(tmp_path / "data-folder"))


@pytest.fixture(scope="session", autouse=True)
def only_what_the_oldest_sqlite_knows():
    with oldest_sqlite.enforced():
        yield


@pytest.fixture(autouse=True)
def cheap_password_hashes():
    """The real hash is slow by design. One test in web/test_accounts.py undoes this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passwords, "generate_password_hash", partial(generate_password_hash, method="scrypt:256:8:1"))
        yield patch


@pytest.fixture(scope="session", autouse=True)
def templates_compiled_once(tmp_path_factory):
    """Most tests make an application of their own, and each would compile the same templates again."""
    compiled = FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Flask, "jinja_options", {"bytecode_cache": compiled})
        yield


_rough_rates = cache(error_rates.of.__wrapped__)


@pytest.fixture
def rough_error_rates(monkeypatch):
    """For tests that open many reports and check other things in them. The rates have a cache of their own."""
    monkeypatch.setattr(planner, "RUNS", 500)
    monkeypatch.setattr(error_rates, "of", _rough_rates)


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "monitor.db"
    Context.open(Settings(database_url=sqlite_url(path))).database.engine.dispose()
    return path


@pytest.fixture(scope="session")
def migrated_template(cluster):
    """The name of a PostgreSQL database to copy."""
    url = cluster.new_database()
    Context.open(Settings(database_url=url)).database.engine.dispose()
    return url.rpartition("/")[2]


@pytest.fixture
def sqlite_database(tmp_path, migrated_file):
    return sqlite_url(shutil.copy(migrated_file, tmp_path / "monitor.db"))


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_database")
    template = request.getfixturevalue("migrated_template")
    return request.getfixturevalue("cluster").new_database("--template", template)


@pytest.fixture
def lab(database_url):
    """The services, on each kind of database."""
    with Lab(database_url) as opened:
        yield opened


@pytest.fixture
def quick_lab(sqlite_database):
    """For tests in which the kind of database plays no part."""
    with Lab(sqlite_database) as opened:
        yield opened


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def inbox():
    with Inbox() as running:
        yield running


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as group:
        yield group


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    # The headless shell is the same engine without a window's tabs and address bar, which each profile would draw.
    programs = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = needs("Chromium", next(filter(None, map(shutil.which, programs)), None))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)
