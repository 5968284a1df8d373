"""Who is an outlier now, for the tables that list observations one by one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

from monitor.analysis.arrivals import Arrivals
from monitor.analysis.courses import kept_sample
from monitor.analysis.state import HypothesisState, State
from monitor.designs.shared.sample import Row, Sample
from monitor.intake.observe.standings import Standing
from monitor.protocol import Hypothesis, Protocol

OUTLIER = "outlier"
"""The status of an outlier, and the reason under which the flow counts it."""

_Values = set[tuple[int, Row]]


@dataclass(frozen=True)
class Outliers:
    """Each hypothesis's outliers, as groups and values. Two observations that share those share their fate."""

    by_hypothesis: list[_Values]

    @classmethod
    def at_the_latest_n(cls, protocol: Protocol, state: State) -> "Outliers":
        """Find those that the latest analysis left out."""
        found = []
        for hypothesis in protocol.hypotheses:
            own = state.hypothesis_states.get(hypothesis.name, HypothesisState())
            found.append(_outlying(hypothesis, kept_sample(own)) if hypothesis.leaves_out_outliers else set())
        return cls(found)

    @classmethod
    def among(cls, protocol: Protocol, arrivals: Sequence[Arrivals]) -> "Outliers":
        """Find those that an analysis of all these arrivals leaves out."""
        pairs = zip(protocol.hypotheses, arrivals, strict=True)
        return cls([_outlying(one, arrived.sample) if one.leaves_out_outliers else set() for one, arrived in pairs])

    def mark(self, standings: Sequence[Standing]) -> tuple[Standing, ...]:
        """Return one observation's standings, with the status `OUTLIER` for each hypothesis that leaves it out."""
        marked = []
        for standing, outliers in zip(standings, self.by_hypothesis, strict=True):
            is_outlier = (standing.group or 0, standing.entry) in outliers
            marked.append(Standing(OUTLIER, standing.group, None) if is_outlier else standing)
        return tuple(marked)


def sample_of(standings: Iterable[Standing]) -> Sample:
    """Collect those of one hypothesis's observations that have values for it to analyse."""
    used = [(standing.group or 0, standing.entry) for standing in standings if standing.entry is not None]
    return Sample([group for group, _ in used], [row for _, row in used])


def _outlying(hypothesis: Hypothesis, sample: Sample) -> _Values:
    return set(compress(zip(sample.groups, sample.rows, strict=True), hypothesis.outliers_in(sample)))
