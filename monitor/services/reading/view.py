"""Every read of an experiment, by someone known. The blind get only the fields that are marked `Visible`."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from sqlalchemy import ColumnElement, select

from monitor import events
from monitor.alerts import TRANSPORTS
from monitor.alerts.base import with_reply
from monitor.analysis.outliers import Outliers
from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.errors import Forbidden, NotFound
from monitor.intake.observe.observer import Observation, observer_of
from monitor.intake.observe.standings import ANALYSED, AWAITING
from monitor.intake.records import Revision
from monitor.progress import in_parts
from monitor.protocol import Protocol
from monitor.results import (
    BlindStatus,
    Landmarks,
    ListedChannel,
    ListedDelivery,
    ListedMember,
    ListedToken,
    Results,
    Status,
)
from monitor.services.context import Context
from monitor.services.experiments import ids
from monitor.services.people import tokens
from monitor.services.people.access import Access, Actor, Right, Role, reading
from monitor.services.pipeline import audience, outbox
from monitor.services.reading.status import has_evidence, iso_time, status_for, within_a_group
from monitor.services.record.versions import protocols_at
from monitor.store import checkpoints, models
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Channel, Membership, Outbox, Token, now
from monitor.wording import committee
from monitor.wording.events import sentence

_REVISIONS_AT_ONCE = 200

Place = tuple[int, int]
"""An event, and a position among its revisions."""


@contextmanager
def open_view(context: Context, actor: Actor, name: str) -> Iterator["View"]:
    with reading(context, actor, name) as access:
        view = View(access)
        yield view
    if view.showed_evidence and not access.ledger.experiment.evidence_shown:
        note_viewings(context, actor, [name])


class View:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._ledger = access.ledger
        self._experiment = access.ledger.experiment
        self.name: str = self._experiment.name
        self.role = access.role
        self.blind = access.blind
        self.title = access.protocol.title or self.name
        self.simulated = access.protocol.simulated
        self.closed: bool = self._experiment.closed
        self.locked = bool(self._experiment.last_input)
        self.blinding = bool(access.protocol.blinded_roles) and not self._experiment.unblinded
        self.head = self._ledger.head
        self.head_number = self._ledger.head_number
        self.may_send = access.may(Right.SEND)
        self.may_manage = access.may(Right.MANAGE)
        self.may_connect = access.may(Right.CONNECT)
        self.may_choose = access.may(Right.CHOOSE)
        self.has_committee = self.may_choose or not access.protocol.stopping.binding
        self.showed_evidence = False

    def as_if_blind(self) -> "View":
        """Give the view of a collector, for what anyone may be handed."""
        return View(replace(self._access, role=Role.COLLECTOR))

    def ids_received(self) -> int:
        """Count the ids in the latest results, whatever became of them. The receipts tell the blind as much."""
        results = checkpoints.load_overview(self._ledger)
        return results.hypotheses[0].flow.received if results else 0

    @property
    def protocol(self) -> Protocol:
        if self.role is Role.COLLECTOR:
            raise Forbidden("A collector does not see the protocol, which names the groups and the hypotheses.")
        return self._access.protocol

    @property
    def columns_to_enter(self) -> list[str]:
        columns = self._access.protocol.columns
        return [columns.spelling[name] for name in columns.read if not name.startswith("@")]

    @property
    def columns_to_correct(self) -> list[str]:
        columns = self.protocol.columns
        return [columns.spelling[name] for name in columns.correctable]

    @property
    def trial_columns_to_correct(self) -> list[str]:
        columns = self.protocol.columns
        return [columns.spelling[name] for name in columns.correctable_in_a_trial]

    def status(self, *, trajectories: bool = True) -> Status | BlindStatus:
        results = self.results if trajectories and not self.blind else checkpoints.load_overview(self._ledger)
        notes = self._upgrade_notes() + ([] if results and results.stop else self._committee_notes())
        status = status_for(self._experiment, self._access.protocol, results, self.role, notes=notes)
        self.showed_evidence |= isinstance(status, Status) and has_evidence(status)
        return status

    @property
    def has_stopped(self) -> bool:
        """Whether there is a decision, for a page that shows no evidence."""
        results = checkpoints.load_overview(self._ledger)
        return results is not None and results.stop

    @cached_property
    def results(self) -> Results:
        """The results with their trajectories, which the blind are refused."""
        return describe(self.results_protocol, self.state)

    def _committee_notes(self) -> list[str]:
        """Warn while a recommendation would reach nobody. That does not depend on whether there is one."""
        if self._access.protocol.stopping.binding or self.role is Role.COLLECTOR:
            return []
        held = [*audience.roles(self._ledger).values()]
        held += [token.role for token in tokens.in_force(self._ledger) if token.kind == tokens.Use.API]
        if Role.COMMITTEE not in held:
            return [committee.NOBODY]
        return [] if outbox.committees_channels(self._ledger) else [committee.NO_CHANNEL]

    def _upgrade_notes(self) -> list[str]:
        """What an upgrade did to the protocol or the results, for as long as the experiment is shown."""
        if self.role is Role.COLLECTOR:
            return []
        notes = []
        for event in reversed(self.trail([events.Upgrade.kind, events.Moved.kind], limit=None)):
            if not isinstance(event, events.Upgrade) or event.has_news:
                notes.append(sentence(event))
        return notes

    @cached_property
    def state(self) -> State:
        return checkpoints.load(self.unblinded_ledger())

    def unblinded_ledger(self) -> Ledger:
        """For reports, exports and other work on the data themselves."""
        self._access.require_sight()
        self.showed_evidence |= bool(self._experiment.analysed) and self._experiment.columns_seen != "[]"
        return self._ledger

    @cached_property
    def _analysed_protocol(self) -> Protocol:
        """The one that the results follow, which lags an amendment until the worker has been."""
        if self._experiment.analysed >= self._experiment.last_input:
            return self._access.protocol
        return protocols_at(self._ledger.protocols(), self._experiment.analysed or self.head_number)[0]

    @property
    def results_protocol(self) -> Protocol:
        self._access.require_sight()
        return self._analysed_protocol

    def trail(
        self, kinds: Collection[str] = (), *, before: int | None = None, limit: int | None = 100
    ) -> list[events.Event]:
        """Return events newest first, as far as the asker may see them. With no `kinds`, those of every kind."""
        if not before or before > self.head_number:
            before = None
        shown: list[events.Event] = []
        while True:
            page = self._ledger.stored_events(kinds, before=before, limit=limit, newest_first=True)
            found = [stored.read() for stored in page]
            shown += [self._shown(event) for event in found if self._may_know_of(event)]
            if limit is None or len(page) < limit or len(shown) >= limit:
                return shown[:limit]
            before = page[-1].number  # some were withheld, so the page has room for older ones

    def who(self, event: events.Event) -> str:
        """Name the event's actor, and a token with its label."""
        return self._labelled_tokens.get(event.actor, event.actor)

    @cached_property
    def _labelled_tokens(self) -> dict[str, str]:
        return tokens.names_with_labels(self._ledger)

    def landmarks(self, head: str = "") -> Landmarks:
        """Say where the experiment stands, and whether its trail holds `head`, which begins with an event's number."""
        number = head.partition(":")[0]
        is_number = number.isascii() and number.isdigit() and len(number) < 10
        event = self._ledger.event(int(number)) if is_number else None
        holds = event is not None and event.head == head
        return Landmarks(head=self.head, fingerprint=self._access.protocol.fingerprint, holds=holds)

    def event(self, number: int) -> events.Event:
        event = self._ledger.event(number)
        if event is None or not self._may_know_of(event):
            raise NotFound(f"The experiment has no event {number}{' that you can see' if self.blind else ''}.")
        return self._shown(event)

    def revisions(self, event_number: int, limit: int) -> list[Revision]:
        """Those that change a stored id come first."""
        ledger = self.unblinded_ledger()
        event = ledger.event(event_number)
        if not isinstance(event, events.Revising):
            return []
        revisions = _revisions_of(ledger, event.number)
        revised = (revision for revision in revisions if revision.previous is not None)
        added = (revision for revision in _revisions_of(ledger, event.number) if revision.previous is None)
        return list(islice(chain(islice(revised, event.revised), added), limit))

    def observations(
        self, after: Place = (0, 0), limit: int = 50, id_: str | None = None
    ) -> tuple[list[tuple[str, Observation]], Place | None]:
        """A page in order of first arrival, and where the next one starts."""
        ledger = self.unblinded_ledger()
        observer = observer_of(self.protocol)
        if id_:
            found = ids.with_data(self._access, id_)
            following = None
        else:
            found, following = ledger.first_arrivals(after, limit)
        records = ledger.records(found)
        present = [i for i in found if "cells" in records.get(i, ())]
        observations = map(self._with_outliers_marked, observer.each(map(records.__getitem__, present)))
        return list(zip(present, observations, strict=True)), following

    def _with_outliers_marked(self, observation: Observation) -> Observation:
        if not any(hypothesis.leaves_out_outliers for hypothesis in self.protocol.hypotheses):
            return observation
        return observation._replace(standings=self._outliers.mark(observation.standings))

    @cached_property
    def _outliers(self) -> Outliers:
        # Until the worker has applied an amendment, the rows that were kept may be those of another test.
        is_current = self.results_protocol.fingerprint == self.protocol.fingerprint
        return Outliers.at_the_latest_n(self.protocol, self.state if is_current else State())

    def observations_that(
        self, is_wanted: Callable[[Observation], bool], after: Place = (0, 0)
    ) -> tuple[list[tuple[str, Observation]], Place | None]:
        """Those among the next 2,000 observations."""
        found, following = self.observations(after, 2000)
        return [(id_, observation) for id_, observation in found if is_wanted(observation)], following

    def channels(self) -> list[ListedChannel]:
        rows = self._managed(
            select(*Channel.__table__.c)
            .where(Channel.experiment_id == self._ledger.id, Channel.active)
            .order_by(Channel.id),
            committees=Channel.committee.is_(True),
        )
        return [
            ListedChannel(
                id=row.id,
                name=row.name,
                kind=row.kind,
                target=TRANSPORTS[row.kind].label(row.target),
                quiet_days=row.quiet_days,
                told=audience.what_is_told(self._ledger, row.kind, row.target, row.evidence, row.committee),
            )
            for row in rows
        ]

    def deliveries(self) -> list[ListedDelivery]:
        event = models.Event
        query = select(*Outbox.__table__.c, Channel.kind.label("via"), event.kind, event.at).join(Channel)
        query = query.join(event, (event.experiment_id == Outbox.experiment_id) & (event.number == Outbox.event))
        if self.blind:
            query = query.where(event.kind.in_(events.ALERTS_FOR_THE_BLIND))
        rows = self._ledger.connection.execute(
            query.where(Outbox.experiment_id == self._ledger.id).order_by(Outbox.event.desc()).limit(100)
        )
        return [
            ListedDelivery(
                id=row.id,
                kind=row.kind,
                at=row.at,
                via=row.via,
                channel_id=row.channel_id,
                status=row.status,
                attempts=row.attempts,
                due_at=row.due_at and iso_time(row.due_at),
                error=self._why_not(row),
            )
            for row in rows
        ]

    def _why_not(self, delivery: Any) -> str | None:
        """A receiver's reply may quote the address and the alert, so only owners who may see both are shown it."""
        may_see_alert = not self.blind or delivery.kind == events.ChannelTest.kind
        if not (delivery.reply and self.may_manage and may_see_alert):
            return delivery.error
        self.showed_evidence |= delivery.kind == events.Decision.kind
        return with_reply(delivery.error, delivery.reply)

    def members(self) -> list[ListedMember]:
        query = (
            select(Account.email, Membership.role).join(Membership).where(Membership.experiment_id == self._ledger.id)
        )
        rows = self._managed(query.order_by(Account.email), committees=Membership.role == str(Role.COMMITTEE))
        return [ListedMember(email=row.email, role=row.role) for row in rows]

    def tokens(self) -> list[ListedToken]:
        """API tokens, and invitations not yet taken up."""
        query = select(Token.id, Token.kind, Token.role, Token.label, Token.created_at, Token.expires_at)
        query = query.where(Token.experiment_id == self._ledger.id, ~Token.revoked).order_by(Token.id)
        rows = self._managed(query, committees=Token.role == str(Role.COMMITTEE))
        return [
            ListedToken(
                id=row.id,
                kind=row.kind,
                role=row.role,
                label=row.label,
                created_at=iso_time(row.created_at),
                expires_at=row.expires_at and iso_time(row.expires_at),
            )
            for row in rows
            if not row.expires_at or row.expires_at > now()
        ]

    def _managed(self, query: Any, *, committees: ColumnElement[bool]) -> list[Any]:
        """Return all the rows to an owner, and to the committee those that are its own."""
        if self.role is Role.COMMITTEE:
            query = query.where(committees)
        elif not self.may_manage:
            raise Forbidden("Only an owner sees this.")
        return list(self._ledger.connection.execute(query))

    def _may_know_of(self, event: events.Event) -> bool:
        """The blind are shown no event that tells of the evidence by merely happening."""
        if not self.blind:
            return True
        if isinstance(event, events.Alert):
            about = self._ledger.event(event.about)  # 0.1.0 also recorded the alerts of lapses
            return about is not None and about.known_to_the_blind
        return event.known_to_the_blind

    def _shown(self, event: events.Event) -> events.Event:
        if not self.blind:
            self.showed_evidence |= isinstance(event, events.Analysis | events.Decision)
            return event
        # The hash may be shown: it covers a salted digest, which is withheld, so no guess can be tried on it.
        event = event.for_the_blind(with_protocol=self.role is not Role.COLLECTOR)
        if isinstance(event, events.Analysis | events.Decision):
            telling = within_a_group(self._access.protocol)
            return event.model_copy(update={"n": {name: n for name, n in event.n.items() if name not in telling}})
        return event


def head_number(context: Context, actor: Actor, name: str) -> int:
    with reading(context, actor, name, snapshot=False) as access:
        return access.ledger.head_number


def note_viewing(ledger: Ledger, viewer: str) -> None:
    """Record the first time that evidence leaves the service, so that an amendment can say whether it had."""
    if not ledger.experiment.evidence_shown:
        ledger.append(events.Viewing(), viewer, evidence_shown=True)


def note_viewings(context: Context, actor: Actor, names: list[str]) -> None:
    for name in names:
        with context.database.writing() as connection:
            ledger = Ledger.of(connection, name, lock=True)
            note_viewing(ledger, actor.name)


def _revisions_of(ledger: Ledger, event: int) -> Iterator[Revision]:
    """Yield an event's revisions, each with the record that it replaced."""
    for part in in_parts((id_ for _, id_ in ledger.places(event, event)), _REVISIONS_AT_ONCE):
        versions = ledger.versions(part)
        for id_ in part:
            *earlier, record = (version.record for version in versions[id_] if version.event <= event)
            yield Revision(id_, record, earlier[-1] if earlier else None)


def is_incomplete_or_held(observation: Observation) -> bool:
    return bool(observation.held) or any(standing.status == AWAITING for standing in observation.standings)


def is_excluded(observation: Observation) -> bool:
    return any(standing.status not in (ANALYSED, AWAITING) for standing in observation.standings)
