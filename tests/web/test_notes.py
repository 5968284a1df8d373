"""Whatever a service has to add to "done" reaches the person who asked, whichever entrance they used."""

import html
import json

import pytest
import tomli_w
from click.testing import CliRunner

from monitor.cli import monitor
from monitor.protocol import read_protocol
from monitor.web.form.form_filling import form_of
from tests.support import protocol, rows
from tests.support.site import Site

STUDY = "/experiments/study"
WITH_AN_EARLY_LOOK = protocol(stopping={"min_n": 20, "every": [10, 40]})
ABOUT_THE_LOOK = "the one listed at 10 will not take place"


class CommandLine:
    def __init__(self, lab, folder):
        self.lab = lab
        self.folder = folder

    def run(self, *words):
        done = CliRunner().invoke(monitor, words, env={"MONITOR_DATABASE_URL": self.lab.url}, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def saved(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return str(self.folder / name)

    def create(self, given):
        return self.run("create", "new", self.saved("protocol.toml", tomli_w.dumps(given)))

    def amend(self, given):
        return self.run("amend", "study", self.saved("protocol.toml", tomli_w.dumps(given)), "--reason", "Why not")

    def copy(self):
        return self.run("copy", "study", "new")

    def send(self, data):
        return self.run("ingest", "study", self.saved("data.json", json.dumps(data)))

    def withdraw(self, batch):
        return self.run("withdraw", "study", str(batch), "--reason", "A mistake")


class Pages:
    def __init__(self, lab, _folder):
        self.owner = Site(lab).operator()

    def submit(self, path, **fields):
        page = self.owner.submit(path, **fields)
        assert page.status_code == 200, page.text
        return html.unescape(page.text)

    def save(self, path, given, **fields):
        return self.submit(path, action="save", **form_of(read_protocol(given).as_dict()).texts | fields)

    def create(self, given):
        return self.save("/new", given, name="new")

    def amend(self, given):
        return self.save(f"{STUDY}/protocol/edit", given, reason="Why not")

    def copy(self):
        return self.submit(f"{STUDY}/copies", new_name="new")

    def send(self, data):
        return self.submit(f"{STUDY}/data", way="paste", pasted=json.dumps(data), step="confirm")

    def withdraw(self, batch):
        return self.submit(f"{STUDY}/withdrawals", batch=batch, reason="A mistake")


class Api:
    def __init__(self, lab, _folder):
        self.owner = Site(lab).program("owner")

    def notes(self, method, path, body):
        return " ".join(self.owner.open(method, f"/api/v1{STUDY}/{path}", json=body).json["notes"])

    def amend(self, given):
        return self.notes("PUT", "protocol", {"protocol": given, "reason": "Why not"})

    def send(self, data):
        return self.notes("POST", "batches", data)

    def withdraw(self, batch):
        return self.notes("POST", "withdrawals", {"batch": batch, "reason": "A mistake"})


every_entrance = pytest.mark.parametrize("entrance", [CommandLine, Pages, Api])
# A token opens one experiment, so the API cannot start another.
entrances_for_people = pytest.mark.parametrize("entrance", [CommandLine, Pages])


@entrances_for_people
def test_whoever_creates_an_experiment_hears_of_a_look_that_will_not_happen(quick_lab, tmp_path, entrance):
    assert ABOUT_THE_LOOK in entrance(quick_lab, tmp_path).create(WITH_AN_EARLY_LOOK)


@entrances_for_people
def test_whoever_copies_one_hears_of_it_too(quick_lab, tmp_path, entrance):
    assert ABOUT_THE_LOOK in entrance(quick_lab.create(WITH_AN_EARLY_LOOK), tmp_path).copy()


@every_entrance
def test_whoever_amends_hears_that_the_files_must_be_sent_again(quick_lab, tmp_path, entrance):
    quick_lab.create().send(rows(0, 5))
    assert "Send the files again" in entrance(quick_lab, tmp_path).amend(protocol({"where": {"consent": "yes"}}))


@every_entrance
def test_whoever_sends_a_batch_hears_of_a_column_that_it_lacks(quick_lab, tmp_path, entrance):
    quick_lab.create(protocol({"later": ["y"]}, test="paired", outcome=["x", "y"]))
    assert "This batch has no column 'y'." in entrance(quick_lab, tmp_path).send(rows(0, 5))


@every_entrance
def test_whoever_sends_trials_as_participants_is_told_to_check_the_id(quick_lab, tmp_path, entrance):
    trials = [row | {"participant": f"s{i // 4}"} for i, row in enumerate(rows(0, 12))]
    assert "Check the id." in entrance(quick_lab.create(), tmp_path).send(trials)


@every_entrance
def test_whoever_withdraws_a_batch_hears_that_another_holds_the_same_ids(quick_lab, tmp_path, entrance):
    first = quick_lab.create().send(rows(0, 5)).batch
    second = quick_lab.send(rows(0, 8)).batch
    assert f"of which the last is {second}, hold the same values" in entrance(quick_lab, tmp_path).withdraw(first)
