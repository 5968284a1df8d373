"""Files and columns as they are sent. This module stays light, since the client imports it too."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from monitor.errors import Refusal
from monitor.intake import limits

UNNAMED = "the data"
_DATA_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".iqdat", ".json", ".jsonl", ".ndjson", ".zip", ".jrzip", ""}
_DATA_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".sav", ".zsav", ".dta"}


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes
    swept_up: bool = False
    """Found in a folder or zip, where a file that has none of the protocol's columns is passed over."""


def is_data_file(path: str) -> bool:
    """False for logs, pictures, hidden files and Office's lock files, which lie beside data in lab folders."""
    parts = PurePosixPath(path)
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in parts.parts)
    # JATOS describes each run in metadata.json, under keys such as "id" that a protocol may use too.
    return not hidden and parts.name != "metadata.json" and parts.suffix.lower() in _DATA_SUFFIXES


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
        wanted = {file for name, file, swept in found if not swept or is_data_file(name)}
        limits.enforce(sum(file.stat().st_size for file in wanted), limits.BYTES, "bytes")
        return [Upload(name, file.read_bytes() if file in wanted else b"", swept) for name, file, swept in found]
    except OSError as error:
        raise Refusal(f"Cannot read {error.filename}: {error.strerror}.") from None


def listed(cells: Any) -> Any:
    """An array or a series as a list. In single precision, 0.7 must not become 0.699999988."""
    if str(getattr(cells, "dtype", "")).lower() == "float32":
        import numpy as np

        cells = np.asarray(cells, "float32").astype(str).astype(float)
    return cells.tolist() if hasattr(cells, "tolist") else list(cells)
