"""All experiments at a glance. What each person may see of one is still decided in `view`."""

import json
from typing import Any

from sqlalchemy import and_, func, or_, select

from monitor.alerts.base import Gone
from monitor.analysis.results import Json
from monitor.protocol import Protocol
from monitor.services.access import Actor, Role, stored_protocol
from monitor.services.context import Context
from monitor.services.view import has_evidence, note_viewings, status_for
from monitor.store.models import Channel, Checkpoint, Experiment, Membership, Outbox


def overview(context: Context, actor: Actor) -> list[tuple[Protocol, Json]]:
    """Each experiment that the actor can open, with its status, in a fixed number of queries."""
    failing = select(func.count()).select_from(Outbox).join(Channel)
    failing = failing.where(Outbox.experiment_id == Experiment.id, _not_arriving())
    query = select(
        *Experiment.__table__.c, Checkpoint.overview, failing.correlate(Experiment).scalar_subquery().label("failing")
    ).outerjoin(Checkpoint)
    with context.database.reading() as connection:
        mine = select(Membership.experiment_id, Membership.role).where(Membership.account_id == actor.account_id)
        roles = dict([actor.grant] if actor.grant else [(id_, Role(role)) for id_, role in connection.execute(mine)])
        rows = connection.execute(query if actor.operator else query.where(Experiment.id.in_(roles))).all()
    found: list[tuple[Protocol, Json]] = []
    for row in sorted(rows, key=lambda row: row.last_data_at, reverse=True):
        protocol, role = stored_protocol(row.protocol), Role.OWNER if actor.operator else roles[row.id]
        status = status_for(row, protocol, row.overview and json.loads(row.overview), role)
        found.append((protocol, status | {"alert_failing": bool(row.failing)}))
    unseen = {row.name for row in rows if not row.evidence_shown}
    shown = {status["name"] for _, status in found if has_evidence(status)}
    note_viewings(context, actor, sorted(unseen & shown))
    return found


def _not_arriving() -> Any:
    """An alert that failed counts until its channel works again. If that is gone, any later alert will do."""
    failed = and_(Channel.active, Outbox.error.is_not(None), Outbox.event > _last_delivered("channel_id"))
    gone = and_(Outbox.error == Gone.MESSAGE, Outbox.event >= _last_delivered("experiment_id"))
    return or_(failed, gone)


def _last_delivered(sharing: str) -> Any:
    later = Outbox.__table__.alias()
    newest = select(func.coalesce(func.max(later.c.event), 0)).where(
        later.c[sharing] == Outbox.__table__.c[sharing], later.c.status == "delivered"
    )
    return newest.correlate(Outbox).scalar_subquery()
