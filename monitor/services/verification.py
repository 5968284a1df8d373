"""Checking a record: the chain, the data against the chain, and every result against a replay."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_core import from_json

from monitor.analysis.state import State
from monitor.analysis.step import advance
from monitor.errors import BadArgument
from monitor.figures import wording
from monitor.intake.records import Revision
from monitor.progress import bulk_work, tracked
from monitor.protocol import Protocol
from monitor.services import findings, integrity
from monitor.services.analyses import input_of, protocols_at
from monitor.services.integrity import Mismatch, Trail, expect
from monitor.store.chain import Kind

TOLERANCE = 1e-6
"""On a log Bayes factor, times its size where that is above 1. A quantile may be off by 0.1% of its interval."""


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
            integrity.check_chain(trail)
            if known_head:
                integrity.check_head(trail, known_head)
            integrity.check_contents(trail)
            replay = _replay(trail)
            if also:
                also(replay)
            return replay
    except (Mismatch, BadArgument):
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Mismatch(f"Part of the record is malformed ({type(error).__name__}).") from None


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
