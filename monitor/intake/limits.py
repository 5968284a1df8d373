"""Limits on one batch, each far above real use."""

from monitor.errors import TooLarge

BYTES = 250_000_000
UNPACKED_BYTES = 1_000_000_000
FILES = 20_000
ROWS = 3_000_000
COLUMNS = 20_000
CELLS = 50_000_000  # in the columns in use
BYTES_IN_USE = 400_000_000  # of the text in those cells
SHEET_CELLS = 12_000_000  # of a workbook, which is loaded whole
JSON_VALUES = 15_000_000  # in one file
LINE_CHARACTERS = 20_000_000
CELL_CHARACTERS = 1_000  # in the columns in use
ID_CHARACTERS = 300
JSON_DEPTH = 30
ZIP_DEPTH = 2


def enforce(amount: int, limit: int, what: str, where: str = "The batch") -> None:
    if amount > limit:
        raise TooLarge(f"{where} has more than the limit of {limit:,} {what}.")
