"""Combining stored experiments."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from monitor.analysis.state import Track
from monitor.analysis.trace import summary_at
from monitor.errors import BadArgument, Conflict
from monitor.figures import wording
from monitor.protocol import Hypothesis, hypotheses
from monitor.protocol.values import fold, value_of
from monitor.services.access import Actor
from monitor.services.context import Context
from monitor.services.view import open_view
from monitor.stats import combination
from monitor.stats.arrays import require
from monitor.stats.comparison import Comparison


def combine(context: Context, actor: Actor, chosen: Sequence[str], **options: Any) -> combination.Combined:
    """Each is `NAME` or `NAME:HYPOTHESIS`. They must agree on whatever the options do not state."""
    require("experiments", 2 <= len(chosen) <= combination.MOST_STUDIES, "choose at least two.")
    found, names = [], set()
    for choice in chosen:
        name, _, wanted = choice.partition(":")
        require("experiments", name not in names, f"{name} is chosen twice, and its participants would count twice.")
        names.add(name)
        with open_view(context, actor, name) as view:
            protocol = view.results_protocol
            hypothesis = next((h for h in protocol.hypotheses if h.name == wanted), None) if wanted else protocol.lead
            if hypothesis is None:
                raise BadArgument("experiments", f"{name} has no hypothesis {wanted!r}.")
            if (summary := summary_at(hypothesis, view.state.tracks.get(hypothesis.name, Track()).latest)) is None:
                raise Conflict(f"{name} has no Bayes factor yet.")
            found.append((hypothesis, summary, protocol.simulated))
    require(
        "experiments", len({simulated for *_, simulated in found}) == 1, "simulated and real data cannot be combined."
    )
    combination.require_one_scale({_scale(hypothesis) for hypothesis, *_ in found})
    _require_one_orientation([hypothesis for hypothesis, *_ in found])
    comparison = _shared([hypothesis.comparison for hypothesis, *_ in found], {k: v for k, v in options.items() if v})
    return combination.pool([summary for _, summary, _ in found], comparison, 1, 0.95)


def _shared(comparisons: list[Comparison], stated: dict[str, Any]) -> Comparison:
    """What is not stated must be the same in all, or the answer would depend on their order."""

    def agreed(key: str) -> Any:
        values = {getattr(comparison, key) for comparison in comparisons}
        require(key, len(values) == 1, "the experiments differ in this. State one for them all.")
        return values.pop()

    options = {key: agreed(key) for key in ("prior", "direction") if key not in stated}
    if not stated.keys() & {"null", "null_interval"}:
        options |= {"null_interval": interval} if (interval := agreed("null_interval")) else {"null": agreed("null")}
    if "prior" not in stated and len({comparison.estimation_prior for comparison in comparisons}) == 1:
        options["estimation_prior"] = agreed("estimation_prior")
    return Comparison.checked(comparisons[0].kind, **options | stated)


def _require_one_orientation(chosen: list[Hypothesis]) -> None:
    """a minus b in one experiment would cancel b minus a in another."""
    seen: dict[object, float] = {}
    for label, weight in (pair for hypothesis in chosen for pair in _weights(hypothesis)):
        complaint = "they take their groups, columns or outcomes in another order, or with other weights."
        require("experiments", math.isclose(seen.setdefault(label, weight), weight), complaint)


def _weights(hypothesis: Hypothesis) -> Iterator[tuple[object, float]]:
    if isinstance(hypothesis, hypotheses.Contrast):
        cells = (tuple(map(value_of, cell)) for cell, _ in hypothesis.weighted)
        yield from zip(cells, hypothesis.scaled_weights, strict=True)
    elif isinstance(hypothesis, hypotheses.Paired):
        yield from zip(map(fold, hypothesis.outcome), (1, -1), strict=True)
    elif hypothesis.groups:
        yield from zip(hypothesis.groups.index, (1, -1), strict=True)
    if hypothesis.outcomes:
        yield from ((("outcome", label), code) for label, code in hypothesis.outcomes[1].items())


def _scale(hypothesis: Hypothesis) -> str:
    """Raw effects are taken to share their units only if they are of the same outcome."""
    if not isinstance(hypothesis, hypotheses.Scaled):
        return hypothesis.test
    test = hypothesis.test
    if isinstance(hypothesis, hypotheses.Contrast):
        weights = ", ".join(f"{weight:.3g}" for weight in sorted(hypothesis.scaled_weights))
        test = f"contrast {'between groups' if hypothesis.groups else 'within participants'} ({weights})"
    if hypothesis.raw:
        units = hypothesis.numbers[: 2 if hypothesis.test == "regression" else 1]
        return f"{test} in the units of {wording.listed([name.casefold() for name in units])}"
    adjusted = isinstance(hypothesis, hypotheses.Adjusted) and sorted(
        map(str.casefold, hypothesis.covariates + hypothesis.factors)
    )
    return f"standardized {test}" + (f" adjusted for {wording.listed(adjusted)}" if adjusted else "")
