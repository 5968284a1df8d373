"""Where the rows of a CSV file end, and how many cells each has.

Polars reads columns quickly, but it fills up short rows and cuts long ones without a word, and what it does with a
stray quotation mark is not defined. So the bytes are surveyed first.

To do that quickly, each kind of character becomes a mask with one bit for each byte, 64 to a word. The method is that
of the simdjson parser.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from monitor.intake import limits
from monitor.intake.read.formats.text import start_of_text
from monitor.intake.read.parts import limit_lines
from monitor.intake.read.threads import side_by_side
from monitor.progress import in_parts
from monitor.stats.arrays import Bools, Ints

Bytes = NDArray[np.uint8]
Mask = NDArray[np.uint64]

_BLOCK = 1 << 20  # bytes: few enough to stay in the processor's cache
_BLOCKS_AT_ONCE = 32
_ONE = np.uint64(1)
_LAST_BIT = np.uint64(63)


@dataclass
class Lines:
    starts: Ints
    """Where in the bytes each row starts, and then where the last one ends."""
    widths: Ints
    breaks_in_cells: Ints
    """For each row that has line breaks inside quotes, where in the bytes the first is."""


@dataclass
class _Block:
    """The same for a stretch of whole lines."""

    ends: Ints
    widths: Ints
    """That of the first row lacks any cells that are in earlier blocks."""
    separators_after_ends: int
    breaks_in_cells: Ints
    ends_in_quotes: bool


def survey(file: str, data: bytes, separator: str) -> Lines | None:
    """Find the rows. Gives None unless quotation marks and line endings are used as RFC 4180 says."""
    ends = [np.array([start_of_text(data)], np.int64)]
    widths = [np.zeros(0, np.int64)]
    breaks_in_cells = [np.zeros(0, np.int64)]
    carried = 0  # the separators of a row that goes on in the next block
    lines = 0
    longest = 0
    for block in _blocks(data, separator):
        if block is None:
            return None
        if len(block.ends):
            lines += len(block.ends)
            limit_lines(file, lines)
            longest = max(longest, block.ends[0] - ends[-1][-1], (block.ends[1:] - block.ends[:-1]).max(initial=0))
            block.widths[0] += carried
            carried = 0
            ends.append(block.ends)
            widths.append(block.widths)
        carried += block.separators_after_ends
        breaks_in_cells.append(block.breaks_in_cells)

    limits.enforce(int(longest), limits.LINE_CHARACTERS, "characters on one line", file)
    return Lines(np.concatenate(ends), np.concatenate(widths), np.concatenate(breaks_in_cells))


def _blocks(data: bytes, separator: str) -> Iterator[_Block | None]:
    """Survey each block in turn. None stands for one that breaks the rules, or for a quote that is never closed."""
    survey_block = partial(_block, data, separator)
    in_quotes = False
    for spans in in_parts(_spans(data), _BLOCKS_AT_ONCE):
        # Few blocks begin inside a quoted cell, so they are surveyed side by side as if none did.
        for span, block in zip(spans, side_by_side(survey_block, spans), strict=True):
            if in_quotes:
                block = survey_block(span, in_quotes=True)
            yield block
            in_quotes = block is not None and block.ends_in_quotes
    if in_quotes:
        yield None


def _spans(data: bytes) -> Iterator[range]:
    """Cut the bytes into blocks, each after a line break."""
    start = start_of_text(data)
    while start < len(data):
        stop = data.find(b"\n", start + _BLOCK) + 1 or len(data)
        yield range(start, stop)
        start = stop


def _block(data: bytes, separator: str, span: range, *, in_quotes: bool = False) -> _Block | None:
    block = np.frombuffer(data, np.uint8, len(span), span.start)
    if block[-1] != ord("\n"):
        block = np.append(block, np.uint8(ord("\n")))
    is_break = block == ord("\n")
    breaks = np.flatnonzero(is_break)
    separators = _mask(block == ord(separator))
    in_cell = np.zeros(len(breaks), bool)

    has_quotes = in_quotes or data.find(b'"', span.start, span.stop) >= 0
    has_returns = data.find(b"\r", span.start, span.stop) >= 0
    if has_quotes or has_returns:
        line_breaks = _mask(is_break)
        returns = _mask(block == ord("\r")) if has_returns else np.zeros_like(separators)
        lone_returns = returns & ~_preceding(line_breaks)
        if has_quotes:
            quoted = _quoted(block, line_breaks | returns | separators, in_quotes=in_quotes)
            if quoted is None:
                return None
            separators &= ~quoted
            lone_returns &= ~quoted
            in_cell = _is_set(quoted, breaks)
        if lone_returns.any():
            return None

    ends = breaks[~in_cell]
    inner = breaks[in_cell & np.append(True, ~in_cell[:-1])]
    before, total = _count_before(separators, ends)
    widths = before + 1
    widths[1:] -= before[:-1]
    after = total - int(before.max(initial=0))
    return _Block(ends + (span.start + 1), widths, after, inner + span.start, bool(in_cell[-1]))


def _quoted(block: Bytes, ends_of_cells: Mask, *, in_quotes: bool) -> Mask | None:
    """Mark the bytes from each opening quote up to its closing one. Gives None if a quote is astray."""
    quotes = _mask(block == ord('"'))
    quoted = _odd_so_far(quotes)
    if in_quotes:
        quoted = ~quoted

    # A quote opens at the start of a cell and closes at its end. A doubled one closes and opens again.
    edges = ends_of_cells | quotes
    opens_astray = quotes & quoted & ~_following(edges)
    closes_astray = quotes & ~quoted & ~_preceding(edges)
    return None if (opens_astray | closes_astray).any() else quoted


def _mask(flags: Bools) -> Mask:
    packed = np.zeros(-(-len(flags) // 64) * 8, np.uint8)
    packed[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return packed.view("<u8")


def _following(mask: Mask) -> Mask:
    """Mark each byte that follows a marked one, and the first."""
    moved = mask << _ONE
    moved[1:] |= mask[:-1] >> _LAST_BIT
    moved[0] |= _ONE
    return moved


def _preceding(mask: Mask) -> Mask:
    """Mark each byte that precedes a marked one."""
    moved = mask >> _ONE
    moved[:-1] |= mask[1:] << _LAST_BIT
    return moved


def _odd_so_far(mask: Mask) -> Mask:
    """Mark each byte at which an odd number of marks have been met."""
    odd = mask.copy()
    for step in (1, 2, 4, 8, 16, 32):
        odd ^= odd << step
    odd_at_end_of_word = np.bitwise_xor.accumulate(odd >> _LAST_BIT)
    odd[1:] ^= -odd_at_end_of_word[:-1]  # minus one has every bit set
    return odd


def _is_set(mask: Mask, positions: Ints) -> Bools:
    return (mask[positions >> 6] >> (positions & 63).view(np.uint64)) & _ONE == 1


def _count_before(mask: Mask, positions: Ints) -> tuple[Ints, int]:
    """Count the marks before each position, and in all."""
    up_to_end_of_word = np.bitwise_count(mask).cumsum(dtype=np.int64)
    words = positions >> 6
    in_rest_of_word = np.bitwise_count(mask[words] >> (positions & 63).view(np.uint64))
    return up_to_end_of_word[words] - in_rest_of_word, int(up_to_end_of_word[-1])
