"""SPSS and Stata files."""

import codecs
import os
import pickle
import re
import subprocess
import sys
from typing import Any

import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read.formats import value_labels
from monitor.intake.read.parts import Part, limit_rows, places_of
from monitor.intake.read.typed_cells import column_of_numbers, text_of
from monitor.intake.read.wanted import Wanted

_SECONDS = 300  # many times what the largest file takes
# This runs in a process of its own: one wrong byte can crash the library, which would take the server with it.
# It loads every column that could be a wanted one, and one row more than the limits allow. Each column is pickled by
# itself, so that here only one at a time takes the room of Python's objects.
_READER = """
import io, pickle, sys, pyreadstat
function, data, encoding, names, most_rows, most_cells = pickle.load(sys.stdin.buffer)
def read(**options):
    return getattr(pyreadstat, function)(io.BytesIO(data), output_format="dict", encoding=encoding, **options)
about = read(metadataonly=True)[1]
used = [name for name in about.column_names if names is None or name.lower() in names or not name.isascii()]
most_rows = min(most_rows, most_cells // max(len(used), 1))
cells = read(usecols=used, row_limit=most_rows + 1)[0] if used and (about.number_rows or 0) <= most_rows else {}
count = max(map(len, cells.values()), default=about.number_rows or 0)
pickles = {name: pickle.dumps(cells.pop(name)) for name in list(cells)}
pickle.dump((about, count, len(used), pickles), sys.stdout.buffer)
"""


def is_spss(data: bytes) -> bool:
    return data.startswith((b"$FL2", b"$FL3"))


def is_stata(data: bytes) -> bool:
    # Before Stata 13, a file began with its format's number, its byte order, then the bytes 1 and 0.
    old = len(data) > 4 and 104 <= data[0] <= 115 and data[1:4] in (b"\x01\x01\x00", b"\x02\x01\x00")
    return old or data.startswith(b"<stata_dta>")


def read(file: str, data: bytes, wanted: Wanted) -> Part:
    about, count, width, pickles = _load(file, data, wanted)
    limit_rows(file, count, width)
    part = Part(file, about.column_names, {}, range(1, count + 1))
    for name, place in places_of(file, part.header, wanted).items():
        column = part.header[place]
        part.add_column(name, pickle.loads(pickles.pop(column)))
        if about.readstat_variable_types[column] == "float":
            part.columns[name] = _in_single_precision(part.columns[name])
        labels = {text_of(code): label for code, label in about.variable_value_labels.get(column, {}).items()}
        value_labels.apply(part, name, labels, wanted)
    return part


def _in_single_precision(texts: pl.Series) -> pl.Series:
    """Stata's default type has single precision: 0.7 must not arrive as 0.699999988. It may hold dates too."""
    numbers = texts.cast(pl.Float32, strict=False)
    return column_of_numbers(numbers).zip_with(numbers.is_not_null(), texts)


def _load(file: str, data: bytes, wanted: Wanted) -> Any:
    function = "read_sav" if is_spss(data) else "read_dta"
    names = wanted.names_in_files if wanted.uses else None
    encoding = wanted.settings.encoding
    request = (function, data, encoding and _as_iconv_spells(encoding), names, limits.ROWS, limits.CELLS)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _READER],
            input=pickle.dumps(request),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            check=True,
            timeout=_SECONDS,
        )
    except subprocess.SubprocessError as error:
        said = getattr(error, "stderr", None) or b""
        if re.search(rb"encoding|character set|UnicodeDecodeError", said.strip().rpartition(b"\n")[2]):
            complaint = f"its text is not {encoding}." if encoding else "its text is not in the encoding that it names."
            remedy = 'Name the right `encoding` under [data], such as "cp1252".'
            raise Unreadable(file, complaint, remedy) from None
        raise Unreadable(file, "the file is damaged or half written.", "Save it again.") from None
    return pickle.loads(done.stdout)


def _as_iconv_spells(encoding: str) -> str:
    """The library passes the name to iconv, which does not know all of Python's spellings."""
    name = codecs.lookup(encoding).name
    different = {"mac-roman": "MACINTOSH", "utf-8-sig": "UTF-8", "shift_jis": "SHIFT_JIS"}
    return different.get(name) or name.replace("iso8859", "iso-8859").replace("_", "-").upper()
