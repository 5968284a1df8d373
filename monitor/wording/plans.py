"""Plans and forecasts, in words."""

from monitor.notation import phrases
from monitor.planning.timing import goes_by_batches
from monitor.planning.unreachable import out_of_reach
from monitor.protocol import Protocol
from monitor.results import Design, ErrorPlans, Forecast, Plan, Simulated, SmallestMaxN, SmallestThreshold
from monitor.stats import axes
from monitor.stats.comparison import Comparison
from monitor.stopping.registry import NO_VERDICT, VERDICTS
from monitor.wording import binding, verdicts

DESIGN_FOUND = "This design meets the goals with the fewest participants on average. Under [stopping], write:"


def endings(protocol: Protocol) -> dict[str, str]:
    """Return the words for each way in which a study can end, to follow "end"."""
    comparison = _common_comparison(protocol)
    words = {}
    for name, verdict in VERDICTS.items():
        if not verdict.headline:
            words[name] = f"with {verdicts.favouring(comparison, null=verdict.favours == 'null')}"
        elif verdict != NO_VERDICT:
            words[name] = verdict.label
    return words | {"mixed": "with mixed verdicts", NO_VERDICT.name: NO_VERDICT.label}


def still_running(plan: Simulated) -> str:
    return f"still running at n = {plan.by_n:,}"


def mean_n(plan: Plan) -> str:
    """Studies that are still running have yet to reach their n, so then only a lower limit is known."""
    if plan.mean_n is None:
        return f"more than {int(plan.mean_n_at_least):,}"
    return f"{plan.mean_n:,.0f}"


def ends_by(plan: Plan, *shares: str) -> str:
    """Say by which n these shares of the studies end, as far as the simulation can tell."""
    quantiles = {share: plan.quantiles_n[share] for share in shares}
    known = [f"{float(share):.0%} end by n = {n:,}" for share, n in quantiles.items() if n is not None]
    running = [f"{percent(plan.running)} are {still_running(plan)}"] if plan.running else []
    return phrases.listed(known + running)


def _common_comparison(protocol: Protocol) -> Comparison | None:
    """Return the lead's comparison if its words suit every deciding hypothesis."""
    comparisons = [hypothesis.comparison for hypothesis in protocol.hypotheses if hypothesis.decides]
    phrases = {(verdicts.favouring(one, null=False), verdicts.favouring(one, null=True)) for one in comparisons}
    return protocol.lead.comparison if len(phrases) == 1 else None


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 or not share else "under 0.1%"


def plan_in_words(protocol: Protocol, plan: Plan) -> list[str]:
    """Give a heading, and then a line for each thing that the plan found."""
    errors = plan.standard_errors
    always_given = verdicts_with_a_side(protocol) + ([NO_VERDICT.name] if plan.max_n else [])
    opening = "Under the present rule, of" if plan.design else "Of"
    lines = [f"{opening} {plan.runs:,} simulated studies with {truth(protocol, plan)} (± one simulation error):"]
    for ending, words in endings(protocol).items():
        if plan.share(ending) or ending in always_given:
            lines.append(f"{_with_error(plan.share(ending), errors.share(ending))} end {words}")
    lines += _of_each_test(protocol, plan)
    lines.append(f"{_with_error(plan.misleading, errors.misleading)} end with misleading evidence")
    mean = mean_n(plan) if plan.running else f"{plan.mean_n:,.1f} (± {errors.mean_n:.1f})"
    lines.append(f"n averages {mean}; {ends_by(plan, '0.5', '0.8', '0.95')}")
    if plan.smallest_max_n:
        lines.append(_smallest_max_n(plan.smallest_max_n))
    if plan.smallest_threshold:
        lines.append(_smallest_threshold(plan.smallest_threshold))
    return lines + binding.in_a_plan(protocol)


def verdicts_with_a_side(protocol: Protocol) -> list[str]:
    """Name those that the rule can give. With only thresholds, both are named, even if one is off."""
    criteria = [criterion for rule in protocol.rules.values() for criterion in rule.chances]
    if not criteria:
        return ["h1", "h0"]
    verdicts_given = [criterion.verdict for rule in protocol.rules.values() for criterion in rule.criteria]
    return list(dict.fromkeys(verdict.name for verdict in verdicts_given if verdict.favours))


def _of_each_test(protocol: Protocol, plan: Plan) -> list[str]:
    """Where one test can stop the study without the others, say how often each gives each of its verdicts."""
    if protocol.stopping.require != "any" and not any(hypothesis.stops_alone for hypothesis in protocol.hypotheses):
        return []
    lines = []
    for name, shares in (plan.verdicts or {}).items():
        own = dict.fromkeys(criterion.verdict for criterion in protocol.rules[name].criteria)
        ends = [f"{percent(shares[verdict.name])} end {verdict.label}" for verdict in own]
        lines += [f"For {name}, {phrases.listed(ends)}"] if ends else []
    return lines


def _with_error(share: float, error: float) -> str:
    return f"{percent(share)} (± {error * 100:.1f})"


def _smallest_max_n(found: SmallestMaxN) -> str:
    return found.reason or f"The smallest max_n that will do is {found.max_n:,}: {percent(found.chance)} end correctly"


def _smallest_threshold(found: SmallestThreshold) -> str:
    if found.threshold is None:
        return "No threshold up to 1,000 keeps misleading evidence that rare"
    value = phrases.threshold(found.threshold)
    written = " and ".join((found.lines or "").splitlines())
    misled = percent(found.misleading)
    return f"The mildest {found.bound} threshold that will do is {value}: {misled} then mislead. Write {written}"


def design_in_words(design: Design) -> list[str]:
    """Give the sentences that follow a design's lines."""
    compared = f"saves {design.saving:.0%}" if design.saving >= 0 else f"takes {-design.saving:.0%} more"
    return [
        f"In {design.runs:,} fresh simulated studies each, it had {percent(design.power)} power,"
        f" {percent(design.false_positives)} false positives and {percent(design.false_negatives)} false negatives.",
        f"n averaged {design.mean_n_with_effect:,.0f} with the effect, and"
        f" {design.mean_n_without_effect:,.0f} without.",
        f"A study with one look and the same power and false positives needs about n = {design.fixed_n:,}. On average"
        f" over both cases, this design {compared}.",
    ]


def truth(protocol: Protocol, plan: Plan) -> str:
    if plan.truth:
        return plan.truth
    comparisons = [hypothesis.comparison for hypothesis in protocol.hypotheses if hypothesis.decides]
    are_rates = {comparison.axis is axes.RATE for comparison in comparisons if comparison}
    noun = "rate" if all(are_rates) else "effect"
    if len(are_rates) > 1:
        noun = "value"
    return f"a true {noun} of {plan.effect}"


def supposition(protocol: Protocol, kind: str, plan: Plan) -> str:
    """Say what is true in one of the plans behind the error rates, and why that value was chosen."""
    reason = ""
    if kind == "edge":
        has_success = any(criterion.success for rule in protocol.rules.values() for criterion in rule.chances)
        reason = ", the edge of what counts as success" if has_success else ", the edge of the null interval"
    if plan.typical is not None:
        reason = ", taken as typical" if plan.typical else ", the smallest that matters"
    return truth(protocol, plan) + reason


def error_rates_in_words(protocol: Protocol, plans: ErrorPlans) -> str:
    """Give the rates from each plan, and then what the simulation supposed."""
    sentences: list[str] = []
    for kind, plan in plans.by_truth.items():
        opening = "With" if sentences else f"In {plan.runs:,} simulated studies with"
        sentence = f"{opening} {supposition(protocol, kind, plan)}, {_stops(protocol, plan)}"
        if plan.running:
            sentence += f"; {percent(plan.running)} were {still_running(plan)}"
        sentences.append(f"{sentence}, and n averaged {mean_n(plan)}.")
        sentences += [f"{line}." for line in _of_each_test(protocol, plan)]
    return " ".join([*sentences, *plans.null.assumptions])


def _stops(protocol: Protocol, plan: Plan) -> str:
    """Say how often studies stopped for the wrong side and, given an effect, for the right one."""
    words = endings(protocol)
    deciding = sum(hypothesis.decides for hypothesis in protocol.hypotheses)
    some = " in at least one test" if deciding > 1 else ""
    each = " in all" if deciding > 1 else ""
    misled = f"{percent(plan.misleading)} stopped"
    if deciding == 1 and protocol.rules[protocol.lead.name].chances:
        stops = [f"{percent(plan.share(name))} stopped {words[name]}" for name in verdicts_with_a_side(protocol)]
        return phrases.listed(stops)
    if _of_each_test(protocol, plan):
        return f"{misled} with a misleading verdict{some} and {percent(plan.correct)} with only right ones"
    # A verdict with a headline of its own is not worded as evidence for a side, though it may count against one.
    criteria = [criterion for rule in protocol.rules.values() for criterion in rule.criteria]
    if any(one.verdict.favours and one.verdict.headline for one in criteria):
        return f"{misled} with a misleading verdict{some} and {percent(plan.correct)} with the right one{each}"
    if not plan.alternatives_true:
        return f"{misled} {words['h1']}{some}"
    if len(plan.alternatives_true) == deciding:
        return f"{misled} {words['h0']}{some} and {percent(plan.h1)} {words['h1']}{each}"
    return f"{misled} with misleading evidence{some} and {percent(plan.correct)} with the right verdict{each}"


def unreachable(protocol: Protocol) -> list[str]:
    notes = []
    for hypothesis, threshold, needed in out_of_reach(protocol):
        each = " per group" if hypothesis.group_count > 1 else ""
        needs = f"it needs at least {needed:,}{each}" if needed else "no sample size is enough"
        notes.append(
            f"For {hypothesis.name!r}, no data can reach {phrases.threshold(threshold)} by n ="
            f" {protocol.stopping.last_n:,}: {needs}."
        )
    return notes


def forecast_in_words(protocol: Protocol, forecast: Forecast) -> str:
    outcomes = {ending: f"that it ends {words}" for ending, words in endings(protocol).items()}
    outcomes["running"] = "that it is still running"
    shares = {words: forecast.share(ending) for ending, words in outcomes.items()}
    percents = zip(shares, _whole_percents(list(shares.values())), strict=True)
    chances = [f"{_chance(whole)} {words}" for words, whole in percents if whole]
    sentences = [
        f"Forecast, not a result: by n = {forecast.by_n:,}, the chances are {phrases.listed(chances)}.",
        _how_much_longer(forecast),
    ]
    if goes_by_batches(protocol):
        sentences.append(f"That supposes batches of {forecast.batch_size:,}.")
    return " ".join([*sentences, *forecast.assumptions])


def _whole_percents(shares: list[float]) -> list[int]:
    """Round shares so that they add up to 100: all down, and then those with the largest remainders up."""
    percents = [int(100 * share) for share in shares]
    by_remainder = sorted(range(len(shares)), key=lambda i: percents[i] - 100 * shares[i])
    for i in by_remainder[: 100 - sum(percents)]:
        percents[i] += 1
    return percents


def _chance(whole_percent: int) -> str:
    """A simulation cannot show that anything is certain."""
    return "over 99%" if whole_percent == 100 else f"{whole_percent}%"


def _how_much_longer(forecast: Forecast) -> str:
    median = forecast.quantiles_more["0.5"]
    most = forecast.quantiles_more["0.9"]
    if median is None:
        return "It is likely to go on beyond that, where the forecast ends."
    likely = f"It is likely to take about {phrases.count(median, 'more observation')}"
    if most is None:
        return f"{likely}, but it may go on beyond where the forecast ends."
    return f"{likely}, and in 9 cases of 10 no more than {most:,}."
