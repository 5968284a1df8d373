"""Files and columns as they are sent. This module stays light, since the client imports it too."""

import codecs
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from monitor.errors import Refusal
from monitor.intake import limits

UNNAMED = "the data"
SNIFFED_BYTES = 1024
_TABLES = {
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".iqdat", ".json", ".jsonl", ".ndjson", ".zip", ".jrzip", ""),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".sav", ".zsav", ".dta", ".jasp", ".omv", ".parquet"),
}
_NO_TABLES = {
    *(".log", ".psydat", ".psyexp", ".osexp", ".opensesame", ".edat", ".edat2", ".edat3", ".emrg2", ".emrg3"),
    *(".py", ".pyc", ".r", ".rmd", ".qmd", ".m", ".js", ".css", ".sps", ".do", ".ipynb", ".sh", ".bat", ".rproj"),
    *(".md", ".html", ".htm", ".xml", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".pptx", ".tex", ".spv"),
    *(".toml", ".yaml", ".yml", ".ini", ".cfg", ".db", ".gz", ".rds", ".rdata", ".mat", ".edf", ".bdf", ".eeg"),
    *(".png", ".jpg", ".jpeg", ".gif", ".bmp", ".svg", ".wav", ".mp3", ".ogg", ".mp4", ".webm", ".mov", ".avi"),
    # Copies and unfinished downloads, whose rows would count twice.
    *(".bak", ".old", ".orig", ".tmp", ".temp", ".swp", ".part", ".partial", ".crdownload", ".download", ".filepart"),
}


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes
    swept_up: bool = False
    """Found in a folder or zip, where a file that has none of the protocol's columns is passed over."""


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_data_file(path: str) -> bool:
    """False for logs, pictures, hidden files and Office's lock files, which lie beside data in lab folders."""
    parts = path.split("/")
    hidden = any(part.startswith((".", "~$", "__MACOSX")) and part != "." for part in parts) or path.endswith("~")
    # JATOS describes each run in metadata.json, under keys such as "id" that a protocol may use too.
    return not hidden and parts[-1] != "metadata.json" and suffix_of(path) not in _NO_TABLES


def has_suffix_of_table(path: str) -> bool:
    return suffix_of(path) in _TABLES


def is_worth_reading(path: str, first_bytes: Callable[[], bytes]) -> bool:
    """Whether a file in a folder may hold data. One with a lab's own suffix, such as .out, may if it is text."""
    if not is_data_file(path):
        return False
    if has_suffix_of_table(path):
        return True
    start = first_bytes()
    return b"\0" not in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def files_in(folder: Path) -> dict[str, Path]:
    """By path within the folder, in natural order: 2.csv before 10.csv."""
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: found[name] for name in sorted(found, key=natural_order)}


def natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def read_paths(paths: Iterable[str | os.PathLike[str]]) -> list[Upload]:
    given = [Path(path) for path in paths]
    namesakes = Counter(path.name for path in set(given))
    found: list[tuple[str, Path, bool]] = []
    try:
        for path in given:
            if path.is_dir():
                found += [(name, file, True) for name, file in files_in(path).items()]
            else:
                found.append((path.name if namesakes[path.name] == 1 else path.as_posix(), path, False))
        limits.enforce(len(found), limits.FILES, "files")
        wanted = {file for name, file, swept in found if not swept or is_worth_reading(name, partial(_start, file))}
        limits.enforce(sum(file.stat().st_size for file in wanted), limits.BYTES, "bytes")
        return [Upload(name, file.read_bytes() if file in wanted else b"", swept) for name, file, swept in found]
    except OSError as error:
        raise Refusal(f"Cannot read {error.filename}: {error.strerror}.") from None


def _start(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(SNIFFED_BYTES)


def listed(cells: Any) -> Any:
    """An array or a series as a list. In single precision, 0.7 must not become 0.699999988."""
    if str(getattr(cells, "dtype", "")).lower() == "float32":
        import numpy as np

        cells = np.asarray(cells, "float32").astype(str).astype(float)
    return cells.tolist() if hasattr(cells, "tolist") else list(cells)
