"""The first files and rows of some uploads, with all their columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.errors import Refusal
from monitor.intake.problems import Unreadable, printable
from monitor.intake.read import formats
from monitor.intake.read.parts import Part
from monitor.intake.read.wanted import Wanted
from monitor.intake.row_patterns import Column, first_rows
from monitor.intake.uploads import Upload, is_data_file
from monitor.notation.values import fold
from monitor.protocol.columns import FILE
from monitor.protocol.data import Data

_MOST_FILES = 30
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Sample:
    columns: list[Column]
    file: Column
    """Which file each row is from."""
    is_whole: bool
    """Whether it has every row of its files."""


def sample_of(uploads: Sequence[Upload]) -> Sample:
    tables = _tables(uploads)
    spellings = {fold(name): printable(name.strip()) for table in tables for name in table.header if name.strip()}
    cells = first_rows(tables, most=_MOST_CELLS // len(spellings))
    file = Column(FILE, cells.pop(FILE))
    columns = [Column(spellings.get(name, name), column) for name, column in cells.items()]
    return Sample(columns, file, is_whole=len(file.cells) == sum(len(table.rows) for table in tables))


def _tables(uploads: Sequence[Upload]) -> list[Part]:
    tables: list[Part] = []
    for upload in formats.unpack(uploads):
        if upload.swept_up and not is_data_file(upload.name):
            continue
        try:
            table = formats.read_table(upload, Wanted(Data()))
        except Unreadable as refusal:
            if upload.swept_up:
                continue
            raise Refusal(str(refusal.problems[0])) from None
        if table.rows and table.columns:
            tables.append(table)
        if len(tables) == _MOST_FILES:
            break
    if not tables:
        raise Refusal("No table was found: there should be a row of column names, with data under it.")
    return tables
