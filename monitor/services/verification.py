"""Checking a record: the chain, the data against the chain, and every result against a replay."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from monitor.analysis.sequences import History, place_of
from monitor.analysis.state import State
from monitor.analysis.step import advance
from monitor.errors import BadArgument, Refusal
from monitor.figures import wording
from monitor.intake.records import Revision
from monitor.progress import bulk_work, tracked
from monitor.protocol import Protocol
from monitor.services import findings
from monitor.services.analyses import input_of, protocols_at
from monitor.store import chain
from monitor.store.chain import Entry, Kind, StoredRevision

TOLERANCE = 1e-6
"""On a log Bayes factor, times its size where that is above 1. A quantile may be off by 0.1% of its interval."""


class Mismatch(Refusal):
    """The first thing that differs. It names places, never values, since the blind may verify too."""


@dataclass(frozen=True)
class Trail:
    """A record, from a database or from a bundle."""

    name: str
    entries: list[Entry]
    revisions: Callable[..., Iterator[StoredRevision]]
    """In order; takes the first and last event, or nothing for all."""

    def history(self, last: int) -> History:
        stored = self.revisions(0, last)
        return (
            (place_of(r.event, r.position), r.subject, from_json(r.record)) for r in stored if r.subject and r.record
        )

    @property
    def protocols(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in (Kind.PROTOCOL, Kind.AMENDMENT)]


@dataclass
class Replay:
    head: str
    events: int
    protocol: Protocol
    """The one that `state` follows."""
    state: State
    analysed: int = 0
    recomputed: int = 0
    not_recomputable: int = 0
    waiting: int = 0

    def sentence(self) -> str:
        analyses = "analysis" if self.recomputed == 1 else "analyses"
        parts = [f"{wording.count(self.events, 'event')} chained", f"{self.recomputed:,} {analyses} recomputed"]
        if self.not_recomputable:
            parts.append(f"{self.not_recomputable:,} chained but not recomputable after an erasure")
        if self.waiting:
            parts.append(f"{self.waiting:,} waiting")
        return f"{', '.join(parts)}. Chain head: {self.head}"


def check(trail: Trail, known_head: str | None = None, also: Callable[[Replay], None] | None = None) -> Replay:
    """`also` checks what is kept beside the trail against the replay."""
    try:
        with bulk_work():
            _check_chain(trail)
            if known_head:
                _check_head(trail, known_head)
            _check_contents(trail)
            replay = _replay(trail)
            if also:
                also(replay)
            return replay
    except (Mismatch, BadArgument):
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Mismatch(f"Part of the record is malformed ({type(error).__name__}).") from None


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise Mismatch(complaint)


def difference(recorded: Any, replayed: Any, path: str = "", allowance: float | None = None) -> str | None:
    """Where two JSON values first differ by more than the tolerance."""
    if isinstance(recorded, dict) and isinstance(replayed, dict) and recorded.keys() == replayed.keys():
        found = (
            difference(recorded[key], replayed[key], f"{path}.{key}", _allowance(key, replayed)) for key in recorded
        )
    elif isinstance(recorded, list) and isinstance(replayed, list) and len(recorded) == len(replayed):
        if recorded == replayed:
            return None
        found = (difference(a, b, path, allowance) for a, b in zip(recorded, replayed, strict=True))
    elif isinstance(recorded, float) and isinstance(replayed, float):
        near = math.isclose(recorded, replayed, rel_tol=0 if allowance else TOLERANCE, abs_tol=allowance or TOLERANCE)
        return None if near else path.lstrip(".") or "value"
    else:
        return None if recorded == replayed else path.lstrip(".") or "value"
    return next(filter(None, found), None)


def _allowance(key: str, among: dict[str, Any]) -> float | None:
    """For quantiles, 0.1% of their interval; along a trajectory, of its last one."""
    if key == "interval":
        ends = among[key] or []
    elif key in ("lower", "median", "upper"):
        ends = [end[-1] if isinstance(end, list) and end else end for end in (among["lower"], among["upper"])]
    else:
        return None
    return 1e-3 * (ends[-1] - ends[0]) if ends and all(isinstance(end, float) for end in ends) else None


def _check_chain(trail: Trail) -> None:
    previous = chain.genesis(trail.name)
    expect(trail.entries, "The audit trail is empty.")
    for number, entry in enumerate(trail.entries, 1):
        expect(entry.number == number, f"Event {number} is missing.")
        expect(
            entry.linked_to(previous) == entry.hash, f"Event {number} does not match its hash: it was changed or moved."
        )
        previous = entry.hash


def _check_head(trail: Trail, known_head: str) -> None:
    number, _, hash_ = known_head.strip().lower().rpartition(":")
    if len(hash_) < 16 or not set(hash_) <= set("0123456789abcdef") or not (number.isdecimal() or not number):
        raise BadArgument("head", "give it as an alert or export shows it: a number, a colon, and a hash.")
    expect(
        not number or int(number) <= len(trail.entries), f"The trail ends before event {number}: its tail was removed."
    )
    candidates = trail.entries[int(number) - 1 : int(number)] if number else trail.entries
    expect(
        any(entry.hash.startswith(hash_) for entry in candidates),
        "The trail does not pass through that head: its history was rewritten.",
    )


def _check_contents(trail: Trail) -> None:
    erasures = [entry.facts for entry in trail.entries if entry.kind == Kind.ERASURE]
    erased_parts = {(n, part) for facts in erasures for part, numbers in facts["details"].items() for n in numbers}
    erased_rows = {tuple(place) for facts in erasures for place in facts["revisions"]}

    def seals(event: int, rows: Iterator[StoredRevision]) -> Iterator[str]:
        for position, row in enumerate(rows):
            expect(row.position == position, f"An observation of event {event} was removed, added or moved.")
            if (event, position) in erased_rows:
                expect(
                    not any((row.subject, row.record, row.origin, row.salt)),
                    f"An erased observation of event {event} is back.",
                )
            else:
                expect(
                    row.salt and not row.seal, f"An observation of event {event} is gone, and no erasure is on record."
                )
            yield chain.seal_of(row)

    found = {
        event: chain.digest_of_seals(seals(event, rows))
        for event, rows in groupby(trail.revisions(), lambda r: r.event)
    }
    for entry in trail.entries:
        where, digests = f"event {entry.number} ({entry.kind})", dict(entry.digests)
        expect(
            digests.pop(chain.REVISIONS, None) == found.pop(entry.number, None),
            f"The stored data of {where} were changed.",
        )
        expect(digests.keys() == entry.details.keys(), f"A detail of {where} was removed or added.")
        for part, (salt, content) in entry.details.items():
            if (entry.number, part) in erased_parts:
                expect(salt is content is None, f"The erased {part} of {where} is back.")
            else:
                expect(chain.digest(salt or "", content or "") == digests[part], f"The {part} of {where} was changed.")
    expect(not found, "There are stored data that belong to no event.")


def _replay(trail: Trail) -> Replay:
    entries, protocols = trail.entries, trail.protocols
    inputs = [entry for entry in entries if entry.needs_analysis]
    analyses = [entry for entry in entries if entry.kind == Kind.ANALYSIS]
    expect(
        [a.facts["of"] for a in analyses] == [e.number for e in inputs[: len(analyses)]],
        "The analyses do not follow the batches one for one.",
    )
    replay = Replay(
        entries[-1].head,
        len(entries),
        protocols_at(protocols, len(entries))[0],
        State(),
        waiting=len(inputs) - len(analyses),
    )
    current: dict[str, str] = {}
    outcomes = {entry.number for entry in entries if entry.kind in (Kind.DECISION, Kind.LAPSE)}

    for entry, analysis in tracked(zip(inputs, analyses, strict=False), "Replaying", len(analyses), 1):
        texts = []
        for row in trail.revisions(entry.number, entry.number):
            if row.subject and row.record:
                texts.append((row.subject, row.record, current.get(row.subject)))
                current[row.subject] = row.record
        following = entries[analysis.number : analysis.number + 1] if analysis.number + 1 in outcomes else []
        outcomes.discard(analysis.number + 1)
        replay.protocol = protocols_at(protocols, entry.number)[0]
        replay.analysed = entry.number
        if (results := analysis.detail(findings.RESULTS)) is None:
            replay.state = findings.taken_on_trust(replay.state, analysis, following)
            replay.not_recomputable += 1
            continue
        revisions = partial(_parsed, texts)
        step = advance(replay.state, input_of(entry, protocols, revisions, partial(trail.history, entry.number)))
        recorded = {"facts": {k: v for k, v in analysis.facts.items() if k != "version"}, "results": results}
        replayed = {"facts": findings.analysis_facts(entry, step), "results": findings.analysis_results(step)}
        recorded["decision"] = [[outcome.kind, outcome.facts] for outcome in following]
        place = difference(
            recorded, json.loads(json.dumps(replayed | {"decision": findings.consequences(entry, step)}))
        )
        expect(not place, f"The analysis in event {analysis.number} differs from its replay, at {place}.")
        replay.state = step.state
        replay.recomputed += 1
    expect(not outcomes, f"The decision in event {min(outcomes, default=0)} follows no analysis.")
    return replay


def _parsed(texts: list[tuple[str, str, str | None]]) -> Iterator[Revision]:
    return (
        Revision(id_, from_json(record), from_json(previous) if previous else None) for id_, record, previous in texts
    )
