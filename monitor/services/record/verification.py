"""`verify` for a stored experiment: its trail, and the mutable tables that ought to follow from it."""

from functools import partial
from typing import Any

from sqlalchemy import func, select

from monitor.alerts import TRANSPORTS
from monitor.services.context import Context
from monitor.services.experiments import channels
from monitor.services.people.access import Actor, changing, reading, require_operator
from monitor.services.record import analysis_events, replaying, shown_results
from monitor.services.record.integrity import AuditTrail, expect
from monitor.services.record.replaying import Replay
from monitor.store import chain, checkpoints
from monitor.store.chain import Kind, StoredEvent
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Detail, Event, Experiment, Membership, Outbox, Token, Tombstone


def verify(context: Context, actor: Actor, name: str, known_head: str | None = None) -> Replay:
    with reading(context, actor, name) as access:
        trail = AuditTrail.of(access.ledger)
        return replaying.check(trail, known_head, partial(_check_tables, access.ledger, trail))


def rebuild(context: Context, actor: Actor, name: str) -> Replay:
    """Replace the results on show by those of a replay, if the trail verifies."""
    require_operator(actor)
    with changing(context, actor, name) as access:
        replay = replaying.check(AuditTrail.of(access.ledger))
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
    experiment, entries = ledger.experiment, trail.entries
    expect(
        ledger.head == replay.head,
        "The trail does not end at the experiment's chain head: events were removed or added.",
    )
    kinds = [entry.kind for entry in entries]
    expected = {
        "protocol": trail.protocols[-1].details["protocol"].content,
        "fingerprint": trail.protocols[-1].facts["fingerprint"],
        "last_input": max((entry.number for entry in entries if entry.needs_analysis), default=0),
        "analysed": replay.analysed,
        "closed": [kind for kind in kinds if kind in (Kind.CLOSING, Kind.REOPENING)][-1:] == [Kind.CLOSING],
        "unblinded": Kind.UNBLINDING in kinds,
        "evidence_shown": Kind.VIEWING in kinds,
    }
    for column, value in expected.items():
        expect(getattr(experiment, column) == value, f"The experiment's `{column}` does not follow from its events.")
    details = ledger.connection.scalar(select(func.count()).where(Detail.experiment_id == ledger.id))
    expect(details == sum(len(entry.details) for entry in entries), "There are details that belong to no event.")

    place = shown_results.first_difference(ledger, trail, replay)
    expect(
        not place, f"The results on show differ from their replay, at {place}. `monitor rebuild` would put them right."
    )

    erasures = [entry.facts for entry in entries if entry.kind in chain.ERASING]
    expect(
        _rows(ledger, Tombstone, Tombstone.digest)
        == {(digest,) for facts in erasures for digest in facts["tombstones"]},
        "The tombstones do not match the erasures.",
    )
    expect(
        all(facts["key"] == chain.digest(experiment.tombstone_key or "") for facts in erasures),
        "The tombstones' key was changed.",
    )
    _check_members(ledger, entries)
    _check_tokens(ledger, entries)
    _check_channels(ledger, entries)
    _check_outbox(ledger, entries)


def _check_members(ledger: Ledger, entries: list[StoredEvent]) -> None:
    recorded: dict[str, tuple[str, int, bool, str]] = {}
    for facts in [entry.facts for entry in entries if entry.kind == Kind.MEMBER]:
        recorded.pop(facts["email"], None)
        if facts["role"]:
            confirmed = facts.get("confirmed", True)  # as every account of 0.1.0 is
            recorded[facts["email"]] = (facts["email"], facts["account"], confirmed, facts["role"])
    query = select(Account.email, Account.id, Account.confirmed, Membership.role).join(Membership)
    stored = set(map(tuple, ledger.connection.execute(query.where(Membership.experiment_id == ledger.id))))
    expect(stored == set(recorded.values()), "The members do not match the recorded changes of role.")


def _check_tokens(ledger: Ledger, entries: list[StoredEvent]) -> None:
    """Spent invitations are checked too, since they say whose address is a collector's."""
    made = []
    ended = set()
    for entry in entries:
        if entry.kind == Kind.MEMBER:
            ended.add(entry.facts["invitation"])
        elif entry.kind == Kind.TOKEN and entry.facts["role"]:
            made.append((entry.facts["token"], entry.facts["seal"], entry.facts["role"], entry.detail("label") or ""))
        elif entry.kind == Kind.TOKEN:
            ended.add(entry.facts["token"])
    recorded = {(number, seal, role, label, number in ended) for number, seal, role, label in made}
    rows = _rows(ledger, Token, Token.id, Token.digest, Token.role, Token.label, Token.revoked)
    stored = {(number, chain.digest(digest), *rest) for number, digest, *rest in rows}
    expect(stored == recorded, "The tokens do not match those on record.")


def _check_channels(ledger: Ledger, entries: list[StoredEvent]) -> None:
    recorded = {}
    for entry in entries:
        if entry.kind == Kind.CHANNEL and entry.facts["active"]:
            # A channel of 0.1.0 was recorded with no name and no choice, and has the evidence.
            target = entry.detail("target")
            name = entry.detail("name") or channels.default_name(entry.facts["via"], target)
            recorded[entry.facts["channel"]] = (target, name, entry.facts.get("evidence", True))
        elif entry.kind == Kind.CHANNEL:
            del recorded[entry.facts["channel"]]
    stored = {
        channel.id: (TRANSPORTS[channel.kind].label(channel.target), channel.name, channel.evidence)
        for channel in channels.in_use(ledger)
    }
    expect(stored == recorded, "The alert channels do not match those on record.")


def _check_outbox(ledger: Ledger, entries: list[StoredEvent]) -> None:
    in_use = set()
    owed = set()
    delivered = set()
    for entry in entries:
        if entry.kind == Kind.CHANNEL and entry.facts["active"]:
            in_use.add(entry.facts["channel"])
        elif entry.kind == Kind.CHANNEL:
            in_use.remove(entry.facts["channel"])
        elif entry.kind in analysis_events.CONSEQUENCES:
            owed |= {(entry.number, channel) for channel in in_use}
        elif entry.kind == Kind.ALERT and entry.facts["delivered"]:
            delivered.add(entry.facts["alert"])
    expect(
        owed <= _rows(ledger, Outbox, Outbox.event, Outbox.channel_id),
        "An alert of a decision is missing from the outbox.",
    )
    marked = {id_ for id_, status in _rows(ledger, Outbox, Outbox.id, Outbox.status) if status == "delivered"}
    expect(marked == delivered, "The alerts marked as delivered do not match those on record.")


def _rows(ledger: Ledger, table: Any, *columns: Any) -> set[tuple[Any, ...]]:
    return set(map(tuple, ledger.connection.execute(select(*columns).where(table.experiment_id == ledger.id))))
