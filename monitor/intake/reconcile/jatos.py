"""JATOS writes a file for each component of a run, so there one file need not be one participant."""

import re
from collections.abc import Iterator

from monitor.intake.observe.observer import observer_of
from monitor.intake.problems import Problem, Problems, quoted
from monitor.intake.reconcile.receipts import outcome_of
from monitor.intake.reconcile.receiver import Received
from monitor.intake.reconcile.stored import Stored
from monitor.protocol import Protocol

_RUN = re.compile(r"(?:^|/)study_result_(\d+)/")
_REMEDY = "Keep one component with `where`, or name a participant column as `id`, with sessions = true."


def counted_once(
    received: Iterator[Received], protocol: Protocol, stored: Stored, problems: Problems
) -> Iterator[Received]:
    """Pass on the files that are ids, and then report each run of which two would be counted."""
    outcomes = {}
    for one in received:
        if _run_of(one.revision.id):
            outcomes[one.revision.id] = outcome_of(one.standings)
        yield one
    if not outcomes:
        return

    runs = set(map(_run_of, outcomes))
    others = stored.latest({path for _, path in stored.files_that_are_ids() if _run_of(path) in runs} - outcomes.keys())
    observations = observer_of(protocol).each(others.values())
    earlier = {path: outcome_of(observation.standings) for path, observation in zip(others, observations, strict=True)}
    counted: dict[str | None, str] = {}
    for path, outcome in (earlier | outcomes).items():
        if outcome == "new" and counted.setdefault(_run_of(path), path) != path:
            other = quoted(counted[_run_of(path)])
            complaint = f"it is of the same JATOS run as {other}, and would count as another participant."
            problems.add(Problem(complaint, _REMEDY, path))


def _run_of(path: str) -> str | None:
    found = _RUN.search(path)
    return found[1] if found else None
