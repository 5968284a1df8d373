"""Uploads to tables. The first bytes tell the format, since lab tools are careless with suffixes."""

import io
import zipfile
from collections.abc import Iterator, Sequence

from charset_normalizer import from_bytes

from monitor.errors import Refusal
from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read.formats import delimited, json_rows, labelled, workbook
from monitor.intake.read.grids import Table, Wanted
from monitor.intake.uploads import Upload, is_data_file, natural_order

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_BINARY_READERS = (
    (workbook.recognises, workbook.read),
    (labelled.is_spss, labelled.read_spss),
    (labelled.is_stata, labelled.read_stata),
)


def read_table(upload: Upload, wanted: Wanted) -> Table:
    read = next((read for recognises, read in _BINARY_READERS if recognises(upload.data)), _read_text)
    table = read(upload.name, upload.data, wanted)
    table.data = upload.data
    return table


def unpack(uploads: Sequence[Upload]) -> Iterator[Upload]:
    """Each file, with zips opened one member at a time."""
    limits.enforce(sum(len(upload.data) for upload in uploads), limits.BYTES, "bytes")
    files, unpacked = len(uploads), 0

    def members(upload: Upload, depth: int) -> Iterator[Upload]:
        nonlocal files, unpacked
        if not upload.data.startswith(_ZIP) or workbook.recognises(upload.data):
            yield upload
            return
        limits.enforce(depth, limits.ZIP_DEPTH, "zips inside one another", upload.name)
        try:
            with zipfile.ZipFile(io.BytesIO(upload.data)) as archive:
                paths = {m.filename.replace("\\", "/"): m for m in archive.infolist() if not m.is_dir()}
                # zipfile gives no more than a member's declared size, so that size can be trusted.
                sizes = [member.file_size for path, member in paths.items() if is_data_file(path)]
                limits.enforce(files := files + len(paths), limits.FILES, "files")
                limits.enforce(unpacked := unpacked + sum(sizes), limits.UNPACKED_BYTES, "bytes once unpacked")
                limits.enforce(max(sizes, default=0), limits.BYTES, "bytes in one file", upload.name)
                for path in sorted(paths, key=natural_order):
                    with archive.open(paths[path]) as member:
                        data = member.read(paths[path].file_size) if is_data_file(path) else b""
                    name = path if depth == 1 else f"{upload.name}/{path}"
                    yield from members(Upload(name, data, swept_up=True), depth + 1)
        except Refusal:
            raise
        except workbook.ZIP_FAULTS:
            raise Unreadable(
                upload.name, "the zip is damaged, half written or locked.", "Make it again, with no password."
            ) from None

    limits.enforce(files, limits.FILES, "files")
    for upload in uploads:
        yield from members(upload, 1)


def _read_text(file: str, data: bytes, wanted: Wanted) -> Table:
    stated = wanted.settings.encoding
    try:
        if stated:
            text = data.decode(stated)
        else:
            # The first that fits, and not the library's best, which can take UTF-8's "€5" for Windows text.
            fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
            text = str(min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default="\0"))
    except UnicodeError:
        raise Unreadable(file, f"it is not {stated} text.", "Correct `encoding` under [data].") from None
    if not stated and (line := _line_that_spoils_utf8(data)):
        complaint = f"line {line:,} ends in the middle of a character, or is not UTF-8 like the rest."
        raise Unreadable(
            file,
            complaint,
            "Mend that line, send the file again when it is whole, or name its `encoding` under [data].",
        )
    text = text.removeprefix("\ufeff")
    if (
        text.count("\0") * 100 > len(text)
        or text.startswith(("%PDF", "{\\rtf"))
        or text[:200].lstrip().lower().startswith(("<!doctype", "<html", "<?xml"))
    ):
        remedy = "Send CSV, Excel, JSON, SPSS or Stata. If it is text, name its `encoding` under [data]."
        raise Unreadable(file, "this is not a table.", remedy)
    if not text or text.isspace():
        raise Unreadable(file, "it is empty.", "Send it again once it has been written.")
    return (json_rows.read if json_rows.recognises(text) else delimited.read)(file, text, wanted)


def _line_that_spoils_utf8(data: bytes) -> int | None:
    """One bad byte makes a file pass for Windows text, and "Zoë" would come in again under another spelling."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        text = data.decode(errors="replace")
        bad, accented = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
        if accented >= 2 * bad and b"\0" not in data:
            return data.count(b"\n", 0, error.start) + 1
    return None
