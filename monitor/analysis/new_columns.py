"""Columns that an amendment needs, and that the protocol before it did not store.

Someone who lacks only such a column did arrive, and it is we who dropped the value. So they keep their place in the
order of arrival, and have it when their file is sent again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.intake.observations import ByColumn
from monitor.intake.records import Record, row_count
from monitor.notation.conditions import compiled
from monitor.notation.values import fold
from monitor.protocol import Hypothesis, Protocol


class Version(NamedTuple):
    """A protocol, and the number of the event that put it in force."""

    event: int
    protocol: Protocol


class NewColumns:
    """Who lacks them for one hypothesis, as the history is read from its start. A measure counts as a column here."""

    def __init__(self, protocol: Protocol, hypothesis: Hypothesis, versions: Sequence[Version]) -> None:
        self._protocol = protocol
        self._needed = _needed(protocol, hypothesis)
        self._unstored = {version.event: _unstored(self._needed, protocol, version.protocol) for version in versions}
        self.are_any = any(self._unstored.values())
        self._lacked: dict[str, set[str]] = {}
        """For each id that keeps its place, the columns that it lacked when it came."""
        self._lacks: dict[str, set[str]] = {}
        """Those of them that it lacks now."""
        self._sent: dict[str, set[str]] = {}
        """Those of them that a file has brought since."""

    def note(self, id_: str, event: int, record: Record, values: ByColumn, row: int) -> None:
        """Take in one revision, whose values are in that row."""
        if "cells" not in record:  # it was withdrawn or erased
            for by_id in (self._lacked, self._lacks, self._sent):
                by_id.pop(id_, None)
            return
        lacking = {name for name in self._needed if values[name][row] is None}
        has_its_rows = row_count(record) >= (self._protocol.data.min_rows or 0)
        if lacking and has_its_rows and lacking <= self._unstored_at(event):
            self._lacked.setdefault(id_, lacking)
        if id_ in self._lacked:
            self._lacks[id_] = self._lacked[id_] & lacking
            self._sent[id_] = self._lacked[id_] - lacking - set(record.get("by_hand", ()))

    def keeps_place(self, id_: str) -> bool:
        return id_ in self._lacked

    def awaited(self, waiting: Sequence[str]) -> list[str]:
        """Name the columns that these ids, which keep their places, are waiting to be sent.

        A blank is not stored, so it cannot be told from a file that has not come. A column therefore counts as
        sent once a file has brought it for anyone who lacked it.
        """
        lacking = set().union(*(self._lacks[id_] for id_ in waiting))
        sent = set().union(*self._sent.values())
        return [self._protocol.columns.spelling[name] for name in sorted(lacking - sent)]

    def _unstored_at(self, event: int) -> set[str]:
        in_force = max(number for number in self._unstored if number <= event)
        return self._unstored[in_force]


def _needed(protocol: Protocol, hypothesis: Hypothesis) -> set[str]:
    """Name the columns and measures without which an observation is incomplete."""
    conditions = [*compiled(protocol.data.include), *compiled(hypothesis.where)]
    judged = {name for name, condition in conditions if condition.waits_on_blank()}
    return judged | set(map(fold, hypothesis.needs))


def _unstored(needed: set[str], protocol: Protocol, earlier: Protocol) -> set[str]:
    """Name those that the earlier protocol did not store. What is listed as `later` had not been collected yet."""
    not_dropped = {*earlier.columns.stored, *map(fold, protocol.data.later)}
    return {name for name in needed if not protocol.columns.behind([name]) <= not_dropped}
