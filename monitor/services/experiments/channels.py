"""Where an experiment's alerts go."""

from typing import Any, NamedTuple

from sqlalchemy import Row, select, update

from monitor import events
from monitor.alerts import TRANSPORTS
from monitor.alerts.base import with_reply
from monitor.errors import BadArgument, Conflict, Forbidden, NotFound, Refusal
from monitor.services.context import Context
from monitor.services.people.access import Access, Actor, Right, Role, changing, reading
from monitor.services.pipeline import audience, background, deliveries, outbox
from monitor.store.inserts import add_row
from monitor.store.ledger import Ledger
from monitor.store.models import Channel

MOST_CHANNELS = 50


class Added(NamedTuple):
    number: int
    secret: str | None
    """What signs its alerts, if they are signed."""
    note: str
    """What it will be told."""


def add(
    context: Context,
    actor: Actor,
    name: str,
    kind: str,
    target: str,
    quiet_days: int | None = None,
    *,
    called: str = "",
    evidence: bool | None = None,
) -> Added:
    """Add a channel. Unless `evidence` says otherwise, only webhooks and members who see the evidence get it.

    It is the committee's alone if a member of that adds it, or if it sends the evidence by mail to one of them.
    """
    with reading(context, actor, name, Right.CONNECT):
        pass  # rights come before the check of the target, which may look up a host name
    _check_choices(kind, quiet_days, called)
    transport = TRANSPORTS[kind]
    target = target.strip()
    transport.check(target, context.settings)
    secret = transport.new_secret()
    called = called.strip() or default_name(kind, target)
    with changing(context, actor, name, Right.CONNECT) as access:
        ledger = access.ledger
        _check_room(ledger, target)
        reader = audience.roles(ledger).get(target.lower()) if kind == "email" else None
        committee = access.role is Role.COMMITTEE or (reader is Role.COMMITTEE and evidence is not False)
        if committee or evidence is None:
            evidence = committee or kind == "webhook" or reader in (Role.OWNER, Role.ANALYST)
        values = {"kind": kind, "target": target, "evidence": evidence, "committee": committee}
        number = add_row(
            ledger.connection, Channel, experiment_id=ledger.id, secret=secret, quiet_days=quiet_days, **values
        )
        label = transport.label(target)
        added = events.ChannelAdded(channel=number, via=kind, active=True, evidence=evidence, target=label, name=called)
        if committee:
            added = added.model_copy(update={"committee": True})
        # The name is taken as it was recorded, without the id of anyone who has been erased.
        called = ledger.append(added, actor.name).name or called
        ledger.connection.execute(update(Channel).where(Channel.id == number).values(name=called))
        told = audience.what_is_told(ledger, kind, target, evidence, committee)
    return Added(number, secret, f"Added channel {number} ({called}): {told}.")


def default_name(kind: str, target: str) -> str:
    """A URL is a credential, so it cannot serve as a name."""
    return target if kind == "email" else kind


def remove(context: Context, actor: Actor, name: str, number: int) -> None:
    with changing(context, actor, name, Right.CONNECT) as access:
        outbox.end_channel(access.ledger, actor.name, number, _kind_of(access, number))


def in_use(ledger: Ledger) -> list[Row[Any]]:
    query = select(Channel.__table__).where(Channel.experiment_id == ledger.id, Channel.active)
    return list(ledger.connection.execute(query.order_by(Channel.id)))


def send_test(context: Context, actor: Actor, name: str, number: int, wait_seconds: float | None = None) -> bool:
    """Send a test at once, and only once, so that whoever asked learns the outcome.

    Return False if the receiver has not answered within `wait_seconds`. The attempt then goes on without the caller.
    """
    with changing(context, actor, name, Right.CONNECT) as access:
        _kind_of(access, number)
        if outbox.test_under_way(access.ledger, number):
            raise Conflict("The last test of this channel is still waiting for an answer.")
        event = access.ledger.append(events.ChannelTest(channel=number), actor.name)
        [alert_id] = outbox.queue(access.ledger, event, [number], held_for=context.settings.lease_seconds)
    attempt = background.start(lambda: deliveries.attempt(context, alert_id, held=True))
    try:
        failure = attempt.result(wait_seconds)
    except TimeoutError:
        return False
    if failure:
        raise Refusal(f"The test alert did not arrive. {with_reply(str(failure), failure.reply)}")
    return True


def _check_choices(kind: str, quiet_days: int | None, called: str) -> None:
    if kind not in TRANSPORTS:
        raise BadArgument("kind", f"must be one of: {', '.join(TRANSPORTS)}.")
    if quiet_days is not None and not 1 <= quiet_days <= 365:
        raise BadArgument("quiet_days", "must be from 1 to 365.")
    if len(called) > 100 or not called.isprintable():
        raise BadArgument("name", "must be one line of at most 100 characters.")


def _check_room(ledger: Ledger, target: str) -> None:
    targets = [channel.target for channel in in_use(ledger)]
    if target in targets:
        raise Conflict("The experiment has that channel already.")
    if len(targets) >= MOST_CHANNELS:
        raise Conflict(f"An experiment can have at most {MOST_CHANNELS} channels.")


def _kind_of(access: Access, number: int) -> str:
    found = {channel.id: channel for channel in in_use(access.ledger)}
    if number not in found:
        raise NotFound(f"The experiment has no channel {number}.")
    if access.role is Role.COMMITTEE and not found[number].committee:
        raise Forbidden("The committee can test and remove only its own channels.")
    return str(found[number].kind)
