"""Follow-up that grows is new data: it needs no reason, brings a look, and leaves earlier looks as they were."""

import csv
import io
import re
import zipfile

import pytest

from monitor import Refusal, analyze
from monitor.services.experiments import corrections, erasure
from monitor.services.record import bundles
from monitor.wording import answers
from tests.support import near, protocol
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

TEST = {"test": "survival", "time": "weeks", "event": "ill", "group": "arm", "levels": ["drug", "placebo"]}
TRIAL = protocol(stopping={"upper": 10, "lower": False}, **TEST)


def export(week):
    """Nobody falls ill before week 2. The drug does better until week 10, and has caught up by week 12."""
    rows = []
    for i in range(40):
        falls_ill = 2 + i / 4 if i % 2 else 10 + i / 40
        if i == 39:
            falls_ill = 100
        elif i % 2 and i > 22:
            falls_ill = 11 + i / 40
        rows.append(
            {"id": f"p{i}", "arm": TEST["levels"][i % 2], "weeks": min(falls_ill, week), "ill": int(falls_ill <= week)}
        )
    return rows


def log_bf10(rows):
    return analyze(TRIAL, rows).hypotheses[0].log_bf10


@pytest.fixture
def stopped(quick_lab):
    quick_lab.create(TRIAL)
    for week in (1, 3, 9):
        quick_lab.send(export(week))
    return quick_lab


def test_each_export_is_a_look_with_the_evidence_that_it_had(stopped, tmp_path):
    status = stopped.status()
    path = status.hypotheses[0].trajectory
    assert (status.stopped_at, status.changes, status.decided_after_change) == (40, [], False)
    assert (path.n, path.look) == ([40] * 3, [True] * 3)
    assert path.log_bf10[0] is None
    assert path.log_bf10[1:] == near([log_bf10(export(3)), log_bf10(export(9))])

    assert "numbered in order" in Site(stopped).operator().get("/experiments/study").text

    stopped.verify()
    (tmp_path / "bundle.zip").write_bytes(stopped.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        [name] = [name for name in bundle.namelist() if name.endswith("trajectories.csv")]
        exported = list(csv.DictReader(io.StringIO(bundle.read(name).decode("utf-8-sig"))))
    assert [float(row["log_bf10"]) for row in exported[1:]] == near(path.log_bf10[1:])


def test_follow_up_after_the_stop_is_overrun_and_a_later_change_is_judged_without_it(stopped):
    stopped.send(export(12))
    status = stopped.status()
    result = status.hypotheses[0]
    assert result.log_bf10 == near(log_bf10(export(12)))
    assert (status.decision_holds, result.at_decision.redrawn, result.overrun_disagrees) == (True, None, True)
    with stopped.view() as view:
        words = " ".join(answers.explanation(view.protocol, status))
    assert "As the data now stand" in words
    assert not re.search("change|Recomputed", words)

    stopped.do(corrections.set_excluded, "p0", True, "Never took the drug")
    stopped.send(export(13))
    assert stopped.result().at_decision.redrawn.log_bf10 == near(log_bf10(export(9)[1:]))
    stopped.verify()


def test_an_erasure_leaves_only_what_the_others_give(stopped):
    stopped.work()
    stopped.do(erasure.erase, "p1", "Asked for it")
    rest = [row for row in export(9) if row["id"] != "p1"]
    assert stopped.result().trajectory.log_bf10 == near([log_bf10(rest)])
    stopped.verify()


@pytest.mark.parametrize(
    ("who", "change"),
    [
        (0, {"weeks": 2}),
        (0, {"weeks": 2, "ill": 1}),
        (1, {"ill": 0}),
        (1, {"weeks": 3}),
        (0, {"weeks": 4, "arm": "placebo"}),
    ],
)
def test_follow_up_that_shrinks_or_an_event_that_changes_needs_a_reason(quick_lab, who, change):
    quick_lab.create(TRIAL).send(export(3))
    with pytest.raises(Refusal, match=r"follow-up may grow.*with a reason"):
        quick_lab.send([export(3)[who] | change])
    quick_lab.send([export(3)[who] | change], reason="Mistyped")
    assert [one.kind for one in quick_lab.status().changes] == ["correction"]


def test_it_may_be_computed_from_dates_but_another_test_of_it_is_not_changed_in_silence(quick_lab):
    by_dates = protocol({"computed": {"weeks": "days(joined, seen) / 7"}}, **TEST)
    row = {"id": "p", "arm": "drug", "joined": "2027-01-01", "seen": "2027-01-08", "ill": 0}
    quick_lab.create(by_dates).send([row])
    assert quick_lab.send([row | {"seen": "2027-02-01", "ill": 1}]).observations["updated"] == 1

    rates = {"name": "rates", "test": "two-proportions", "outcome": "ill", "group": "arm", "levels": TEST["levels"]}
    quick_lab.create(by_dates | {"hypotheses": [TEST, rates]}, "both").send([row])
    quick_lab.send([row | {"seen": "2027-01-20"}])
    with pytest.raises(Refusal, match="column 'ill'"):
        quick_lab.send([row | {"seen": "2027-02-01", "ill": 1}])


def test_the_blind_see_nothing_of_the_events(quick_lab):
    quick_lab.create(TRIAL | {"blind": True})
    owner = Site(quick_lab).member("owner")
    paths = ["/experiments/study" + tab for tab in ("", "/forecast", "/data", "/report", "/audit")]
    for week in (1, 3):
        quick_lab.send(export(week))
        quick_lab.work()
        seen = " ".join(owner.get(path).text for path in (*paths, "/api/v1/experiments/study"))
        assert "40 observations so far" in seen
        assert not re.search("nobody has had the event|rests on the prior|Numbers at risk|Kaplan|log_bf10", seen)


def test_an_event_that_was_entered_by_hand_does_not_move_with_later_follow_up(quick_lab):
    quick_lab.create(TRIAL).send(export(3))
    quick_lab.do(corrections.correct, "p39", {"ill": "1"}, "It was missed")
    with pytest.raises(Refusal, match="column 'ill': this was corrected by hand, and the file changes the time"):
        quick_lab.send(export(9))
    quick_lab.send(export(9), reason="The file is right")
    assert quick_lab.values()["p39"] == {"arm": "placebo", "weeks": 9, "ill": 0}
