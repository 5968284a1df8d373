"""What a simulation supposes about subgroups, and about hypotheses that decide together, in words."""

from collections.abc import Sequence

from monitor.planning.subgroups import are_same
from monitor.protocol import Hypothesis, Protocol


def on_n(protocol: Protocol) -> list[str]:
    if protocol.lead.where and protocol.stopping.count != "study":
        return [f"Here n counts only the subgroup that {protocol.lead.name!r} takes."]
    return []


def on_families(families: Sequence[Sequence[Hypothesis]]) -> list[str]:
    notes = []
    for family in families:
        if len(family) == 1:
            continue
        names = [repr(hypothesis.name) for hypothesis in family]
        notes.append(f"The tests {', '.join(names[:-1])} and {names[-1]} share their simulated data.")
        if not all(are_same(hypothesis.where, family[0].where) for hypothesis in family):
            notes.append("The true effect is the same in a subgroup as in the rest.")
    if len(families) > 1:
        notes.append("Tests of different outcomes, people or orthogonal contrasts are simulated as independent.")
    return list(dict.fromkeys(notes))
