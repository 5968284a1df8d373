"""A protocol's error rates as the form, the Protocol tab, the report and the command line show them."""

from dataclasses import replace
from functools import lru_cache

from monitor.errors import BadArgument, Refusal, TooLarge
from monitor.planning import planner
from monitor.planning.error_rates import simulate
from monitor.protocol import Protocol
from monitor.protocol.planning import Planning
from monitor.results import ErrorRates
from monitor.wording.plans import unreachable

MOST_DRAWS_ONLINE = 40_000_000
"""The size of the largest plan that is made for a page or a request."""
_MOST_SECONDS = 10  # for each plan, since nobody asked for them
_ASK_SMALLEST_EFFECT = (
    "For the rates at an effect of your own choice, give the smallest effect that matters"
    " (`smallest_effect` under [planning], or in the form)."
)


@lru_cache(maxsize=64)
def of(protocol: Protocol) -> ErrorRates:
    return replace(_simulated(protocol), unreachable=unreachable(protocol))


def _simulated(protocol: Protocol, *, typical: bool = False) -> ErrorRates:
    for runs in (planner.RUNS, planner.RUNS // 10):
        try:
            found = simulate(
                protocol,
                typical=typical,
                runs=runs,
                trajectories=True,
                most_draws=MOST_DRAWS_ONLINE,
                most_seconds=_MOST_SECONDS,
            )
        except TooLarge:
            continue
        except Refusal as refusal:
            return _despite(protocol, refusal)
        return ErrorRates(found, _ASK_SMALLEST_EFFECT if found.effect.typical else None)
    return ErrorRates(note="This design is too large to simulate here. Use `monitor plan`, or take fewer looks.")


def _despite(protocol: Protocol, refusal: Refusal) -> ErrorRates:
    """Say why there are no rates. If only the smallest effect is at fault, a typical one takes its place."""
    if not isinstance(refusal, BadArgument):
        return ErrorRates(note=f"The error rates are not known. {refusal}")
    if refusal.argument == "smallest_effect":
        instead = _simulated(protocol, typical=True)
        note = f"The smallest effect that matters could not be used: {refusal.complaint}"
        return replace(instead, note=note) if instead.plans else instead
    place = ""
    if refusal.argument in Planning.model_fields:
        place = f" That is `{refusal.argument}` under [planning]; in the form, see “To work out the error rates”."
    return ErrorRates(note=f"The error rates are not known: {refusal.complaint}{place}")
