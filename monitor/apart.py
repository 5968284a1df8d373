"""Slow calculations, done in another process.

A compiled library may hold Python's interpreter lock for the whole of a fit, and then no page is served and no lease
is renewed. A server therefore turns `processes` on. Elsewhere nobody is kept waiting, and `call` just calls.
"""

import hashlib
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")

_MOST_REMEMBERED = 10_000
# The child finds its modules where this process does, and never in the folder in which the server was started.
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from monitor.apart import answer; answer()"


class Interrupted(Exception):
    """The server is stopping, so the calculation was given up."""


class Processes:
    """There is one for each call that is under way, and it is kept for the next."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: set[subprocess.Popen[bytes]] = set()
        self._idle: list[subprocess.Popen[bytes]] = []
        self._is_closed = False
        self._remembered: dict[bytes, Any] = {}
        """Results by a hash of their question, since a redraw or an export asks again for most of the old looks."""

    def call(self, function: Callable[[Given], Result], given: Given) -> Result:
        question = pickle.dumps((function, given))
        key = hashlib.sha256(question).digest()
        with self._lock:
            if key in self._remembered:
                return self._remembered[key]
        result = self._ask(question)
        if isinstance(result, Exception):
            raise result
        with self._lock:
            self._remembered[key] = result
            if len(self._remembered) > _MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
        return result

    def close(self) -> None:
        """End every process, with whatever it is doing."""
        with self._lock:
            self._is_closed = True
            for process in self._all:
                process.kill()
            idle = self._idle
            self._idle = []
        for process in idle:
            self._discard(process)

    def _ask(self, question: bytes) -> Any:
        process = self._take()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(question)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._discard(process)
            if self._is_closed:
                raise Interrupted from None
            raise ChildProcessError("The calculation's process has ended, perhaps for want of memory.") from None
        with self._lock:
            self._idle.append(process)
        return result

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise Interrupted
            if self._idle:
                return self._idle.pop()
            command = [sys.executable, "-c", _CHILD, *sys.path]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._all.add(process)
            return process

    def _discard(self, process: subprocess.Popen[bytes]) -> None:
        process.kill()
        process.communicate()
        with self._lock:
            self._all.discard(process)


_in_use: list[Processes] = []


@contextmanager
def processes() -> Iterator[None]:
    """Within this, every thread's calls go to other processes."""
    own = Processes()
    _in_use.append(own)
    try:
        yield
    finally:
        own.close()
        _in_use.remove(own)


def interrupt() -> None:
    """End the calls that are under way, and refuse any more."""
    for own in _in_use:
        own.close()


def call(function: Callable[[Given], Result], given: Given) -> Result:
    """Return `function(given)`. The function must be a module's own, and depend on nothing but what it is given."""
    return _in_use[-1].call(function, given) if _in_use else function(given)


def answer() -> None:
    """Be the other process: answer each question on standard input, until the server closes that or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches it too, but it is the server that decides
    while True:
        try:
            function, given = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            result = function(given)
        except Exception as error:
            result = error
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()
