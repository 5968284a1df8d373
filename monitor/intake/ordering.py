"""`order_by`: the order of arrival within a batch, from a column of numbers or times."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from monitor.intake.problems import BatchRefused, Problem
from monitor.notation.values import value_of

_PSYCHOPY = re.compile(r"(\d{4})[-_](\w+?)[-_](\d\d)[_ ](\d\d)[h-]?(\d\d)(?:[.-](\d\d(?:\.\d+)?))?( [+-]\d{4})?")


def arrange(cells: Mapping[str, str], column: str, day_first: bool | None) -> list[str]:
    """The ids, earliest first. Ties keep their order, and ids with no value come last."""
    dated = {id_: text for id_, text in cells.items() if text}
    undated = [id_ for id_ in cells if id_ not in dated]
    numbers = {id_: value_of(text.replace(",", ".")) for id_, text in dated.items()}
    if all(type(number) is float for number in numbers.values()):
        return sorted(dated, key=numbers.__getitem__) + undated

    orders, unread = [], []
    for guess in (False, True) if day_first is None else (day_first,):
        times = {text: _time(text, guess) for text in set(dated.values())}
        unread += [id_ for id_, text in dated.items() if times[text] is None]
        if None not in times.values():
            orders.append(sorted(dated, key=lambda id_: times[dated[id_]] or 0))
    if not orders:
        remedy = "Write every value as a number, or as a date such as 2027-03-14 09:30."
        raise BatchRefused(
            [
                Problem(
                    "{value} is no number or date like the others.",
                    remedy,
                    id=unread[0],
                    column=column,
                    value=dated[unread[0]],
                )
            ]
        )
    if orders[0] != orders[-1]:
        id_ = next(a for a, b in zip(*orders, strict=True) if a != b)
        remedy = "Set day_first = true or day_first = false under [data]."
        raise BatchRefused(
            [Problem("{value} could have the day or the month first.", remedy, id=id_, column=column, value=dated[id_])]
        )
    return orders[0] + undated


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
