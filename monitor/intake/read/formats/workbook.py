"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from monitor.errors import Refusal, suggest
from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read import totals
from monitor.intake.read.formats import archives, workbook_xml
from monitor.intake.read.formats.workbook_xml import CELLS, Cell
from monitor.intake.read.grids import from_grid
from monitor.intake.read.headers import HEADER_WITHIN, Row, find_header
from monitor.intake.read.parts import NoTable, Part
from monitor.intake.read.typed_cells import column_of, doubtful_texts, text_of
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import fold

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_NO_RESULT = "\0formula"
_WITH_A_POINT = re.compile(r"-?\d+\.\d+")


class _Sheet:
    """A grid of cells that have types."""

    ends_mid_line = False

    def __init__(self, rows: list[list[Any]], merged: Iterable[tuple[Cell, Cell]] = ()) -> None:
        self._rows = rows
        self._merged = [(first, last) for first, last in merged if first[0] < len(rows) and first[1] < len(rows[0])]
        self.widths = np.fromiter(map(len, rows), np.int64, len(rows))
        self.doubtful_texts: set[str] = set()
        self.regrouped: set[str] = set()
        """The columns whose numbers look as if Excel had taken their points for thousands marks."""

        # A merged cell holds for each of its rows, though only the first stores it.
        for (top, left), (bottom, _) in self._merged:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]

    def rows(self, start: int, stop: int) -> Iterator[Row]:
        return (list(map(text_of, row)) for row in self._rows[start:stop])

    def columns(self, start: int, stop: int, places: dict[str, int]) -> pl.DataFrame:
        columns = {}
        for name, place in places.items():
            cells = self._cells(start, stop, place)
            columns[name] = column_of(cells)
            self.doubtful_texts |= doubtful_texts(cells)
            if _is_regrouped(cells):
                self.regrouped.add(name)
        return pl.DataFrame(columns)

    def _cells(self, start: int, stop: int, place: int) -> list[Any]:
        """Among the data, a merged cell holds for each of its columns too. In a header it names only the first."""
        cells = [row[place] if place < len(row) else None for row in self._rows[start:stop]]
        for (top, left), (bottom, right) in self._merged:
            if left < place <= right:
                for index in range(max(top, start), min(bottom + 1, stop)):
                    cells[index - start] = self._rows[top][left]
        return cells

    def is_quoted_as_in_r(self, header_index: int) -> bool:
        return False


def read(file: str, data: bytes, wanted: Wanted) -> Part:
    try:
        sheet, has_gaps = _sheet(file, data, wanted)
    except Refusal:
        raise
    except (CalamineError, OverflowError, ParseError, LookupError, StopIteration, *archives.ZIP_FAULTS) as error:
        if str(error).startswith("Cell limit exceeded"):  # the library's own, for the formats that are not surveyed
            limits.enforce(limits.SHEET_CELLS + 1, limits.SHEET_CELLS, CELLS, file)
        remedy = "Save it again, with no password."
        raise Unreadable(file, "the workbook is damaged, half written or locked.", remedy) from None
    part = from_grid(file, sheet, wanted)
    part.doubtful_texts = sheet.doubtful_texts
    if has_gaps:
        _mind_formulas(part, wanted)
    for name in sorted(sheet.regrouped & wanted.numeric):
        complaint = (
            f"column {quoted(wanted.spelling(name))} has decimals as text beside whole numbers in the thousands, as"
            " when Excel has regrouped the digits of a CSV file."
        )
        remedy = "Send the file as it was before Excel opened it. If the values are right, store them all as numbers."
        raise Unreadable(file, complaint, remedy)
    return part


def _sheet(file: str, data: bytes, wanted: Wanted) -> tuple[_Sheet, bool]:
    """Give the cells of the sheet that has the data, and whether any is a formula with no result."""
    archive = None if data.startswith(OLD_EXCEL) else archives.of_one_table(file, data)
    has_formulas = archive is not None and workbook_xml.survey(file, archive)
    is_opendocument = archive is not None and "content.xml" in archive.namelist()

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {}
    for name in _sheet_names(file, book, wanted):
        sheets[name] = book.get_sheet_by_name(name, load_merged_cells=not is_opendocument)
        limits.enforce(sum(map(_size, sheets.values())), limits.SHEET_CELLS, CELLS, file)
    sheet = _data_sheet(file, sheets, wanted)
    rows = sheet.to_python(skip_empty_area=False, empty_as_none=True)

    gaps = workbook_xml.formulas_without_results(archive, sheet.name) if archive and has_formulas else []
    for row, column in gaps:
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = _NO_RESULT
    return _Sheet(rows, _merged(sheet, archive if is_opendocument else None)), bool(gaps)


def _size(sheet: CalamineSheet) -> int:
    return (sheet.end[0] + 1) * (sheet.end[1] + 1) if sheet.end else 0


def _sheet_names(file: str, book: CalamineWorkbook, wanted: Wanted) -> list[str]:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    stated = wanted.settings.sheet
    if not stated:
        return names
    if matching := [name for name in names if fold(name) == fold(stated)]:
        return matching
    complaint = f"it has no sheet {quoted(stated)}.{suggest(stated, names)}"
    raise NoTable(file, complaint, "Correct `sheet` under [data].", f"having no sheet {quoted(stated)}")


def _data_sheet(file: str, sheets: dict[str, CalamineSheet], wanted: Wanted) -> CalamineSheet:
    if not sheets:
        raise NoTable(file, "it has no sheet of cells.", "Send the workbook that holds the data.", "empty")
    scores = {}
    for name, sheet in sheets.items():
        head = _Sheet(sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN))
        scores[name] = find_header(head.rows(0, HEADER_WITHIN), wanted).score
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]] and wanted.uses:
        complaint = f"the sheets {quoted(best[0])} and {quoted(best[1])} both have the protocol's columns."
        raise Unreadable(file, complaint, "Name the right one as `sheet` under [data].")
    return sheets[best[0]]


def _merged(sheet: CalamineSheet, opendocument: zipfile.ZipFile | None) -> Iterable[tuple[Cell, Cell]]:
    return workbook_xml.merged_in_opendocument(opendocument, sheet.name) if opendocument else sheet.merged_cell_ranges


def _is_regrouped(cells: list[Any]) -> bool:
    """An Excel that expects decimal commas leaves 0.52 as text, and makes 1234 of 1.234."""
    if not {str, float} <= set(map(type, cells)):
        return False
    numbers = [cell for cell in cells if isinstance(cell, float)]
    has_points = any(_WITH_A_POINT.fullmatch(cell) for cell in cells if isinstance(cell, str))
    return has_points and all(map(float.is_integer, numbers)) and max(map(abs, numbers)) >= 1000


def _mind_formulas(part: Part, wanted: Wanted) -> None:
    """Refuse formulas with no result in the columns in use, where they would pass for missing values."""
    summing = {*part.totals, *totals.by_id(part, wanted)[0]}
    for name, cells in part.columns.items():
        gaps = [row for row in (cells == _NO_RESULT).arg_true() if row not in summing]
        part.columns[name] = cells.replace(_NO_RESULT, "")
        if gaps and wanted.uses:
            complaint = f"column {quoted(wanted.spelling(name))} holds formulas whose results were not stored."
            remedy = "Open the workbook in Excel or LibreOffice, have it calculated, and save it."
            raise Unreadable(part.file, complaint, remedy, part.rows[gaps[0]])
