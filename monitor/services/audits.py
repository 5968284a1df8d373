"""`verify` for a stored experiment: its trail, and the mutable tables that ought to follow from it."""

from functools import partial
from typing import Any

from sqlalchemy import func, select

from monitor.alerts import TRANSPORTS
from monitor.services import findings, shown_results, verification
from monitor.services.access import Actor, changing, reading, require_operator
from monitor.services.context import Context
from monitor.services.integrity import Trail, expect
from monitor.services.verification import Replay
from monitor.store import chain, checkpoints
from monitor.store.chain import Entry, Kind
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Channel, Detail, Event, Experiment, Membership, Outbox, Token, Tombstone


def verify(context: Context, actor: Actor, name: str, known_head: str | None = None) -> Replay:
    with reading(context, actor, name) as access:
        trail = Trail.of(access.ledger)
        return verification.check(trail, known_head, partial(_check_tables, access.ledger, trail))


def rebuild(context: Context, actor: Actor, name: str) -> Replay:
    """Replace the results on show by those of a replay, if the trail verifies."""
    require_operator(actor)
    with changing(context, actor, name) as access:
        replay = verification.check(Trail.of(access.ledger))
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


def _check_tables(ledger: Ledger, trail: Trail, replay: Replay) -> None:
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

    erasures = [entry.facts for entry in entries if entry.kind == Kind.ERASURE]
    expect(
        _rows(ledger, Tombstone, Tombstone.digest)
        == {(digest,) for facts in erasures for digest in facts["tombstones"]},
        "The tombstones do not match the erasures.",
    )
    expect(
        all(facts["key"] == chain.digest(experiment.tombstone_key or "") for facts in erasures),
        "The tombstones' key was changed.",
    )
    _check_people(ledger, entries)
    _check_channels(ledger, entries)


def _check_people(ledger: Ledger, entries: list[Entry]) -> None:
    members: dict[int, tuple[Any, ...]] = {}
    tokens: dict[int, tuple[Any, ...]] = {}
    for entry in entries:
        facts = entry.facts
        if entry.kind == Kind.MEMBER:
            members[facts["account"]] = facts["email"], facts["role"]
            tokens.pop(facts["invitation"], None)
        elif entry.kind == Kind.TOKEN:
            tokens[facts["token"]] = facts.get("seal"), facts["role"]
    query = select(Account.email, Membership.role).join(Membership).where(Membership.experiment_id == ledger.id)
    expect(
        set(map(tuple, ledger.connection.execute(query))) == {m for m in members.values() if m[1]},
        "The members do not match the recorded changes of role.",
    )
    valid = {
        (chain.digest(digest), role)
        for digest, role, revoked in _rows(ledger, Token, Token.digest, Token.role, Token.revoked)
        if not revoked
    }
    expect(valid == {token for token in tokens.values() if token[1]}, "The tokens do not match those on record.")


def _check_channels(ledger: Ledger, entries: list[Entry]) -> None:
    channels: dict[int, tuple[Any, ...]] = {}
    owed, delivered = set(), set()
    for entry in entries:
        if entry.kind == Kind.CHANNEL and entry.facts["active"]:
            channels[entry.facts["channel"]] = entry.facts["channel"], entry.detail("target")
        elif entry.kind == Kind.CHANNEL:
            del channels[entry.facts["channel"]]
        elif entry.kind in findings.CONSEQUENCES:
            owed |= {(entry.number, channel) for channel in channels}
        elif entry.kind == Kind.ALERT and entry.facts["delivered"]:
            delivered.add(entry.facts["alert"])
    rows = _rows(ledger, Channel, Channel.id, Channel.kind, Channel.target, Channel.active)
    stored = {(id_, TRANSPORTS[kind].label(target)) for id_, kind, target, active in rows if active}
    expect(stored == set(channels.values()), "The alert channels do not match those on record.")
    expect(
        owed <= _rows(ledger, Outbox, Outbox.event, Outbox.channel_id),
        "An alert of a decision is missing from the outbox.",
    )
    marked = {id_ for id_, status in _rows(ledger, Outbox, Outbox.id, Outbox.status) if status == "delivered"}
    expect(marked == delivered, "The alerts marked as delivered do not match those on record.")


def _rows(ledger: Ledger, table: Any, *columns: Any) -> set[tuple[Any, ...]]:
    return set(map(tuple, ledger.connection.execute(select(*columns).where(table.experiment_id == ledger.id))))
