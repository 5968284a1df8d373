"""SPSS and Stata files, whose codes may carry value labels."""

import io
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.tables import Table, Wanted, from_columns, places_of, text_of
from monitor.protocol.values import value_of


def is_spss(data: bytes) -> bool:
    return data.startswith((b"$FL2", b"$FL3"))


def is_stata(data: bytes) -> bool:
    # Before Stata 13, a file began with its format's number, its byte order, then the bytes 1 and 0.
    old = len(data) > 4 and 104 <= data[0] <= 115 and data[1:4] in (b"\x01\x01\x00", b"\x02\x01\x00")
    return old or data.startswith(b"<stata_dta>")


def read_spss(file: str, data: bytes, wanted: Wanted) -> Table:
    return _read("read_sav", file, data, wanted)


def read_stata(file: str, data: bytes, wanted: Wanted) -> Table:
    return _read("read_dta", file, data, wanted)


def _read(function: str, file: str, data: bytes, wanted: Wanted) -> Table:
    import pyreadstat

    def load(**options: Any) -> Any:
        read = getattr(pyreadstat, function)
        return read(io.BytesIO(data), output_format="dict", encoding=wanted.settings.encoding, **options)

    try:
        about = load(metadataonly=True)[1]
        limits.enforce(len(header := about.column_names), limits.COLUMNS, "columns", file)
        used = {name: header[i] for name, i in places_of(file, header, wanted).items()}
        limits.enforce(about.number_rows or 0, min(limits.ROWS, limits.CELLS // (len(used) or 1)), "rows", file)
        cells = load(usecols=list(used.values()), row_limit=limits.ROWS + 1)[0] if used else {}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError):
        raise Unreadable(file, "the file is damaged or half written.", "Save it again.") from None

    table = from_columns(file, cells.items(), wanted)
    table.header = header
    for name, column in used.items():
        if about.readstat_variable_types[column] == "float":
            # Stata's default type has single precision: 0.7 must not arrive as 0.699999988.
            import numpy as np

            table.columns[name] = [cell and text_of(np.float32(cell)) for cell in table.columns[name]]
        # A code gives way to its label wherever the protocol speaks of the label.
        named, labels = wanted.labels.get(name, set()), about.variable_value_labels.get(column, {})
        swaps = {
            text_of(code): label
            for code, label in labels.items()
            if value_of(label) in named and value_of(code) not in named
        }
        table.columns[name] = [swaps.get(cell, cell) for cell in table.columns[name]]
    return table
