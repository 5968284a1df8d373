"""Limits on one batch, each far above real use."""

from monitor.errors import TooLarge

BYTES = 250_000_000
UNPACKED_BYTES = 1_000_000_000
FILES = 20_000
ROWS = 3_000_000
COLUMNS = 20_000
CELLS = 50_000_000  # of the columns in use, or of a sheet, which is loaded whole
LINE_CHARACTERS = 20_000_000
CELL_CHARACTERS = 1_000  # in the columns in use
ID_CHARACTERS = 300
JSON_DEPTH = 30
ZIP_DEPTH = 2


def enforce(amount: int, limit: int, what: str, where: str = "The batch") -> None:
    if amount > limit:
        raise TooLarge(f"{where} has more than the limit of {limit:,} {what}.")
