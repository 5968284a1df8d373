"""Where an experiment's alerts go."""

from sqlalchemy import insert, select

from monitor.alerts import TRANSPORTS
from monitor.alerts.base import with_reply
from monitor.errors import BadArgument, Conflict, NotFound, Refusal
from monitor.services import background, deliveries, outbox
from monitor.services.access import Access, Actor, Right, changing, reading
from monitor.services.context import Context
from monitor.store.chain import Kind
from monitor.store.models import Channel

MOST_CHANNELS = 50


def add(
    context: Context, actor: Actor, name: str, kind: str, target: str, quiet_days: int | None = None
) -> tuple[int, str | None]:
    """The channel's number, and its signing secret if it has one."""
    with reading(context, actor, name, Right.MANAGE):
        pass  # rights come before the check of the target, which may look up a host name
    if kind not in TRANSPORTS:
        raise BadArgument("kind", f"must be one of: {', '.join(TRANSPORTS)}.")
    if quiet_days is not None and not 1 <= quiet_days <= 365:
        raise BadArgument("quiet_days", "must be from 1 to 365.")
    transport, target = TRANSPORTS[kind], target.strip()
    transport.check(target, context.settings)
    secret = transport.new_secret()
    with changing(context, actor, name) as access:
        ledger = access.ledger
        existing = ledger.connection.scalars(
            select(Channel.target).where(Channel.experiment_id == ledger.id, Channel.active)
        ).all()
        if target in existing:
            raise Conflict("The experiment has that channel already.")
        if len(existing) >= MOST_CHANNELS:
            raise Conflict(f"An experiment can have at most {MOST_CHANNELS} channels.")
        values = {
            "experiment_id": ledger.id,
            "kind": kind,
            "target": target,
            "secret": secret,
            "quiet_days": quiet_days,
        }
        number = ledger.connection.execute(insert(Channel).values(values).returning(Channel.id)).scalar_one()
        ledger.append(
            Kind.CHANNEL,
            actor.name,
            {"channel": number, "via": kind, "active": True},
            {"target": transport.label(target)},
        )
    return number, secret


def remove(context: Context, actor: Actor, name: str, number: int) -> None:
    with changing(context, actor, name) as access:
        outbox.end_channel(access.ledger, actor.name, number, _kind_of(access, number))


def send_test(context: Context, actor: Actor, name: str, number: int, wait_seconds: float | None = None) -> bool:
    """Send a test at once, and only once, so that whoever asked learns the outcome.

    Return False if the receiver has not answered within `wait_seconds`. The attempt then goes on without the caller.
    """
    with changing(context, actor, name) as access:
        _kind_of(access, number)
        if outbox.test_under_way(access.ledger, number):
            raise Conflict("The last test of this channel is still waiting for an answer.")
        entry = access.ledger.append(Kind.TEST, actor.name, {"channel": number})
        [alert_id] = outbox.queue(access.ledger, entry, [number], held_for=context.settings.lease_seconds)
    attempt = background.start(lambda: deliveries.attempt(context, alert_id, held=True))
    try:
        failure = attempt.result(wait_seconds)
    except TimeoutError:
        return False
    if failure:
        raise Refusal(f"The test alert did not arrive. {with_reply(str(failure), failure.reply)}")
    return True


def _kind_of(access: Access, number: int) -> str:
    query = select(Channel.id, Channel.kind).where(Channel.experiment_id == access.ledger.id, Channel.active)
    kinds = {row.id: row.kind for row in access.ledger.connection.execute(query)}
    if number not in kinds:
        raise NotFound(f"The experiment has no channel {number}.")
    return kinds[number]
