"""SPSS and Stata files, whose codes may carry value labels."""

import os
import pickle
import subprocess
import sys
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.grids import Table, Wanted, from_columns, places_of, text_of
from monitor.notation.values import Value, value_of
from monitor.protocol.columns import Columns

_SECONDS = 300  # many times what the largest file takes
_READER = """
import io, pickle, sys, pyreadstat
function, data, options = pickle.load(sys.stdin.buffer)
pickle.dump(getattr(pyreadstat, function)(io.BytesIO(data), output_format="dict", **options), sys.stdout.buffer)
"""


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
    def load(**options: Any) -> Any:
        # In a process of its own: one wrong byte can crash the library, which would take the server with it.
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-c", _READER],
                input=pickle.dumps((function, data, options)),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                capture_output=True,
                check=True,
                timeout=_SECONDS,
            )
        except subprocess.SubprocessError:
            raise Unreadable(file, "the file is damaged or half written.", "Save it again.") from None
        return pickle.loads(done.stdout)

    about = load(metadataonly=True)[1]
    limits.enforce(len(header := about.column_names), limits.COLUMNS, "columns", file)
    used = {name: header[i] for name, i in places_of(file, header, wanted).items()}
    limits.enforce(about.number_rows or 0, min(limits.ROWS, limits.CELLS // (len(used) or 1)), "rows", file)
    cells = load(usecols=list(used.values()), row_limit=limits.ROWS + 1)[0] if used else {}

    table = from_columns(file, cells.items(), wanted)
    table.header, missing = header, set(map(value_of, wanted.settings.missing))
    for name, column in used.items():
        if about.readstat_variable_types[column] == "float":
            # Stata's default type has single precision: 0.7 must not arrive as 0.699999988.
            import numpy as np

            table.columns[name] = [cell and text_of(np.float32(cell)) for cell in table.columns[name]]
        labels = {text_of(code): label for code, label in about.variable_value_labels.get(column, {}).items()}
        swaps = _labels_to_use(labels, name, wanted.uses) if wanted.uses else {}
        if swaps is None:
            complaint = f"in column {quoted(column)}, the protocol could mean a value by its code or by its label."
            raise Unreadable(file, complaint, "Use only labels for that column, or save it without its value labels.")
        swaps |= {code: label for code, label in labels.items() if value_of(label) in missing}
        table.columns[name] = [swaps.get(cell, cell) for cell in table.columns[name]]
    return table


def _labels_to_use(labels: dict[str, str], name: str, uses: Columns) -> dict[str, str] | None:
    """A value is read as its label if the protocol names that, and else as its code. None if that is in doubt."""
    recoded = uses.recodes.get(name, {}).keys()
    named = uses.labels.get(name, set()) | recoded
    by_code = {code for code in labels if value_of(code) in named}
    differing = {code: label for code, label in labels.items() if value_of(label) != value_of(code)}
    by_label = {code: label for code, label in differing.items() if value_of(label) in named}
    # A label such as 0 or True can be another value's code. The protocol speaks of whichever it names more of.
    if numeric := [label for label in by_label.values() if not isinstance(value_of(label), str)]:
        spoken = sum(value_of(label) in named for label in labels.values()) + 0.5 * (not _is_number(numeric[0]))
        return None if spoken == len(by_code) else differing if spoken > len(by_code) else {}
    if name in uses.implied:
        # 1 is the default success, so 1 = "No" beside 2 = "Yes" must be read by its label.
        crossed = {code for code, label in differing.items() if _meaning(label) not in (None, value_of(code))}
        taken = {_meaning(labels[code]) for code in crossed}
        misleading = crossed | {code for code in differing if value_of(code) in taken}
        by_label |= {code: labels[code] for code in misleading if value_of(code) not in recoded}
    return by_label if by_code.isdisjoint(by_label) else None


def _meaning(label: str) -> Value | None:
    """The code that a label could be mistaken for."""
    value = value_of(label)
    return {"yes": 1.0, "no": 0.0}.get(value) if isinstance(value, str) else value


def _is_number(text: str) -> bool:
    return isinstance(value_of(text), float)
