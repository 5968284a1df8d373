"""What the library that reads workbooks does not tell, taken from their XML."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from monitor.intake import limits

Cell = tuple[int, int]
"""A row and a column, which count from 0."""

CELLS = "cells, empty ones included"
_BLOCK = 1 << 22  # bytes
_ROW = re.compile(rb'<row [^>]{0,200}?r="(\d{1,9})"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,9})"([^>]{0,200})>\s*<f(?:[^>]{0,200}/>|[^>]{0,200}>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?'
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def survey(file: str, archive: zipfile.ZipFile) -> bool:
    """Refuse sheets that are too large, and say whether any has formulas.

    A sheet is loaded as a full rectangle, so one stray cell far from the rest can ask for gigabytes.
    """
    cells = 0
    has_formulas = False
    for name in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/.+\.xml", name):
            continue
        height = 0
        width = 1
        written = 0
        for block in _blocks(archive, name):
            height = max([height, *map(int, _ROW.findall(block))])
            width = max([width, *(_column(letters) + 1 for letters in set(_FAR_COLUMN.findall(block)))])
            written += block.count(b"</c>")
            has_formulas |= b"</f>" in block
            limits.enforce(cells + max(height * width, written), limits.SHEET_CELLS, CELLS, file)
        cells += max(height * width, written)
    return has_formulas


def formulas_without_results(archive: zipfile.ZipFile, sheet: str) -> list[Cell]:
    """List the formulas that no spreadsheet program has worked out, as in a workbook that a script wrote."""
    book = archive.read("xl/workbook.xml")
    results: dict[Cell, bytes] = {}
    for block in _blocks(archive, _path_of(archive, book, sheet)):
        for letters, row, attributes, result in _FORMULA.findall(block):
            if result or b't="str"' not in attributes:  # the result may be empty text
                results[int(row) - 1, _column(letters)] = result
    # XlsxWriter stores 0 for every result, and asks Excel to work them out on opening.
    if b'fullCalcOnLoad="1"' in book and set(results.values()) <= {b"0", b""}:
        return list(results)
    return [cell for cell, result in results.items() if not result]


def merged_in_opendocument(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[Cell, Cell]]:
    """Give the first and last cell of each merged range."""
    if not any(re.search(rb's-spanned="(?!1")', block) for block in _blocks(archive, "content.xml")):
        return
    row = 0
    is_in_sheet = False
    with archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                is_in_sheet = element.get(f"{_TABLE}name") == sheet
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                if is_in_sheet:
                    yield from _merged_from(element, row)
                    row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                element.clear()


def _merged_from(cells: ElementTree.Element, row: int) -> Iterator[tuple[Cell, Cell]]:
    column = 0
    for cell in cells:
        height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
        width = int(cell.get(f"{_TABLE}number-columns-spanned", 1))
        if height * width > 1:
            yield (row, column), (row + height - 1, column + width - 1)
        column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))


def _path_of(archive: zipfile.ZipFile, book: bytes, sheet: str) -> str:
    entry = next(entry for entry in ElementTree.fromstring(book).iterfind(".//{*}sheet") if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
    return posixpath.join("/xl", target).lstrip("/")


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Give a member's bytes in blocks that end where a row does, if they hold the end of one."""
    rest = b""
    with archive.open(name) as member:
        while more := member.read(_BLOCK):
            block, end, after = (rest + more).rpartition(b"</row>")
            yield block + end if end else after
            rest = after if end else after[-100:]
    yield rest


def _column(letters: bytes) -> int:
    """Give the index of a column such as AB."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
