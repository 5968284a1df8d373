"""Who may do what, and who is blind. No service reaches an experiment on someone's behalf but through here."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, select

from monitor.errors import BadArgument, Conflict, Forbidden, NotFound
from monitor.protocol import Protocol
from monitor.services.context import Context
from monitor.services.pipeline import calendar_looks
from monitor.store.ledger import Ledger
from monitor.store.lookalikes import as_seen, is_text, one_line
from monitor.store.models import Membership
from monitor.store.protocols import stored_protocol

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")
SCHEDULER = "scheduler"


class Role(StrEnum):
    OWNER = "owner"
    COMMITTEE = "committee"
    ANALYST = "analyst"
    COLLECTOR = "collector"


class Right(Enum):
    SEE = "see it"
    SEND = "send data"
    MANAGE = "manage it"
    UNBLIND = "unblind it"
    CONNECT = "manage its channels and tokens"
    """The committee has this right only for those that are its own."""
    CHOOSE = "choose for its committee"


_RIGHTS = {
    Role.OWNER: set(Right) - {Right.CHOOSE},
    Role.COMMITTEE: {Right.SEE, Right.UNBLIND, Right.CONNECT, Right.CHOOSE},
    Role.ANALYST: {Right.SEE},
    Role.COLLECTOR: {Right.SEE, Right.SEND},
}


@dataclass(frozen=True)
class Actor:
    name: str
    """As the audit trail records it."""
    operator: bool = False
    """Whoever runs the installation. They own every experiment, and are blinded as an owner is."""
    account_id: int | None = None
    grant: tuple[int, Role] | None = None
    """An API token's one experiment, and its role there."""
    confined: bool = False
    """True for an account whose address the operator has not confirmed. It acts only where it was invited."""


@dataclass(frozen=True)
class Access:
    ledger: Ledger
    actor: Actor
    role: Role

    @cached_property
    def protocol(self) -> Protocol:
        return protocol_in_force(self.ledger.experiment)

    @property
    def blind(self) -> bool:
        return is_blind(self.role, self.protocol, self.ledger.experiment.unblinded)

    def may(self, right: Right) -> bool:
        return right in _RIGHTS[self.role]

    def require_sight(self) -> None:
        if self.blind:
            raise Forbidden("You are blind to this experiment's evidence and data.")

    def require_open(self) -> None:
        if self.ledger.experiment.closed:
            raise Conflict("The experiment is closed. An owner can reopen it, with a reason.")


def is_blind(role: Role, protocol: Protocol, unblinded: bool) -> bool:
    return role is Role.COLLECTOR or (role in protocol.blinded_roles and not unblinded)


def protocol_in_force(experiment: Row[*tuple[Any, ...]]) -> Protocol:
    return stored_protocol(experiment.protocol, experiment.fingerprint)


@contextmanager
def reading(
    context: Context, actor: Actor, name: str, right: Right = Right.SEE, *, snapshot: bool = True
) -> Iterator[Access]:
    with context.database.reading(snapshot=snapshot) as connection:
        yield _authorise(connection, actor, name, right, lock=False)


@contextmanager
def changing(context: Context, actor: Actor, name: str, right: Right = Right.MANAGE) -> Iterator[Access]:
    """One transaction, with the experiment locked. Any look that the calendar has called for is recorded first."""
    with context.database.writing() as connection:
        access = _authorise(connection, actor, name, right, lock=True)
        if calendar_looks.record(access.ledger):
            access = _authorise(connection, actor, name, right, lock=True)  # the experiment's row has changed
        yield access


def require_person(actor: Actor) -> None:
    """For what reaches beyond any one experiment, such as starting another."""
    if actor.confined:
        raise Forbidden(
            "Your password opens only the experiments that you were invited to. To start one, ask whoever runs the"
            " server for a link from `monitor password`."
        )
    if actor.grant:
        raise Forbidden("A token opens one experiment, and cannot do this.")


def require_operator(actor: Actor) -> None:
    if not actor.operator:
        raise Forbidden("Only the operator can do this.")


def read_role(given: str) -> Role:
    if given not in list(Role):
        raise BadArgument("role", f"must be one of: {', '.join(Role)}.")
    return Role(given)


def read_reason(given: str | None) -> str:
    reason = one_line(given or "")
    if not as_seen(reason):
        raise BadArgument("reason", "say why: it goes on the record.")
    if len(reason) > 2000 or not is_text(reason):
        raise BadArgument("reason", "must be plain text of at most 2,000 characters.")
    return reason


def _authorise(connection: Connection, actor: Actor, name: str, right: Right, *, lock: bool) -> Access:
    ledger = Ledger.find(connection, name, lock=lock) if NAME.fullmatch(name) else None
    role = ledger and _role(connection, actor, ledger.id)
    if not ledger or not role:
        # The same answer whether it exists or not, so that names cannot be guessed.
        raise NotFound(f"There is no experiment {name[:80]!r}{'' if actor.operator else ' that you can open'}.")
    access = Access(ledger, actor, role)
    if not access.may(right):
        raise Forbidden(f"The {role} of an experiment cannot {right.value}.")
    return access


def _role(connection: Connection, actor: Actor, experiment_id: int) -> Role | None:
    if actor.operator:
        return Role.OWNER
    if actor.grant:
        return actor.grant[1] if actor.grant[0] == experiment_id else None
    mine = Membership.account_id == actor.account_id, Membership.experiment_id == experiment_id
    role = connection.scalar(select(Membership.role).where(*mine))
    return Role(role) if role else None
