"""Combining stored experiments."""

from collections.abc import Sequence
from typing import Any

from monitor.analysis.state import Track
from monitor.analysis.trace import summary_at
from monitor.errors import BadArgument, Conflict
from monitor.figures import wording
from monitor.protocol import Hypothesis, hypotheses
from monitor.services.access import Actor
from monitor.services.context import Context
from monitor.services.view import open_view
from monitor.stats import combination
from monitor.stats.arrays import require
from monitor.stats.comparison import Comparison


def combine(context: Context, actor: Actor, chosen: Sequence[str], **options: Any) -> combination.Combined:
    """Each is `NAME` or `NAME:HYPOTHESIS`. Without options, they must agree on the prior."""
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
    comparisons = {hypothesis.comparison for hypothesis, *_ in found}
    comparison = found[0][0].comparison
    if stated := {key: value for key, value in options.items() if value}:
        inherited = {key: getattr(found[0][0], key) for key in ("prior", "direction", "null", "null_interval")}
        comparison = Comparison.checked(comparison.kind, **inherited | stated)
    require(
        "prior",
        len(comparisons) == 1 or "prior" in stated,
        "the experiments' hypotheses differ. State one prior for them all.",
    )
    return combination.pool([summary for _, summary, _ in found], comparison, 1, 0.95)


def _scale(hypothesis: Hypothesis) -> str:
    """Raw effects are taken to share their units only if they are of the same outcome."""
    if not isinstance(hypothesis, hypotheses.Scaled):
        return hypothesis.test
    if hypothesis.raw:
        units = hypothesis.numbers[: 2 if hypothesis.test == "regression" else 1]
        return f"{hypothesis.test} in the units of {wording.listed([name.casefold() for name in units])}"
    adjusted = isinstance(hypothesis, hypotheses.Adjusted) and sorted(
        map(str.casefold, hypothesis.covariates + hypothesis.factors)
    )
    return f"standardized {hypothesis.test}" + (f" adjusted for {wording.listed(adjusted)}" if adjusted else "")
