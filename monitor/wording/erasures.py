"""What an erasure would do, in words."""

from monitor.analysis.state import Decision
from monitor.results import BayesFactorAt, WithAndWithout
from monitor.wording.answers import LAPSES
from monitor.wording.rules import stop_point
from monitor.wording.verdicts import big

WHAT_GOES = (
    "This destroys the participant's id and values for good. With them go the numbers of every analysis since they"
    " arrived, and the reasons, file names, token labels and channel names that touch or mention them."
)
FOR_THE_BLIND = (
    "If the experiment has stopped and they arrived before that, the Bayes factor at the stop is destroyed too, and the"
    " decision may no longer hold. You are blind, so you cannot be shown what would change."
)
ERASED_ALREADY = "That participant has been erased already. Erasing again only removes any trace that is left."


def consequences(was: Decision | None, would_be: Decision | None, hypotheses: list[WithAndWithout]) -> list[str]:
    sentences = []
    if was and would_be:
        sentences.append(_fate_of_the_evidence(was, would_be))
    for compared in hypotheses:
        prefix = f"{compared.name}: " if len(hypotheses) > 1 else ""
        sentences += [prefix + sentence for sentence in _with_and_without(compared)]
    if was and would_be:
        sentences.append(_fate_of_the_decision(was, would_be))
    elif would_be:
        at = stop_point(would_be.stopped_at, in_events=would_be.in_events)
        sentences.append(f"Without them the rule would stop the experiment, at {at}.")
    return sentences


def _fate_of_the_evidence(was: Decision, would_be: Decision) -> str:
    if was.points is None:
        return "An earlier erasure has destroyed the Bayes factor on which the experiment stopped."
    if would_be.points is None:
        return "It destroys the Bayes factor on which the experiment stopped. The verdict and its n stay on record."
    return "They arrived after the stop, so the Bayes factor on which the experiment stopped is kept."


def _with_and_without(compared: WithAndWithout) -> list[str]:
    sentences = []
    if compared.at_decision:
        sentences.append(f"The look that stopped the experiment gave {_point(compared.at_decision)}.")
    if compared.at_decision_now:
        sentences.append(
            f"After earlier changes, but with them, the stopping look now gives {_point(compared.at_decision_now)}."
        )
    if compared.at_decision_without:
        sentences.append(f"Without them, the stopping look gives {_point(compared.at_decision_without)}.")
    now = compared.all_data
    without = compared.all_data_without
    if compared.at_decision_without is None or without.n != compared.at_decision_without.n:
        sentences.append(f"All the data give {_point(now)}; without them, {_point(without)}.")
    return sentences


def _fate_of_the_decision(was: Decision, would_be: Decision) -> str:
    if not would_be.lapse:
        return "The decision would hold again." if was.lapse else "The decision would still hold."
    if was.lapse:
        return "The decision no longer holds, and would not hold without them either."
    return f"The decision would no longer hold, and this would be the reason given: {LAPSES[would_be.lapse]}"


def _point(point: BayesFactorAt) -> str:
    value = "no Bayes factor" if point.log_bf10 is None else f"BF₁₀ = {big(point.log_bf10)}"
    return f"{value} (n = {point.n:,})"
