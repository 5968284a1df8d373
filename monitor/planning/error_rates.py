"""Both ways in which a rule can mislead: plans under the null, under an effect, and at the edge of a null interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.simulator import Basis
from monitor.planning import effects, overlap, simulated_designs
from monitor.planning.plans import plan
from monitor.protocol import Protocol
from monitor.results import ErrorPlans, Plan
from monitor.stopping.chances import Claim


def simulate(protocol: Protocol, *, typical: bool = False, **options: Any) -> ErrorPlans:
    """Make a plan for each truth. `options` are those of `plan`.

    The effect is the smallest that matters. If the protocol has none, or `typical` sets it aside, it is the one
    that follows from `[planning]`, or else a typical one.
    """
    smallest = None if typical else protocol.planning.smallest_effect
    stated = _stated_effect(protocol)
    if protocol.lead.comparison is None:
        return ErrorPlans(null=plan(protocol, 0, **options), effect=plan(protocol, stated, **options))

    names = [hypothesis.name for hypothesis in protocol.hypotheses]
    null: dict[str, float] = {}
    edge: dict[str, float] = {}
    effect: dict[str, float] = {}
    for family in _families(protocol):
        members = sorted(family, key=lambda one: names.index(one.name))
        null |= _no_effect(members)
        edge |= _edge(protocol, members)
        effect |= _an_effect(protocol, members, smallest)
    without = plan(protocol, null, **options)
    if smallest is None and stated is not None:
        with_effect = plan(protocol, stated, **options)
    else:
        with_effect = Plan(**plan(protocol, effect, **options), typical=smallest is None)
    return ErrorPlans(null=without, edge=None if edge == null else plan(protocol, edge, **options), effect=with_effect)


def _stated_effect(protocol: Protocol) -> float | None:
    """Return the effect that follows from a design's own keys of `[planning]`, if one does."""
    overlap.deciding(protocol)  # a test that cannot be simulated is refused
    if not simulated_designs.are_needed(protocol):
        return None
    return simulated_designs.simulators(protocol, Basis(dict(protocol.planning)))[0].stated_effect


def _families(protocol: Protocol) -> Sequence[Sequence[OneEffect]]:
    if simulated_designs.are_needed(protocol):
        return [[hypothesis for hypothesis in overlap.deciding(protocol) if isinstance(hypothesis, OneEffect)]]
    return overlap.families(protocol)


# Hypotheses on the same data have one true effect, which each of these gives by the name of one of them.


def _no_effect(family: list[OneEffect]) -> dict[str, float]:
    # A point null says where "no effect" is more exactly than the middle of an interval does.
    sharpest = min(family, key=lambda one: bool(one.null_interval))
    return {sharpest.name: effects.null_effect(sharpest.comparison)}


def _edge(protocol: Protocol, family: list[OneEffect]) -> dict[str, float]:
    """Find where stopping for the alternative, or for success, is wrong by the narrowest margin."""
    for hypothesis in family:
        if success := _success(protocol, hypothesis):
            return {hypothesis.name: success.ends[-1]}
        if hypothesis.null_interval:
            return {hypothesis.name: effects.edge(hypothesis.comparison)}
    return _no_effect(family)


def _an_effect(protocol: Protocol, family: list[OneEffect], smallest: float | None) -> dict[str, float]:
    if smallest is not None:
        tested = family[0]
        effect = effects.mattering(tested.comparison, smallest)
    else:
        tested = max(family, key=lambda one: bool(one.null_interval))  # so that the effect lies outside a null interval
        effect = effects.typical(tested, protocol.planning.base_rate)

    # A two-sided prior does not say which way is better, but a rule for success does.
    success = _success(protocol, tested)
    mirrored = 2 * effects.null_effect(tested.comparison) - effect
    if success and success.holds_for(np.array([effect, mirrored])).tolist() == [False, True]:
        return {tested.name: mirrored}
    return {tested.name: effect}


def _success(protocol: Protocol, hypothesis: OneEffect) -> Claim | None:
    return next((criterion.success for criterion in protocol.rules[hypothesis.name].chances), None)
