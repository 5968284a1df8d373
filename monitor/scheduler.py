"""The scheduler, which starts analyses and deliveries as they fall due.

What is due, and who is doing it, lives in the database. APScheduler only keeps time and threads.
"""

import logging
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent import futures
from datetime import UTC, datetime
from functools import partial

from sqlalchemy.exc import DBAPIError

from monitor import apart
from monitor.errors import for_the_log
from monitor.services.context import Context
from monitor.services.operations import health
from monitor.services.pipeline import analyses, calendar_looks, deliveries, silences
from monitor.store import scrub
from monitor.store.database import describe_failure

log = logging.getLogger(__name__)
_TICK_SECONDS = 0.2
_SCRUB_SECONDS = 2
_CALENDAR_SECONDS = 5
_SILENCE_CHECK_SECONDS = 60
# Receivers that hang each hold a thread, so deliveries have many, and none of the analyses'.
# Mail has its own, since one silent mail server holds every e-mail for minutes.
# So have the experiments whose fits are slow, or a few of them would hold up every other.
_THREADS = {"default": 4, "analysis": 4, "fitting": 8, "delivery": 32, "mail": 32}
# How long stopping waits for a receiver: well within the minute that docker-compose.yml allows.
GRACE_SECONDS = 30


class Scheduler:
    def __init__(self, context: Context) -> None:
        # Imported here, because `run_once` needs no clock and should start quickly.
        from apscheduler.executors.pool import ThreadPoolExecutor
        from apscheduler.schedulers.background import BackgroundScheduler

        self._context = context
        self._name = secrets.token_hex(8)
        """It goes on this scheduler's leases, which keep other schedulers off an experiment."""
        self._running: dict[str, set[Hashable]] = {pool: set() for pool in _THREADS}
        """The experiments and channels that each pool of threads is busy with."""
        self._lock = threading.Lock()
        self._stopping = False
        self._leaving = threading.Event()
        """Set when deliveries should stop waiting for their receivers."""
        self._last_complaint = ""
        self._clock = BackgroundScheduler(
            executors={name: ThreadPoolExecutor(count) for name, count in _THREADS.items()},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
            timezone=UTC,
        )
        # It warns of every tick that it skips while the last one is still running.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)

    def start(self) -> None:
        self.every(_TICK_SECONDS, self._tick)
        self.every(health.BEAT_SECONDS, partial(health.beat, self._context))
        self.every(self._context.settings.lease_seconds / 3, self._renew_leases)
        self.every(_CALENDAR_SECONDS, partial(calendar_looks.record_all, self._context))
        self.every(_SILENCE_CHECK_SECONDS, partial(silences.queue_alerts, self._context))
        self.every(_SCRUB_SECONDS, partial(scrub.finish, self._context.database))
        self._clock.start()

    def every(self, seconds: float, work: Callable[[], object]) -> None:
        self._clock.add_job(self._guarded, "interval", [work], seconds=seconds, next_run_time=datetime.now(UTC))

    def stop(self) -> None:
        """Let the work in hand finish. A slow fit, or an alert whose receiver is slow, is left for the next start."""
        with self._lock:
            self._stopping = True
        apart.interrupt()
        grace = threading.Timer(GRACE_SECONDS, self._leaving.set)
        grace.start()
        try:
            self._clock.shutdown()
        finally:
            grace.cancel()
            self._leaving.set()  # a second Ctrl+C ends the grace

    def _tick(self) -> None:
        """Start an analysis of each experiment that has new events, and a delivery of each alert that is due."""
        for name in analyses.waiting(self._context):
            if name not in self._running["fitting"]:
                self._start("analysis", name, partial(self._analyse, name))
        for alert in deliveries.due(self._context):
            attempt = partial(deliveries.attempt, self._context, alert.id, leaving=self._leaving)
            pool = "mail" if alert.via == "email" else "delivery"
            self._start(pool, alert.channel_id, attempt)

    def _analyse(self, name: str) -> None:
        turn = partial(analyses.take_turn, self._context, name, self._name)
        if analyses.has_slow_fits(self._context, name):
            self._start("fitting", name, turn)
        else:
            turn()

    def _start(self, pool: str, key: Hashable, work: Callable[[], object]) -> None:
        """Run one job at a time for each experiment or channel, so that none can take every thread."""
        with self._lock:
            if not self._stopping and key not in self._running[pool]:
                self._running[pool].add(key)
                self._clock.add_job(self._run, args=[pool, key, work], executor=pool)

    def _run(self, pool: str, key: Hashable, work: Callable[[], object]) -> None:
        succeeded = False
        if not self._stopping:
            succeeded = self._guarded(work)
        with self._lock:
            self._running[pool].discard(key)
        if succeeded and not self._stopping:
            self._guarded(self._tick)  # a decision's alert need not wait for the clock

    def _renew_leases(self) -> None:
        with self._lock:
            names = list(map(str, self._running["analysis"] | self._running["fitting"]))
        analyses.renew_leases(self._context, self._name, names)

    def _guarded(self, work: Callable[[], object]) -> bool:
        """Do the work, and log a failure so that it holds up nothing else. Returns whether it succeeded."""
        try:
            work()
        except DBAPIError as error:
            complaint = describe_failure(error)
            if complaint != self._last_complaint:
                log.error("%s. It will be tried again.", complaint)
            self._last_complaint = complaint
            return False
        except Exception as error:
            log.error("The scheduler met %s", for_the_log(error))
            return False
        return True


def run_once(context: Context) -> bool:
    """Do all that is due. False if an analysis failed."""
    calendar_looks.record_all(context)
    outcomes = [analyses.catch_up(context, name) for name in analyses.waiting(context, even_if_leased=True)]
    silences.queue_alerts(context)
    _deliver_all(context)
    if not scrub.finish(context.database):
        log.warning(
            "An erased participant's old bytes are still in the database's files, since a task is reading them."
        )
    return all(outcomes)


def _deliver_all(context: Context) -> None:
    leaving = threading.Event()
    attempt = partial(deliveries.attempt, context, leaving=leaving)
    with futures.ThreadPoolExecutor(_THREADS["delivery"]) as pool:
        try:
            for alert_ids in _rounds(context):
                list(pool.map(attempt, alert_ids))
        except KeyboardInterrupt:
            leaving.set()
            raise


def _rounds(context: Context) -> Iterator[set[str]]:
    """Yield the alerts whose turn it is, until there are no new ones. Sending one may give the next its turn."""
    tried: set[str] = set()
    while True:
        untried = {alert.id for alert in deliveries.due(context)} - tried
        if not untried:
            return
        yield untried
        tried |= untried
