"""A file to its wanted columns. The first bytes tell the format, since lab tools are careless with suffixes."""

from collections.abc import Callable

from monitor.intake.read.formats import (
    archives,
    delimited,
    jamovi,
    jasp,
    json_rows,
    parquet,
    spss_stata,
    text,
    workbook,
)
from monitor.intake.read.formats.archives import unpack
from monitor.intake.read.parts import NoTable, Part
from monitor.intake.read.wanted import Wanted
from monitor.intake.uploads import Upload, suffix_of

__all__ = ["read_start", "read_table", "unpack"]

_START = 1 << 18  # bytes
_FROM_R = "it is a file of R's own.", "Save the data frame with write.csv(data, 'data.csv', row.names = FALSE)."
_FROM_E_PRIME = "it is a file of E-Prime's own.", "Export it from E-DataAid as text for Excel."
_FOR_ONE_PROGRAM = {
    **dict.fromkeys((".rds", ".rdata", ".rda"), _FROM_R),
    **dict.fromkeys((".edat", ".edat2", ".edat3", ".emrg2", ".emrg3"), _FROM_E_PRIME),
    ".psydat": ("it is a file of PsychoPy's own.", "Send the .csv file that has the same name."),
}


def read_table(upload: Upload, wanted: Wanted) -> Part:
    if advice := _FOR_ONE_PROGRAM.get(suffix_of(upload.name)):
        raise NoTable(upload.name, *advice, "not a table")
    if read := _binary_reader(upload.data):
        return read(upload.name, upload.data, wanted)
    data = text.as_utf8(upload.name, upload.data, wanted.settings.encoding)
    if json_rows.recognises(data):
        return json_rows.read(upload.name, data, wanted, may_break_off=upload.swept_up)
    return delimited.read(upload.name, data, wanted, may_break_off=upload.swept_up)


def read_start(upload: Upload, wanted: Wanted) -> Part:
    """Read a file's first rows, for a sample. Only text can be cut short, so other formats are read whole."""
    if _binary_reader(upload.data):
        return read_table(upload, wanted)
    data = text.as_utf8(upload.name, upload.data, wanted.settings.encoding)
    start = data[:_START].decode(errors="ignore").encode()  # the cut may fall within a character
    read = json_rows.read if json_rows.recognises(start) else delimited.read
    return read(upload.name, start, wanted, may_break_off=True)


def _binary_reader(data: bytes) -> Callable[[str, bytes, Wanted], Part] | None:
    members = archives.names_in(data)
    if members & archives.WORKBOOK_MEMBERS or data.startswith(workbook.OLD_EXCEL):
        return workbook.read
    if archives.JASP_MEMBER in members:
        return jasp.read
    if archives.JAMOVI_MEMBER in members:
        return jamovi.read
    if spss_stata.is_spss(data) or spss_stata.is_stata(data):
        return spss_stata.read
    if parquet.recognises(data):
        return parquet.read
    return None
