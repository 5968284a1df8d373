"""Slow work: plans, forecasts, robustness, reports and the like.

Only a few of the server's threads may do it or wait for it, so the rest stay free for uploads and health checks.
Whoever asks for work that is under way gets its result, and does not start it again.
"""

import json
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, TypeVar

from flask import Flask, Response, current_app, make_response, request
from werkzeug.exceptions import ServiceUnavailable

from monitor import progress
from monitor.errors import Refusal
from monitor.protocol import Protocol
from monitor.results import ErrorRates
from monitor.services.reading import error_rates
from monitor.services.reading.view import head_number
from monitor.web.guards import asker

Result = TypeVar("Result")

SEATS = 6
"""How many requests may be busy with slow work at once."""
PATIENCE_SECONDS = 3.0
"""How long a page waits for a part that it can do without."""
_MOST_IN_BACKGROUND = 3
_MOST_JOBS = 2
_FORGOTTEN_AFTER_SECONDS = 180.0  # a browser may let a hidden tab ask only once a minute
_MOST_KEPT = 32
_BUSY = "The server is busy with other long calculations. Try again in a few seconds."


class SlowWork:
    def __init__(self) -> None:
        self._seats = threading.Semaphore(SEATS)
        self._background = threading.Semaphore(_MOST_IN_BACKGROUND)
        self._lock = threading.Lock()
        self._under_way: dict[Hashable, Future[Any]] = {}
        self._kept: dict[Hashable, Any] = {}

    def result(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Do the work, or wait for whoever is doing it. Refuse at once if every seat is taken."""
        if not self._seats.acquire(blocking=False):
            raise ServiceUnavailable(_BUSY, retry_after=5)
        try:
            own: Future[Result] = Future()
            with self._lock:
                future = self._under_way.setdefault(key, own)
            if future is own:
                self._do(key, work, own)
            return future.result()
        finally:
            self._seats.release()

    def result_if_soon(self, key: Hashable, work: Callable[[], Result]) -> Result | None:
        """Return None if the work takes long. It then goes on, and its result is kept for whoever asks again."""
        with self._lock:
            if key in self._kept:
                return self._kept[key]
            future = self._under_way.get(key) or self._start(key, work)
        if future is None:
            return None
        if self._seats.acquire(blocking=False):
            wait([future], PATIENCE_SECONDS)
            self._seats.release()
        return future.result() if future.done() else None

    def _start(self, key: Hashable, work: Callable[[], Result]) -> Future[Result] | None:
        """There is no queue, since a form that is being typed in would fill it with work that nobody awaits."""
        if not self._background.acquire(blocking=False):
            return None
        future: Future[Result] = Future()
        future.add_done_callback(lambda _: self._background.release())
        self._under_way[key] = future
        # A daemon thread does not keep a server from stopping, as an executor's would.
        threading.Thread(target=partial(self._do, key, work, future, keep=True), daemon=True).start()
        return future

    def _do(self, key: Hashable, work: Callable[[], Result], future: Future[Result], *, keep: bool = False) -> None:
        try:
            result = work()
        except Exception as error:
            with self._lock:
                del self._under_way[key]
            future.set_exception(error)
            return
        with self._lock:
            del self._under_way[key]
            if keep:
                self._kept[key] = result
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        future.set_result(result)


@dataclass
class Job:
    """Work that someone has asked for, which may take minutes. Their page asks again until it is done."""

    future: Future[Any] = field(default_factory=Future)
    asked_at: float = field(default_factory=time.monotonic)
    stage: str = ""
    round: int = 0
    """How many times in a row it has begun that stage."""
    share_done: float = 0.0
    """Of the present round."""

    def run(self, work: Callable[[], Any]) -> None:
        progress.listener.set(self._note)
        try:
            self.future.set_result(work())
        except Exception as error:
            self.future.set_exception(error)

    @property
    def is_forgotten(self) -> bool:
        return time.monotonic() - self.asked_at > _FORGOTTEN_AFTER_SECONDS

    def _note(self, stage: str, done: int, total: int | None) -> None:
        if self.is_forgotten:
            raise Refusal("Nobody was waiting for this calculation, so it was given up. Start it again.")
        if done == 0:
            self.round = self.round + 1 if stage == self.stage else 1
        self.stage = stage
        self.share_done = done / total if total else 0.0


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[Hashable, Job] = {}

    def follow(self, key: Hashable, work: Callable[[], Any]) -> Job:
        """Start the work unless it is under way, and wait a little. Its outcome is kept for a few minutes."""
        with self._lock:
            done = [own for own, job in self._jobs.items() if job.future.done()]
            for own in done:
                if self._jobs[own].is_forgotten or own in done[:-_MOST_KEPT]:
                    del self._jobs[own]
            job = self._jobs.get(key) or self._start(key, work)
            job.asked_at = time.monotonic()
        wait([job.future], PATIENCE_SECONDS)
        return job

    def _start(self, key: Hashable, work: Callable[[], Any]) -> Job:
        if sum(not job.future.done() for job in self._jobs.values()) >= _MOST_JOBS:
            raise ServiceUnavailable(_BUSY, retry_after=5)
        job = self._jobs[key] = Job()
        threading.Thread(target=job.run, args=(work,), daemon=True).start()
        return job


def install(app: Flask) -> None:
    app.config["JOBS"] = Jobs()
    app.config["SLOW_WORK"] = SlowWork()


def route(view: Callable[..., Any]) -> Callable[..., Response]:
    """Mark a route that may take long, and that can answer two equal requests with one answer."""

    @wraps(view)
    def shared(**arguments: Any) -> Response:
        def answer() -> tuple[bytes, int, list[tuple[str, str]]]:
            response = make_response(view(**arguments))
            return response.get_data(), response.status_code, list(response.headers)

        body, status, headers = _work().result(_request_key(arguments.get("name")), answer)
        return Response(body, status, headers)

    return shared


def route_if(is_slow: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark a route that takes long only for some requests. `is_slow` gets the route's own arguments."""

    def mark(view: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(view)
        def either(**arguments: Any) -> Any:
            chosen = route(view) if is_slow(**arguments) else view
            return chosen(**arguments)

        return either

    return mark


def error_rates_if_soon(protocol: Protocol) -> ErrorRates:
    """Return the protocol's error rates, or a stand-in that says that they are being worked out."""
    # Typing a title into the form must not start a new simulation.
    rule = {key: value for key, value in protocol.as_dict().items() if key not in ("title", "description")}
    found = _work().result_if_soon(json.dumps(rule), partial(error_rates.of, protocol))
    return found or ErrorRates(pending=True)


def job(key: Hashable, work: Callable[[], Any]) -> Job:
    """Do work in the background. Call it from a slow route, since it waits a little."""
    return current_app.config["JOBS"].follow(key, work)


def _work() -> SlowWork:
    return current_app.config["SLOW_WORK"]


def _request_key(experiment: str | None) -> Hashable:
    """Answers differ by who asks. The chain's head moves with every change to the data, to a role or to blinding."""
    sender = tuple(request.headers.get(name) for name in ("Cookie", "Authorization", "X-Fragment"))
    content = (request.get_data(), tuple(request.form.items(multi=True)), tuple(request.files.values()))
    head = head_number(*asker(), experiment) if experiment else None
    return request.full_path, sender, content, head
