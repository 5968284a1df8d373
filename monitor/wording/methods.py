"""The Method paragraph in APA style, which in the future tense is the preregistration's."""

import math
from collections.abc import Iterator

from monitor import __version__
from monitor.notation import phrases
from monitor.notation.conditions import Conditions
from monitor.notation.fields import as_list
from monitor.notation.formulas.parsing import parse
from monitor.notation.values import spelt
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.data import Data, Measure
from monitor.results import ErrorPlans
from monitor.stats.comparison import Comparison
from monitor.stats.priors import Prior
from monitor.wording import formulas, plans, rules

_NAMED_PRIORS = {"bic": "the BIC approximation", "jzs": "the JZS prior", "flat": "a flat prior"}
_SIDES = {
    "two-sided": "two-sided",
    "greater": "restricted to values above the null",
    "less": "restricted to values below the null",
}
_FOLDED = {"greater": "restricted to positive values", "less": "restricted to negative values"}


def paragraph(
    protocol: Protocol,
    *,
    future: bool = False,
    rates: ErrorPlans | None = None,
    unblinded: str = "",
    amended: bool = False,
) -> str:
    """`rates` are the plans behind the error rates. `unblinded` says when blinding ended, to follow "until"."""
    were = "will be" if future else "were"
    by_chances = any(protocol.rules[one.name].chances for one in protocol.hypotheses if one.decides)
    by_bayes_factors = any(protocol.rules[one.name].evidence_lines for one in protocol.hypotheses if one.decides)
    measure = "posterior probabilities" if by_chances and not by_bayes_factors else "Bayes factors"
    parts = [f"Data {were} collected sequentially and judged by {measure}.", *_procedure(protocol, future)]
    if rates and amended:
        parts.append("The following error rates are those of the protocol as first set.")
    if rates:
        parts.append(plans.error_rates_in_words(protocol, rates))
    if protocol.blinded_roles:
        who = phrases.listed([f"{role}s" for role in protocol.blinded_roles])
        until = f" until {unblinded}" if unblinded else ""
        parts.append(f"The experiment's {who} {were} blinded to the evidence{until}.")
    is_all_ours = all(hypothesis.computes_evidence for hypothesis in protocol.hypotheses)
    work = f"Analyses {were} run" if is_all_ours else f"The evidence {'will be' if future else 'was'} monitored"
    parts.append(f"{work} by Bayes Monitor {__version__} under the protocol with fingerprint {protocol.fingerprint}.")
    return " ".join(parts)


def amendment(old: Protocol, new: Protocol, *, n: int | None, evidence_shown: bool, reason: str | None) -> str:
    """Say when and why the protocol was amended, and quote the sentences of the Method that changed."""
    at_n = "" if n is None else f" at n = {n:,},"
    when = f"{'after' if evidence_shown else 'before any'} evidence had been shown"
    why = f", for this reason: “{reason}”" if reason else ""
    parts = [f"The protocol was amended{at_n} {when}{why}."]

    before = list(_procedure(old, future=False))
    after = list(_procedure(new, future=False))
    dropped = [sentence for sentence in before if sentence not in after]
    added = [sentence for sentence in after if sentence not in before]
    if dropped:
        parts.append(f"This ceased to apply: “{' '.join(dropped)}”")
    if added:
        parts.append(f"This applied from then on, to all data: “{' '.join(added)}”")
    return " ".join([*parts, f"The new fingerprint is {new.fingerprint}."])


def amended_rates(
    old: Protocol, new: Protocol, before: ErrorPlans | None, after: ErrorPlans | None, *, evidence_shown: bool
) -> str:
    """Say what an amendment did to the error rates. Each protocol comes with its plans, if it has any."""
    earlier = plans.error_rates_in_words(old, before) if before else ""
    later = plans.error_rates_in_words(new, after) if after else ""
    if later == earlier:
        return "The error rates are unchanged." if later else ""
    parts = ["The earlier error rates no longer apply."] if earlier else []
    if not later:
        return " ".join([*parts, "Those of the amended protocol are not known."])
    parts += ["The following error rates are those of the amended protocol, had it applied from the start.", later]
    if evidence_shown:
        parts.append("They do not allow for the evidence having been seen before the amendment was chosen.")
    return " ".join(parts)


def conditions(written: Conditions) -> str:
    if isinstance(written, str):
        return formulas.condition_in_words(parse(written))
    return phrases.listed([f"{column} was {_condition(condition)}" for column, condition in written.items()])


def question(hypothesis: Hypothesis) -> str:
    """The effect, in a phrase."""
    subgroup = f", among those where {conditions(hypothesis.where)}" if hypothesis.where else ""
    return hypothesis.effect_in_words() + subgroup


def _procedure(protocol: Protocol, future: bool) -> Iterator[str]:
    was = "will be" if future else "was"
    were = "will be" if future else "were"
    yield from _cleaning(protocol.data, was, were)
    yield from _gathering(protocol.data, was, were, steps_through_rows=protocol.columns.steps_through_rows)
    yield from _scoring(protocol.data, was, were)
    for hypothesis in protocol.hypotheses:
        yield from _test(hypothesis, was, named=len(protocol.hypotheses) > 1)
    yield from rules.in_the_method(protocol, future=future)


def _cleaning(data: Data, was: str, were: str) -> Iterator[str]:
    """Say what is done to the rows."""
    for old, new in data.rename.items():
        yield f"The column “{old}” {was} read as {new}."
    if data.missing:
        yield f"Values of {phrases.listed(list(map(spelt, data.missing)), 'or')} {were} treated as missing."
    for column, table in data.recode.items():
        pairs = [f"“{old}” as {spelt(new) or 'missing'}" for old, new in table.items()]
        yield f"In {_columns(column)}, answers {were} recoded: {phrases.listed(pairs)}."
    for name, formula in data.computed.items():
        yield f"For each row, {name} {was} computed as {formulas.value_in_words(parse(formula))}."
    if data.where:
        yield f"Only rows where {conditions(data.where)} {were} used."
    for column, (low, high) in data.range.items():
        yield f"In {_columns(column)}, only values from {spelt(low)} to {spelt(high)} {were} accepted."


def _gathering(data: Data, was: str, were: str, *, steps_through_rows: bool) -> Iterator[str]:
    """Say how a participant's files and runs are put together."""
    if data.copies:
        treated = "counted each in its own right" if data.copies == "count" else "counted once"
        yield f"Files with the same content and different names {were} {treated}."
    if data.repeats:
        apart = "file" if data.repeats.by == "@file" else data.repeats.by
        yield f"Of a participant's runs, told apart by {apart}, only the {data.repeats.keep} {was} used."
    if data.updates:
        yield f"A newer value of {phrases.listed(data.updates, 'or')} {was} taken in place of an older one."
    if data.sessions:
        apart = f", told apart by {data.session_by}," if data.session_by else ""
        yield f"A participant's sessions{apart} {were} pooled."
        if steps_through_rows:
            yield f"Earlier and later rows {were} looked for within the same session only."
    if data.order_by:
        yield f"Within each batch, observations {were} ordered by {data.order_by}."


def _scoring(data: Data, was: str, were: str) -> Iterator[str]:
    """Say how a participant's rows become measures, and who is included."""
    if data.min_rows:
        yield f"Participants with fewer than {phrases.count(data.min_rows, 'row')} {were} treated as incomplete."
    for name, measure in data.measures.items():
        yield f"For each participant, {name} {was} computed as {_measure(measure)}."
    if data.include:
        yield f"Participants {were} included only if {conditions(data.include)}."


def _columns(name: str) -> str:
    return f"every column named like {name}" if "*" in name else name


def _measure(measure: Measure | str) -> str:
    if isinstance(measure, str):
        return formulas.value_in_words(parse(measure))
    statistic = "sample standard deviation" if measure.statistic == "sd" else measure.statistic
    text = f"the {statistic} of {'the log of ' if measure.log else ''}{phrases.listed(measure.sources)}"
    if measure.where:
        text += f" where {conditions(measure.where)}"
    if measure.reverse:
        text += f", with {phrases.listed(measure.reverse)} reversed"
    if measure.trim:
        text += f", after trimming values {_beyond(*measure.trim)}"
    if measure.min_items:
        text += f", from at least {phrases.count(measure.min_items, 'item' if measure.is_scale else 'trial')}"
        text += " (prorated for any missing)" if measure.is_scale and measure.statistic == "sum" else ""
    if measure.if_none is not None:
        text += f", and as {measure.if_none} if there were no such values"
    return text


def _beyond(below: float, above: float) -> str:
    if below == above:
        return f"beyond {above:g} SD"
    sides = [f"{limit:g} SD {side}" for limit, side in ((below, "below"), (above, "above")) if limit < math.inf]
    return f"more than {phrases.listed(sides, 'or')} the mean"


def _test(hypothesis: Hypothesis, was: str, *, named: bool) -> Iterator[str]:
    comparison = hypothesis.comparison
    opening = f"For {hypothesis.name}, the" if named else "The"
    tested = f", and tested with {_compared(comparison)}" if comparison else ""
    yield f"{opening} effect {was} defined as {question(hypothesis)}{tested}."
    yield from hypothesis.methods(was)
    if comparison and (comparison.estimation_prior != comparison.prior or comparison.direction != "two-sided"):
        prior = _prior(comparison, comparison.estimation_prior)
        yield f"The effect {was} estimated under {prior}, with no restriction of direction."
    if not hypothesis.decides:
        yield f"{f'The test of {hypothesis.name}' if named else 'This test'} {was} watched, but not used to stop."


def _compared(comparison: Comparison) -> str:
    sides = _FOLDED if comparison.folded and not comparison.null_interval else _SIDES
    return f"{_prior(comparison, comparison.prior)}, {sides[comparison.direction]}, against {_null(comparison)}"


def _prior(comparison: Comparison, prior: Prior) -> str:
    axis = comparison.kind.axis(prior)
    on = axis.written_as or f"the {axis.effect}"
    if comparison.gives_separate_rates(prior):
        on = "each group's rate"
    elif axis.is_stretched(prior):
        low, high = axis.ends
        on += f", stretched from {low:g} to {high:g}".replace("-", "−")
    return _NAMED_PRIORS.get(prior.family, f"a {prior.spelt()} prior on {on}")


def _null(comparison: Comparison) -> str:
    def point(value: float) -> str:
        return comparison.axis.spell(value).replace("-", "−")

    if comparison.null_interval:
        return f"a null interval from {' to '.join(map(point, comparison.null_interval))}"
    if comparison.separate_rates:
        return "one shared rate"
    null = comparison.null
    return f"a null of {point(null.centre)}" if null.family == "point" else f"{_prior(comparison, null)} as the null"


def _condition(written: object) -> str:
    if not isinstance(written, dict):
        return phrases.listed([spelt(value) or "blank" for value in as_list(written)], "or")
    words = {"is": "", "min": "at least ", "max": "at most ", "not": "not "}
    text = phrases.listed([word + _condition(written[key]) for key, word in words.items() if key in written])
    return f"{text} (or blank)" if "blank" in written else text
