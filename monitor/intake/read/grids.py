"""A file as columns of text, and how a grid of cells becomes one."""

import datetime
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read import totals
from monitor.notation.values import fold, value_of
from monitor.progress import tracked
from monitor.protocol.columns import ROW, Columns
from monitor.protocol.data import Data

HEADER_WITHIN = 100  # rows


class Typed(str):
    """The text of a value that its file stored as a number, so that no decimal mark is in doubt."""

    __slots__ = ()


@dataclass(frozen=True)
class Wanted:
    """What a reader is looking for. With no `columns`, it takes them all."""

    settings: Data
    columns: frozenset[str] = frozenset()
    uses: Columns | None = None
    """What the protocol does with them."""

    def takes(self, name: str) -> bool:
        return name in self.columns if self.columns else bool(name)


@dataclass
class Table:
    file: str
    header: list[str]
    columns: dict[str, list[str]]
    """The wanted ones, by folded name."""
    rows: Sequence[int]
    """The number by which a spreadsheet would show each row."""
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    sha256: str = ""
    data: bytes = b""
    doubts: dict[int, Any] = field(default_factory=dict)
    unfinished: str = ""
    """The column in which the file ends with no line ending."""
    totals: list[int] = field(default_factory=list)
    """Indexes of rows that sum up the others, where no id tells so."""
    stored_as: str = ""
    """The file's name in stored records: its own, unless that mentions someone who was erased."""


def text_of(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        number = float(cell)
        whole = number.is_integer() and abs(number) < 1e16
        return "" if math.isnan(number) else Typed(int(number) if whole else repr(number))
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if type(cell).__module__ == "numpy" and cell.dtype.kind == "f":
        return text_of(float(str(cell)))
    return Typed(cell)


def header_score(row: Sequence[Any], wanted: Wanted) -> int:
    names = {fold(text_of(cell)) for cell in row[: limits.COLUMNS]}
    return (
        sum(isinstance(value_of(name), str) for name in names - {""})
        if not wanted.columns
        else len(names & wanted.columns)
    )


def find_header(head: Sequence[Sequence[Any]], wanted: Wanted) -> tuple[int, int]:
    """How well the best row matches, and its index. Title rows above it are no trouble."""
    if wanted.settings.columns:
        return sum(len(row) == len(wanted.settings.columns) for row in head), -1
    scores, perfect = [], sum(not name.startswith("@") for name in wanted.columns)
    for row in head or [[]]:
        scores.append(header_score(row, wanted))
        if perfect and scores[-1] >= perfect:
            break
    if not wanted.columns:
        # With no names to look for, it is the first row of text that is as wide as most rows are.
        usual = Counter(len(row) for row in head if any(row)).most_common(1)
        scores = [
            len(row) * (len(row) == usual[0][0] and score > len(row) / 2)
            for row, score in zip(head, scores, strict=False)
        ] or [0]
    return max(scores), scores.index(max(scores))


def from_grid(file: str, grid: Iterable[Sequence[str]], wanted: Wanted, *, ends_mid_line: bool = False) -> Table:
    grid = iter(grid)
    head = list(islice(grid, HEADER_WITHIN + 3))
    score, at = find_header(head[:HEADER_WITHIN], wanted)
    if not score and not wanted.settings.columns:
        return Table(file, [cell for row in head[:5] for cell in row[:200]], {}, [])
    header = list(wanted.settings.columns or head[at])
    limits.enforce(len(header), limits.COLUMNS, "columns", file)
    places = places_of(file, header, wanted)
    given = wanted.settings.label_rows
    first = at + 1 + (_label_rows(header, head[at + 1 :]) if given is None else given)

    width, blanks, number = len(header), [""] * len(header), 0
    pick = itemgetter(*places.values(), 0)  # the extra 0 makes it a tuple, however few the columns
    most_rows = min(limits.ROWS, limits.CELLS // max(len(places), 1))
    picked, numbers, short = [], [], []
    for number, row in enumerate(tracked(chain(head[first:], grid), "Reading rows", every=200), first + 1):
        if not (row and row[0].strip()) and not "".join(row).strip():
            continue
        if len(row) != width:
            _refuse_extra_cells(file, row, width, number)
            if len(row) < width:
                short.append((number, len(row)))
                row = [*row, *blanks[len(row) :]]
        # Gorilla signs off; files pasted together repeat their header.
        if row[0] != "END OF FILE" and row != header:
            picked.append(pick(row))
            numbers.append(number)
            if len(numbers) > most_rows:
                limits.enforce(len(numbers), most_rows, "rows", file)
    columns = {name: _sharing(list(map(itemgetter(i), picked))) for i, name in enumerate(places)}
    unbroken = numbers and numbers[-1] - numbers[0] == len(numbers) - 1
    table = Table(file, header, columns, range(numbers[0], numbers[-1] + 1) if unbroken else numbers)
    if set(map(fold, wanted.settings.id)) <= {ROW} and 0 not in places.values():
        table.totals = _rows_of_totals(list(map(itemgetter(-1), picked)))
    if ends_mid_line and numbers[-1:] == [number]:
        _mind_last_row(table, places, short, wanted)
    return table


def _refuse_extra_cells(file: str, row: Sequence[str], width: int, number: int) -> None:
    if "".join(row[width:]).strip():
        remedy = "Put quotes around values that hold the separator, or add the missing column name."
        raise Unreadable(file, f"has {len(row)} cells, but the header has {width}.", remedy, number)


def _rows_of_totals(first_cells: list[str]) -> list[int]:
    """With no id, rows that sum up the others are named in their first cells. A name that recurs there is data."""
    start = totals.start(first_cells)
    if all(totals.is_name(label) and first_cells.count(label) == 1 for label in first_cells[start:]):
        return list(range(start, len(first_cells)))
    return []


def _sharing(cells: list[str]) -> list[str]:
    """A column of few labels keeps one copy of each."""
    labels = {cell: cell for cell in cells[:1000] if type(cell) is str}
    few = len(labels) * 10 < len(cells[:1000]) and set(map(type, cells)) == {str}
    return list(map(labels.get, cells, cells)) if few else cells


def _mind_last_row(table: Table, places: dict[str, int], short: list[tuple[int, int]], wanted: Wanted) -> None:
    """A file with no last line ending may have been caught while it was being written."""
    last = fold(table.header[-1])
    cut = [row for row, _ in short] == [table.rows[-1]] and max(places.values(), default=0) >= short[0][1] - 1
    if last in map(fold, wanted.settings.id) and last in places and len(ids := table.columns[last][-3:]) == 3:
        cut = cut or (ids[0] == ids[1] != ids[2] and ids[1].startswith(ids[2]))  # p10, p10, p1
    if cut:
        note = f"row {table.rows[-1]} is cut short, and was left out. Send the file again when it is whole."
        table.notes.append(f"{table.file}: {note}")
        table.rows, table.columns = table.rows[:-1], {name: cells[:-1] for name, cells in table.columns.items()}
    else:
        table.unfinished = last


def from_columns(file: str, columns: Iterable[tuple[Any, Sequence[Any]]], wanted: Wanted) -> Table:
    names, cells = zip(*columns, strict=True) if (columns := list(columns)) else ((), ())
    header = [text_of(name) for name in names]
    limits.enforce(len(header), limits.COLUMNS, "columns", file)
    if len(lengths := set(map(len, cells))) > 1:
        raise Unreadable(file, "its columns differ in length.", "Give each column one value for every row.")
    limits.enforce(count := max(lengths, default=0), limits.ROWS, "rows", file)
    taken = {name: list(map(text_of, cells[i])) for name, i in places_of(file, header, wanted).items()}
    return Table(file, header, taken, range(1, count + 1))


def places_of(file: str, header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    places: dict[str, int] = {}
    for i, name in enumerate(map(fold, header)):
        if name in places and wanted.columns:
            remedy = "Rename one, or list a name for every column in `columns` under [data], with `label_rows = 1`."
            raise Unreadable(file, f"two columns are called {quoted(header[i].strip())}.", remedy)
        if wanted.takes(name):
            places.setdefault(name, i)
    return places


def _label_rows(header: Sequence[str], below: Sequence[Sequence[str]]) -> int:
    """Qualtrics puts question texts, then import ids, under the names. SoSci puts descriptions there."""
    for count, row in enumerate(below[:2], 1):
        if any(cell.lstrip().startswith(('{"ImportId"', "{'ImportId'")) for cell in row):
            return count
    pairs = {(fold(name), fold(cell)) for row in below[:1] for name, cell in zip(header, row, strict=False)}
    telltales = {("v1", "responseid"), ("responseid", "response id"), ("startdate", "start date")}
    described = any(name == "case" and cell.startswith("interview") for name, cell in pairs)
    return int(described or bool(pairs & telltales))
