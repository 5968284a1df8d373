"""All experiments at a glance. What each person may see of one is decided in `status`."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Row, ScalarSelect, and_, func, or_, select, true

from monitor import events
from monitor.alerts.base import Gone
from monitor.protocol import Protocol
from monitor.results import BlindStatus, Status
from monitor.services.context import Context
from monitor.services.people.access import Actor, Role, is_blind, protocol_in_force
from monitor.services.reading.status import has_evidence, status_for
from monitor.services.reading.view import note_viewings
from monitor.store import checkpoints
from monitor.store.models import Channel, Checkpoint, Event, Experiment, Membership, Outbox


def overview(
    context: Context, actor: Actor, *, shows_evidence: Callable[[Status], bool] = has_evidence
) -> list[tuple[Protocol, Status | BlindStatus]]:
    """List each experiment that the actor can open, with its status, in a fixed number of queries.

    `shows_evidence` says whether the part of a status that the caller will show holds a Bayes factor or a verdict.
    """
    told_to_the_blind = Event.kind.in_(events.ALERTS_FOR_THE_BLIND)
    query = select(
        *Experiment.__table__.c,
        Checkpoint.overview,
        _count_not_arriving(true()).label("failing"),
        _count_not_arriving(told_to_the_blind).label("failing_for_the_blind"),
    ).outerjoin(Checkpoint)
    with context.database.reading() as connection:
        roles = _roles(connection, actor)
        if not actor.operator:
            query = query.where(Experiment.id.in_(roles))
        rows = connection.execute(query).all()

    found = []
    first_shown = []
    for row in sorted(rows, key=lambda row: row.last_data_at, reverse=True):
        protocol = protocol_in_force(row)
        status = _status(row, protocol, Role.OWNER if actor.operator else roles[row.id])
        found.append((protocol, status))
        if isinstance(status, Status) and shows_evidence(status) and not row.evidence_shown:
            first_shown.append(status.name)
    note_viewings(context, actor, sorted(first_shown))
    return found


def _roles(connection: Connection, actor: Actor) -> dict[int, Role]:
    """Return the actor's role by experiment. A token opens just one."""
    if actor.grant:
        return dict([actor.grant])
    query = select(Membership.experiment_id, Membership.role).where(Membership.account_id == actor.account_id)
    return {experiment_id: Role(role) for experiment_id, role in connection.execute(query)}


def _status(row: Row[*tuple[Any, ...]], protocol: Protocol, role: Role) -> Status | BlindStatus:
    failing = row.failing_for_the_blind if is_blind(role, protocol, row.unblinded) else row.failing
    return status_for(row, protocol, checkpoints.read_overview(row.overview), role, alert_failing=bool(failing))


def _count_not_arriving(counted: ColumnElement[bool]) -> ScalarSelect[int]:
    """An alert that failed counts until its channel works again. If that is gone, any later alert will do.

    Only the alerts of events that meet `counted` are looked at.
    """
    failed = and_(Channel.active, Outbox.error.is_not(None), Outbox.event > _last_delivered("channel_id", counted))
    gone = and_(Outbox.error == Gone.MESSAGE, Outbox.event >= _last_delivered("experiment_id", counted))
    alerts = select(func.count()).select_from(Outbox).join(Channel).join(Event, _event_of(Outbox.__table__))
    alerts = alerts.where(Outbox.experiment_id == Experiment.id, counted, or_(failed, gone))
    return alerts.correlate(Experiment).scalar_subquery()


def _last_delivered(sharing: str, counted: ColumnElement[bool]) -> ScalarSelect[int]:
    later = Outbox.__table__.alias()
    newest = select(func.coalesce(func.max(later.c.event), 0)).select_from(later).join(Event, _event_of(later))
    newest = newest.where(later.c[sharing] == Outbox.__table__.c[sharing], later.c.status == "delivered", counted)
    return newest.correlate(Outbox).scalar_subquery()


def _event_of(alerts: FromClause) -> ColumnElement[bool]:
    return and_(Event.experiment_id == alerts.c.experiment_id, Event.number == alerts.c.event)
