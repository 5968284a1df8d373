"""A model of trials in a stored experiment: its rows as they change, erasure, blinding, and slow fits."""

import math
import os
import time
from dataclasses import replace

import pytest
import urllib3

from monitor import Refusal, analyze, apart
from monitor.protocol import read_protocol
from monitor.services.experiments import corrections, erasure
from monitor.services.reading import combining
from monitor.services.record import bundles, replaying
from monitor.services.record.integrity import Mismatch
from monitor.stats import mixed_models
from tests.support import eventually, rows
from tests.support.lab import OPERATOR, Lab, file
from tests.support.models import model, trials
from tests.support.site import Site

FORMULA = "y ~ a * arm + (1 + a | id) + (1 | item)"
LOOKS = {"every": 8, "min_n": 8, "upper": False, "lower": False}


def offline(written, data):
    return analyze(written, data).hypotheses[0]


def test_trials_may_grow_and_be_corrected_and_a_survey_may_bring_the_group(quick_lab, tmp_path):
    written = model(FORMULA, stopping=LOOKS, data={"later": ["arm"]})
    data = trials()
    task = data.drop(columns="arm")
    quick_lab.create(written).send(task[task.item < 9])
    assert quick_lab.result().flow.lacking == {"arm": 24}

    quick_lab.send(file(data[["id", "arm"]].drop_duplicates().to_csv(index=False), "survey.csv"))
    assert quick_lab.result().summary == offline(written, data[data.item < 9]).summary
    quick_lab.send(task)
    assert quick_lab.result().trajectory == offline(written, data).trajectory

    data.loc[3, "y"] = 900
    quick_lab.send(data.drop(columns="arm"), reason="A slip")
    assert quick_lab.result().trajectory == offline(written, data).trajectory
    quick_lab.do(corrections.correct, "p0", {"arm": "c"}, "The wrong arm was entered")
    data.loc[data.id == "p0", "arm"] = "c"
    assert quick_lab.result().trajectory == offline(written, data).trajectory
    quick_lab.verify()
    (tmp_path / "bundle.zip").write_bytes(quick_lab.do(bundles.export)[0])
    assert bundles.verify(tmp_path / "bundle.zip")[1].recomputed == 5


def test_an_erased_participants_rows_are_left_nowhere(quick_lab):
    data = trials()
    data.loc[data.id == "p7", "y"] = [612.3456 + i for i in range((data.id == "p7").sum())]
    data.loc[data.id == "p7", "item"] = 987654
    quick_lab.create(model(FORMULA)).send(data)

    def stored(*tables):
        return str([tuple(row) for table in tables for row in quick_lab.sql(f"SELECT * FROM {table}")])

    quick_lab.work()
    assert "612.3456" in stored("checkpoint")
    quick_lab.do(erasure.erase, "p7", "Consent withdrawn")
    assert quick_lab.result().summary == offline(model(FORMULA), data[data.id != "p7"]).summary
    everything = stored("checkpoint", "revision", "detail")
    assert "612.3456" not in everything
    assert "987654" not in everything
    quick_lab.verify()


@pytest.mark.usefixtures("rough_error_rates")
def test_cautions_and_blank_rows_are_on_the_page_and_in_the_report_but_not_for_the_blind(quick_lab):
    data = trials(0, 6)
    data.loc[[2, 20], "y"] = math.nan
    quick_lab.create(model("y ~ a + (1 + a | id) + (1 + a | item)", stopping={"min_n": 6, "max_n": 6}))
    site = Site(quick_lab)
    collector = site.member("collector")
    receipt = quick_lab.send(data)
    quick_lab.work()
    operator = site.operator()
    for tab in ("", "/report"):
        page = operator.get(f"/experiments/study{tab}").text
        assert "The fit is singular" in page
        assert "The model left out 2 rows" in page
    seen = [collector.get(f"/experiments/study{tab}").text for tab in ("", "/audit", "/data")]
    status = site.program("collector").get("/api/v1/experiments/study")
    assert status.json["hypotheses"] == [{"name": "main", "n": 6}]
    seen += [status.text, str(receipt)]
    assert not any(word in text for text in seen for word in ("singular", "left out 2", "blank_rows"))


def test_verifying_allows_for_another_machines_search_and_no_more(quick_lab, monkeypatch):
    quick_lab.create(model(FORMULA)).send(trials())
    quick_lab.work()
    fit = mixed_models.fit

    def moved(share):
        def other_fit(given):
            found = fit(given)
            return replace(found, estimate=found.estimate + share * found.se)

        monkeypatch.setattr(mixed_models, "fit", other_fit)

    moved(1e-4)
    assert isinstance(quick_lab.verify(), replaying.Replay)
    moved(0.02)
    with pytest.raises(Mismatch, match="differs from its replay"):
        quick_lab.verify()


def test_experiments_combine_unless_they_share_people_or_reverse_the_levels(quick_lab):
    formula = "y ~ a + (1 + a | id)"
    backwards = model(formula, levels={"a": ["a2", "a1"]})
    for name, written, seed in [("one", None, 1), ("two", None, 2), ("again", None, 1), ("back", backwards, 3)]:
        quick_lab.create(written or model(formula), name).send(trials(seed))
    quick_lab.work()

    def combined(*names):
        return combining.combine(quick_lab.context, OPERATOR, names)

    each = [offline(model(formula), trials(seed)).log_bf10 for seed in (1, 2)]
    assert combined("one", "two").each_log_bf10 == pytest.approx(each)
    with pytest.raises(Refusal, match="share 24 participants"):
        combined("one", "again")
    with pytest.raises(Refusal, match="another order"):
        combined("one", "back")


def test_another_process_gives_the_same_fit_and_is_replaced_if_it_dies():
    written = model(FORMULA)
    here = offline(written, trials())
    with apart.processes():
        with pytest.raises(ChildProcessError):
            apart.call(os._exit, 1)
        with pytest.raises(ValueError, match="invalid literal"):
            apart.call(int, "x")
        assert offline(written, trials()) == here


def test_a_slow_fit_holds_up_nothing_keeps_its_lease_and_lets_the_server_stop(processes, sqlite_database):
    processes.settings |= {"database_url": sqlite_database, "lease_seconds": 1}
    slow = model("y ~ a * z + (1 + a * z | id) + (1 + a * z | item)", family="binomial")  # it would take minutes
    assert read_protocol(slow).lead.is_slow
    with Lab(sqlite_database) as lab:
        lab.create(slow, "slow").send(trials(1, 150, 150, "binomial"))
        server = processes.serve()

        def lease():
            return lab.sql("SELECT lease_until FROM experiment WHERE name = 'slow'")[0][0]

        renewals = set()

        def has_outlasted_its_first_lease():
            start = time.monotonic()
            assert urllib3.request("GET", f"{server.url}/healthz", timeout=20).status == 200
            assert time.monotonic() - start < 10
            renewals.add(lease())
            time.sleep(0.2)
            return len(renewals) > 8

        eventually(has_outlasted_its_first_lease)
        lab.create(name="quick").send(rows(0, 20))

        def status(name):
            lab.name = name
            with lab.view() as view:
                return view.status()

        eventually(lambda: status("quick").stop)
        assert status("slow").pending
        server.terminate()
        server.wait(20)
        assert (status("slow").pending, status("slow").analysis_failing, lease()) == (True, False, None)
