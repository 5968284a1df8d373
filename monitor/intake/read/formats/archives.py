"""Zips, opened one member at a time."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from monitor.errors import Refusal
from monitor.intake import limits
from monitor.intake.problems import Unreadable, printable, quoted
from monitor.intake.uploads import SNIFFED_BYTES, Upload, is_data_file, is_worth_reading, natural_order

ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# Workbooks and the files of JASP and jamovi are zips too, but each is one table.
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
JASP_MEMBER = "internal.sqlite"
JAMOVI_MEMBER = "xdata.json"


@dataclass(frozen=True)
class Member(Upload):
    """A file from a zip."""

    read_again: Callable[[], bytes] = bytes


def names_in(data: bytes) -> set[str]:
    """List the members of a zip. Anything else has none."""
    if not data.startswith(_ZIP):
        return set()
    try:
        return set(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except ZIP_FAULTS:
        return set()


@contextmanager
def opened(file: str, data: bytes, *faults: type[Exception]) -> Iterator[zipfile.ZipFile]:
    """Open the zip that a statistics program saved. While it is read, `faults` too mean that it is not as expected."""
    expected: tuple[type[Exception], ...] = (*ZIP_FAULTS, LookupError, TypeError, AttributeError, *faults)
    try:
        yield of_one_table(file, data)
    except Refusal:
        raise
    except expected:
        remedy = "Save it again, or export its data as CSV."
        raise Unreadable(file, "the file is damaged, or is of a version that cannot be read.", remedy) from None


def of_one_table(file: str, data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.enforce(unpacked, limits.UNPACKED_BYTES, "bytes once unpacked", file)
    return archive


def unpack(uploads: Sequence[Upload]) -> Iterator[Upload]:
    """Give each file in turn, and in place of a zip its members."""
    limits.enforce(sum(len(upload.data) for upload in uploads), limits.BYTES, "bytes")
    limits.enforce(len(uploads), limits.FILES, "files")
    unpacker = _Unpacker(len(uploads))
    for upload in uploads:
        yield from unpacker.files_of(upload, depth=1)


class _Unpacker:
    def __init__(self, files: int) -> None:
        self._files = files
        self._bytes = 0

    def files_of(self, upload: Upload, depth: int) -> Iterator[Upload]:
        if not _holds_files(upload):
            yield upload
            return
        limits.enforce(depth, limits.ZIP_DEPTH, "zips inside one another", upload.name)
        try:
            for member in self._members(upload, prefix="" if depth == 1 else f"{upload.name}/"):
                yield from self.files_of(member, depth + 1)
        except Refusal:
            raise
        except ZIP_FAULTS:
            complaint = "the zip is damaged, half written or locked."
            raise Unreadable(upload.name, complaint, "Make it again, with no password.") from None

    def _members(self, upload: Upload, prefix: str) -> Iterator[Member]:
        archive = zipfile.ZipFile(io.BytesIO(upload.data))
        members = _by_path(upload.name, archive)
        self._files += len(members)
        limits.enforce(self._files, limits.FILES, "files")

        # zipfile gives no more than a member's declared size, so that size can be trusted.
        sizes = {
            path: member.file_size
            for path, member in members.items()
            if is_worth_reading(path, partial(_read, archive, member, SNIFFED_BYTES))
        }
        self._bytes += sum(sizes.values())
        limits.enforce(self._bytes, limits.UNPACKED_BYTES, "bytes once unpacked")
        limits.enforce(max(sizes.values(), default=0), limits.BYTES, "bytes in one file", upload.name)

        for path in sorted(members, key=natural_order):
            read = partial(_read, archive, members[path], sizes[path]) if path in sizes else bytes
            yield Member(prefix + path, read(), swept_up=True, read_again=read)


def _holds_files(upload: Upload) -> bool:
    """Whether it is a zip of files, and not one table, or a document such as a .docx."""
    if not upload.data.startswith(_ZIP) or not is_data_file(upload.name):
        return False
    return names_in(upload.data).isdisjoint({*WORKBOOK_MEMBERS, JASP_MEMBER, JAMOVI_MEMBER})


def _by_path(file: str, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members: dict[str, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        path = member.filename.replace("\\", "/")
        if not path.endswith("/") and members.setdefault(path, member).CRC != member.CRC:
            complaint = f"it holds two different files called {quoted(printable(path))}."
            raise Unreadable(file, complaint, "Give each a name of its own, or keep only one.")
    return members


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, size: int) -> bytes:
    with archive.open(member) as file:
        return file.read(size)
