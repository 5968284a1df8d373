"""The Results paragraph, in APA style."""

from collections.abc import Iterator, Sequence

from monitor import events
from monitor.analysis.descriptives import Description
from monitor.analysis.outliers import OUTLIER
from monitor.notation import phrases
from monitor.notation.conditions import Conditions, clauses
from monitor.protocol import Hypothesis, Protocol
from monitor.results import Exclusion, Flow, HypothesisResult, Results
from monitor.wording import answers, outliers, rules, verdicts
from monitor.wording.flow import blank_rows, why_incomplete


def paragraph(
    protocol: Protocol,
    hypothesis: Hypothesis,
    result: HypothesisResult,
    status: Results,
    effect: str,
    described: Sequence[Description],
    set_aside: Sequence[events.Decision],
) -> str:
    """Report one hypothesis. `set_aside` holds earlier decisions, after which the experiment was reopened."""
    rule = protocol.rules[hypothesis.name]
    parts = [*_flow(protocol, hypothesis, result.flow, status)]
    parts += [_reopened(hypothesis, earlier) for earlier in set_aside]
    if result.at_decision:
        parts.append(answers.at_decision(protocol, hypothesis, result, status))
    parts += answers.awaited(result, status)
    if status.lapse:
        parts.append(f"That decision no longer holds. {answers.LAPSES[status.lapse]}")
    if result.log_bf10 is None:
        return " ".join([*parts, f"There is no Bayes factor for all the data: {result.reason}."])
    if answers.is_news(result):
        evidence = verdicts.bayes_factor(result.log_bf10, hypothesis.comparison, rule.evidence_lines)
        parts.append(f"With {_all_the_data(result, status)}, {evidence}.")
        parts += answers.caveats(rule, result, hypothesis.comparison)
    if result.overrun_disagrees:
        parts.append(answers.disagreement(result))
    return " ".join([*parts, *_estimates(protocol, hypothesis, result, effect, described)])


def _reopened(hypothesis: Hypothesis, earlier: events.Decision) -> str:
    ended = "was closed" if earlier.by_closing else "stopped"
    if earlier.by_committee:
        ended = "was stopped by the committee"
    text = f"The experiment {ended} at {rules.stop_point(earlier.stopped_at, in_events=earlier.in_events)}"
    if hypothesis.name in earlier.verdicts:
        text += f" ({verdicts.RECORDED_VERDICTS[earlier.verdicts[hypothesis.name]]})"
    return f"{text}, but an owner reopened it."


def _all_the_data(result: HypothesisResult, status: Results) -> str:
    text = f"all {phrases.count(result.n_with_outliers)}"
    if result.overrun:
        text += f", including {result.overrun:,} that arrived after the stop"
    if result.outliers:
        text += f" ({outliers.n_of(result)})"
    if status.amended_since:
        text += ", under the amended protocol"
    return text


def _flow(protocol: Protocol, hypothesis: Hypothesis, flow: Flow, status: Results) -> Iterator[str]:
    received = phrases.count(flow.received, hypothesis.row_noun)
    exclusions = [_exclusion(one, hypothesis, protocol.data.include) for one in flow.exclusions]
    why = f" ({'; '.join(exclusions)})" if exclusions else ""
    lacking = f" ({'; '.join(why_incomplete(flow))})" if flow.awaiting else ""
    yield (
        f"Of {received} received, {phrases.were(flow.excluded)} excluded{why},"
        f" {phrases.were(flow.awaiting)} incomplete{lacking} and {phrases.were(flow.analysed)} analysed."
    )
    erased = sum(change.kind == "erasure" for change in status.changes)
    if erased:
        yield f"A further {phrases.were(erased)} erased."
    yield from blank_rows(flow)


def _exclusion(exclusion: Exclusion, hypothesis: Hypothesis, include: Conditions) -> str:
    group = f" in {exclusion.group}" if exclusion.group else ""
    if exclusion.rule == OUTLIER:
        return f"{exclusion.n:,}{group} as {'an outlier' if exclusion.n == 1 else 'outliers'}"
    return f"{exclusion.n:,}{group} {_reason(exclusion.rule, hypothesis, include)}"


def _reason(rule: str, hypothesis: Hypothesis, include: Conditions) -> str:
    kind, _, title = rule.partition(": ")
    if kind == "include":
        return f"for not meeting {title}" if isinstance(include, str) else f"for {title}"
    if kind != "where":
        return "by hand"
    if title in [clause.title for clause in clauses(hypothesis.where)]:
        return f"as outside the subgroup, by {title}"
    return f"by the filter on {title}" if title else "by the filter"


def _estimates(
    protocol: Protocol, hypothesis: Hypothesis, result: HypothesisResult, effect: str, described: Sequence[Description]
) -> Iterator[str]:
    if described:
        listed = "; ".join(_described(one, binary=bool(hypothesis.outcomes)) for one in described)
        yield f"The data were as follows: {listed}."
    comparison = hypothesis.comparison
    statistic = comparison and result.summary and comparison.kind.of_one_look(result.summary).in_apa_style()
    if statistic:
        yield f"They gave {statistic}."
    if result.posterior is None:
        return
    median, lower, upper = verdicts.ends_of(result.posterior)
    yield (
        f"The posterior median of the {effect} was {median}, {protocol.credible_level * 100:g}% credible interval"
        f" [{lower}, {upper}]."
    )
    yield from hypothesis.notes_on_effect()


def _described(found: Description, *, binary: bool) -> str:
    if binary:
        return f"{found.label}, {round(found.mean * found.n):,} of {found.n:,} ({found.mean:.1%})"
    mean, sd = phrases.with_decimals(found.mean, found.sd or 0, spread=found.sd or 0)
    return f"{found.label}, n = {found.n:,}, M = {mean}" + (f", SD = {sd}" if found.sd is not None else "")
