"""A draft states what the files show, and leaves the rest open."""

import io
import math
import tomllib

import pytest

from monitor import Refusal, analyze
from monitor.intake.drafting import as_commented_toml, draft_from
from tests.support.forms import faults_in, fields_in
from tests.support.lab import file
from tests.support.site import Site

HYPOTHESIS = '\n[[hypotheses]]\ntest = "one-sample"\noutcome = "y"\n'


def table(header, rows, separator=",", ending=""):
    """Each row gets a measured `y`."""
    lines = [f"{header},y".replace(",", separator)]
    lines += [separator.join(map(str, [*row, round(2 + math.sin(i * i), 3)])) + ending for i, row in enumerate(rows)]
    return "\n".join(lines) + "\n"


def drafted(*texts):
    return draft_from([file(text, f"{number}.csv") for number, text in enumerate(texts)])


PEOPLE = [(f"p{person}",) for person in range(12)]
TRIALS = [(100 + person, trial) for person in range(6) for trial in range(1, 9)]
NUMBERED_TRIALS = [(row, *cells) for row, cells in enumerate(TRIALS, 1)]
BY_TRIAL = sorted(TRIALS, key=lambda row: row[1])
IN_GROUPS = [(person, person // 4) for person in range(12)]
NUMBERED_IN_SITES = [
    (site, person) for site, size in (("north", 5), ("south", 7), ("east", 4)) for person in range(size)
]
ONE_PERSON = [(trial,) for trial in range(10)]


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("sub,trial", TRIALS, "sub"),
        ("study_id,redcap_event_name", TRIALS, "study_id"),
        ("wer,durchgang", TRIALS, "wer"),
        ("wer,trial", TRIALS[:-11], "wer"),
        ("id,wer,trial", NUMBERED_TRIALS, "wer"),
        ("id,participant,nr", NUMBERED_TRIALS, "participant"),
        ("liste,wer,trial", [(person % 100 // 3, person, trial) for person, trial in TRIALS], "wer"),
        ("id,wave", BY_TRIAL, "id"),
        ("participant,trial", TRIALS[:8], "participant"),
        ("trial_index", ONE_PERSON, "@file"),
        ("kennung", PEOPLE, "kennung"),
        ("id,site", IN_GROUPS, "id"),
        ("kennung,dyad", IN_GROUPS, "kennung"),
        ("id,patient", [(person, person // 6) for person in range(12)], "id"),
        ("id,subject", [(person, "Maths" if person < 6 else "Art") for person in range(12)], "id"),
        ("study_id,record_id", [("S17", person) for person in range(12)], "record_id"),
    ],
)
def test_the_id_is_found_from_the_rows_and_names_choose_among_those_that_fit(header, rows, expected):
    assert drafted(table(header, rows)).id == expected


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        pytest.param("condition", [("a",), ("b",)] * 6, id="no id"),
        pytest.param("punkte", [(person * 37 % 101,) for person in range(12)], id="scores that all differ"),
        pytest.param("site,participant", NUMBERED_IN_SITES, id="numbered within sites"),
        pytest.param("ort,nr", NUMBERED_IN_SITES, id="sites of different sizes"),
        pytest.param("dyad,member", [(dyad, member) for dyad in range(6) for member in (1, 2)], id="dyads"),
        pytest.param("nr,wer", IN_GROUPS, id="rows that are numbered, or people in groups"),
        pytest.param("wer,durchgang", BY_TRIAL[::-1][:-1], id="two columns that are alike"),
    ],
)
def test_where_the_rows_do_not_tell_the_id_is_left_open_and_the_draft_does_not_run(header, rows):
    text = table(header, rows)
    draft = drafted(text)
    assert draft.id is None
    with pytest.raises(Refusal, match=r"data\.id: is still open"):
        analyze(as_commented_toml(draft) + HYPOTHESIS, [file(text)])


def test_files_of_trials_are_participants_but_files_of_people_are_not():
    assert drafted(*[table("trial", ONE_PERSON)] * 3).id == "@file"
    assert drafted(*[table("subject_nr,trial", [(0, *row) for row in ONE_PERSON])] * 3).id == "@file"
    assert drafted(*[table("condition", [("a",), ("b",)] * 6)] * 3).id is None


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("Grip strength, spring\n\n" + table("participant", PEOPLE), id="a title"),
        pytest.param("Study 3;;\nExported;today;\n;;\n" + table("participant,arm", [(*p, "a") for p in PEOPLE], ";")),
        pytest.param("Lab,North\nDate,Monday\n" + table("participant,arm", [(*p, "a") for p in PEOPLE]), id="notes"),
        pytest.param(table("participant", PEOPLE, ending=","), id="a closing comma"),
        pytest.param(table("participant", PEOPLE, " ", ending=" "), id="a closing space"),
        pytest.param(table("participant", PEOPLE, "\t", ending="\t"), id="a closing tab"),
        pytest.param(table("participant,remark", [(*p, "all went very well") for p in PEOPLE], ";"), id="spaces"),
        pytest.param(table("participant,arm", [(*p, "a") for p in PEOPLE], ";").replace(".", ","), id="decimal commas"),
        pytest.param(
            table("participant", PEOPLE).replace("\n", '\nWho,How much\n"{""ImportId"":1}",\n', 1), id="labels"
        ),
    ],
)
def test_the_draft_takes_the_header_that_analyze_takes(text):
    draft = drafted(text)
    assert (draft.id, draft.numeric) == ("participant", ["y"])
    assert analyze(as_commented_toml(draft) + HYPOTHESIS, [file(text)]).hypotheses[0].n == len(PEOPLE)


def test_hypotheses_measures_and_the_fewest_rows_are_only_comments():
    uneven = [(person, trial) for person in range(10) for trial in range(20 if person < 3 else 5 + person)]
    toml = as_commented_toml(drafted(table("sub,trial", uneven)))
    assert tomllib.loads(toml)["data"] == {"id": "sub"}
    assert "# min_rows = 9 " in toml
    with pytest.raises(Refusal, match="hypotheses: is required"):
        analyze(toml, {"sub": [1], "y": [1]})


def test_text_in_a_file_cannot_break_out_of_a_comment():
    text = table('participant,"a""b\n[stopping]"', [(*p, f'"{i % 2}\nid = 3"') for i, p in enumerate(PEOPLE)])
    assert tomllib.loads(as_commented_toml(drafted(text)))["data"] == {"id": "participant"}


def test_previews_and_unfinished_responses_of_qualtrics_are_filtered_out(quick_lab):
    responses = [("R_1", "Survey Preview", True), ("R_2", "IP Address", False)]
    responses += [(f"R_{person}", "IP Address", True) for person in range(3, 9)]
    text = table("ResponseId,Status,Finished", responses)
    assert analyze(as_commented_toml(drafted(text)) + HYPOTHESIS, [file(text)]).hypotheses[0].n == 6

    page = Site(quick_lab).operator().submit("/new", action="sample", files=(io.BytesIO(text.encode()), "a.csv")).text
    assert [fields_in(page)[f"data.where.{row}.column"] for row in (0, 1)] == ["Finished", "Status"]


@pytest.mark.parametrize(("header", "expected"), [("sub,trial", "sub"), ("dyad,member", "")])
def test_the_form_is_given_the_id_and_no_hypothesis(quick_lab, header, expected):
    operator = Site(quick_lab).operator()
    typed = fields_in(operator.get("/new").text) | {"blind": "true"}
    sample = (io.BytesIO(table(header, TRIALS).encode()), "sample.csv")
    form = fields_in(operator.submit("/new", action="sample", files=sample, **typed).text)
    assert form == typed | {"data.id": expected, "sample": form["sample"]}

    form |= {"name": "study", "hypotheses.0.test": "one-sample", "hypotheses.0.outcome": "y"}
    saved = operator.submit("/new", action="save", **form)
    assert ("data.id" in faults_in(saved.text)) == (not expected)
