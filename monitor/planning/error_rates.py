"""Both ways in which a rule can mislead: plans under the null, under an effect, and at the edge of a null interval."""

from typing import Any

from monitor.analysis.results import Answer
from monitor.planning import effects, overlap
from monitor.planning.plans import plan
from monitor.protocol import Protocol


def simulate(protocol: Protocol, *, typical: bool = False, **options: Any) -> dict[str, Answer]:
    """Return the plans "null", "edge" (if there is a null interval) and "effect". `options` are those of `plan`.

    The effect is the smallest that matters. If the protocol has none, or `typical` sets it aside, it is a typical one.
    """
    smallest = None if typical else protocol.planning.smallest_effect
    names = [hypothesis.name for hypothesis in protocol.hypotheses]
    null = {}
    edge = {}
    effect = {}
    for family in overlap.families(protocol):
        members = sorted(family, key=lambda one: names.index(one.name))
        with_interval = [one for one in members if one.null_interval]
        # A point null says where "no effect" is more exactly than the middle of an interval does.
        sharpest = min(members, key=lambda one: bool(one.null_interval))
        null[sharpest.name] = effects.null_effect(sharpest.comparison)
        if with_interval:
            edge[with_interval[0].name] = effects.edge(with_interval[0].comparison)
        else:
            edge[sharpest.name] = null[sharpest.name]
        if smallest is None:
            tested = (with_interval or members)[0]  # so that the effect lies outside a null interval
            effect[tested.name] = effects.typical(tested, protocol.planning.base_rate)
        else:
            first = members[0]
            effect[first.name] = effects.mattering(first.comparison, smallest)
    found = {"null": plan(protocol, null, **options)}
    if edge != null:
        found["edge"] = plan(protocol, edge, **options)
    found["effect"] = Answer(plan(protocol, effect, **options) | {"typical": smallest is None})
    return found
