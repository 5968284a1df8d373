"""Watching a folder: each file is sent as a batch once it has stopped changing."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from monitor.intake import limits
from monitor.intake.uploads import Upload, files_in, is_data_file

_SECONDS_BETWEEN_RECHECKS = 60


class FileRefused(Exception):
    """This file will not be accepted as it is, under this protocol."""


class TryLater(Exception):
    """Nothing can be sent for now, through no fault of the file."""


class Destination(Protocol):
    """An experiment, here or on a server. Each method may raise `TryLater`."""

    def send(self, upload: Upload) -> tuple[str, str]:
        """The receipt in words, and the chain head after the batch."""

    def holds(self, head: str) -> bool:
        """Whether the audit trail passes through that head."""

    def fingerprint(self) -> str:
        """Of the protocol in force."""


class Watcher:
    def __init__(
        self, folder: Path, memory: Path, destination: Destination, say: Callable[[str], None], settle_seconds: float
    ) -> None:
        """`memory` is a file of what has been dealt with. Without it a restart would bring back withdrawn batches."""
        self._folder, self._memory, self._destination = folder, memory, destination
        self._say, self._settle = say, settle_seconds
        self._done: dict[str, list[str]] = json.loads(memory.read_text("utf-8")) if memory.exists() else {}
        """By a digest of name and content: its batches' heads, and the fingerprints under which it was refused."""
        self._seen: dict[str, tuple[tuple[int, int], float]] = {}
        self._checked: dict[str, tuple[int, int]] = {}
        self._outage: str | None = None
        self.refused: dict[str, float] = {}
        """When each was last looked at, since an amendment may come to let it in."""

    def scan(self) -> int:
        """Send what is ready, oldest first. Returns how many files are still waiting."""
        for name, since in list(self.refused.items()):
            if time.monotonic() - since > _SECONDS_BETWEEN_RECHECKS:
                del self.refused[name]
                self._checked.pop(name, None)
        waiting = self._changed_files()
        for name in sorted(waiting, key=lambda name: self._seen[name][0][0]):
            stamp, since = self._seen[name]
            if time.monotonic() - since < self._settle:
                continue
            try:
                with suppress(PermissionError, FileNotFoundError):  # Windows locks a file that is open for writing
                    if self._deal_with(name, waiting[name], stamp):
                        self._checked[name] = stamp
            except TryLater as outage:
                if str(outage) != self._outage:
                    self._say(f"{outage} Trying again until it works.")
                self._outage = str(outage)
                break
        return sum(self._checked.get(name) != self._seen[name][0] for name in waiting)

    def _changed_files(self) -> dict[str, Path]:
        changed = {}
        with suppress(OSError):  # a network folder may vanish for a while
            for name, path in files_in(self._folder).items():
                stamp = _stamp(path)
                if is_data_file(name) and stamp[1] and self._checked.get(name) != stamp:
                    changed[name] = path
                    if name not in self._seen or self._seen[name][0] != stamp:
                        self._seen[name] = stamp, time.monotonic()
        return changed

    def _deal_with(self, name: str, path: Path, stamp: tuple[int, int]) -> bool:
        with path.open("rb") as file:
            data = file.read(min(stamp[1], limits.BYTES) + 1)
        if _stamp(path) != stamp:
            return False
        marks = self._done.setdefault(hashlib.sha256(os.fsencode(name) + b"\0" + data).hexdigest(), [])
        self.refused.pop(name, None)
        # The trail is asked, and not only our memory: a database restored from a backup may lack the batch.
        if any(self._destination.holds(mark) for mark in marks if ":" in mark):
            return True
        if (fingerprint := self._destination.fingerprint()) in marks:
            self.refused[name] = time.monotonic()
            return True
        try:
            words, mark = self._destination.send(Upload(name, data))
        except FileRefused as refusal:
            words, mark, self.refused[name] = str(refusal), fingerprint, time.monotonic()
        self._say(f"{name}: {words}")
        self._outage = None
        marks.append(mark)
        self._memory.parent.mkdir(parents=True, exist_ok=True)
        draft = self._memory.with_suffix(".draft")
        draft.write_text(json.dumps(self._done), "utf-8")
        draft.replace(self._memory)
        return True


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
