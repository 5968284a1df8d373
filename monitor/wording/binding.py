"""A rule that is not binding, in words."""

from monitor.protocol import Protocol

_RATES = "Plans and error rates suppose that the committee follows the rule."


def in_short(protocol: Protocol) -> list[str]:
    if protocol.stopping.binding:
        return []
    return ["It is not binding: before the last look, it only recommends a stop to the committee."]


def in_a_plan(protocol: Protocol) -> list[str]:
    return [] if protocol.stopping.binding else [_RATES]


def in_the_method(protocol: Protocol, *, future: bool) -> list[str]:
    if protocol.stopping.binding:
        return []
    was_not = "will not be" if future else "was not"
    was_to = "will" if future else "was to"
    return [
        f"The rule {was_not} binding: reaching it before the last look {was_to} be a recommendation to a monitoring"
        f" committee, which {was_to} record “stop” or “continue” with a reason.",
        _RATES,
    ]
