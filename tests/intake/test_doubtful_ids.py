"""An id that is really a trial or a condition gets a note, and one that only looks so gets none."""

import io
import json

import pandas as pd
import pytest

from monitor import analyze
from monitor.intake.read import formats
from tests.intake.test_drafts import BY_TRIAL, IN_GROUPS, NUMBERED_IN_SITES, NUMBERED_TRIALS, ONE_PERSON, TRIALS, table
from tests.support import protocol
from tests.support.lab import file

CONDITIONS = [(f"secret{person}", condition) for person in range(8) for condition in ("hard", "easy")]
MANY_TRIALS = [(person, trial) for person in (7, 8) for trial in range(3000)]


def notes(id_, data, settings=None, **hypothesis):
    given = protocol({"id": id_, "measures": {"x": {"mean": "y"}}} | (settings or {}), **hypothesis)
    return [note for note in analyze(given, data).receipt.notes if note.startswith("Check the id.")]


@pytest.mark.parametrize(
    ("id_", "header", "rows", "sign"),
    [
        ([], "participant,t", TRIALS, "'participant'"),
        ("@row", "sub,t", BY_TRIAL, "'sub'"),
        ("@row", "id,condition", CONDITIONS, "'id'"),
        ("@row", "wer,trial", TRIALS, "'trial' seems to count trials"),
        ("t", "Subject,t", TRIALS, "'Subject'"),
        ("t", "subject,t", MANY_TRIALS, "'subject'"),
        ("trial", "participant,trial", TRIALS, "'participant'"),
        ("trial", "trial", ONE_PERSON, "its name"),
        ("condition", "participant,condition", CONDITIONS, "'participant'"),
        ("condition", "wer,condition", CONDITIONS, "its name"),
        ("item", "wer,item", TRIALS, "come round again"),
        ("id", "id,pid,t", NUMBERED_TRIALS, "'pid'"),
        (["participant", "session"], "participant,session", TRIALS, "'participant'"),
    ],
)
def test_one_person_under_many_ids_is_noted_without_any_value(id_, header, rows, sign):
    [note] = notes(id_, [file(table(header, rows), "secret.csv")])
    assert sign in note
    assert "secret" not in note
    assert not any(map(str.isdigit, note))


@pytest.mark.parametrize(
    ("id_", "header", "rows"),
    [
        ("id", "id,trial", TRIALS),
        ("wer", "wer,trial", TRIALS),
        ([], "participant,site", IN_GROUPS),
        ("@row", "site,participant", NUMBERED_IN_SITES),
        ("@row", "dyad,person", [(dyad, person) for dyad in range(6) for person in (1, 2)]),
        (["ort", "participant"], "ort,participant", NUMBERED_IN_SITES),
        ("dyad", "participant,dyad", IN_GROUPS),
        ("session", "session,t", TRIALS),
        ("id", "id,subject", [(person, "Maths" if person % 3 else "Art") for person in range(12)]),
        ("@row", "patient", [(person // 6,) for person in range(12)]),
        ("@row", "study_id", [("S17",)] * 12),
        ("@row", "participant", [(1,)]),
    ],
)
def test_sites_dyads_groups_and_true_ids_raise_no_doubt(id_, header, rows):
    assert notes(id_, [file(table(header, rows))]) == []


def test_a_condition_that_keeps_one_row_for_each_person_settles_it():
    data = [file(table("participant,condition", CONDITIONS))]
    assert notes("@row", data, {"where": {"condition": "hard"}}) == []
    assert notes("@row", data, where={"condition": "hard"}) == []
    assert notes("@row", data, {"where": {"y": {"min": 0}}})
    assert notes("@row", data, test="two-sample", outcome="x", group="condition", levels=["hard", "easy"])


@pytest.mark.parametrize(("people", "noted"), [((1, 1, 2, 2), True), ((1, 2, 3, 4), False), ((0, 0, 0, 0), False)])
def test_files_as_ids_are_doubted_only_if_people_have_several(people, noted):
    texts = [table("subject_nr,trial", [(person, trial) for trial in range(5 + i)]) for i, person in enumerate(people)]
    assert bool(notes("@file", [file(text, f"{i}.csv") for i, text in enumerate(texts)])) == noted


def test_every_format_is_judged():
    frame = pd.read_csv(io.StringIO(table("participant,t", TRIALS)))
    workbook = io.BytesIO()
    frame.to_excel(workbook, index=False)
    records = frame.to_dict("records")
    for data in (frame, records, [file(json.dumps(records), "a.json")], [file(workbook.getvalue(), "a.xlsx")]):
        assert notes("t", data)


def test_nothing_is_read_again_unless_a_header_raises_a_doubt(monkeypatch):
    monkeypatch.delattr(formats, "read_start")
    assert notes("id", [file(table("id,trial", TRIALS))]) == []
    assert notes("@file", [file(table("trial", ONE_PERSON))]) == []
