"""The Results paragraph, in APA style."""

from collections.abc import Iterator, Sequence

from monitor.analysis.descriptives import Description
from monitor.analysis.results import Json
from monitor.notation import phrases
from monitor.protocol import Hypothesis, Protocol, hypotheses
from monitor.wording import answers, verdicts


def paragraph(
    protocol: Protocol,
    hypothesis: Hypothesis,
    result: Json,
    status: Json,
    effect: str,
    described: Sequence[Description],
    set_aside: Sequence[Json],
) -> str:
    """`set_aside` holds the facts of earlier decisions, after which the experiment was reopened."""
    parts = [*_flow(hypothesis, result["flow"], status)]
    for facts in set_aside:
        verdict = f" ({verdicts.VERDICTS[found]})" if (found := facts["verdicts"].get(hypothesis.name)) else ""
        ended = "was closed" if facts["by_closing"] else "stopped"
        parts.append(f"The experiment {ended} at n = {facts['stopped_at']:,}{verdict}, but an owner reopened it.")
    if result["at_decision"]:
        parts.append(answers.at_decision(protocol, hypothesis, result, status))
    if status["lapse"]:
        parts.append(f"That decision no longer holds. {answers.LAPSES[status['lapse']]}")
    if (now := result["log_bf10"]) is None:
        return " ".join([*parts, f"There is no Bayes factor for all the data: {result['reason']}."])
    if answers.is_news(result):
        overrun = f", including {result['overrun']:,} that arrived after the stop" if result["overrun"] else ""
        amended = ", under the amended protocol" if status["amended_since"] else ""
        evidence = verdicts.bayes_factor(now, hypothesis.comparison, protocol.stopping.log_bounds)
        parts.append(f"With all {phrases.count(result['n'])}{overrun}{amended}, {evidence}.")
        parts += answers.caveats(protocol, result, hypothesis.comparison)
    if result["overrun_disagrees"]:
        parts.append(answers.disagreement(result))
    return " ".join([*parts, *_estimates(protocol, hypothesis, result, effect, described)])


def _flow(hypothesis: Hypothesis, flow: Json, status: Json) -> Iterator[str]:
    def were(n: int) -> str:
        return f"{n:,} {'was' if n == 1 else 'were'}"

    reasons = [
        f"{one['n']:,}{f' in {group}' if (group := one['group']) else ''} {_reason(one['rule'])}"
        for one in flow["exclusions"]
    ]
    why = f" ({'; '.join(reasons)})" if reasons else ""
    received = phrases.count(flow["received"], "fit" if hypothesis.test == "estimate" else "observation")
    yield (
        f"Of {received} received, {were(flow['excluded'])} excluded{why}, {were(flow['awaiting'])} incomplete and"
        f" {were(flow['analysed'])} analysed."
    )
    if erased := sum(change["kind"] == "erasure" for change in status["changes"]):
        yield f"A further {were(erased)} erased."


def _reason(rule: str) -> str:
    kind, _, column = rule.partition(": ")
    reasons = {
        "include": f"for {column}",
        "where": f"as outside the subgroup, by {column}" if column else "by the filter",
    }
    return reasons.get(kind, "by hand")


def _estimates(
    protocol: Protocol, hypothesis: Hypothesis, result: Json, effect: str, described: Sequence[Description]
) -> Iterator[str]:
    if described:
        listed = "; ".join(_described(one, binary=bool(hypothesis.outcomes)) for one in described)
        yield f"The data were as follows: {listed}."
    statistic = hypothesis.summary_kind.of_one_look(result["summary"]).in_apa_style()
    if statistic:
        yield f"They gave {statistic}."
    median, lower, upper = verdicts.ends_of(result["posterior"])
    yield (
        f"The posterior median of the {effect} was {median}, {protocol.credible_level * 100:g}% credible interval"
        f" [{lower}, {upper}]."
    )
    if isinstance(hypothesis, hypotheses.Regression) and not hypothesis.raw:
        yield "This effect is in residual SDs of the outcome for each SD of the predictor, and so is not β."
    elif (
        isinstance(hypothesis, hypotheses.Adjusted)
        and (hypothesis.covariates or hypothesis.factors)
        and not hypothesis.raw
    ):
        yield "This effect is in units of the residual SD after adjustment, and so is not Cohen's d."


def _described(found: Description, *, binary: bool) -> str:
    if binary:
        return f"{found.label}, {round(found.mean * found.n):,} of {found.n:,} ({found.mean:.1%})"
    mean, sd = phrases.with_decimals(found.mean, found.sd or 0, spread=found.sd or 0)
    return f"{found.label}, n = {found.n:,}, M = {mean}" + (f", SD = {sd}" if found.sd is not None else "")
