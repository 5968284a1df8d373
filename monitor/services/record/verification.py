"""`verify` for a stored experiment: its trail, and the mutable tables that ought to follow from it."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlalchemy import func, select

from monitor import events
from monitor.alerts import TRANSPORTS
from monitor.services.context import Context
from monitor.services.experiments import channels
from monitor.services.people.access import Actor, changing, reading, require_operator
from monitor.services.record import replaying, shown_results
from monitor.services.record.integrity import AuditTrail, expect
from monitor.services.record.replaying import Replay
from monitor.store import chain, checkpoints
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Detail, Event, Experiment, Membership, Outbox, Token, Tombstone


def verify(context: Context, actor: Actor, name: str, known_head: str | None = None) -> Replay:
    """Check the experiment's whole record, or raise a Mismatch that names the first thing that differs."""
    with reading(context, actor, name) as access:
        trail = AuditTrail.of(access.ledger)
        return replaying.check(trail, known_head, partial(_check_tables, access.ledger, trail))


def rebuild(context: Context, actor: Actor, name: str) -> Replay:
    """Replace the results on show by those of a replay, if the trail verifies."""
    require_operator(actor)
    with changing(context, actor, name) as access:
        replay = replaying.check(AuditTrail.of(access.ledger))
        access.ledger.forget_derived()
        if replay.analysed:
            checkpoints.save(access.ledger, replay.protocol, replay.state)
    return replay


def all_names(context: Context, actor: Actor) -> list[str]:
    require_operator(actor)
    with context.database.reading() as connection:
        orphan = connection.scalar(
            select(Event.number).where(Event.experiment_id.not_in(select(Experiment.id))).limit(1)
        )
        expect(orphan is None, "There are events of an experiment that has been removed.")
        return list(connection.scalars(select(Experiment.name).order_by(Experiment.name)))


def _check_tables(ledger: Ledger, trail: AuditTrail, replay: Replay) -> None:
    _check_experiment(ledger, trail, replay)
    _check_details(ledger, trail)
    _check_results_on_show(ledger, trail, replay)
    _check_tombstones(ledger, trail)
    _check_members(ledger, trail)
    _check_tokens(ledger, trail)
    _check_channels(ledger, trail)
    _check_alerts_owed(ledger, trail)
    _check_alerts_delivered(ledger, trail)


def _check_experiment(ledger: Ledger, trail: AuditTrail, replay: Replay) -> None:
    expect(
        ledger.head == replay.head,
        "The trail does not end at the experiment's chain head: events were removed or added.",
    )
    in_force = trail.protocols[-1]
    expected = {
        "protocol": chain.to_text(in_force.protocol_as_stored),
        "fingerprint": in_force.fingerprint,
        "last_input": _last_number(event for event in trail.events if event.needs_analysis),
        "analysed": replay.analysed,
        "closed": _last_number(trail.only(events.Closing)) > _last_number(trail.only(events.Reopening)),
        "unblinded": bool(trail.only(events.Unblinding)),
        "evidence_shown": bool(trail.only(events.Viewing)),
    }
    for column, value in expected.items():
        stored = getattr(ledger.experiment, column)
        expect(stored == value, f"The experiment's `{column}` does not follow from its events.")


def _last_number(found: Iterable[events.Event]) -> int:
    return max((event.number for event in found), default=0)


def _check_details(ledger: Ledger, trail: AuditTrail) -> None:
    stored = ledger.connection.scalar(select(func.count()).where(Detail.experiment_id == ledger.id))
    of_events = sum(len(event.details) for event in trail.stored_events)
    expect(stored == of_events, "There are details that belong to no event.")


def _check_results_on_show(ledger: Ledger, trail: AuditTrail, replay: Replay) -> None:
    path = shown_results.first_difference(ledger, trail, replay)
    expect(
        not path, f"The results on show differ from their replay, at {path}. `monitor rebuild` would put them right."
    )
    event = shown_results.misderived_event(ledger, trail)
    expect(
        not event,
        f"The values derived from event {event} differ from its data. `monitor rebuild` would put them right.",
    )


def _check_tombstones(ledger: Ledger, trail: AuditTrail) -> None:
    erasures = trail.only(events.Erasing)
    recorded = {(digest,) for erasure in erasures for digest in erasure.tombstones}
    expect(_rows(ledger, Tombstone, Tombstone.digest) == recorded, "The tombstones do not match the erasures.")
    key = chain.digest(ledger.experiment.tombstone_key or "")
    expect(all(erasure.key == key for erasure in erasures), "The tombstones' key was changed.")


def _check_members(ledger: Ledger, trail: AuditTrail) -> None:
    latest = {change.email: change for change in trail.only(events.Member)}
    recorded = {(one.email, one.account, one.confirmed, one.role) for one in latest.values() if one.role}
    query = select(Account.email, Account.id, Account.confirmed, Membership.role).join(Membership)
    stored = set(map(tuple, ledger.connection.execute(query.where(Membership.experiment_id == ledger.id))))
    expect(stored == recorded, "The members do not match the recorded changes of role.")


def _check_tokens(ledger: Ledger, trail: AuditTrail) -> None:
    """Spent invitations are checked too, since they say whose address is a collector's."""
    ended = {change.invitation for change in trail.only(events.Member)}
    ended |= {revoked.token for revoked in trail.only(events.TokenRevoked)}
    recorded = set()
    for made in trail.only(events.TokenMade):
        recorded.add((made.token, made.seal, made.role, made.label or "", made.token in ended))
    rows = _rows(ledger, Token, Token.id, Token.digest, Token.role, Token.label, Token.revoked)
    stored = {(number, chain.digest(digest), *rest) for number, digest, *rest in rows}
    expect(stored == recorded, "The tokens do not match those on record.")


def _check_channels(ledger: Ledger, trail: AuditTrail) -> None:
    recorded = {}
    for event in trail.events:
        if isinstance(event, events.ChannelAdded):
            name = event.name or channels.default_name(event.via, event.target or "")  # 0.1.0 recorded no name
            recorded[event.channel] = (event.target, name, event.evidence, event.committee)
        elif isinstance(event, events.ChannelEnded):
            del recorded[event.channel]
    stored = {
        channel.id: (TRANSPORTS[channel.kind].label(channel.target), channel.name, channel.evidence, channel.committee)
        for channel in channels.in_use(ledger)
    }
    expect(stored == recorded, "The alert channels do not match those on record.")


def _check_alerts_owed(ledger: Ledger, trail: AuditTrail) -> None:
    in_use: dict[int, events.ChannelAdded] = {}
    owed: set[tuple[int, int]] = set()
    for event in trail.events:
        if isinstance(event, events.ChannelAdded):
            in_use[event.channel] = event
        elif isinstance(event, events.ChannelEnded):
            del in_use[event.channel]
        elif isinstance(event, events.Consequence) and isinstance(event, events.Alerted):
            owed |= {(event.number, channel) for channel in in_use}
        elif isinstance(event, events.Analysis) and event.concerns_the_committee:
            owed |= {(event.number, channel) for channel, added in in_use.items() if added.committee}
    queued = _rows(ledger, Outbox, Outbox.event, Outbox.channel_id)
    expect(owed <= queued, "An alert of a decision, or of a look for the committee, is missing from the outbox.")


def _check_alerts_delivered(ledger: Ledger, trail: AuditTrail) -> None:
    """The trail says nothing of the alerts of hidden events, so their state in the outbox cannot be checked."""
    hidden = {event.number for event in trail.events if event.kind not in events.ALERTS_FOR_THE_BLIND}
    recorded = {alert.alert for alert in trail.only(events.Alert) if alert.delivered and alert.about not in hidden}
    marked = set()
    for alert_id, about, status in _rows(ledger, Outbox, Outbox.id, Outbox.event, Outbox.status):
        if status == "delivered" and about not in hidden:
            marked.add(alert_id)
    expect(marked == recorded, "The alerts marked as delivered do not match those on record.")


def _rows(ledger: Ledger, table: Any, *columns: Any) -> set[tuple[Any, ...]]:
    return set(map(tuple, ledger.connection.execute(select(*columns).where(table.experiment_id == ledger.id))))
