"""Excel and OpenDocument workbooks."""

import io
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
from monitor.intake.read.texts import column_of, doubtful_texts, text_of
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import fold

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_NO_RESULT = "\0formula"


class _Sheet:
    """A grid of cells that have types."""

    ends_mid_line = False

    def __init__(self, rows: list[list[Any]]) -> None:
        self._rows = rows
        self.widths = np.fromiter(map(len, rows), np.int64, len(rows))
        self.doubtful_texts: set[str] = set()

    def rows(self, start: int, stop: int) -> Iterator[Row]:
        return (list(map(text_of, row)) for row in self._rows[start:stop])

    def columns(self, start: int, stop: int, places: dict[str, int]) -> pl.DataFrame:
        rows = self._rows[start:stop]
        columns = {}
        for name, place in places.items():
            cells = [row[place] if place < len(row) else None for row in rows]
            columns[name] = column_of(cells)
            self.doubtful_texts |= doubtful_texts(cells)
        return pl.DataFrame(columns)

    def is_quoted_as_in_r(self, header_index: int) -> bool:
        return False


def read(file: str, data: bytes, wanted: Wanted) -> Part:
    try:
        rows, has_gaps = _rows(file, data, wanted)
    except Refusal:
        raise
    except (CalamineError, OverflowError, ParseError, LookupError, StopIteration, *archives.ZIP_FAULTS) as error:
        if str(error).startswith("Cell limit exceeded"):  # the library's own, for the formats that are not surveyed
            limits.enforce(limits.SHEET_CELLS + 1, limits.SHEET_CELLS, CELLS, file)
        remedy = "Save it again, with no password."
        raise Unreadable(file, "the workbook is damaged, half written or locked.", remedy) from None
    sheet = _Sheet(rows)
    part = from_grid(file, sheet, wanted)
    part.doubtful_texts = sheet.doubtful_texts
    if has_gaps:
        _mind_formulas(part, wanted)
    return part


def _rows(file: str, data: bytes, wanted: Wanted) -> tuple[list[list[Any]], bool]:
    """Give the cells of the sheet that has the data, and whether any is a formula with no result."""
    archive = None if data.startswith(OLD_EXCEL) else archives.opened(file, data)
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
    _fill_merged(rows, _merged(sheet, archive if is_opendocument else None))
    return rows, bool(gaps)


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


def _fill_merged(rows: list[list[Any]], ranges: Iterable[tuple[Cell, Cell]]) -> None:
    """A value that is merged down several rows holds for each of them, though only the first stores it."""
    for (top, column), (bottom, _) in ranges:
        if top < len(rows) and column < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]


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
