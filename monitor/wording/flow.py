"""What the counts of participants call for: why some are incomplete, and who needs a look."""

from monitor.intake.observe.standings import ENOUGH_ROWS, REVIEW
from monitor.notation.phrases import count
from monitor.results import Flow

_LACKS = {ENOUGH_ROWS: "with too few rows", REVIEW: "held for review"}


def why_incomplete(flow: Flow) -> list[str]:
    """Give a phrase for each reason, such as "3 without age"."""
    reasons = [f"{n:,} {_LACKS.get(name, f'without {name}')}" for name, n in sorted(flow.lacking.items())]
    if flow.to_send_again:
        reasons.append(f"{flow.to_send_again:,} whose files must be sent again")
    return reasons


def blank_rows(flow: Flow) -> list[str]:
    if not flow.blank_rows:
        return []
    return [f"The model left out {count(flow.blank_rows, 'row')} of those analysed, for a blank in one of its columns."]


def warnings(flow: Flow) -> list[str]:
    found = []
    if flow.with_few_trials:
        verb = "has" if flow.with_few_trials == 1 else "have"
        found.append(
            f"{flow.with_few_trials:,} of those analysed {verb} at most a third of the usual {flow.usual_trials:,}"
            " trials. A measure from so few is noisy, and can swamp everyone else's. To leave out runs that were broken"
            " off, set min_rows."
        )
    found += blank_rows(flow)
    if flow.held:
        found.append(
            f"Rows of {count(flow.held, 'id')} are held for review, and are not counted. The Data tab lists them."
        )
    return found
