"""An experiment's life: its protocol, amendments, closing, reopening and unblinding."""

from sqlalchemy import func, insert, select
from sqlalchemy.exc import IntegrityError

from monitor import events
from monitor.analysis import advice
from monitor.errors import BadArgument, Conflict
from monitor.intake.observe.amendments import computes_alike
from monitor.intake.observe.observer import observer_of
from monitor.intake.problems import Problem, Problems
from monitor.notation.values import spelt
from monitor.protocol import Protocol, ProtocolRefused
from monitor.protocol.first_format import FORMAT
from monitor.protocol.reading import protocol_from_mapping
from monitor.services.context import Context
from monitor.services.experiments.staleness import require_current
from monitor.services.people import members
from monitor.services.people.access import (
    NAME,
    Access,
    Actor,
    Right,
    Role,
    changing,
    read_reason,
    reading,
    require_person,
)
from monitor.services.pipeline import outbox
from monitor.store import chain, checkpoints
from monitor.store.ledger import Ledger
from monitor.store.models import Experiment, now

_SEND_AGAIN = (
    "This needs rows or columns that the old protocol did not store. Send the files again: until then, what"
    " needs them has no Bayes factor, and no look is held."
)


def create(context: Context, actor: Actor, name: str, protocol: Protocol, *, copy_of: str | None = None) -> list[str]:
    """Start an experiment, which its maker owns. Returns notes for the protocol's author."""
    require_person(actor)
    if not NAME.fullmatch(name):
        raise BadArgument("name", "use up to 80 letters, digits, dots and dashes, starting with a letter or digit.")
    _require_id(protocol)
    taken = Conflict(f"The name {name!r} is taken. Choose another.")
    with context.database.writing() as connection:
        if connection.scalar(select(Experiment.id).where(func.lower(Experiment.name) == name.lower())):
            raise taken
        try:
            connection.execute(
                insert(Experiment).values(name=name, protocol="", head_hash=chain.genesis(name), last_data_at=now())
            )
        except IntegrityError:
            raise taken from None
        ledger = Ledger.of(connection, name, lock=True)
        _record_protocol(ledger, actor, protocol, version=1, copy_of=copy_of)
        if actor.account_id:
            members.grant(ledger, actor.name, actor.account_id, Role.OWNER)
    return advice.on_protocol(protocol)


def copy(context: Context, actor: Actor, name: str, new_name: str) -> list[str]:
    """Start an experiment with the same protocol and no data, as after a pilot. Returns notes on the protocol."""
    with reading(context, actor, name, Right.MANAGE) as access:
        settings = access.protocol.as_dict()
    # Read afresh, so that the copy gets today's fingerprint and not one that an older version recorded.
    protocol = protocol_from_mapping(settings)
    return create(context, actor, new_name, protocol, copy_of=name)


def amend(
    context: Context,
    actor: Actor,
    name: str,
    protocol: Protocol,
    reason: str | None = None,
    *,
    based_on: str | None = None,
) -> list[str]:
    """Free until the first data arrive; after that an amendment, with a reason. Returns notes for its author.

    `based_on` is the fingerprint of the protocol that was edited. If another is in force by now, nothing changes.
    """
    _require_id(protocol)
    with changing(context, actor, name) as access:
        access.require_open()
        require_current(access, based_on)
        old = access.protocol
        if protocol.meaning == old.meaning:
            raise Conflict("That is the protocol already in force.")
        version = access.ledger.protocols()[-1].version + 1

        # Before any data, the new version simply takes the old one's place.
        if not access.ledger.experiment.last_input:
            _record_protocol(access.ledger, actor, protocol, version=version)
            return advice.on_protocol(protocol)

        _check_amendment(access, protocol)
        reason = read_reason(reason)
        misfits, awaited = _tried_on_stored_data(access.ledger, protocol)
        if not misfits:
            _record_amendment(access, protocol, version, reason)
            return advice.on_protocol(protocol) + ([_SEND_AGAIN] if awaited else [])
        if not access.blind:
            raise ProtocolRefused({"": " ".join(map(str, misfits[:3]))})
        # That some value does not fit is itself a clue to the data, so the attempt goes on the record.
        access.ledger.append(events.AmendmentRefusal(amendment=True, reason=reason), actor.name)
    # This is raised only now, so that the transaction has committed that event.
    raise ProtocolRefused({"": "Some stored values do not fit it."})


def close(context: Context, actor: Actor, name: str, reason: str | None) -> None:
    with changing(context, actor, name) as access:
        access.require_open()
        access.ledger.append(events.Closing(reason=read_reason(reason)), actor.name, closed=True)
        if access.protocol.blinded_roles and not access.ledger.experiment.unblinded:
            access.ledger.append(events.Unblinding(reason="The experiment was closed."), actor.name, unblinded=True)


def reopen(context: Context, actor: Actor, name: str, reason: str | None) -> None:
    """The decision stays on record, but the rule applies again from the next look."""
    with changing(context, actor, name) as access:
        experiment = access.ledger.experiment
        if experiment.analysed < experiment.last_input:
            raise Conflict("An analysis is under way. Try again when it has finished.")
        if checkpoints.load(access.ledger).decision is None:
            raise Conflict("The experiment is running: there is nothing to reopen.")
        access.ledger.append(events.Reopening(reason=read_reason(reason)), actor.name, closed=False, last_data_at=now())
        # Nobody should now be told to stop.
        outbox.cancel_waiting(access.ledger, events.Decision, events.Lapse, events.Restoration)


def unblind(context: Context, actor: Actor, name: str, reason: str | None) -> None:
    with changing(context, actor, name, Right.UNBLIND) as access:
        if access.ledger.experiment.unblinded or not access.protocol.blinded_roles:
            raise Conflict("The experiment is not blind.")
        access.ledger.append(events.Unblinding(reason=read_reason(reason)), actor.name, unblinded=True)


def _require_id(protocol: Protocol) -> None:
    if not protocol.data.id:
        raise ProtocolRefused({"data.id": 'name the column that tells participants apart, or "@file" or "@row".'})


def _record_protocol(
    ledger: Ledger, actor: Actor, protocol: Protocol, *, version: int, copy_of: str | None = None
) -> None:
    event = events.Protocol(
        version=version, copy_of=copy_of, fingerprint=protocol.fingerprint, protocol=protocol.as_dict(), format=FORMAT
    )
    _put_in_force(ledger, actor, event)


def _record_amendment(access: Access, protocol: Protocol, version: int, reason: str) -> None:
    event = events.Amendment(
        version=version,
        evidence_shown=access.ledger.experiment.evidence_shown,
        fingerprint=protocol.fingerprint,
        protocol=protocol.as_dict(),
        format=FORMAT,
        reason=reason,
    )
    _put_in_force(access.ledger, access.actor, event)


def _put_in_force(ledger: Ledger, actor: Actor, event: events.ProtocolVersion) -> None:
    ledger.append(event, actor.name, protocol=chain.to_text(event.protocol_as_stored), fingerprint=event.fingerprint)


def _check_amendment(access: Access, protocol: Protocol) -> None:
    """Refuse the changes that are not allowed once there are data."""
    old = access.protocol
    unblinded = access.ledger.experiment.unblinded
    if protocol.columns.id != old.columns.id or not computes_alike(old, protocol, old.columns.id):
        raise ProtocolRefused({"data.id": "cannot change once there are data, or people would count twice."})
    if old.data.copies == "count" != protocol.data.copies:
        complaint = "cannot change once files have been counted as people. Exclude or withdraw any that are copies."
        raise ProtocolRefused({"data.copies": complaint})
    if not unblinded and set(old.blinded_roles) - set(protocol.blinded_roles):
        raise ProtocolRefused({"blind": "an amendment cannot lift blinding. Unblind the experiment, with a reason."})
    if unblinded and set(protocol.blinded_roles) - set(old.blinded_roles):
        raise ProtocolRefused({"blind": "the experiment has been unblinded, which is for good."})
    gone = {h.name for h in old.hypotheses} - {h.name for h in protocol.hypotheses}
    if gone:
        complaint = f"{min(gone)!r} cannot be renamed or removed once there are data. Keep it, with decides = false."
        raise ProtocolRefused({"hypotheses": complaint})
    if access.blind and checkpoints.load(access.ledger).decision:
        # Whether the decision still held under other thresholds would give its verdict away.
        raise Conflict("A blind experiment that has stopped cannot be amended. Reopen it or unblind it first.")


def _tried_on_stored_data(ledger: Ledger, protocol: Protocol) -> tuple[list[Problem], bool]:
    """List the stored values that the new protocol could not use, and say whether it needs any files again."""
    problems = Problems()
    needs_files = False
    for records in filter(None, ledger.newest(protocol)):
        ids = list(records)
        observed = observer_of(protocol).observe(list(records.values()))
        needs_files |= any(standing.needs_files for own in observed.standings for standing in own)
        faults = [(i, fault) for i, own in observed.faults.items() for fault in own]
        faults += [(i, fault) for i, fault in observed.out_of_range() if "excluded" not in records[ids[i]]]
        for i, (column, value, complaint, remedy, expected) in faults:
            problems.add(
                Problem(complaint, remedy, "stored data", None, ids[i], column, spelt(value), expected=expected)
            )
    return problems.listed, needs_files
