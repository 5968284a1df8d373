"""Parquet files."""

import io

import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read.parts import Part, limit_rows, places_of
from monitor.intake.read.typed_cells import POINT_OR_THOUSANDS, column_of, column_of_numbers
from monitor.intake.read.wanted import Wanted


def recognises(data: bytes) -> bool:
    return data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:1000])


def read(file: str, data: bytes, wanted: Wanted) -> Part:
    try:
        table = pl.scan_parquet(io.BytesIO(data))
        header = table.collect_schema().names()
        places = places_of(file, header, wanted)
        count = table.select(pl.len()).collect().item()
        limit_rows(file, count, len(places))
        part = Part(file, header, {}, range(1, count + 1))
        size = 0
        for name, place in places.items():
            cells = table.select(pl.nth(place)).collect().to_series()
            size += int(cells.estimated_size())
            limits.enforce(size, limits.BYTES_IN_USE, "bytes in the columns in use", file)
            part.columns[name] = _as_text(cells)
            if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
                texts = part.columns[name].str.strip_chars()
                part.doubtful_texts.update(texts.filter(texts.str.contains(f"^{POINT_OR_THOUSANDS}$")))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise Unreadable(file, "the file is damaged or half written.", "Save it again.") from None
    return part


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return column_of_numbers(cells)
    if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        return cells.cast(pl.String).fill_null("")
    return column_of(cells.to_list())
