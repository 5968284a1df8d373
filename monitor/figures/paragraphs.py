"""Methods, preregistration and results paragraphs, in APA style. The first two differ only in tense."""

from collections.abc import Sequence

from monitor import __version__
from monitor.analysis.designs.base import Description
from monitor.analysis.results import Json
from monitor.figures import plans, wording
from monitor.protocol import Hypothesis, Protocol, hypotheses
from monitor.protocol.conditions import Conditions
from monitor.protocol.fields import as_list
from monitor.protocol.values import spelt
from monitor.stats import axes

_NAMED_PRIORS = {"bic": "the BIC approximation", "jzs": "the JZS prior"}
_SIDES = {
    "two-sided": "two-sided",
    "greater": "restricted to values above the null",
    "less": "restricted to values below the null",
}
_LIKELIHOODS = {"t": "a t distribution", "normal": "normal", "berry": "normal, with a small-sample correction"}


def methods(protocol: Protocol, *, future: bool = False, costs: Json | None = None) -> str:
    was, were = ("will be",) * 2 if future else ("was", "were")
    data, stopping = protocol.data, protocol.stopping
    parts = [f"Data {were} collected sequentially and judged by Bayes factors."]
    if data.where:
        parts.append(f"Only rows where {conditions(data.where)} {were} used.")
    for name, measure in data.measures.items():
        source = wording.listed(measure.sources)
        text = (
            f"For each participant, {name} {was} computed as the {measure.statistic} of"
            f" {'the log of ' if measure.log else ''}{source}"
        )
        if measure.where:
            text += f" where {conditions(measure.where)}"
        if measure.reverse:
            text += f", with {wording.listed(measure.reverse)} reversed"
        parts.append(text + (f", after trimming values beyond {measure.trim_sd:g} SD." if measure.trim_sd else "."))
    if data.include:
        parts.append(f"Participants {were} included only if {conditions(data.include)}.")
    for hypothesis in protocol.hypotheses:
        parts.append(_test(hypothesis, was, named=len(protocol.hypotheses) > 1))
    rule = wording.rule(protocol).removeprefix("The rule looks ")
    if rule.startswith("The rule"):
        parts.append(f"No stopping threshold {was} set.")
    else:
        parts.append(
            f"The evidence {was} examined "
            + rule.replace(", and stops", f", and collection {was} {'' if future else 'to be '}stopped")
        )
    if (groups := protocol.lead.group_count) > 1:
        parts.append(
            f"Each look {'will need' if future else 'needed'} at least {stopping.least_per_group(groups)} in every"
            " group."
        )
    if sum(hypothesis.decides for hypothesis in protocol.hypotheses) > 1:
        parts.append(
            f"All deciding hypotheses {'will have' if future else 'had'} to be conclusive at one"
            f" look{', in the same direction' if stopping.require == 'agree' else ''}."
        )
    if costs:
        parts.append(" ".join([plans.costs_in_words(protocol, costs), *costs["null"]["assumptions"]]))
    if protocol.blinded_roles:
        parts.append(
            f"The experiment's {wording.listed([f'{role}s' for role in protocol.blinded_roles])} {were} blinded to the"
            " evidence."
        )
    parts.append(
        f"Analyses {were} run by Bayes Monitor {__version__} under the protocol with fingerprint"
        f" {protocol.fingerprint}."
    )
    return " ".join(parts)


def results(
    protocol: Protocol, hypothesis: Hypothesis, result: Json, described: Sequence[Description], effect: str
) -> str:
    flow, now, then, comparison = (result["flow"], result["log_bf10"], result["at_decision"], hypothesis.comparison)
    parts = [
        f"Of {wording.count(flow['received'])} received, {flow['excluded']:,} were excluded, {flow['awaiting']:,} were"
        f" incomplete and {flow['analysed']:,} were analysed."
    ]
    if then:
        parts.append(wording.at_decision(protocol, hypothesis, result))
    if now is None:
        return " ".join([*parts, f"There is no Bayes factor for all the data: {result['reason']}."])
    if not then or (then["n"], then["log_bf10"]) != (result["n"], now):
        overrun = f", including {result['overrun']:,} that arrived after the stop" if result["overrun"] else ""
        parts.append(f"With all {wording.count(result['n'])}{overrun}, {wording.bayes_factor(now, comparison)}.")
    if result["overrun_disagrees"]:
        parts.append(wording.OVERRUN_DISAGREES)
    if listed := [_described(d, binary=bool(hypothesis.outcomes)) for d in described if d.n]:
        parts.append(f"Descriptives: {'; '.join(listed)}.")
    parts.append(
        f"The posterior median of the {effect} was {wording.interval(result['posterior'], protocol.credible_level)}."
    )
    if (
        isinstance(hypothesis, hypotheses.TwoSample)
        and (hypothesis.covariates or hypothesis.factors)
        and not hypothesis.raw
    ):
        parts.append("This effect is in units of the residual SD after adjustment, and so is not Cohen's d.")
    return " ".join(parts)


def conditions(written: Conditions) -> str:
    return wording.listed([f"{column} was {_condition(condition)}" for column, condition in written.items()])


def question(hypothesis: Hypothesis) -> str:
    """The effect, in a phrase."""
    groups = hypothesis.groups.names if hypothesis.groups else []
    match hypothesis:
        case hypotheses.OneSample():
            text = f"the mean of {hypothesis.outcome}" + (
                f" minus {hypothesis.against:g}" if hypothesis.against else ""
            )
        case hypotheses.Paired():
            text = f"the mean of {' minus '.join(hypothesis.outcome)} within participants"
        case hypotheses.TwoSample():
            text = f"the difference in {hypothesis.outcome} between groups ({' minus '.join(groups)})"
        case hypotheses.Contrast():
            weights = ", ".join(f"{' '.join(cell)} {weight:+.3g}" for cell, weight in hypothesis.weighted)
            text = (
                f"a contrast{f' of {hypothesis.outcome} between groups' if groups else ' within participants'}"
                f" ({weights})"
            )
        case hypotheses.Regression():
            text = f"the slope of {hypothesis.outcome} on {hypothesis.predictor}"
        case hypotheses.Correlation():
            text = f"the correlation of {hypothesis.x} with {hypothesis.y}"
        case hypotheses.Binary():
            text = f"the rate of success in {hypothesis.outcome}" + (f" ({' against '.join(groups)})" if groups else "")
        case _:
            text = "the estimate from the lab's own model"
    if isinstance(hypothesis, hypotheses.Adjusted) and (others := hypothesis.covariates + hypothesis.factors):
        text += f", adjusted for {wording.listed(others)}"
    return text + (f", among those where {conditions(hypothesis.where)}" if hypothesis.where else "")


def _test(hypothesis: Hypothesis, was: str, *, named: bool) -> str:
    comparison = hypothesis.comparison
    on = "Fisher's z" if comparison.axis is axes.FISHER_Z else f"the {comparison.axis.effect}"
    if comparison.separate_rates:
        on = "each group's rate"
    prior = _NAMED_PRIORS.get(comparison.prior.family, f"a {comparison.prior.spelt()} prior on {on}")
    if comparison.null_interval:
        null = f"the interval from {comparison.null_interval[0]:g} to {comparison.null_interval[1]:g}"
    else:
        null = f"{comparison.null.centre:g}" if comparison.null.family == "point" else comparison.null.spelt()
    opening = f"For {hypothesis.name}, the" if named else "The"
    text = f"{opening} effect {was} defined as {question(hypothesis)}, and tested with {prior}, "
    text += f"{_SIDES[comparison.direction]}, against a null of {null}."
    if isinstance(hypothesis, hypotheses.Scaled) and hypothesis.raw:
        text += f" The likelihood {was} taken as {_LIKELIHOODS[hypothesis.likelihood]}."
    if comparison.estimation_prior != comparison.prior or comparison.direction != "two-sided":
        text += (
            f" The effect {was} estimated under {comparison.estimation_prior.spelt()}, with no restriction of"
            " direction."
        )
    return text + (f" This hypothesis {was} watched, but not used to stop." if not hypothesis.decides else "")


def _condition(written: object) -> str:
    if not isinstance(written, dict):
        return wording.listed([spelt(value) or "blank" for value in as_list(written)], "or")
    words = {"is": "", "min": "at least ", "max": "at most ", "not": "not "}
    return wording.listed([word + _condition(written[key]) for key, word in words.items() if key in written]) + (
        " (or blank)" if "blank" in written else ""
    )


def _described(found: Description, *, binary: bool) -> str:
    if binary:
        return f"{found.label}, {round(found.mean * found.n):,} of {found.n:,} ({found.mean:.1%})"
    mean, sd = wording.figures(found.mean, found.sd or 0, spread=found.sd or 0)
    return f"{found.label}, n = {found.n:,}, M = {mean}" + (f", SD = {sd}" if found.sd is not None else "")
