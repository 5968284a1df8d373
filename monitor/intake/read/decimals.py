"""Decimal commas and thousands marks. A file's own numbers settle its convention, or else it is refused."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from monitor.intake.cells import Readers
from monitor.intake.read.grids import Table, Typed
from monitor.notation.faults import Fault
from monitor.notation.values import value_of

_OTHER = {".": ",", ",": "."}
_NAMES = {".": "point", ",": "comma"}
_SPACERS = "'’ \u00a0\u202f"
_SHAPES = {
    mark: re.compile(rf"([+−-]?)(\d*|[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+)(?:[{mark}](\d+))?([eE][+-]?\d+)?")
    for mark, other in _OTHER.items()
}
_UNUSUAL = re.compile(rf",\d|\d[{_SPACERS}]\d|−|\.\d{{3}}\.")
_SETTLE = 'Set decimal = "," or decimal = "." under [data].'

Readings = dict[str, dict[str, str]]
"""By cell, and then by decimal mark: the number that the cell would be."""


def settle(table: Table, readers: Readers) -> dict[int, list[Fault]]:
    """Rewrite the table's numbers with a decimal point and no other mark. Returns the doubtful ones, by row."""
    columns, stated = readers.columns, readers.columns.data.decimal
    names = [name for name in table.columns if name in columns.stored or name not in columns.id + columns.order]
    plain = stated != "," and table.separator != ";"
    if plain and not any(_UNUSUAL.search("\n".join(table.columns[name])) for name in names):
        return {}

    # Each distinct cell that may be a number, read under both conventions.
    readings = {name: dict(_readings(table.columns[name], readers.named(name))) for name in names}
    numeric = [name for name in names if name in columns.numeric or _has_fraction(readers.named(name))]
    proofs = _proofs(readings[name] for name in numeric)
    mark: str = stated or ("," if len(proofs[","]) > len(proofs["."]) else ".")
    grouped = bool(stated) or any(_OTHER[mark] in cell for cell in proofs[mark])
    unsettled = table.separator == ";" and not stated and not proofs[mark]

    faults = defaultdict(list)
    for name in names:
        if name in numeric:
            # In a file from a German Excel, 987 beside 1.250 most likely means 1250.
            suspect = unsettled and any(re.fullmatch(r"-?[1-9]\d\d", cell) for cell in readings[name])
            rewritten, doubts = _read_numbers(readings[name], mark, suspect=suspect, grouped=grouped)
        else:
            rewritten = _read_labels(readings[name], mark)
            doubts = {}
        cells = table.columns[name]
        for i, cell in enumerate(cells):
            if type(cell) is Typed:
                continue
            if cell in doubts:
                faults[i].append(Fault(name, cell, *doubts[cell]))
            cells[i] = "" if cell in doubts else rewritten.get(cell, cell)
    return dict(faults)


def _proofs(columns: Iterable[Readings]) -> dict[str, list[str]]:
    """For each decimal mark, list the cells that can be read with it alone."""
    proofs: dict[str, list[str]] = {".": [], ",": []}
    for readings in columns:
        for cell, reading in readings.items():
            if len(reading) == 1:
                proofs[next(iter(reading))].append(cell)
    return proofs


def _read_numbers(
    readings: Readings, mark: str, *, suspect: bool, grouped: bool
) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    """Give the new text of each cell that is clear, and a complaint and a remedy for each that is not."""
    rewritten = {}
    doubts = {}
    for cell, reading in readings.items():
        if mark not in reading:
            complaint = f"{{value}} has a decimal {_NAMES[_OTHER[mark]]}, but the others have a {_NAMES[mark]}."
            doubts[cell] = complaint, "Write all numbers one way, and check `decimal` under [data]."
        elif len(set(reading.values())) > 1 and (suspect or (_OTHER[mark] in cell and not grouped)):
            doubts[cell] = "{value} could be a decimal or a number in the thousands.", _SETTLE
        else:
            rewritten[cell] = reading[mark]
    return rewritten, doubts


def _read_labels(readings: Readings, mark: str) -> dict[str, str]:
    """In a column that need not hold numbers, only a decimal comma is rewritten."""
    if mark != ",":
        return {}
    return {cell: reading.get(mark, cell) for cell, reading in readings.items() if "." not in cell}


def _readings(cells: list[str], named: set[float | bool | str]) -> Iterator[tuple[str, dict[str, str]]]:
    for cell in {cell for cell in cells if type(cell) is not Typed}:
        reading = {}
        for mark, shape in _SHAPES.items():
            if (found := shape.fullmatch(cell.strip())) and (found[2] or found[3]):
                sign, whole, fraction, exponent = found.groups("")
                whole = whole if whole.isdigit() else re.sub(r"\D", "", whole)
                reading[mark] = f"{sign.replace('−', '-')}{whole}{'.' if fraction else ''}{fraction}{exponent}"
        if reading and not (named and isinstance(label := value_of(cell), str) and label in named):
            yield cell, reading


def _has_fraction(labels: set[float | bool | str]) -> bool:
    return any(isinstance(label, float) and not label.is_integer() for label in labels)
