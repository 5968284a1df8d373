"""All experiments at a glance. What each person may see of one is still decided in `view`."""

import json

from sqlalchemy import ColumnElement, FromClause, ScalarSelect, and_, func, or_, select, true

from monitor.alerts.base import Gone
from monitor.analysis.results import Json
from monitor.protocol import Protocol
from monitor.services.context import Context
from monitor.services.people.access import Actor, Role, protocol_in_force
from monitor.services.pipeline.audience import KINDS_FOR_THE_BLIND
from monitor.services.reading.view import has_evidence, note_viewings, status_for
from monitor.store.models import Channel, Checkpoint, Event, Experiment, Membership, Outbox


def overview(context: Context, actor: Actor) -> list[tuple[Protocol, Json]]:
    """Each experiment that the actor can open, with its status, in a fixed number of queries."""
    told_to_the_blind = Event.kind.in_(sorted(map(str, KINDS_FOR_THE_BLIND)))
    query = select(
        *Experiment.__table__.c,
        Checkpoint.overview,
        _count_not_arriving(true()).label("failing"),
        _count_not_arriving(told_to_the_blind).label("failing_for_the_blind"),
    ).outerjoin(Checkpoint)
    with context.database.reading() as connection:
        mine = select(Membership.experiment_id, Membership.role).where(Membership.account_id == actor.account_id)
        roles = dict([actor.grant] if actor.grant else [(id_, Role(role)) for id_, role in connection.execute(mine)])
        rows = connection.execute(query if actor.operator else query.where(Experiment.id.in_(roles))).all()
    found: list[tuple[Protocol, Json]] = []
    for row in sorted(rows, key=lambda row: row.last_data_at, reverse=True):
        protocol, role = protocol_in_force(row), Role.OWNER if actor.operator else roles[row.id]
        status = status_for(row, protocol, row.overview and json.loads(row.overview), role)
        failing = row.failing_for_the_blind if status["blind"] else row.failing
        found.append((protocol, status | {"alert_failing": bool(failing)}))
    unseen = {row.name for row in rows if not row.evidence_shown}
    shown = {status["name"] for _, status in found if has_evidence(status)}
    note_viewings(context, actor, sorted(unseen & shown))
    return found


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
