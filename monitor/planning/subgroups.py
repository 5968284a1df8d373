"""Which simulated participants each hypothesis takes.

Every participant draws a ticket between 0 and 1, and a hypothesis takes those whose tickets fall in its band. So
the size of a subgroup varies from study to study, as it does in a lab.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.errors import BadArgument
from monitor.notation.conditions import Conditions, as_formula
from monitor.notation.formulas.implication import exclude_each_other, implies
from monitor.protocol import Hypothesis
from monitor.protocol.planning import Planning
from monitor.stats.arrays import Bools, Floats, Ints, require

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Band:
    """The tickets that one hypothesis takes."""

    start: float
    end: float

    @property
    def share(self) -> float:
        return self.end - self.start

    def holds(self, tickets: Floats) -> Bools:
        return (self.start <= tickets) & (tickets < self.end)


EVERYONE = Band(0, 1)


class Sample:
    """The participants of several simulated studies, in order of arrival."""

    def __init__(self, rng: np.random.Generator, studies: int, counted: Band, looks: Ints) -> None:
        """`looks` has the number of participants in the `counted` band at each look."""
        expected = int(looks[-1] / counted.share)
        self.tickets = rng.random((expected, studies)).T  # so that a longer study begins the same
        while counted.holds(self.tickets).sum(axis=1).min() < looks[-1]:
            more = rng.random((expected // 4 + 1, studies)).T
            self.tickets = np.hstack([self.tickets, more])
        self._last_before_look = self.places(counted)[:, looks - 1]

    @property
    def size(self) -> int:
        return self.tickets.shape[1]

    def places(self, band: Band, due: int = 0) -> Ints:
        """Return where the band's participants come, as [study, participant]. Everyone else follows them.

        First come `due` more, who are enrolled already. Their places lie beyond those of the newcomers.
        """
        enrolled = np.tile(self.size + np.arange(due), (len(self.tickets), 1))
        return np.hstack([enrolled, np.argsort(~band.holds(self.tickets), axis=1, kind="stable")])

    def counts(self, band: Band) -> Ints:
        """Return how many of the band's participants have come, as [study, look]."""
        arrived = band.holds(self.tickets).cumsum(axis=1)
        return np.take_along_axis(arrived, self._last_before_look, axis=1)


def supposed_shares(hypotheses: Sequence[Hypothesis], supposed: Planning) -> dict[str, float]:
    """Return each hypothesis's share of the participants, and ask for those that `[planning]` lacks."""
    subgroups = [hypothesis for hypothesis in hypotheses if hypothesis.where]
    stated = _stated_shares(subgroups, supposed)
    shares = {hypothesis.name: _share_of(hypothesis, subgroups, stated) for hypothesis in hypotheses}
    _check_shares(hypotheses, shares)
    return shares


def _stated_shares(subgroups: Sequence[Hypothesis], supposed: Planning) -> Mapping[str, float]:
    """Return the shares by name. A lone number is that of the first subgroup."""
    stated = supposed.subgroup_share
    if isinstance(stated, Mapping):
        return stated
    if stated and subgroups:
        return {subgroups[0].name: stated}
    return {}


def _share_of(hypothesis: Hypothesis, subgroups: Sequence[Hypothesis], stated: Mapping[str, float]) -> float:
    """A share that is stated for one hypothesis holds for all that take the same subgroup."""
    if not hypothesis.where:
        return 1.0
    alike = [one.name for one in subgroups if one.name in stated and are_same(one.where, hypothesis.where)]
    if not alike:
        raise BadArgument("subgroup_share", _request(subgroups))
    given = {stated[name] for name in alike}
    require("subgroup_share", len(given) == 1, f"{' and '.join(alike)} take one subgroup, which has one share.")
    return given.pop()


def bands(hypotheses: Sequence[Hypothesis], sizes: Mapping[str, float], everyone: float = 0) -> dict[str, Band]:
    """Return each hypothesis's band, given its size in any unit.

    Those whom no hypothesis takes are left out, unless the size of `everyone` is given.
    """
    placed = _placed(hypotheses, sizes)
    total = max(everyone, *(band.end for band in placed.values()))
    return {name: Band(band.start / total, band.end / total) for name, band in placed.items()}


def are_same(first: Conditions, second: Conditions) -> bool:
    return is_within(first, second) and is_within(second, first)


def is_within(inner: Conditions, outer: Conditions) -> bool:
    """Say whether it is certain that `inner` takes nobody whom `outer` leaves out."""
    return implies(as_formula(inner, blank_waits=True), as_formula(outer, blank_waits=True))


def are_disjoint(first: Conditions, second: Conditions) -> bool:
    """Say whether it is certain that nobody meets both sets of conditions."""
    return exclude_each_other(as_formula(first, blank_waits=True), as_formula(second, blank_waits=True))


def narrowness(hypothesis: Hypothesis, others: Sequence[Hypothesis]) -> int:
    """Count the subgroups that contain the hypothesis's own. Sorting by this puts each after those that contain it."""
    containing = [other for other in others if is_within(hypothesis.where, other.where)]
    return sum(not is_within(other.where, hypothesis.where) for other in containing)


def _placed(hypotheses: Sequence[Hypothesis], sizes: Mapping[str, float]) -> dict[str, Band]:
    """Put each band inside those that contain it, and after those with which it has nobody in common."""
    placed: dict[str, Band] = {}
    widest_first = sorted(hypotheses, key=lambda hypothesis: narrowness(hypothesis, hypotheses))
    for i, hypothesis in enumerate(widest_first):
        start = 0.0
        for earlier in widest_first[:i]:
            if is_within(hypothesis.where, earlier.where):
                start = max(start, placed[earlier.name].start)
            elif are_disjoint(hypothesis.where, earlier.where):
                start = max(start, placed[earlier.name].end)
        placed[hypothesis.name] = Band(start, start + sizes[hypothesis.name])
    return placed


def _check_shares(hypotheses: Sequence[Hypothesis], shares: Mapping[str, float]) -> None:
    total = max(band.end for band in _placed(hypotheses, shares).values())
    complaint = "subgroups with nobody in common cannot add up to more than everyone."
    require("subgroup_share", total <= 1 + _ROUNDING, complaint)
    for inner in hypotheses:
        for outer in hypotheses:
            too_large = is_within(inner.where, outer.where) and shares[inner.name] > shares[outer.name]
            complaint = f"{inner.name!r} takes a part of {outer.name!r}, so its share cannot be the larger."
            require("subgroup_share", not too_large, complaint)


def _request(subgroups: Sequence[Hypothesis]) -> str:
    if all(are_same(one.where, subgroups[0].where) for one in subgroups):
        return f"{subgroups[0].name!r} takes only some of the participants. Give their expected share, such as 0.25."
    example = ", ".join(f"{hypothesis.name} = 0.25" for hypothesis in subgroups)
    return f'several hypotheses take only some of the participants. Give each one\'s expected share, as in "{example}".'
