"""Records as the JSON that is stored. `docs/audit.md` describes it.

A revision's trials are stored apart from the rest of its record, and each row only once: rows that the id's previous
revision had are named by their place there.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from pydantic_core import from_json, to_json

from monitor import events
from monitor.analysis.history import Derived, Version, place_of
from monitor.intake.ids import id_parts
from monitor.intake.observe.standings import Standing
from monitor.intake.records import THIS_EVENT, Record, Session, length, without
from monitor.protocol import Protocol
from monitor.store.protocols import protocol_of

_TAG_LENGTH = 12  # of a fingerprint's 64 characters
_ENTRY = Standing._fields.index("entry")
_IN_MEMORY_ONLY = {"trials", "under", "of_id"}


class Codec:
    """Turns one experiment's records into text and back. Its protocols are fetched only if a record names one."""

    def __init__(self, versions: Callable[[], Sequence[events.ProtocolVersion]]) -> None:
        self._versions = versions

    @cached_property
    def _protocols(self) -> dict[int, Protocol]:
        """They go by the number of the event that put each in force."""
        return {version.number: protocol_of(version) for version in self._versions()}

    def encode(self, record: Record, previous: Record | None) -> tuple[str, str | None]:
        """Give the text of the record, and that of its trials if it has any."""
        if _IN_MEMORY_ONLY.isdisjoint(record):
            return to_json(record).decode(), None
        rest = to_json(without(record, *_IN_MEMORY_ONLY) | self._named_protocol(record), fallback=list).decode()
        if "trials" not in record:
            return rest, None
        parts = self._parts(record["trials"], previous.get("trials", []) if previous else [])
        return rest, to_json(parts, fallback=list).decode()

    def decode(self, id_: str, rows: Iterable[tuple[int, int, str, str | None]]) -> Iterator[Version]:
        """Read all of one id's revisions, given oldest first as event, position, record and trials."""
        numbers = list(self._protocols)
        of_id = id_parts(id_, self._protocols[numbers[-1]].columns.id)
        earlier: list[Session] = []
        for event, position, text, trials in rows:
            in_force = numbers[bisect_right(numbers, event) - 1]
            record: Any = from_json(text)
            record["under"] = self._protocols[record.get("under", in_force)]
            record["of_id"] = of_id
            if record.get("corrected") == THIS_EVENT:
                record["corrected"] = event
            if record.get("filtered") is True:  # format 0001 did not say which condition had failed
                record["filtered"] = ""
            parts = record.get("trials") if trials is None else from_json(trials)
            if parts is not None:
                record["trials"] = [one for part in parts for one in self._sessions(part, earlier, in_force)]
            earlier = record.get("trials", [])
            yield Version(place_of(event, position), record)

    def _named_protocol(self, stored: Record | Session) -> Any:
        """Name the protocol under which this was stored, unless that is the one in force."""
        if "under" not in stored:
            return {}
        *older, in_force = self._protocols.items()
        if stored["under"].fingerprint == in_force[1].fingerprint:
            return {}
        return {"under": next(number for number, one in older if one.fingerprint == stored["under"].fingerprint)}

    def _parts(self, sessions: list[Session], earlier: list[Session]) -> list[Any]:
        """A pair stands for the earlier sessions from one position up to another."""
        positions = {id(session): position for position, session in enumerate(earlier)}
        parts: list[Any] = []
        for position, session in enumerate(sessions):
            same = positions.get(id(session))
            if same is None:
                parts.append(self._new_rows(session, earlier, position))
            elif parts and isinstance(parts[-1], list) and parts[-1][1] == same:
                parts[-1][1] += 1
            else:
                parts.append([same, same + 1])
        return parts

    def _new_rows(self, session: Session, earlier: list[Session], position: int) -> dict[str, Any]:
        """A session that has grown stores only the rows after those that it had."""
        part = {key: value for key, value in session.items() if key != "under"} | self._named_protocol(session)
        if position >= len(earlier) or earlier[position]["columns"].keys() != session["columns"].keys():
            return part
        count = length(earlier[position])
        columns = {name: list(cells) for name, cells in session["columns"].items()}
        if count and all(columns[name][:count] == list(cells) for name, cells in earlier[position]["columns"].items()):
            return part | {"after": position, "columns": {name: cells[count:] for name, cells in columns.items()}}
        return part

    def _sessions(self, part: Any, earlier: list[Session], in_force: int) -> list[Session]:
        if isinstance(part, list):
            start, stop = part
            return earlier[start:stop]
        part["under"] = self._protocols[part.get("under", in_force)]
        if "after" in part:
            first = earlier[part.pop("after")]["columns"]
            part["columns"] = {name: [*first[name], *cells] for name, cells in part["columns"].items()}
        return [part]


def tag_of(protocol: Protocol) -> str:
    """Give the text with which everything that is derived under this protocol begins."""
    return protocol.fingerprint[:_TAG_LENGTH]


def derived_as_text(tag: str, derived: Derived) -> str:
    standings, *flags = derived
    return tag + to_json([standings and [[*standing] for standing in standings], *flags]).decode()


def derived_from(tag: str, text: str | None) -> Derived | None:
    """Give None for what was derived under another protocol."""
    if text is None or not text.startswith(tag):
        return None
    fields = from_json(text[_TAG_LENGTH:])
    if fields[0] is not None:
        fields[0] = tuple(map(_standing, fields[0]))
    return Derived._make(fields)


def _standing(fields: list[Any]) -> Standing:
    fields[_ENTRY] = fields[_ENTRY] and tuple(fields[_ENTRY])
    return Standing(*fields)
