"""From the rows of a sheet or a text file to its wanted columns.

Columns are taken whole. Only the few rows that stand out are looked at one by one: blank ones, those of the wrong
width, and the headers of files that were joined on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read import headers, row_names, totals
from monitor.intake.read.headers import HEADER_WITHIN, Row
from monitor.intake.read.parts import Leftover, Part, limit_rows, places_of
from monitor.intake.read.wanted import Wanted
from monitor.stats.arrays import Bools, Ints

_SIGN_OFFS = {"END OF FILE", "```"}  # the last row from Gorilla, and of a table that was copied from a chat
_FIRST_CELL = "@first cell"
_BLANK = ["", " "]
_EXTRA_CELLS = 4  # how many cells beyond the header are read as columns


class Grid(Protocol):
    """Rows of cells, which count from 0."""

    widths: Ints
    """How many cells each row has."""
    ends_mid_line: bool

    def rows(self, start: int, stop: int) -> Iterator[Row]: ...

    def columns(self, start: int, stop: int, places: dict[str, int]) -> pl.DataFrame:
        """Give the cells at these places under these names, as text. A row that is too short gives a blank."""

    def is_quoted_as_in_r(self, header_index: int) -> bool: ...


@dataclass
class _Section:
    """The rows under one header."""

    header: Row
    start: int
    stop: int


def from_grid(file: str, grid: Grid, wanted: Wanted, enough: int | None = None) -> Part:
    """Read a grid. `enough` is how many wanted names its header has, if that is known."""
    height = len(grid.widths)
    first_row = next((row for row in grid.rows(0, HEADER_WITHIN) if headers.filled_width(row)), [])
    if headers.is_psychopy_summary(first_row, wanted):
        remedy = "Send the file that has a row for each trial."
        raise Leftover(file, "it is PsychoPy's summary of a loop.", remedy, "a summary of other files")

    # 1. Find the header, and take the columns under it.
    match = headers.find_header(grid.rows(0, HEADER_WITHIN), wanted, enough)
    if not match.score and not wanted.settings.columns:
        return Part(file, list(first_row), {}, [])
    index = _first_header(file, grid, match.index, wanted)
    header = wanted.settings.columns or _row(grid, index)
    first = _section(file, grid, header, index, wanted)
    frame = _columns(file, grid, first, wanted)
    if not frame.width:
        return Part(file, list(header), {}, [])

    # 2. Look at the rows that stand out.
    sections, skipped = _sort_out(file, grid, first, frame, index, wanted)
    if len(sections) > 1:
        frame = _joined(file, grid, sections, frame, wanted)
    rows: Sequence[int] = range(first.start + 1, height + 1)
    if skipped:
        kept = np.ones(frame.height, bool)
        kept[np.array(skipped) - first.start] = False
        frame = frame.filter(kept)
        rows = (np.flatnonzero(kept) + first.start + 1).tolist()
    limit_rows(file, frame.height, frame.width)

    # 3. Note what the last rows are.
    names = dict.fromkeys(name for section in sections[1:] for name in section.header if name not in header)
    is_survey = headers.is_from_qualtrics(header, list(grid.rows(index + 1, first.start)))
    part = Part(file, [*header, *names], frame.to_dict(), rows, is_survey=is_survey)
    if grid.ends_mid_line and rows and rows[-1] == height:
        _mind_last_row(part, grid, sections[-1], wanted)
    if _FIRST_CELL in part.columns:
        part.totals = totals.by_first_cell(part.columns.pop(_FIRST_CELL))
    return part


def _row(grid: Grid, index: int) -> Row:
    return next(grid.rows(index, index + 1))


def _first_header(file: str, grid: Grid, best: int, wanted: Wanted) -> int:
    """Make sure that no data stand above the header, where they would be taken for titles."""
    if best <= 0:
        return best
    header = _row(grid, best)
    above = {index: row for index, row in enumerate(grid.rows(0, best)) if headers.filled_width(row)}
    for index, row in above.items():
        if headers.is_header_again(row, header, wanted):
            return index  # of files that were joined, the first has fewer of the columns
    if above and all(headers.is_like_data(row, header, wanted) for row in above.values()):
        raise Unreadable(file, "the header stands below some of the data.", "Move it to the top.", best + 1)
    return best


def _section(file: str, grid: Grid, header: Row, index: int, wanted: Wanted) -> _Section:
    """Begin a section at the header in row `index`."""
    height = len(grid.widths)
    labels = wanted.settings.label_rows
    if labels is None:
        labels = headers.label_rows(header, grid.rows(index + 1, index + HEADER_WITHIN))
    start = min(index + 1 + labels, height)
    if not wanted.settings.columns and len(header) + 1 in grid.widths[start : start + 3]:
        rows = _first_rows(grid, start, header, wanted)
        if row_names.begin_with_names(file, header, rows, wanted, quoted_as_in_r=grid.is_quoted_as_in_r(index)):
            header = ["", *header]
    return _Section(header, start, height)


def _first_rows(grid: Grid, start: int, header: Row, wanted: Wanted) -> list[Row]:
    """List the first whole rows of data under a header."""
    stop = min(start + HEADER_WITHIN, len(grid.widths))
    if grid.ends_mid_line and stop == len(grid.widths) and grid.widths[-1] <= len(header):
        stop -= 1
    rows = []
    for row in filter(headers.filled_width, grid.rows(start, stop)):
        if headers.is_header_again(row, header, wanted):
            break
        rows.append(row)
    return rows


def _columns(file: str, grid: Grid, section: _Section, wanted: Wanted) -> pl.DataFrame:
    places = places_of(file, section.header, wanted)
    if not places:
        return pl.DataFrame()
    # Blank rows are still among these, so the limit on rows is applied later.
    limits.enforce((section.stop - section.start) * len(places), limits.CELLS, "cells in use", file)
    if wanted.rows_are_people and wanted.uses and 0 not in places.values():
        places[_FIRST_CELL] = 0
    return grid.columns(section.start, section.stop, places)


def _sort_out(
    file: str, grid: Grid, first: _Section, frame: pl.DataFrame, header_index: int, wanted: Wanted
) -> tuple[list[_Section], list[int]]:
    """Find where the columns change, and which rows hold no data."""
    sections = [first]
    skipped: list[int] = []
    titles = list(grid.rows(0, header_index))
    header = wanted.settings.columns or _row(grid, header_index)
    for index in _standing_out(grid, first, frame, titles):
        if skipped and index <= skipped[-1]:
            continue
        row = _row(grid, index)
        if not headers.filled_width(row) or row[0] in _SIGN_OFFS or row in titles:
            skipped.append(index)
        elif headers.is_header_again(row, header, wanted):
            section = _section(file, grid, row, index, wanted)
            skipped.extend(range(index, section.start))
            if section.header != sections[-1].header:
                sections[-1].stop = section.start
                sections.append(section)
        else:
            _check_row(file, row, index + 1, sections[-1].header, wanted)
    return sections, skipped


def _check_row(file: str, row: Row, number: int, header: Row, wanted: Wanted) -> None:
    if headers.is_header_of_another_table(row, header, wanted):
        complaint = "it looks like the header of another file, which has other columns or another separator."
        remedy = "Send the two files separately. If it only describes the columns, set `label_rows` under [data]."
        raise Unreadable(file, complaint, remedy, number)
    if headers.filled_width(row) > len(header):
        remedy = "Put quotes around values that hold the separator, or add the missing column name."
        if len(row) == len(header) + 1 and row[0] == "1":
            remedy += " If R wrote the file, write it again with row.names = FALSE."
        raise Unreadable(file, f"has {len(row)} cells, but the header has {len(header)}.", remedy, number)


def _standing_out(grid: Grid, section: _Section, frame: pl.DataFrame, titles: list[Row]) -> list[int]:
    """List the rows that may be something other than data."""
    words = frozenset({*_SIGN_OFFS, *section.header, *(cell for row in titles for cell in row)})
    in_first, in_last = frame.select(_has_one_of(words))
    by_cells = (in_first | in_last).to_numpy(writable=True)
    # A blank first cell is common, and matters only if the others are blank too.
    found = np.flatnonzero(by_cells)
    if len(found):
        by_cells[found] = frame[found].select(_is_blank_or_has_one_of(words)).to_series().to_numpy()

    widths = grid.widths[section.start :]
    by_width = _may_be_too_long(grid, section)
    # Of many rows together that have another width, only the first can be a header.
    by_width[1:] |= widths[1:] != widths[:-1]
    by_width[:1] |= widths[:1] != len(section.header)
    return (np.flatnonzero(by_cells | by_width) + section.start).tolist()


@lru_cache(maxsize=8)  # the files of a folder mostly have the same header
def _has_one_of(words: frozenset[str]) -> list[pl.Expr]:
    """Whether the first of a row's wanted cells is blank or one of these words, and whether the last is such a word."""
    names = _spellings(words)
    return [pl.first().is_in([*names, *_BLANK]).alias("first"), pl.last().is_in(names).alias("last")]


@lru_cache(maxsize=8)
def _is_blank_or_has_one_of(words: frozenset[str]) -> pl.Expr:
    names = _spellings(words)
    return pl.first().is_in(names) | pl.last().is_in(names) | pl.all_horizontal(pl.all().is_in(_BLANK))


def _spellings(words: frozenset[str]) -> list[str]:
    spellings = {spelt for word in words for spelt in (word, word.strip(), word.lower(), word.upper(), word.title())}
    return [spelt for spelt in spellings if spelt.strip()]


def _may_be_too_long(grid: Grid, section: _Section) -> Bools:
    """Mark the rows that have more cells than the header, unless the first few of those are all and are empty."""
    width = len(section.header)
    widths = grid.widths[section.start :]
    extra = min(int(widths.max(initial=0)) - width, _EXTRA_CELLS)
    if extra <= 0:
        return np.zeros(len(widths), bool)
    cells = grid.columns(section.start, section.stop, {str(place): place for place in range(width, width + extra)})
    is_filled = cells.select(pl.any_horizontal(pl.all() != "")).to_series().to_numpy()
    return is_filled | (widths > width + extra)


def _joined(file: str, grid: Grid, sections: list[_Section], first: pl.DataFrame, wanted: Wanted) -> pl.DataFrame:
    """Take each section's columns by its own header."""
    limits.enforce(len(sections), limits.FILES, "headers", file)
    frames = [first.head(sections[0].stop - sections[0].start)]
    for section in sections[1:]:
        frames.append(_columns(file, grid, section, wanted))
    return pl.concat(frames, how="diagonal").fill_null("")


def _mind_last_row(part: Part, grid: Grid, section: _Section, wanted: Wanted) -> None:
    """A file with no last line ending may have been caught while it was being written."""
    if _is_cut_short(part, grid, section, wanted):
        note = f"row {part.rows[-1]} is cut short, and was left out. Send the file again when it is whole."
        part.notes.append(f"{part.file}: {note}")
        part.rows = part.rows[:-1]
        part.columns = {name: cells[:-1] for name, cells in part.columns.items()}
    else:
        part.unfinished = wanted.name_of(section.header[-1])


def _is_cut_short(part: Part, grid: Grid, section: _Section, wanted: Wanted) -> bool:
    # It is the only short row, and it ends in or before a wanted column.
    widths = grid.widths[np.asarray(part.rows) - 1]
    is_short = widths < len(section.header)
    is_short &= np.asarray(part.rows) > section.start
    last_wanted = max(places_of(part.file, section.header, wanted).values(), default=0)
    if is_short[-1] and is_short.sum() == 1 and last_wanted >= widths[-1] - 1:
        return True

    # Or it ends in the middle of an id: p10, p10, p1.
    last = wanted.name_of(section.header[-1])
    ids = part.columns[last][-3:].to_list() if last in wanted.ids else []
    are_trials = len(ids) == 3 or (len(ids) == 2 and bool(wanted.uses and wanted.uses.measured))
    return are_trials and ids[0] == ids[-2] != ids[-1] and ids[-2].startswith(ids[-1])
