"""What an upgrade of the program did to an experiment, in words."""

from monitor import events
from monitor.notation import phrases
from monitor.wording import verdicts

_COMMA = " of hypothesis {place} is read as {value}, which is very wide. If its comma was a decimal comma, amend it."
_SETTINGS = {
    "prior": f"The prior{_COMMA}",
    "null": f"The null{_COMMA}",
    "estimation_prior": f"The estimation prior{_COMMA}",
    "lower": "With no upper threshold, the rule also stops for the null when BF₁₀ falls to {value}.",
    "against": "The weights of hypothesis {place} do not sum to zero, and its contrast is tested against {value}.",
    "if_none": "For a participant with no rows that count towards {place}, it is {value} (`if_none`).",
    "copies": "A file with the same content as another, under a different name, is passed over (`copies`).",
}


def upgraded(upgrade: events.Upgrade) -> str:
    """Say what the protocol must now state, and which results are in doubt although they did not move."""
    sentences = ["The program was upgraded."]
    if upgrade.stated:
        sentences.append("The protocol now states what it had left to a default.")
    for path, value in upgrade.stated.items():
        place, key = path.removeprefix("hypotheses.").removeprefix("data.measures.").rsplit(".", 1)
        sentences.append(_SETTINGS[key].format(place=place, value=value))
    if upgrade.ignored_df:
        column = upgrade.ignored_df[0]
        sentences.append(
            f"The files sent until then had a column {column!r}, which seems to hold degrees of freedom and was not"
            " used. A Bayes factor that does without them may be far too large. To use them, amend the protocol with"
            f' df = "{column}" and send the fits again; to go on without them, amend it with df = false.'
        )
    return " ".join(sentences)


def moved(hypotheses: list[str], movements: dict[str, events.Movement] | None) -> str:
    """Say which results changed. There are no `movements` once an erasure has destroyed them."""
    if movements is None:
        return f"The upgrade changed the results of {phrases.listed(hypotheses)}."
    return " ".join(f"The upgrade changed the results of {name}: {_changes(own)}." for name, own in movements.items())


def _changes(movement: events.Movement) -> str:
    changes = []
    if movement.log_bf10:
        before, after = map(_bayes_factor, movement.log_bf10)
        changes.append(f"BF₁₀ from {before} to {after}")
    if movement.interval:
        before, after = map(_estimate, movement.interval)
        changes.append(f"the estimate from {before} to {after}")
    if movement.log_bf10_without_change:
        before, after = map(_bayes_factor, movement.log_bf10_without_change)
        changes.append(f"the decision's BF₁₀ without the change from {before} to {after}")
    return "; ".join(changes)


def _estimate(interval: list[float]) -> str:
    lower, median, upper = phrases.with_decimals(*interval, spread=interval[-1] - interval[0])
    return f"{median} [{lower}, {upper}]"


def _bayes_factor(log_bf10: float | None) -> str:
    return "none" if log_bf10 is None else verdicts.big(log_bf10)
