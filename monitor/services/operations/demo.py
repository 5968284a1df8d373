"""Three simulated studies, sent through the same services as real ones."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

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
    """Returns the name of the live study, and a function that sends its next batch."""
    rng = np.random.default_rng(35)
    speed = rng.normal(240, 35, 100).round()
    name = _create(context, "demo-music", _NULL)
    for batch in _batches({"room": ["music", "quiet"] * 50, "speed": speed}, 10):
        batches.ingest(context, _ACTOR, name, batch)
    fast = rng.normal(620, 70, 30).round()
    name = _create(context, "demo-stroop", _RUNNING)
    for batch in _batches({"congruent": fast, "incongruent": fast + rng.normal(18, 60, 30).round()}, 6):
        batches.ingest(context, _ACTOR, name, batch)

    name, waiting = _create(context, "demo-sleep", _LIVE), _batches(live_data(), _BATCH)

    def send_next() -> None:
        if waiting:
            batches.ingest(context, _ACTOR, name, waiting[0])
            del waiting[0]

    return name, send_next


def live_data(seed: int = _LIVE_SEED) -> dict[str, Any]:
    x, noise = np.random.default_rng(seed).standard_normal((2, 40))
    return {"sleep_hours": (7 + x).round(1), "recall": (60 + 10 * (0.45 * x + np.sqrt(1 - 0.45**2) * noise)).round()}


def _create(context: Context, stem: str, protocol: dict[str, Any]) -> str:
    taken = verification.all_names(context, _ACTOR)
    name = next(name for i in count(1) if (name := stem if i == 1 else f"{stem}-{i}") not in taken)
    lifecycle.create(context, _ACTOR, name, protocol | {"simulated": True, "data": {"id": "participant"}})
    return name


def _batches(columns: dict[str, Any], size: int) -> list[dict[str, Any]]:
    total = len(next(iter(columns.values())))
    columns = {"participant": [f"S{i:03}" for i in range(1, total + 1)]} | columns
    return [{name: values[start : start + size] for name, values in columns.items()} for start in range(0, total, size)]
