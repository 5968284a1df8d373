"""Which hypotheses test the same data, and so must share a simulation's draws."""

from collections.abc import Mapping
from itertools import combinations, product
from typing import Any

import numpy as np

from monitor.designs.shared.generator import Question
from monitor.designs.shared.running import RunningDesign
from monitor.errors import BadArgument, Refusal
from monitor.notation.conditions import names_judged
from monitor.notation.formulas.implication import exclude_each_other
from monitor.planning.subgroups import are_disjoint, are_same, is_within, narrowness
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.origins import origins


class CannotSimulate(Refusal):
    def __init__(self, first: Hypothesis, second: Hypothesis, how: str) -> None:
        super().__init__(
            f"{first.name!r} and {second.name!r} {how}, so their results depend on each other in a way that cannot be"
            " simulated. It can be done if only one of them decides, and the other is watched."
        )


def question_of(hypothesis: RunningDesign) -> Question:
    return hypothesis.generating({}).question()


def deciding(protocol: Protocol) -> list[Hypothesis]:
    """Return the hypotheses that a simulation must follow."""
    found = []
    for hypothesis in protocol.hypotheses:
        if not hypothesis.decides:
            continue
        if not hypothesis.can_be_simulated:
            raise BadArgument("test", f"{hypothesis.test!r} cannot be simulated: {hypothesis.why_not_simulated}.")
        found.append(hypothesis)
    return found


def families(protocol: Protocol) -> list[list[RunningDesign]]:
    """Split the deciding hypotheses into those on the same data. Each family's first has all that the others need."""
    tested = [hypothesis for hypothesis in deciding(protocol) if isinstance(hypothesis, RunningDesign)]
    family_of = {hypothesis.name: hypothesis.name for hypothesis in tested}
    for first, second in combinations(tested, 2):
        if _overlap(protocol, first, second):
            _require_one_question(first, second)
            joined = (family_of[first.name], family_of[second.name])
            family_of = {name: joined[0] if family in joined else family for name, family in family_of.items()}
    found: list[list[RunningDesign]] = []
    for family in dict.fromkeys(family_of.values()):
        members = [hypothesis for hypothesis in tested if family_of[hypothesis.name] == family]
        members.sort(key=lambda hypothesis: (narrowness(hypothesis, tested), not adjustments(hypothesis)))
        for member in members[1:]:
            _require_readable(members[0], member)
        found.append(members)
    return found


def adjustments(hypothesis: RunningDesign) -> list[str]:
    return hypothesis.generating({}).adjustments


def ratio(own: Mapping[Any, float], other: Mapping[Any, float]) -> float | None:
    """Return the number by which the other weights must be multiplied to give these, if there is one."""
    if own.keys() != other.keys():
        return None
    factor = _product(own, other) / _product(other, other)
    fits = np.allclose([factor * other[key] for key in own], list(own.values()), rtol=1e-9, atol=0)
    return factor if fits else None


def success_ratio(own: RunningDesign, other: RunningDesign) -> float | None:
    """Return -1 if one's success is the other's failure, None if they sort the labels otherwise, and else 1."""
    if not (own.outcomes and other.outcomes):
        return 1
    signs = [{label: 2 * code - 1 for label, code in one.codes.items()} for one in (own.outcomes, other.outcomes)]
    return ratio(*signs)


def _overlap(protocol: Protocol, first: RunningDesign, second: RunningDesign) -> bool:
    if are_disjoint(first.where, second.where):
        return False
    one = question_of(first)
    other = question_of(second)
    if _covers(one, other) or _covers(other, one):
        return True
    if not (one.has_outcome and other.has_outcome):
        # One variable in common leaves a correlation with another variable all but independent.
        return False
    for own in one.columns.keys() - other.columns.keys():
        if any(_have_one_source(protocol, own, theirs) for theirs in other.columns.keys() - one.columns.keys()):
            raise CannotSimulate(first, second, "test measures that are made from the same values")
    if one.is_of_means and other.is_of_means and _are_orthogonal(one, other):
        return False
    return not one.columns.keys().isdisjoint(other.columns)


def _covers(relation: Question, other: Question) -> bool:
    """Say whether one question is the relation of two columns that the other relates as well."""
    return relation.is_one_relation and relation.related <= other.related


def _are_orthogonal(one: Question, other: Question) -> bool:
    between = one.cells.keys() == other.cells.keys() and abs(_product(one.cells, other.cells)) < 1e-9
    return between or abs(_product(one.columns, other.columns)) < 1e-9


def _have_one_source(protocol: Protocol, first: str, second: str) -> bool:
    """Say whether two columns or measures draw on the same cells, as the mean and the median of some trials do."""
    pairs = product(origins(protocol.data, first), origins(protocol.data, second))
    return any(one.column == other.column and not exclude_each_other(one.rows, other.rows) for one, other in pairs)


def _require_one_question(first: RunningDesign, second: RunningDesign) -> None:
    one = question_of(first)
    other = question_of(second)
    ratios = (ratio(one.columns, other.columns), ratio(one.cells, other.cells), success_ratio(first, second))
    if one.kind != other.kind or None in ratios:
        raise CannotSimulate(first, second, "make different comparisons with some of the same values")
    if not (is_within(first.where, second.where) or is_within(second.where, first.where)):
        raise CannotSimulate(first, second, "test one outcome in subgroups that may overlap")
    for hypothesis in (first, second):
        if not are_same(first.where, second.where) and one.columns.keys() & names_judged(hypothesis.where):
            raise CannotSimulate(first, second, "test one outcome, and one of them selects it by its own values")


def _require_readable(source: RunningDesign, member: RunningDesign) -> None:
    if not is_within(member.where, source.where):
        raise CannotSimulate(source, member, "test one outcome in subgroups that may overlap")
    if adjustments(member) not in ([], adjustments(source)):
        alike = are_same(source.where, member.where)
        how = "adjust one outcome for different things" if alike else "differ in both subgroup and covariates"
        raise CannotSimulate(source, member, how)


def _product(one: Mapping[Any, float], other: Mapping[Any, float]) -> float:
    return float(sum(weight * other.get(key, 0) for key, weight in one.items()))
