"""Watching a folder: each file is sent as a batch once it has stopped changing."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from monitor.intake import limits
from monitor.intake.uploads import SNIFFED_BYTES, Upload, files_in, is_data_file, is_worth_reading

_SECONDS_BETWEEN_RECHECKS = 60


class FileRefused(Exception):
    """This file will not be accepted as it is, under this protocol."""

    def __init__(self, refusal: Exception, *, awaits_a_file: bool) -> None:
        super().__init__(refusal)
        self.awaits_a_file = awaits_a_file
        """Whether it may be accepted once another file has come, such as the survey with a participant's consent."""


class TryLater(Exception):
    """Nothing can be sent for now, through no fault of the file."""


class Destination(Protocol):
    """An experiment, here or on a server. Each method may raise `TryLater`."""

    def send(self, upload: Upload) -> tuple[str, str]:
        """Send a batch. Returns its receipt in words, and the chain head after it."""

    def holds(self, head: str) -> bool:
        """Say whether the audit trail passes through that head."""

    def fingerprint(self) -> str:
        """Return the fingerprint of the protocol in force."""


class Stamp(NamedTuple):
    """What tells cheaply whether a file has changed."""

    modified_ns: int
    size: int


class Sighting(NamedTuple):
    stamp: Stamp
    since: float
    """When the file was first seen with this stamp."""


class Memory:
    """What became of each file, kept on disk. Without it a restart would bring back withdrawn batches.

    A file is known by a digest of its name and content. Its marks are the chain head of each batch that stored it,
    and the fingerprint of each protocol that refused it. Only a head has a colon in it. If it was refused for want of
    another file, the fingerprint is followed by how many files had been stored.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._marks: dict[str, list[str]] = json.loads(path.read_text("utf-8")) if path.exists() else {}

    def heads(self, digest: str) -> list[str]:
        return [mark for mark in self._marks.get(digest, []) if ":" in mark]

    def was_refused(self, digest: str, fingerprint: str) -> bool:
        marks = self._marks.get(digest, [])
        return fingerprint in marks or (bool(marks) and self.for_now(fingerprint) in marks)

    def for_now(self, fingerprint: str) -> str:
        """Give a mark of refusal that lasts only until another file is stored."""
        return f"{fingerprint} {sum(bool(self.heads(digest)) for digest in self._marks)}"

    def add(self, digest: str, mark: str) -> None:
        self._marks.setdefault(digest, []).append(mark)
        # Written beside its place and then moved, so that a crash cannot leave half a file.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps(self._marks), "utf-8")
        draft.replace(self._path)


class Watcher:
    def __init__(
        self, folder: Path, memory: Path, destination: Destination, say: Callable[[str], None], settle_seconds: float
    ) -> None:
        self._folder = folder
        self._memory = Memory(memory)
        self._destination = destination
        self._say = say
        self._settle_seconds = settle_seconds
        self._sightings: dict[str, Sighting] = {}
        self._dealt_with: dict[str, Stamp] = {}
        self._outage: str | None = None
        self._has_stored = False
        self.refused: dict[str, float] = {}
        """When each refused file was last looked at."""

    def scan(self) -> int:
        """Send what is ready, oldest first. Returns how many files are still waiting."""
        self._reconsider_refused()
        self._has_stored = False
        changed = self._changed_files()
        try:
            for name in sorted(changed, key=lambda name: self._sightings[name].stamp.modified_ns):
                self._deal_with(name, changed[name])
            if self._has_stored and self.refused:
                self._reconsider_refused(at_once=True)
                return self.scan()
        except TryLater as outage:
            if str(outage) != self._outage:
                self._say(f"{outage} Trying again until it works.")
            self._outage = str(outage)
        return sum(self._dealt_with.get(name) != self._sightings[name].stamp for name in changed)

    def _reconsider_refused(self, *, at_once: bool = False) -> None:
        """Look at refused files again now and then, since an amendment or another file may come to let them in."""
        for name, since in list(self.refused.items()):
            if at_once or time.monotonic() - since > _SECONDS_BETWEEN_RECHECKS:
                del self.refused[name]
                self._dealt_with.pop(name, None)

    def _changed_files(self) -> dict[str, Path]:
        """Find the data files that have not been dealt with as they now are, and note when each last changed."""
        changed = {}
        with suppress(OSError):  # a network folder may vanish for a while
            for name, path in files_in(self._folder).items():
                stamp = _stamp(path)
                if not is_data_file(name) or stamp.size == 0 or self._dealt_with.get(name) == stamp:
                    continue
                changed[name] = path
                if name not in self._sightings or self._sightings[name].stamp != stamp:
                    self._sightings[name] = Sighting(stamp, time.monotonic())
        return changed

    def _deal_with(self, name: str, path: Path) -> None:
        """Read a file and send it, unless it may still be being written."""
        stamp, since = self._sightings[name]
        if time.monotonic() - since < self._settle_seconds:
            return
        with suppress(PermissionError, FileNotFoundError):  # Windows locks a file that is open for writing
            with path.open("rb") as file:
                content = file.read(min(stamp.size, limits.BYTES) + 1)  # a byte over the limit gets it refused
            if _stamp(path) == stamp:
                if is_worth_reading(name, lambda: content[:SNIFFED_BYTES]):
                    self._send_if_new(Upload(name, content, swept_up=True))
                self._dealt_with[name] = stamp

    def _send_if_new(self, upload: Upload) -> None:
        digest = hashlib.sha256(os.fsencode(upload.name) + b"\0" + upload.data).hexdigest()
        self.refused.pop(upload.name, None)

        # The trail is asked, and not only our memory: a database restored from a backup may lack the batch.
        if any(self._destination.holds(head) for head in self._memory.heads(digest)):
            return
        fingerprint = self._destination.fingerprint()
        if self._memory.was_refused(digest, fingerprint):
            self.refused[upload.name] = time.monotonic()
            return

        try:
            words, mark = self._destination.send(upload)
        except FileRefused as refusal:
            words = str(refusal)
            mark = self._memory.for_now(fingerprint) if refusal.awaits_a_file else fingerprint
            self.refused[upload.name] = time.monotonic()
        else:
            self._has_stored = True
        self._say(f"{upload.name}: {words}")
        self._outage = None
        self._memory.add(digest, mark)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except FileNotFoundError:
        return Stamp(0, 0)
    return Stamp(status.st_mtime_ns, status.st_size)
