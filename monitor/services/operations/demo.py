"""Three simulated studies, sent through the same services as real ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.intake.read.batch_data import BatchData
from monitor.progress import in_parts
from monitor.protocol.reading import protocol_from_mapping
from monitor.services.context import Context
from monitor.services.experiments import lifecycle
from monitor.services.people.access import Actor
from monitor.services.pipeline import batches
from monitor.services.record import verification

SECONDS_PER_BATCH = 2.5
_ACTOR = Actor("demo", operator=True)
_BATCH = 4
# Chosen because this sample of ρ = 0.45 leans to the null, then wavers, then reaches the threshold at 40.
_LIVE_SEED = 3595

_LIVE = {
    "title": "Sleep and next-day recall",
    "hypotheses": [{"name": "correlation", "test": "correlation", "x": "sleep_hours", "y": "recall"}],
    "stopping": {"min_n": 20, "max_n": 80},
}
_NULL = {
    "title": "Background music and reading speed",
    "hypotheses": [
        {"name": "music", "test": "two-sample", "outcome": "speed", "group": "room", "levels": ["music", "quiet"]}
    ],
    "stopping": {"max_n": 200},
}
_RUNNING = {
    "title": "Stroop interference after practice",
    "hypotheses": [
        {
            "name": "interference",
            "test": "paired",
            "outcome": ["incongruent", "congruent"],
            "direction": "greater",
            "scale": "raw",
            "prior": "normal(0, 40)",
        }
    ],
    "stopping": {"upper": "strong", "max_n": 120},
    "planning": {"sd": 60, "smallest_effect": 20, "batch_size": 6},
}


def stage(context: Context) -> tuple[str, Callable[[], None]]:
    """Make the studies. Returns the name of the live one, and a function that sends its next batch."""
    rng = np.random.default_rng(35)

    # One study has stopped for the null.
    music = _create(context, "demo-music", _NULL)
    speed = rng.normal(240, 35, 100).round()
    for batch in _batches({"room": ["music", "quiet"] * 50, "speed": speed.tolist()}, 10):
        batches.ingest(context, _ACTOR, music, batch)

    # One is still running.
    stroop = _create(context, "demo-stroop", _RUNNING)
    congruent = rng.normal(620, 70, 30).round()
    incongruent = congruent + rng.normal(18, 60, 30).round()
    for batch in _batches({"congruent": congruent.tolist(), "incongruent": incongruent.tolist()}, 6):
        batches.ingest(context, _ACTOR, stroop, batch)

    # One gets its data while the visitor watches.
    sleep = _create(context, "demo-sleep", _LIVE)
    waiting = _batches({name: values.tolist() for name, values in live_data().items()}, _BATCH)

    def send_next() -> None:
        if waiting:
            batches.ingest(context, _ACTOR, sleep, waiting[0])
            del waiting[0]

    return sleep, send_next


def live_data(seed: int = _LIVE_SEED) -> dict[str, Any]:
    x, noise = np.random.default_rng(seed).standard_normal((2, 40))
    return {"sleep_hours": (7 + x).round(1), "recall": (60 + 10 * (0.45 * x + np.sqrt(1 - 0.45**2) * noise)).round()}


def _create(context: Context, stem: str, settings: dict[str, Any]) -> str:
    """Start a study under a name that is free, since the demo may have been run here before."""
    taken = verification.all_names(context, _ACTOR)
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    protocol = protocol_from_mapping(settings | {"simulated": True, "data": {"id": "participant"}})
    lifecycle.create(context, _ACTOR, name, protocol)
    return name


def _batches(columns: dict[str, list[Any]], size: int) -> list[BatchData]:
    """Number the participants, and send them `size` at a time."""
    rows = []
    for number, cells in enumerate(zip(*columns.values(), strict=True), start=1):
        rows.append({"participant": f"S{number:03}"} | dict(zip(columns, cells, strict=True)))
    return [BatchData.from_rows(part) for part in in_parts(rows, size)]
