"""Which hypotheses test the same data, and so must share a simulation's draws."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from monitor.analysis.designs import design_for
from monitor.analysis.designs.means import Means
from monitor.errors import Refusal
from monitor.notation.values import fold
from monitor.planning.subgroups import are_disjoint, are_same, is_within
from monitor.protocol import Hypothesis, Protocol, hypotheses


class CannotSimulate(Refusal):
    def __init__(self, first: Hypothesis, second: Hypothesis, how: str) -> None:
        super().__init__(
            f"{first.name!r} and {second.name!r} {how}, so their results depend on each other in a way that cannot be"
            " simulated. It can be done if only one of them decides, and the other is watched."
        )


@dataclass(frozen=True)
class Question:
    """What a hypothesis asks of the data, whatever its prior, its scale and its spelling."""

    columns: dict[str, float]
    """The weight of each outcome."""
    cells: dict[frozenset[Any], float]
    """The weight of each group, in the hypothesis's order. With no groups there is one cell."""
    model: tuple[str, ...]
    """The kind of model, with any predictor."""

    @classmethod
    def of(cls, hypothesis: Hypothesis) -> "Question":
        design = design_for(hypothesis)
        cells = _cells(hypothesis)
        if isinstance(design, Means):
            columns = dict(zip(map(fold, hypothesis.numbers), design.of_columns, strict=True))
            return cls(columns, dict(zip(cells, design.of_groups, strict=True)), ("means",))
        weighted = dict(zip(cells, (1.0, -1.0), strict=False))
        if isinstance(hypothesis, hypotheses.Correlation):
            return cls(dict.fromkeys(map(fold, hypothesis.numbers), 1.0), weighted, ("correlation",))
        outcome = {fold(hypothesis.needs[0]): 1.0}
        if isinstance(hypothesis, hypotheses.Regression):
            return cls(outcome, weighted, ("slope", fold(hypothesis.predictor)))
        return cls(outcome, weighted, ("rates",) if hypothesis.outcomes else ("means",))


def families(protocol: Protocol) -> list[list[Hypothesis]]:
    """Split the deciding hypotheses into those on the same data. Each family's first has all that the others need."""
    deciding: list[Hypothesis] = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
    family_of = {hypothesis.name: hypothesis.name for hypothesis in deciding}
    for first, second in combinations(deciding, 2):
        if _overlap(protocol, first, second):
            _require_one_question(first, second)
            joined = (family_of[first.name], family_of[second.name])
            family_of = {name: joined[0] if family in joined else family for name, family in family_of.items()}
    found: list[list[Hypothesis]] = []
    for family in dict.fromkeys(family_of.values()):
        members = [hypothesis for hypothesis in deciding if family_of[hypothesis.name] == family]
        members.sort(key=lambda hypothesis: (len(hypothesis.where), not adjustments(hypothesis)))
        for member in members[1:]:
            _require_readable(members[0], member)
        found.append(members)
    return found


def adjustments(hypothesis: Hypothesis) -> list[str]:
    """Return the covariates, in a fixed order, and then the factors."""
    if not isinstance(hypothesis, hypotheses.Adjusted):
        return []
    return [*sorted(map(fold, hypothesis.covariates)), *map(fold, hypothesis.factors)]


def ratio(own: Mapping[Any, float], other: Mapping[Any, float]) -> float | None:
    """Return the number by which the other weights must be multiplied to give these, if there is one."""
    if own.keys() != other.keys():
        return None
    factor = _product(own, other) / _product(other, other)
    fits = np.allclose([factor * other[key] for key in own], list(own.values()), rtol=1e-9, atol=0)
    return factor if fits else None


def success_ratio(own: Hypothesis, other: Hypothesis) -> float | None:
    """Return -1 if one's success is the other's failure, None if they sort the labels otherwise, and else 1."""
    if not (own.outcomes and other.outcomes):
        return 1
    signs = [{label: 2 * code - 1 for label, code in codes.items()} for _, codes in (own.outcomes, other.outcomes)]
    return ratio(*signs)


def _overlap(protocol: Protocol, first: Hypothesis, second: Hypothesis) -> bool:
    if are_disjoint(first.where, second.where):
        return False
    one = Question.of(first)
    other = Question.of(second)
    if _cover(first, second) or _cover(second, first):
        return True
    if "correlation" in (first.test, second.test):
        # One variable in common leaves a correlation with another variable all but independent.
        return False
    for own in one.columns.keys() - other.columns.keys():
        if any(_have_one_source(protocol, own, theirs) for theirs in other.columns.keys() - one.columns.keys()):
            raise CannotSimulate(first, second, "test measures that are made from the same values")
    if one.model == other.model == ("means",) and _are_orthogonal(one, other):
        return False
    return not one.columns.keys().isdisjoint(other.columns)


def _cover(relation: Hypothesis, other: Hypothesis) -> bool:
    """Say whether a correlation or a slope is between two columns that the other hypothesis relates as well."""
    if relation.test not in ("correlation", "regression"):
        return False
    related = other.numbers[:2] if other.test == "regression" else other.needs
    if isinstance(other, hypotheses.TwoSample):
        related = [other.outcome, other.group]
    is_a_mean_within = not other.groups and isinstance(design_for(other), Means)
    return not is_a_mean_within and set(map(fold, relation.numbers[:2])) <= set(map(fold, related))


def _are_orthogonal(one: Question, other: Question) -> bool:
    between = one.cells.keys() == other.cells.keys() and abs(_product(one.cells, other.cells)) < 1e-9
    return between or abs(_product(one.columns, other.columns)) < 1e-9


def _have_one_source(protocol: Protocol, first: str, second: str) -> bool:
    """Say whether two columns or measures draw on the same cells, as the mean and the median of some trials do."""
    sources = []
    conditions = []
    for name in (first, second):
        measure = protocol.columns.measures.get(name)
        sources.append(set(map(fold, measure.sources)) if measure else {name})
        conditions.append(measure.where if measure else {})
    return bool(sources[0] & sources[1]) and not are_disjoint(*conditions)


def _require_one_question(first: Hypothesis, second: Hypothesis) -> None:
    one = Question.of(first)
    other = Question.of(second)
    ratios = (ratio(one.columns, other.columns), ratio(one.cells, other.cells), success_ratio(first, second))
    if one.model != other.model or None in ratios:
        raise CannotSimulate(first, second, "make different comparisons with some of the same values")
    if not (is_within(first.where, second.where) or is_within(second.where, first.where)):
        raise CannotSimulate(first, second, "test one outcome in subgroups that may overlap")
    for hypothesis in (first, second):
        if not are_same(first.where, second.where) and one.columns.keys() & set(map(fold, hypothesis.where)):
            raise CannotSimulate(first, second, "test one outcome, and one of them selects it by its own values")


def _require_readable(source: Hypothesis, member: Hypothesis) -> None:
    if not is_within(member.where, source.where):
        raise CannotSimulate(source, member, "test one outcome in subgroups that may overlap")
    if adjustments(member) not in ([], adjustments(source)):
        alike = are_same(source.where, member.where)
        how = "adjust one outcome for different things" if alike else "differ in both subgroup and covariates"
        raise CannotSimulate(source, member, how)


def _cells(hypothesis: Hypothesis) -> list[frozenset[Any]]:
    if not hypothesis.groups:
        return [frozenset()]
    columns = [fold(column) for column in hypothesis.groups.columns]
    return [frozenset(zip(columns, cell, strict=True)) for cell in hypothesis.groups.index]


def _product(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    return float(sum(weight * other.get(key, 0) for key, weight in one.items()))
