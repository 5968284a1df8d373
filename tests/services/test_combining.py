"""Combining counts nobody twice, and leaves no study out."""

import html
import random

import pytest

from monitor import Refusal, calculate, combine
from monitor.analysis import shared_participants
from monitor.protocol import read_protocol
from monitor.services.experiments import corrections
from monitor.services.reading import combining
from tests.support import TWO_GROUPS, near, protocol, rows
from tests.support.lab import OPERATOR, file
from tests.support.site import Site

RATE = {"test": "proportion", "outcome": "x"}
DRAWS = {
    "yes or no": lambda rng: rng.randint(0, 1),
    "rare events": lambda rng: int(rng.random() < 0.05),
    "five points": lambda rng: rng.choice([1, 2, 3, 3, 4, 4, 4, 5]),
    "mean of three items": lambda rng: sum(rng.randint(1, 5) for _ in range(3)) / 3,
    "milliseconds": lambda rng: round(rng.lognormvariate(6.2, 0.3)),
    "measured": lambda rng: round(rng.gauss(0, 1), 4),
}


def site(kind, n, seed):
    """People numbered from 1, in arms that follow from their number."""
    rng = random.Random(seed)
    return [{"id": i + 1, "arm": TWO_GROUPS["levels"][i % 2], "x": DRAWS[kind](rng)} for i in range(n)]


def renamed(people):
    return [person | {"id": f"other-{i}"} for i, person in enumerate(people)]


def rounded(people, decimals):
    return [person | {"x": round(person["x"], decimals)} for person in people]


def combined(lab, first, second, given=None, chosen=("a", "b")):
    for name, people in (("a", first), ("b", second)):
        lab.create(given or protocol(), name).send(people)
    lab.work()
    return combining.combine(lab.context, OPERATOR, chosen)


MEASURED = site("measured", 60, 1)
LIKERT = site("five points", 80, 2)
BINARY = site("yes or no", 80, 3)
PROLIFIC = {"id": "5f3c9a1e7b2d4c0012ab98ef"}


@pytest.mark.parametrize(
    ("first", "second", "given", "count"),
    [
        pytest.param(MEASURED, MEASURED, None, "60 participants", id="the same export"),
        pytest.param(BINARY[:30], BINARY[:30], protocol(**RATE), "30 participants", id="the same yes or no"),
        pytest.param(MEASURED[:3], MEASURED, None, "3 participants", id="a small pilot"),
        pytest.param(LIKERT, LIKERT[:12], protocol(**TWO_GROUPS), "12 participants", id="a pilot on five points"),
        pytest.param(MEASURED, MEASURED[:4] + site("measured", 60, 4)[4:], None, "4 participants", id="colliding ids"),
        pytest.param(renamed(BINARY[10:45]), BINARY, protocol(**RATE), "35 participants", id="a renamed pilot"),
        pytest.param(LIKERT[:55], renamed(LIKERT[25:]), None, "30 participants", id="a renamed overlap"),
        pytest.param(
            MEASURED, renamed(sorted(MEASURED[::6], key=lambda row: row["x"])), None, "10 participants", id="reordered"
        ),
        pytest.param(MEASURED[:16], rounded(MEASURED[:16], 2), None, "16 participants", id="a rounded copy"),
        pytest.param(rounded(MEASURED, 3), rounded(rounded(MEASURED, 3), 2), None, "60 participants", id="halves"),
        pytest.param(renamed(rounded(MEASURED[9:25], 1)), MEASURED, None, "16 participants", id="rounded and renamed"),
        pytest.param(
            MEASURED[:16], rounded(MEASURED[:16], 2) + MEASURED[16:], None, "16 participants", id="rounded and pasted"
        ),
        pytest.param([*rows(0, 5), PROLIFIC | {"x": 1}], [*rows(5, 9), PROLIFIC | {"x": 2}], None, "1 participant"),
    ],
)
def test_experiments_that_share_participants_are_refused_with_the_count(quick_lab, first, second, given, count):
    with pytest.raises(Refusal, match=rf"a and b share {count}\."):
        combined(quick_lab, first, second, given)


def test_one_persons_trials_are_known_under_another_file_name(quick_lab):
    def trials(name, seed):
        rng = random.Random(seed)
        return file("trial,rt\n" + "".join(f"{i},{rng.randint(300, 900)}\n" for i in range(30)), name)

    given = protocol({"id": "@file", "measures": {"x": {"mean": "rt"}}})
    first = [trials(f"{i}.csv", i) for i in range(4)]
    second = [trials(f"{i}.csv", i + 10) for i in range(4)] + [trials("late.csv", 2)]
    with pytest.raises(Refusal, match="share 1 participant"):
        combined(quick_lab, first, second, given)


@pytest.mark.parametrize("decimals", [(3, 2), (2, 5)])
def test_one_persons_trials_are_known_once_rounded(quick_lab, decimals):
    def trials(name, seed, decimals):
        rng = random.Random(seed)
        return file("trial,rt\n" + "".join(f"{i},{rng.uniform(0.3, 0.9):.{decimals}f}\n" for i in range(60)), name)

    given = protocol({"id": "@file", "measures": {"x": {"mean": "rt"}}})
    first = [trials(f"{i}.csv", i, decimals[0]) for i in range(4)]
    second = [trials(f"{i}.csv", i + 3, decimals[1]) for i in range(4)]
    with pytest.raises(Refusal, match="share 1 participant"):
        combined(quick_lab, first, second, given)


@pytest.mark.parametrize("kind", ["measured", "mean of three items"])
@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_a_site_that_rounds_its_values_shares_nobody_with_one_that_does_not(kind, decimals):
    def participants(people):
        answers = {str(person["id"]): (person["arm"], float(person["x"])) for person in people}
        return shared_participants.Participants(answers, [], {})

    for seed in range(10):
        for first, second in ((6, 6), (16, 16), (12, 100)):
            coarse = participants(rounded(site(kind, first, seed), decimals))
            assert shared_participants.count_shared(coarse, participants(site(kind, second, seed + 100))) == 0


def test_a_copy_is_refused_under_another_hypothesis_but_not_in_another_subgroup(quick_lab):
    given = protocol()
    given["hypotheses"] = [
        {"name": "x", "test": "one-sample", "outcome": "x", "where": {"arm": "drug"}},
        {"name": "y", "test": "one-sample", "outcome": "y"},
        {"name": "rest", "test": "one-sample", "outcome": "x", "where": {"arm": "placebo"}},
    ]
    people = [person | {"y": other["x"]} for person, other in zip(MEASURED, site("measured", 60, 5), strict=True)]
    with pytest.raises(Refusal, match="share 30 participants"):
        combined(quick_lab, people, people, given, ["a:x", "b:y"])
    assert len(combining.combine(quick_lab.context, OPERATOR, ["a:x", "b:rest"]).each_log_bf10) == 2


def test_excluding_the_shared_participants_lets_the_rest_be_combined(quick_lab):
    with pytest.raises(Refusal, match="share 3 participants"):
        combined(quick_lab, MEASURED[:3], MEASURED)
    for id_ in "123":
        quick_lab.do(corrections.set_excluded, id_, True, "In the pilot")
    quick_lab.work()
    assert len(combining.combine(quick_lab.context, OPERATOR, ["a", "b"]).each_log_bf10) == 2


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("sorted_by_outcome", [False, True])
def test_sites_that_both_number_their_people_from_one_share_nobody(kind, sorted_by_outcome):
    given = read_protocol(protocol(**TWO_GROUPS))

    def participants(n, seed):
        people = site(kind, n, seed)
        outcomes = [person["x"] for person in people]
        if sorted_by_outcome:
            outcomes.sort()
        cells = [{"arm": person["arm"], "x": str(x)} for person, x in zip(people, outcomes, strict=True)]
        return shared_participants.participants_of(
            given, given.lead, [{str(i): {"cells": own} for i, own in enumerate(cells)}]
        )

    for seed in range(20):
        for first, second in ((6, 6), (20, 20), (12, 100), (300, 300)):
            assert shared_participants.count_shared(participants(first, seed), participants(second, seed + 100)) == 0


def test_a_few_answers_that_are_all_the_same_must_be_confirmed_as_chance(quick_lab):
    with pytest.raises(Refusal, match="a and b have the same data for all 6 participants"):
        combined(quick_lab, BINARY[:6], BINARY[:6], protocol(**RATE))
    assert len(combining.combine(quick_lab.context, OPERATOR, ["a", "b"], different_studies=True).each_log_bf10) == 2


def test_two_sites_with_yes_or_no_answers_are_combined(quick_lab):
    sites = [site("yes or no", 40, seed) for seed in (1, 2)]
    studies = [{"summary": "proportion", "successes": sum(row["x"] for row in own), "n": 40} for own in sites]
    assert combined(quick_lab, *sites, protocol(**RATE)).log_bf10 == near(combine(studies).log_bf10)


@pytest.fixture
def page(quick_lab):
    quick_lab.create(name="a").send(rows(0, 9))
    quick_lab.create(name="b").send(rows(9, 20, 0.3))
    quick_lab.work()
    operator = Site(quick_lab).operator()
    return lambda **query: html.unescape(operator.get("/combine", query_string=query).text)


@pytest.mark.parametrize("ticked", [["a"], ["a", "b"]])
def test_ticked_and_typed_studies_are_combined_together(quick_lab, page, ticked):
    studies = []
    for quick_lab.name in ticked:
        summary = quick_lab.result()["summary"]
        studies.append({"summary": "t", "t": summary["t"], "n1": summary["n"]})
    typed = {"summary": "t", "t": -2.5, "n1": 60}
    expected = combine([*studies, typed])
    assert combining.combine(quick_lab.context, OPERATOR, ticked, [typed]).log_bf10 == near(expected.log_bf10)
    lines = "\n".join(f"{study['t']} {study['n1']}" for study in [*studies, typed])
    headline = page(summary="t", studies=lines).split('id="answer"')[1].split("</h2>")[0]
    assert headline in page(experiment=ticked, summary="t", studies="-2.5 60")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"experiment": ["a", "b"], "summary": "correlation", "studies": "0.3 50"}, "as one-sample t summaries"),
        ({"experiment": ["a", "b"], "summary": "t", "studies": "2 20 20"}, "the studies are two-sample t"),
        ({"experiment": ["a", "b"], "summary": "", "studies": "0.3 50"}, "choose what kind of summaries"),
        ({"summary": "t", "studies": "2.1 30\n2.10 30"}, "study 2 has the same numbers as study 1"),
        ({"summary": "t", "studies": "2,1 30\n2 30"}, "in “2,1 30”, t must be a number, with a decimal point"),
        ({"summary": "t", "studies": "2.1 1 200\n2 1 500"}, "could hold one n or two"),
        ({"summary": "t", "studies": "2.1;;30\n2 30"}, "“2.1;;30” cannot be read"),
        ({"summary": "proportion", "studies": "1.000 2.000\n5 9"}, "no mark between thousands"),
    ],
)
def test_typed_studies_that_cannot_be_used_are_refused_with_the_reason(page, query, words):
    shown = page(**query)
    assert words in shown
    assert 'id="answer"' not in shown


def test_an_experiment_that_is_also_typed_is_refused(quick_lab, page):
    typed = f"{quick_lab.result()['summary']['t']:.2f} 11"
    assert "study 1 has the same numbers as b" in page(experiment=["a", "b"], summary="t", studies=typed)


def test_identical_studies_both_count_once_they_are_confirmed_to_differ(quick_lab):
    study = {"summary": "proportion", "successes": 14, "n": 20}
    both = combining.combine(quick_lab.context, OPERATOR, [], [study, study], different_studies=True)
    assert both.log_bf10 == near(calculate("proportion", successes=28, n=40).log_bf10)
