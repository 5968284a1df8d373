"""Recording the committee's choice: to stop, or to continue."""

from monitor import events
from monitor.errors import BadArgument, Conflict
from monitor.services.context import Context
from monitor.services.people.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.pipeline import analyses
from monitor.store import checkpoints
from monitor.wording.rules import stop_point

_CHOICES = {"stop": events.CommitteeStop, "continue": events.CommitteeContinue}
_CATCH_UP_TRIES = 20


def choose(context: Context, actor: Actor, name: str, choice: str, reason: str | None, report: int) -> str:
    """Record a choice, and say what follows from it. `report` is the number of the report that the committee read."""
    with reading(context, actor, name, Right.CHOOSE):
        pass
    if choice not in _CHOICES:
        raise BadArgument("choice", 'must be "stop" or "continue".')
    event = _CHOICES[choice](report=report, reason=read_reason(reason))

    # Waiting batches are judged first, since one of them may hold a recommendation or the last look.
    for _ in range(_CATCH_UP_TRIES):
        is_sound = analyses.catch_up(context, name)
        with changing(context, actor, name, Right.CHOOSE) as access:
            if access.ledger.experiment.analysed >= access.ledger.experiment.last_input:
                return _record(access, event)
        if not is_sound:
            break
    raise Conflict("Newer data still await their analysis, so nothing was recorded. Try again when it has finished.")


def _record(access: Access, event: events.Choice) -> str:
    state = checkpoints.load(access.ledger)
    if state.decision:
        raise Conflict("The experiment has stopped already, so there is nothing to choose.")
    if not access.ledger.experiment.analysed:
        raise Conflict("There are no data yet, so there is nothing to choose.")
    _require_current(access, event)
    access.ledger.append(event, access.actor.name)

    if isinstance(event, events.CommitteeContinue):
        return "Recorded: continue. The rule applies again from the next look."
    made = state.deliberation.recommendation
    if made and not state.awaiting_files:
        return f"Recorded: stop, at the look that recommended it ({stop_point(made.at, in_events=made.in_events)})."
    return "Recorded: stop, on all the data so far. The record says that the committee stopped it, and not the rule."


def _require_current(access: Access, event: events.Choice) -> None:
    if not 0 < event.report <= access.ledger.experiment.analysed:
        raise BadArgument("report", "must be the number of the committee's report that you read.")
    for analysis in access.ledger.events(events.Analysis, after=event.report):
        news = _news(access, analysis, event) if analysis.of > event.report else None
        if news:
            raise Conflict(f"Since that report, {news}. Nothing was recorded: read the new report, and choose again.")


def _news(access: Access, analysis: events.Analysis, event: events.Choice) -> str | None:
    """Say what an analysis found that the committee must see before it chooses. More data alone are no such thing."""
    if isinstance(access.ledger.event(analysis.of), events.Choice):
        return "the committee has recorded a choice"
    if analysis.change:
        return "the data or the protocol have been changed, or the experiment reopened"
    if analysis.withdrawn or analysis.newly_recommends:
        return "the rule's recommendation has changed"
    # To continue is to pass over every look so far. But where each batch is one, no report would stay current.
    if analysis.looks and isinstance(event, events.CommitteeContinue) and not access.protocol.looks.after_each_batch:
        return "another look has been held"
    return None
