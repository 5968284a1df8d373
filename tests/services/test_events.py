"""What the classes of events promise: each is worded, stored, read back and blinded."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from monitor import events
from monitor.blinding import Visible
from monitor.services.experiments import channels, corrections
from monitor.services.people import tokens
from monitor.services.pipeline import alert_messages
from monitor.services.record.integrity import Mismatch
from monitor.store import chain
from monitor.store.chain import Sealed, StoredEvent
from monitor.store.ledger import Ledger
from monitor.web.api import messages
from monitor.wording.events import sentence
from tests.support import protocol, rows
from tests.support.site import Site

SECRET = "hush"
COUNTS = events.Counts(**dict.fromkeys(events.Counts.model_fields, 1))
FILES = events.Files(files=[events.File(name=SECRET, sha256=None)], ignored_columns=[], notes=[])
RESULTS = events.Results(all_data={SECRET: events.Evidence(log_bf10=3.0, interval=[0.1, 0.5, 0.9])})
ERASED = {"tombstones": [SECRET], "revisions": [(2, 0)], "details": {}, "key": SECRET, "reason": SECRET}
UNCHANGED = {"looks": 1, "passed": 20, "decided": False, "lapse": None, "change": None}
EXAMPLES = [
    events.Protocol(version=1, fingerprint="f", protocol={"title": SECRET}),
    events.Amendment(version=2, evidence_shown=True, fingerprint="f", protocol={"title": SECRET}, reason=SECRET),
    events.AmendmentRefusal(amendment=True, reason=SECRET),
    events.CommitteeStop(report=2, reason=SECRET),
    events.CommitteeContinue(report=2, reason=SECRET),
    events.Closing(reason=SECRET),
    events.Reopening(reason=SECRET),
    events.Look(due="2027-03-01T09:00:00.000+00:00"),
    events.Deadline(due="2027-06-02T00:00:00.000+02:00"),
    events.FollowedUp(analysis=3),
    events.Unblinding(reason=SECRET),
    events.Viewing(),
    events.Upgrade(format="0002", redraws=True, stated={"stopping.lower": 0.1}, looks={SECRET: [20]}),
    events.Batch(rows_read=9, rows=COUNTS, observations=COUNTS, revised=0, files=FILES, reason=SECRET),
    events.BatchRefusal(problems=2, unattended=True),
    events.Correction(revised=1, reason=SECRET),
    events.Exclusion(excluded=True, revised=1, reason=SECRET),
    events.Withdrawal(batch=2, revised=1, reason=SECRET),
    events.Erasure(**ERASED),
    events.Redaction(**ERASED),
    events.Analysis(of=2, inputs=SECRET, n={"main": 20}, version="1", results=RESULTS, **UNCHANGED),
    events.Decision(
        of=2, place=1, stopped_at=20, verdicts={SECRET: "h1"}, n={"main": 20}, by_closing=False, after_change=False
    ),
    events.Lapse(of=2, stopped_at=20, lapse="verdict"),
    events.Restoration(of=2, stopped_at=20),
    events.Review(of=2, stopped_at=20, holds=True),
    events.Moved(of=2, hypotheses=["main"], results={"main": events.Movement(log_bf10=[1.0, None])}),
    events.Failure(attempts=3, version="1"),
    events.ChannelAdded(channel=1, via="email", active=True, evidence=False, target=SECRET, name=SECRET),
    events.ChannelEnded(channel=1, via="email", active=False),
    events.ChannelTest(channel=1),
    events.Silence(days=7),
    events.Alert(alert="msg_1", about=1, channel=1, via="email", attempts=1, delivered=True),
    events.Member(account=1, email="anna@example.org", role="owner", was=None, invitation=None),
    events.TokenMade(token=1, role="owner", seal=SECRET, label=SECRET),
    events.TokenRevoked(token=1, role=None),
]


def name_of(event):
    return type(event).__name__


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


def append(lab, *given):
    with lab.context.database.writing() as connection:
        ledger = Ledger.of(connection, lab.name, lock=True)
        return [ledger.append(event, "someone") for event in given]


def test_every_class_of_event_is_listed_and_has_an_example():
    ours = {cls for cls in descendants(events.Event) if cls.__module__.startswith("monitor.")}
    assert {cls for cls in ours if hasattr(cls, "kind")} == set(events.CLASSES) == set(map(type, EXAMPLES))


@pytest.mark.parametrize("event", EXAMPLES, ids=name_of)
def test_every_event_has_a_sentence_and_the_blind_get_nothing_hidden(event):
    assert sentence(event).endswith(".")
    if event.known_to_the_blind:
        blind = event.for_the_blind()
        assert sentence(blind).endswith(".")
        assert SECRET not in sentence(blind) + json.dumps(blind.as_json())


def test_every_alerted_event_has_an_alert_and_the_blind_hear_of_no_hidden_one(quick_lab):
    quick_lab.create().send(rows(0, 25))
    quick_lab.work()
    with quick_lab.context.database.reading() as connection:
        ledger = Ledger.of(connection, quick_lab.name)
        alerted = [event for event in EXAMPLES if isinstance(event, events.Alerted) and event.kind != "decision"]
        for event in alerted + ledger.events(events.Decision):
            sighted = alert_messages.compose(ledger, event, "id", "link", sighted=True)
            blind = alert_messages.compose(ledger, event, "id", "link", sighted=False)
            assert sighted.alert.subject
            assert (blind is None) == (event.kind in ("lapse", "restoration", "moved", "analysis"))


def test_a_new_field_is_hidden_whatever_its_name_and_so_is_a_new_kind():
    class ByGroup(events.Part):
        total: Visible[int]
        rows: int

    class Interim(events.Event):
        kind = "interim"
        of: Visible[int]
        n: int
        rows: int
        groups: Visible[ByGroup]

    blind = Interim(of=1, n=2, rows=3, groups=ByGroup(total=4, rows=5)).for_the_blind(with_protocol=True)
    assert blind.facts_as_json() == {"of": 1, "groups": {"total": 4}}
    assert not hasattr(blind, "n")
    assert not Interim.known_to_the_blind


def test_every_event_is_read_back_as_it_was_appended(lab):
    appended = append(lab.create(), *EXAMPLES)
    with lab.context.database.reading() as connection:
        assert Ledger.of(connection, lab.name).events(events.Event, after=1) == appended


@pytest.mark.parametrize("role", ["analyst", "collector"])
def test_every_event_in_the_api_fits_its_own_schema(quick_lab, role):
    quick_lab.create()
    secret = quick_lab.do(tokens.create, role)
    append(quick_lab, *EXAMPLES)
    client = Site(quick_lab).app.test_client()
    answer = client.get("/api/v1/experiments/study/events", headers={"Authorization": f"Bearer {secret}"}).json
    TypeAdapter(messages.Events).validate_python(answer)
    answer["events"][0]["facts"]["token"] = "one"
    with pytest.raises(ValidationError):
        TypeAdapter(messages.Events).validate_python(answer)


@pytest.mark.parametrize("release", ["0.1.0", "0.1.0-faults"])
def test_the_first_release_s_events_are_read_with_the_keys_that_they_had(release):
    path = Path(__file__).parents[1] / "releases" / release / "database.sqlite"
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        found = database.execute("SELECT experiment_id, number, kind, actor, at, facts, digests FROM event").fetchall()
        details = database.execute("SELECT experiment_id, event, part, salt, content FROM detail").fetchall()
    stored = {(experiment, row[0]): StoredEvent(*row) for experiment, *row in found}
    for experiment, number, part, salt, content in details:
        stored[experiment, number].details[part] = Sealed(salt, content)
    assert stored
    for event in stored.values():
        shown = json.loads(json.dumps(event.read().as_json()))
        assert shown["facts"] == json.loads(event.facts_text)
        assert shown["details"] == {part: sealed.read() for part, sealed in event.details.items()}


@pytest.mark.parametrize(
    ("kind", "facts"),
    [
        ("silence", "{}"),
        ("silence", "[]"),
        ("silence", "{"),
        ("silence", '{"days":"hush"}'),
        ("silence", '{"days":1,"number":9}'),
        ("closing", '{"reason":"hush"}'),
        ("erasure", "{}"),
        ("unheard of", "{}"),
    ],
)
def test_a_malformed_event_in_a_sound_chain_is_named(quick_lab, kind, facts):
    [first] = quick_lab.create().events()
    event = StoredEvent(2, kind, "someone", first.at, facts, "{}")
    quick_lab.sql(
        "INSERT INTO event SELECT id, 2, :kind, 'someone', :at, :facts, '{}', :hash FROM experiment",
        kind=kind,
        at=event.at,
        facts=facts,
        hash=event.linked_to(first.hash),
    )
    with pytest.raises(Mismatch, match=r"^Part of the record is malformed: event 2 cannot be read\.$"):
        quick_lab.verify()


def as_a_collector_sees(lab, collector):
    """Leave out only what differs between any two experiments: times, hashes, and the ids that a site gives out."""
    with lab.view(collector) as view:
        trail = []
        for event in view.trail(limit=None):
            facts = event.facts_as_json()
            kept = {name: facts[name] for name in facts.keys() - {"alert", "channel", "token"}}
            trail.append((event.number, event.kind, kept, event.details_as_json()))
        deliveries = [(one["kind"], one["status"], one["attempts"]) for one in view.deliveries()]
        return trail, deliveries, view.head_number


@pytest.mark.parametrize("answer", [204, 500, 410])
@pytest.mark.parametrize("blind", [True, False])
def test_the_blind_see_the_same_trail_whether_or_not_the_decision_lapses(quick_lab, receiver, blind, answer):
    lab = quick_lab
    seen = {}
    hidden = {}
    for name, values in {"lapsing": ["-90", "-80", "1.1"], "holding": ["1.3", "1.2", "1.1"]}.items():
        receiver.script = [204, *[answer] * 9]
        lab.create(protocol(top={"blind": blind}), name).do(channels.add, "webhook", receiver.url)
        collector = tokens.bearer(lab.context, lab.do(tokens.create, "collector"))
        lab.send(rows(0, 25))
        lab.work()
        seen[name] = []
        for value in values:
            lab.do(corrections.correct, "p-3", {"x": value}, "A typo")
            lab.work()
            seen[name].append(as_a_collector_sees(lab, collector))
        lab.verify()
        with lab.context.database.reading() as connection:
            hidden[name] = [event.kind for event in Ledger.of(connection, name).events(events.Consequence)]
    assert hidden["lapsing"] == ["decision", "lapse", "review", "restoration"]
    assert hidden["holding"] == ["decision", "review", "review", "review"]
    assert seen["lapsing"] == seen["holding"]


def test_a_hash_confirms_not_even_a_right_guess_at_hidden_facts(quick_lab):
    quick_lab.create().send(rows(0, 25))
    quick_lab.work()
    quick_lab.do(corrections.correct, "p-3", {"x": "-90"}, "A typo")
    quick_lab.work()
    trail = quick_lab.events()
    for event in quick_lab.events("decision", "lapse"):
        [(digests,)] = quick_lab.sql("SELECT digests FROM event WHERE number = :number", number=event.number)
        guess = [trail[event.number - 2].hash, str(event.number), event.kind, event.actor, event.at]
        guess.append(chain.to_text(event.facts))
        assert chain.digest(*guess, digests) == event.hash
        assert chain.digest(*guess, "{}") != event.hash
