"""Bytes as UTF-8, and what kind of text they are."""

import codecs
import re

from charset_normalizer import from_bytes

from monitor.intake.problems import Unreadable
from monitor.intake.read.parts import Leftover, NoTable

_BLOCK = 1 << 20  # bytes
_BLANK = re.compile(rb"\s*+")
_DOCUMENT = re.compile(rb"%PDF|\{\\rtf|\s{0,200}<(!doctype|html|\?xml)", re.IGNORECASE)


def as_utf8(file: str, data: bytes, encoding: str | None) -> bytes:
    """Give a text file as UTF-8, which may begin with a byte-order mark. Refuses what is no text, or is empty."""
    data = _in_stated_encoding(file, data, encoding) if encoding else _in_usual_encoding(file, data)
    start = start_of_text(data)
    if data.count(b"\0", 0, _BLOCK) * 100 > min(len(data), _BLOCK) or _DOCUMENT.match(data, start):
        raise not_a_table(file)
    if _BLANK.fullmatch(data, start):
        raise Leftover(file, "it is empty.", "Send it again once it has been written.", "empty")
    if data.startswith(b"*** Header Start ***", start):
        remedy = "Merge the .edat files with E-Merge, and export the result from E-DataAid as text for Excel."
        raise NoTable(file, "it is an E-Prime log, and not a table.", remedy, "an E-Prime log")
    return data


def start_of_text(data: bytes) -> int:
    """Give the place after any byte-order mark. To cut it off would copy the whole file."""
    return len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0


def not_a_table(file: str) -> NoTable:
    remedy = (
        "Send CSV, Excel, JSON, SPSS, Stata, JASP, jamovi or Parquet. If it is text, name its `encoding` under [data]."
    )
    return NoTable(file, "this is not a table.", remedy, "not a table")


def _in_stated_encoding(file: str, data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise Unreadable(file, f"it is not {encoding} text.", "Correct `encoding` under [data].") from None


def _in_usual_encoding(file: str, data: bytes) -> bytes:
    # UTF-8 is not left to the library, which can take its "€5" for Windows text.
    if data.isascii() or _is_utf8(data):
        return data
    fits = from_bytes(data, cp_isolation=["utf_16", "cp1252"], threshold=100, preemptive_behaviour=False)
    if b"\0" not in data:
        _refuse_spoilt_utf8(file, data)
    if not fits and b"\0" in data:
        raise not_a_table(file)
    if not fits:
        raise Unreadable(file, "it is not UTF-8, UTF-16 or Windows-1252 text.", "Name its `encoding` under [data].")
    return str(min(fits, key=lambda fit: fit.encoding != "utf_16")).encode()


def _is_utf8(data: bytes) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), _BLOCK):
            decoder.decode(memoryview(data)[start : start + _BLOCK], final=start + _BLOCK >= len(data))
    except UnicodeDecodeError:
        return False
    return True


def _refuse_spoilt_utf8(file: str, data: bytes) -> None:
    """One bad byte makes a file pass for Windows text, and "Zoë" would come in again under another spelling."""
    text = data.decode(errors="replace")
    spoilt = text.count("\ufffd")
    accented = len(text) - len(text.encode("ascii", "ignore"))
    if accented >= 2 * spoilt:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        complaint = f"line {line:,} ends in the middle of a character, or is not UTF-8 like the rest."
        remedy = "Mend that line, send the file again when it is whole, or name its `encoding` under [data]."
        raise Unreadable(file, complaint, remedy)
