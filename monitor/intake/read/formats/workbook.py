"""Excel and OpenDocument workbooks."""

import io
import lzma
import re
import zipfile
import zlib

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from monitor.errors import Refusal, suggest
from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.grids import HEADER_WITHIN, Table, Wanted, find_header, from_grid, text_of
from monitor.notation.values import fold

ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_CELLS = "cells, empty ones included"
_TELLTALES = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def recognises(data: bytes) -> bool:
    if not data.startswith(b"PK"):
        return data.startswith(_OLD_EXCEL)
    try:
        return not _TELLTALES.isdisjoint(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except ZIP_FAULTS:
        return False


def read(file: str, data: bytes, wanted: Wanted) -> Table:
    try:
        if data.startswith(b"PK"):
            _check_size(file, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if stated := wanted.settings.sheet:
            hint = suggest(stated, names)
            if not (names := [name for name in names if fold(name) == fold(stated)]):
                raise Unreadable(file, f"it has no sheet {quoted(stated)}.{hint}", "Correct `sheet` under [data].")
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        limits.enforce(sum(sheet.height * sheet.width for sheet in sheets.values()), limits.CELLS, _CELLS, file)
        rows = _data_sheet(file, sheets, wanted).to_python(skip_empty_area=False)
    except Refusal:
        raise
    except (CalamineError, OverflowError, *ZIP_FAULTS) as error:
        if str(error).startswith("Cell limit exceeded"):  # the library's own, for the formats that we do not scan
            limits.enforce(limits.CELLS + 1, limits.CELLS, _CELLS, file)
        remedy = "Save it again, with no password."
        raise Unreadable(file, "the workbook is damaged, half written or locked.", remedy) from None
    return from_grid(file, (list(map(text_of, row)) for row in rows), wanted)


def _data_sheet(file: str, sheets: dict[str, CalamineSheet], wanted: Wanted) -> CalamineSheet:
    heads = {name: sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN) for name, sheet in sheets.items()}
    scores = {name: find_header(head, wanted)[0] for name, head in heads.items()}
    if not (best := [name for name, score in scores.items() if score == max(scores.values())]):
        raise Unreadable(file, "it has no sheet of cells.", "Send the workbook that holds the data.")
    if len(best) > 1 and scores[best[0]] and wanted.columns:
        complaint = f"the sheets {quoted(best[0])} and {quoted(best[1])} both have the protocol's columns."
        raise Unreadable(file, complaint, "Name the right one as `sheet` under [data].")
    return sheets[best[0]]


def _check_size(file: str, data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far from the rest can ask for terabytes."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.enforce(sum(m.file_size for m in archive.infolist()), limits.UNPACKED_BYTES, "bytes once unpacked", file)
        cells = 0
        for member in archive.infolist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                continue
            height = width = 0
            with archive.open(member) as sheet:
                carried = b""
                while block := sheet.read(1 << 22):
                    found = re.findall(rb'r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,200}>', carried + block)
                    height = max([height, *map(int, {row for _, row in found})])
                    width = max([width, *map(_column_number, {letters for letters, _ in found})])
                    carried = block[-250:]
            limits.enforce(cells := cells + height * width, limits.CELLS, _CELLS, file)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
