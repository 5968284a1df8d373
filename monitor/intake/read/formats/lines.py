"""Where the rows of a CSV file end, and how many cells each has.

Polars reads columns quickly, but it fills up short rows and cuts long ones without a word, and what it does with a
stray quotation mark is not defined. So the bytes are surveyed first.

To do that quickly, each kind of character becomes a mask with one bit for each byte, 64 to a word. The method is that
of the simdjson parser.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.intake import limits

Bytes = NDArray[np.uint8]
Mask = NDArray[np.uint64]
Integers = NDArray[np.int64]

_BLOCK = 1 << 20  # bytes: few enough to stay in the processor's cache
_ONE = np.uint64(1)
_LAST_BIT = np.uint64(63)


@dataclass
class Lines:
    starts: Integers
    """Where in the bytes each row starts, and then where the last one ends."""
    widths: Integers
    has_breaks_in_cells: bool


def survey(file: str, data: bytes, separator: str) -> Lines | None:
    """Find the rows. Gives None unless quotation marks and line endings are used as RFC 4180 says."""
    ends = [np.zeros(1, np.int64)]
    separators_so_far = [np.zeros(1, np.int64)]
    separators = 0
    rows = 0
    in_quotes = False
    has_breaks_in_cells = False
    for start, block in _blocks(data):
        is_break = block == ord("\n")
        breaks = np.flatnonzero(is_break)
        is_separator = _mask(block == ord(separator))

        if in_quotes or _holds(data, b'"', start, block) or _holds(data, b"\r", start, block):
            quoted = _quoted(block, _mask(is_break), is_separator, in_quotes=in_quotes)
            if quoted is None:
                return None
            is_separator &= ~quoted
            in_cell = _is_set(quoted, breaks)
            in_quotes = bool(in_cell[-1])
            has_breaks_in_cells |= bool(in_cell.any())
            breaks = breaks[~in_cell]

        rows += len(breaks)
        if rows > 2 * limits.ROWS:  # blank rows do not count, but there must be an end to them too
            limits.enforce(rows, limits.ROWS, "rows", file)
        before, total = _count_before(is_separator, breaks)
        ends.append(breaks + (start + 1))
        separators_so_far.append(before + separators)
        separators += total

    if in_quotes:
        return None
    starts = np.concatenate(ends)
    counts = np.concatenate(separators_so_far)
    longest = int((starts[1:] - starts[:-1]).max(initial=0))
    limits.enforce(longest, limits.LINE_CHARACTERS, "characters on one line", file)
    return Lines(starts, counts[1:] - counts[:-1] + 1, has_breaks_in_cells)


def _blocks(data: bytes) -> Iterator[tuple[int, Bytes]]:
    """Give the bytes in blocks, with where each starts. Every block ends with a line break."""
    start = 0
    while start < len(data):
        stop = data.find(b"\n", min(start + _BLOCK, len(data) - 1)) + 1
        if not stop:
            yield start, np.frombuffer(data[start:] + b"\n", np.uint8)
            return
        yield start, np.frombuffer(data, np.uint8, stop - start, start)
        start = stop


def _holds(data: bytes, character: bytes, start: int, block: Bytes) -> bool:
    return data.find(character, start, start + len(block)) >= 0


def _quoted(block: Bytes, breaks: Mask, separators: Mask, *, in_quotes: bool) -> Mask | None:
    """Mark the bytes from each opening quote up to its closing one. Gives None if a quote or a return is astray."""
    quotes = _mask(block == ord('"'))
    returns = _mask(block == ord("\r"))
    quoted = _odd_so_far(quotes)
    if in_quotes:
        quoted = ~quoted

    # A quote opens at the start of a cell and closes at its end. A doubled one closes and opens again.
    edges = breaks | returns | separators | quotes
    opens_astray = quotes & quoted & ~_following(edges)
    closes_astray = quotes & ~quoted & ~_preceding(edges)
    lone_returns = returns & ~quoted & ~_preceding(breaks)
    return None if (opens_astray | closes_astray | lone_returns).any() else quoted


def _mask(flags: NDArray[np.bool_]) -> Mask:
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


def _is_set(mask: Mask, positions: Integers) -> NDArray[np.bool_]:
    return (mask[positions >> 6] >> (positions & 63).view(np.uint64)) & _ONE == 1


def _count_before(mask: Mask, positions: Integers) -> tuple[Integers, int]:
    """Count the marks before each position, and in all."""
    up_to_end_of_word = np.bitwise_count(mask).cumsum(dtype=np.int64)
    words = positions >> 6
    in_rest_of_word = np.bitwise_count(mask[words] >> (positions & 63).view(np.uint64))
    return up_to_end_of_word[words] - in_rest_of_word, int(up_to_end_of_word[-1])
