"""One zip for a repository or a reviewer, and its check, which needs no database."""

import io
import json
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from monitor import __version__
from monitor.errors import Refusal
from monitor.intake import limits
from monitor.resources import TEMPLATES
from monitor.results import Json
from monitor.services.context import Context
from monitor.services.people.access import Actor
from monitor.services.pipeline import analyses
from monitor.services.reading.view import View, open_view
from monitor.services.record import bundle_files, replaying
from monitor.services.record.integrity import AuditTrail, expect
from monitor.services.record.replaying import Replay
from monitor.store.chain import Sealed, StoredEvent, StoredRevision

FORMAT = 2
_MOST_BYTES = 4_000_000_000
_MANIFEST = "manifest.json"
_EVENTS = "audit/events.jsonl"
_REVISIONS = "audit/revisions.jsonl"
# What reading a damaged or foreign zip can raise.
_DAMAGE = (OSError, zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, AttributeError, RuntimeError)


def export(context: Context, actor: Actor, name: str) -> tuple[bytes, str]:
    """Return the zip, and the chain head that it ends at."""
    with open_view(context, actor, name) as view:
        view.unblinded_ledger()  # the blind are refused before any work is done for them
    analyses.catch_up(context, name)
    output = io.BytesIO()
    with (
        open_view(context, actor, name) as view,
        zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle,
    ):
        _write(bundle, view)
    return output.getvalue(), view.head


def _write(bundle: zipfile.ZipFile, view: View) -> None:
    manifest = {"format": FORMAT, "name": view.name, "head": view.head, "version": __version__}
    bundle.writestr("README.md", (TEMPLATES / "bundle-readme.md").read_text("utf-8").format(**manifest))
    bundle.writestr(_MANIFEST, json.dumps(manifest, indent=2))

    ledger = view.unblinded_ledger()
    trail = AuditTrail.of(ledger)
    _write_lines(bundle, _EVENTS, map(_event_json, trail.stored_events))
    _write_lines(bundle, _REVISIONS, trail.revisions())

    readable = bundle_files.readable_files(trail, view.results_protocol, view.state, ledger.experiment.analysed)
    for path, content in readable:
        bundle.writestr(path, content)


def _write_lines(bundle: zipfile.ZipFile, path: str, lines: Iterable[object]) -> None:
    with io.BufferedWriter(bundle.open(path, "w", force_zip64=True)) as file:
        file.writelines(to_json(line) + b"\n" for line in lines)


def verify(path: Path, known_head: str | None = None) -> tuple[str, Replay]:
    """Check a bundle's trail, and its other files against that. Returns the experiment's name with the replay."""
    try:
        with zipfile.ZipFile(path) as bundle:
            manifest = _read_manifest(bundle, path.name)
            trail = _read_trail(bundle, manifest["name"])
            replay = replaying.check(trail, known_head, partial(_check_files, bundle, manifest, trail))
            return trail.name, replay
    except Refusal:
        raise
    except _DAMAGE:
        raise Refusal(f"{path.name} is not a bundle from `monitor export`, or it is damaged.") from None


def _read_manifest(bundle: zipfile.ZipFile, file_name: str) -> Json:
    """Return the manifest, unless the bundle is too large, ambiguous, or of a newer format."""
    unpacked = sum(member.file_size for member in bundle.infolist())
    limits.enforce(unpacked, _MOST_BYTES, "bytes once unpacked", file_name)
    paths = bundle.namelist()
    expect(len(set(paths)) == len(paths), "The bundle holds two files of one name.")
    manifest = json.loads(bundle.read(_MANIFEST))
    if manifest["format"] > FORMAT:
        raise Refusal(f"A newer Bayes Monitor made this bundle, in format {manifest['format']}. Upgrade this one.")
    return manifest


def _event_json(event: StoredEvent) -> Json:
    return {
        "number": event.number,
        "kind": event.kind,
        "actor": event.actor,
        "at": event.at,
        "facts": event.facts_text,
        "digests": event.digests_text,
        "hash": event.hash,
        "details": event.details,
    }


def _stored_event(line: Json) -> StoredEvent:
    return StoredEvent(
        number=line["number"],
        kind=line["kind"],
        actor=line["actor"],
        at=line["at"],
        facts_text=line["facts"],
        digests_text=line["digests"],
        hash=line["hash"],
        details={part: Sealed(*sealed) for part, sealed in line["details"].items()},
    )


def _read_trail(bundle: zipfile.ZipFile, name: str) -> AuditTrail:
    def lines(path: str) -> Iterator[Any]:
        with io.BufferedReader(bundle.open(path)) as file:  # type: ignore[type-var]
            yield from map(from_json, file)

    stored_events = [_stored_event(line) for line in lines(_EVENTS)]
    rows = [StoredRevision(*row) for row in lines(_REVISIONS)]
    numbers = [row.event for row in rows]
    expect(numbers == sorted(numbers), "The bundle's observations are out of order.")

    def revisions(first: int | None = None, last: int = 0) -> Iterator[StoredRevision]:
        if first is None:
            return iter(rows)
        return iter(rows[bisect_left(numbers, first) : bisect_right(numbers, last)])

    return AuditTrail(name, stored_events, revisions)


def _check_files(bundle: zipfile.ZipFile, manifest: Json, trail: AuditTrail, replay: Replay) -> None:
    expect(
        manifest["head"] == replay.head,
        "The trail does not end at the bundle's chain head: events were removed or added.",
    )
    bundle_files.check(bundle, trail, replay)
