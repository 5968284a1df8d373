"""Read files as far as their tables, and make the files to read."""

import io
import zipfile

import openpyxl

from monitor.intake.read.batch_data import BatchData
from monitor.intake.read.sources import read_sources
from monitor.intake.uploads import Upload
from monitor.protocol import read_protocol
from tests.support import protocol


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def sources_of(files, settings=None, **hypothesis):
    """`files` is one file's content, or several by name. Unless told otherwise, the protocol reads `id` and `x`."""
    named = files if isinstance(files, dict) else {"export.csv": files}
    uploads = [Upload(name, as_bytes(content)) for name, content in named.items()]
    sources = read_sources(read_protocol(protocol(settings, **hypothesis)), BatchData(uploads))
    sources.require_columns((), more_to_come=False)
    sources.problems.refuse_if_any()
    return sources


def columns_of(files, settings=None, **hypothesis):
    [table] = sources_of(files, settings, **hypothesis).tables
    assert not table.doubts
    return {name: cells.to_list() for name, cells in table.columns.items()}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def edited(data, member, old, new):
    """Give a zip in which one member has had some bytes replaced."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    return zipped(members | {member: members[member].replace(old, new)})
