"""Combining stored experiments, with each other and with studies given as summaries."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from monitor.analysis import shared_participants
from monitor.analysis.state import HypothesisState
from monitor.calculator.arguments import read_studies
from monitor.designs.shared.one_effect import OneEffect
from monitor.errors import BadArgument, Conflict
from monitor.notation import phrases
from monitor.services.context import Context
from monitor.services.people.access import Actor
from monitor.services.reading.view import open_view
from monitor.stats import combination
from monitor.stats.arrays import require
from monitor.stats.comparison import Comparison
from monitor.stats.summaries import Summary


@dataclass(frozen=True)
class _Experiment:
    name: str
    hypothesis: OneEffect
    summary: Summary
    simulated: bool
    participants: shared_participants.Participants


def combine(
    context: Context,
    actor: Actor,
    chosen: Sequence[str],
    studies: Sequence[Mapping[str, Any]] = (),
    *,
    different_studies: bool = False,
    **options: Any,
) -> combination.Combined:
    """Combine experiments, each `NAME` or `NAME:HYPOTHESIS`, and any `studies` as `monitor.combine` takes them.

    The experiments must agree on whatever the options do not state. Two with the same numbers, which could be chance,
    are refused unless `different_studies` says that it is.
    """
    typed = read_studies(studies)
    complaint = f"give from 2 to {combination.MOST_STUDIES} experiments or studies in all."
    require("experiments", 2 <= len(chosen) + len(typed) <= combination.MOST_STUDIES, complaint)
    found = _experiments(context, actor, chosen)
    _require_one_question(found, typed)
    stated = {key: value for key, value in options.items() if value}
    if found:
        comparison = _shared([experiment.hypothesis.comparison for experiment in found], stated)
    else:
        comparison = Comparison.checked(type(typed[0]), **stated)
    _require_different_participants(found)
    if not different_studies:
        _require_different_numbers(found, typed)
    summaries = [experiment.summary for experiment in found] + typed
    return combination.pool(summaries, comparison, 1, 0.95)


def _experiments(context: Context, actor: Actor, chosen: Sequence[str]) -> list[_Experiment]:
    found: dict[str, _Experiment] = {}
    for choice in chosen:
        name, _, wanted = choice.partition(":")
        require("experiments", name not in found, f"{name} is chosen twice, and its participants would count twice.")
        found[name] = _experiment(context, actor, name, wanted)
    return list(found.values())


def _experiment(context: Context, actor: Actor, name: str, wanted: str) -> _Experiment:
    with open_view(context, actor, name) as view:
        protocol = view.results_protocol
        by_name = {hypothesis.name: hypothesis for hypothesis in protocol.hypotheses}
        hypothesis = by_name.get(wanted or protocol.lead.name)
        if hypothesis is None:
            raise BadArgument("experiments", f"{name} has no hypothesis {wanted!r}.")
        if not isinstance(hypothesis, OneEffect):
            raise BadArgument("experiments", f"the test of {name} has no one effect that experiments could share.")
        summary = hypothesis.summary_at(view.state.hypothesis_states.get(hypothesis.name, HypothesisState()).latest)
        if summary is None:
            raise Conflict(f"{name} has no Bayes factor yet.")
        ledger = view.unblinded_ledger()
        # The data that the summary rests on, without any batch that has yet to be analysed.
        records = ledger.newest(view.results_protocol, ledger.experiment.analysed)
        participants = shared_participants.participants_of(protocol, hypothesis, records)
    return _Experiment(name, hypothesis, summary, protocol.simulated, participants)


def _require_one_question(found: list[_Experiment], typed: list[Summary]) -> None:
    simulated = {experiment.simulated for experiment in found}
    require("experiments", len(simulated) < 2, "simulated and real data cannot be combined.")
    for scales in ({experiment.hypothesis.effect_scale for experiment in found}, {study.scale for study in typed}):
        if scales:
            combination.require_one_scale(scales)
    _require_one_orientation([experiment.hypothesis for experiment in found])
    if found and typed:
        require("studies", True not in simulated, "a simulated experiment cannot be combined with real studies.")
        hypothesis = found[0].hypothesis
        fitting = hypothesis.typed_scale
        remedy = f"Give the studies as {fitting} summaries." if fitting else "No summary is on that scale."
        complaint = (
            f"effects on different scales cannot be combined: {found[0].name} is {hypothesis.effect_scale},"
            f" and the studies are {typed[0].scale}. {remedy}"
        )
        require("studies", typed[0].scale == fitting, complaint)


def _require_different_participants(found: list[_Experiment]) -> None:
    pairs = list(combinations(found, 2))
    overlaps = []
    for first, second in pairs:
        count = shared_participants.count_shared(
            first.participants, second.participants, shared_participants.FALSE_ALARM / len(pairs)
        )
        if first.hypothesis.cumulative_n:
            # Its rows are the lab's own fits, so only the fits can be compared.
            if count or _same_numbers(first.summary, second.summary, tolerance=0):
                overlaps.append(f"{first.name} and {second.name} hold the same fits")
        elif count:
            overlaps.append(f"{first.name} and {second.name} share {phrases.count(count, 'participant')}")
    complaint = (
        f"{'; '.join(overlaps[:10])}. Nobody may count twice: leave one experiment out, or exclude them from it."
    )
    require("experiments", not overlaps, complaint)


def _require_different_numbers(found: list[_Experiment], typed: list[Summary]) -> None:
    """Refuse what may be a coincidence, but is more often a slip: a line pasted twice, or a few rows sent twice."""
    remedy = "Leave one out, or confirm that they are different studies."
    for first, second in combinations(found, 2):
        alike = list(first.participants.chosen.values()) == list(second.participants.chosen.values())
        count = phrases.count(len(first.participants.chosen), "participant")
        require(
            "experiments", not alike, f"{first.name} and {second.name} have the same data for all {count}. {remedy}"
        )

    for number, study in enumerate(typed, 1):
        # An experiment's statistic is typed as it was reported, to two decimals.
        twins = [one.name for one in found if _same_numbers(study, one.summary, tolerance=0.005)]
        for earlier, other in enumerate(typed[: number - 1], 1):
            if _same_numbers(study, other, tolerance=0):
                twins.append(f"study {earlier}")
        if twins:
            raise BadArgument("studies", f"study {number} has the same numbers as {twins[0]}. {remedy}")


def _same_numbers(one: Summary, other: Summary, *, tolerance: float) -> bool:
    """Degrees of freedom are left out, since a typed estimate need not state them."""
    pairs = [(value, vars(other)[name]) for name, value in vars(one).items() if name != "df"]
    return all(np.allclose(ours, theirs, rtol=1e-12, atol=tolerance) for ours, theirs in pairs)


def _shared(comparisons: list[Comparison], stated: dict[str, Any]) -> Comparison:
    """What is not stated must be the same in all, or the answer would depend on their order."""

    def agreed(key: str) -> Any:
        values = {getattr(comparison, key) for comparison in comparisons}
        require(key, len(values) == 1, "the experiments differ in this. State one for them all.")
        return values.pop()

    options = {key: agreed(key) for key in ("prior", "direction") if key not in stated}
    if not stated.keys() & {"null", "null_interval"}:
        key = "null_interval" if agreed("null_interval") else "null"
        options[key] = agreed(key)
    if "prior" not in stated and len({comparison.estimation_prior for comparison in comparisons}) == 1:
        options["estimation_prior"] = agreed("estimation_prior")
    return Comparison.checked(comparisons[0].kind, **options | stated)


def _require_one_orientation(chosen: list[OneEffect]) -> None:
    """a minus b in one experiment would cancel b minus a in another."""
    seen: dict[object, float] = {}
    for label, weight in (pair for hypothesis in chosen for pair in hypothesis.orientation()):
        complaint = "they take their groups, columns or outcomes in another order, or with other weights."
        require("experiments", math.isclose(seen.setdefault(label, weight), weight), complaint)
