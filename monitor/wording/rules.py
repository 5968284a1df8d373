"""The stopping rule in words: on the pages, and in the Method."""

from collections.abc import Iterator

from monitor.notation.phrases import listed
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.rules import criteria_of
from monitor.wording import binding

_PREDICTION = (
    "The predictive probability {was} an exact beta-binomial sum under beta priors on rates, and otherwise a normal"
    " approximation, with groups filled to equal shares (Spiegelhalter, Freedman & Blackburn, 1986)."
)
_AGREEING = ", all for their alternatives or all for their nulls, whatever the signs of the effects"


def stop_point(count: int | None, *, in_events: bool) -> str:
    """Give the words that follow "stopped at"."""
    return f"{count:,} events" if in_events else f"n = {count:,}"


def in_short(protocol: Protocol) -> str:
    ends = _endings(protocol, past=False)
    own = list(_own_rules(protocol, "stops", past=False))
    if not ends and not own:
        return "The rule has no threshold, so the experiment runs until an owner closes it."
    stops = f", and stops {ends}" if ends else ""
    return " ".join(
        [
            f"The rule looks {_looks(protocol)}{stops}.",
            *own,
            *_on_the_count(protocol, "counts"),
            *binding.in_short(protocol),
        ]
    )


def in_the_method(protocol: Protocol, *, future: bool) -> Iterator[str]:
    was = "will be" if future else "was"
    stops = "will stop" if future else "was to stop"
    ends = _endings(protocol, past=not future)
    own = list(_own_rules(protocol, stops, past=not future))
    if not ends and not own:
        yield f"No stopping threshold {was} set."
    else:
        yield f"The evidence {was} examined {_looks(protocol)}{f', and collection {stops} {ends}' if ends else ''}."
    yield from own
    yield from _on_the_count(protocol, "will count" if future else "counted")
    yield from _on_the_least(protocol, "will need" if future else "needed")
    yield from _on_combining(protocol, future=future)
    yield from binding.in_the_method(protocol, future=future)
    if any(criterion.looks_ahead for rule in protocol.rules.values() for criterion in rule.criteria):
        yield _PREDICTION.format(was=was)


def _endings(protocol: Protocol, *, past: bool) -> str:
    """Return the words that follow "stops", such as "when BF₁₀ reaches 4 or falls to 1/4, or at n = 200"."""
    by_the_study = [one for one in protocol.hypotheses if not _has_own_criteria(protocol, one)]
    endings = protocol.rules[by_the_study[0].name].criteria_in_words(past=past) if by_the_study else []
    if protocol.looks.last_n:
        endings.append(f"at {_count(protocol, protocol.looks.last_n)}")
    if until := protocol.stopping.until:
        endings.append(f"at the end of {until.day} {until:%B %Y} ({protocol.time_zone})")
    return ", or ".join(endings)


def _own_rules(protocol: Protocol, stops: str, *, past: bool) -> Iterator[str]:
    for hypothesis in protocol.hypotheses:
        criteria = ", or ".join(protocol.rules[hypothesis.name].criteria_in_words(past=past))
        if hypothesis.stops_alone and criteria:
            yield f"For {hypothesis.name} alone, collection {stops} {criteria}."
        elif _has_own_criteria(protocol, hypothesis):
            has = "had" if past else "has"
            verdict = f"a verdict {criteria}" if criteria else "no threshold"
            yield f"The test {hypothesis.name} {has} a rule of its own, with {verdict}."


def _has_own_criteria(protocol: Protocol, hypothesis: Hypothesis) -> bool:
    return criteria_of(hypothesis, protocol.stopping) is not protocol.stopping


def _looks(protocol: Protocol) -> str:
    """Say when the looks are, in words that follow "looks"."""
    planned = protocol.looks
    counts_events = protocol.stopping.count == "events"
    if isinstance(planned.every, list):
        assert planned.last_n
        held = [n for n in planned.every if planned.first_n <= n <= planned.last_n]
        sizes = listed([f"{n:,}" for n in held or [planned.last_n]])
        return f"at {sizes} events" if counts_events else f"at n = {sizes}"
    first = _count(protocol, planned.first_n)
    if protocol.stopping.period:
        return f"once a {protocol.stopping.period}, counting from the first batch, from {first}"
    noun = "event" if counts_events else "observation"
    if planned.after_each_batch:
        step = "each batch"
    else:
        step = f"each {noun}" if planned.every == 1 else f"every {planned.every:,} {noun}s"
    return f"after {step} from {first}"


def _count(protocol: Protocol, count: int) -> str:
    return stop_point(count, in_events=protocol.stopping.count == "events")


def _on_the_count(protocol: Protocol, counts: str) -> Iterator[str]:
    if protocol.stopping.count == "study":
        yield f"For this, n {counts} everyone included in the study."
    if protocol.stopping.count == "events" and protocol.lead.outcomes:
        yield (
            f"It {counts} the events in {protocol.lead.outcomes.column}, with each look at the end of the batch that"
            " reached it."
        )


def _on_the_least(protocol: Protocol, needed: str) -> Iterator[str]:
    groups = protocol.lead.group_count
    least = protocol.stopping.least_per_group(groups)
    if protocol.stopping.count:
        yield f"A verdict {needed} at least {least} analysed{' in every group' if groups > 1 else ''}."
    elif groups > 1:
        yield f"Each look {needed} at least {least} in every group."


def _on_combining(protocol: Protocol, *, future: bool) -> Iterator[str]:
    deciding = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
    together = [hypothesis for hypothesis in deciding if not hypothesis.stops_alone]
    other = " other" if len(together) < len(deciding) else ""
    if len(together) < 2:
        return
    if protocol.stopping.require == "any":
        yield f"A verdict for any one{other} deciding hypothesis {'will be' if future else 'was'} enough."
    else:
        agreeing = _AGREEING if protocol.stopping.require == "agree" else ""
        had = "will have" if future else "had"
        yield f"All{other} deciding hypotheses {had} to be conclusive at one look{agreeing}."
