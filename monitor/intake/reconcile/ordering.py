"""The order of arrival within a batch: that of the files, or by the numbers or times in `order_by`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import product

import numpy as np

from monitor.intake import grouping
from monitor.intake.problems import BatchRefused, Problem
from monitor.intake.reconcile.rows import Rows
from monitor.notation.values import value_of
from monitor.stats.arrays import Ints

_PSYCHOPY = re.compile(r"(\d{4})[-_](\w+?)[-_](\d\d)[_ ](\d\d)[h-]?(\d\d)(?:[.-](\d\d(?:\.\d+)?))?( [+-]\d{4})?")

_ABSENT = np.iinfo(np.int64).max
_ROWS_OF_A_FILE = 10**7  # more than a batch can hold
_FAILING = 10**15  # beyond every file's rows


def order_of_arrival(tables: Sequence[Rows], ids: Sequence[str]) -> Ints:
    """Give the numbers of the ids that have rows to take.

    Each comes where its first row that passes `where` stands, or if none does, its first row.
    """
    first = np.full(len(ids), _ABSENT)
    for rows in tables:
        passes = rows.passes
        [found] = (grouping.begins_a_run(rows.ids, passes) & rows.is_taken).nonzero()
        files = np.array([file.position for file in rows.table.files])[rows.files[found]]
        np.minimum.at(first, rows.ids[found], ~passes[found] * _FAILING + files * _ROWS_OF_A_FILE + found)
    [present] = (first != _ABSENT).nonzero()
    order = present[(first[present] % _FAILING).argsort(kind="stable")]
    data = tables[0].columns.data
    if not data.order_by:
        return order
    times = _first_times(tables)
    numbers = {ids[number]: number for number in order.tolist()}
    by_id = {id_: times.get(number, "") for id_, number in numbers.items()}
    return np.array([numbers[id_] for id_ in arrange(by_id, data.order_by, data.day_first)], int)


def _first_times(tables: Sequence[Rows]) -> dict[int, str]:
    """Give each id's first value of `order_by`, among its rows that pass if any has one."""
    times: dict[int, str] = {}
    for passing, rows in product((False, True), reversed(tables)):
        [name] = rows.columns.order
        values = rows.column(name)
        found = np.flatnonzero(rows.is_taken & (rows.passes == passing) & ~values.is_blank)
        numbers, first = np.unique(rows.ids[found], return_index=True)
        cells = rows.table.columns.get(name)
        texts = values.take(found[first]).spellings() if cells is None else cells[found[first]].to_list()
        times.update(zip(numbers.tolist(), texts, strict=True))
    return times


def arrange(cells: Mapping[str, str], column: str, day_first: bool | None) -> list[str]:
    """Give the ids, earliest first. Ties keep their order, and ids with no value come last."""
    dated = {id_: text for id_, text in cells.items() if text}
    undated = [id_ for id_ in cells if id_ not in dated]
    numbers = {id_: value_of(text.replace(",", ".")) for id_, text in dated.items()}
    if all(type(number) is float for number in numbers.values()):
        return sorted(dated, key=numbers.__getitem__) + undated

    def refusal(id_: str, complaint: str, remedy: str) -> BatchRefused:
        return BatchRefused([Problem(complaint, remedy, id=id_, column=column, value=dated[id_])])

    orders = []
    unread = []
    for guess in (False, True) if day_first is None else (day_first,):
        times = {text: _time(text, guess) for text in set(dated.values())}
        unread += [id_ for id_, text in dated.items() if times[text] is None]
        if None not in times.values():
            orders.append(sorted(dated, key=lambda id_: times[dated[id_]] or 0))
    if not orders:
        remedy = "Write every value as a number, or as a date such as 2027-03-14 09:30."
        raise refusal(unread[0], "{value} is no number or date like the others.", remedy)
    if orders[0] != orders[-1]:
        id_ = next(one for one, other in zip(*orders, strict=True) if one != other)
        remedy = "Set day_first = true or day_first = false under [data]."
        raise refusal(id_, "{value} could have the day or the month first.", remedy)
    return orders[0] + undated


def minutes_meant_by(text: str, day_first: bool | None) -> set[float]:
    """Give each time that a date could mean, to the minute, since spreadsheets drop the seconds."""
    times = (_time(text, guess) for guess in ((False, True) if day_first is None else (day_first,)))
    return {time // 60 for time in times if time is not None}


@lru_cache(maxsize=4096)
def _time(text: str, day_first: bool) -> float | None:
    from dateutil import parser

    if found := _PSYCHOPY.fullmatch(text):
        text = f"{found[1]}-{found[2]}-{found[3]} {found[4]}:{found[5]}:{found[6] or '00'}{found[7] or ''}"
    text = re.sub(r"(\d{4},? \d\d?)\.(\d\d)$", r"\1:\2", text)  # 04.01.2027 9.30
    moment = None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
    numeric = re.match(r"(\d\d?)[./-](\d\d?)[./-]\d", text)
    # dateutil would swap day and month for this one value; the whole column must be read one way.
    if moment is None and not (numeric and int(numeric[2 if day_first else 1]) > 12):
        with suppress(ValueError, OverflowError):
            # JavaScript's dates end like "GMT+0100 (CET)", which dateutil would read with the sign reversed.
            plain = re.sub(r"GMT([+-]\d{4}).*", r"\1", text)
            moment = parser.parse(
                plain,
                dayfirst=day_first and bool(numeric),
                default=datetime(2000, 1, 1, tzinfo=UTC),
                tzinfos=lambda _name, offset: offset,  # a zone's bare name, such as CST, does not say which it is
            )
    return None if moment is None else moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
