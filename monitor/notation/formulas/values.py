"""A column of values. Each cell is a number, a label, a blank or a fault.

A fault is lazy: it spoils only its own cell, and matters only if that cell is used in the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.values import Value, fold, spelt, value_of
from monitor.stats.arrays import Bools, Floats, Ints

Entry = TypeVar("Entry")


@dataclass(frozen=True, eq=False)
class Values:
    numbers: Floats
    """NaN for a blank, a label or a fault. True is 1."""
    codes: Ints | None = None
    """For each cell, an index into `texts`, or -1. None if no cell has one."""
    texts: Sequence[str] = ()
    """As spelt. A cell with a text is a label, unless it has a number too: then the text is that number's spelling."""
    fault_codes: Ints | None = None
    """For each cell, an index into `faults`, or -1. None if no cell has one."""
    faults: Sequence[Fault] = ()
    padded: bool = False
    """Whether these are ids, among which 007 is a label and not 7."""

    @classmethod
    def blank(cls, size: int) -> "Values":
        return cls(np.full(size, np.nan))

    @classmethod
    def of(cls, cells: Sequence[Value | None]) -> "Values":
        """Make a column of cells that have been read already, so that any text is a label."""
        numbers = np.array([np.nan if cell is None or isinstance(cell, str) else cell for cell in cells], dtype=float)
        texts: dict[str, int] = {}
        spellings = [spelt(cell) if isinstance(cell, str | bool) else "" for cell in cells]
        codes = [texts.setdefault(text, len(texts)) if text else -1 for text in spellings]
        return cls(numbers, np.array(codes, dtype=np.int64), list(texts)) if texts else cls(numbers)

    @classmethod
    def read(cls, texts: Sequence[str]) -> "Values":
        """Make a column of texts, each read as a cell would be and with its spelling kept."""
        cells = map(value_of, texts)
        numbers = np.array([np.nan if isinstance(cell, str) else cell for cell in cells], dtype=float)
        codes = np.array([i if text.strip() else -1 for i, text in enumerate(texts)], dtype=np.int64)
        return cls(numbers, codes, texts)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def has_fault(self) -> Bools:
        return np.zeros(len(self), dtype=bool) if self.fault_codes is None else self.fault_codes >= 0

    @property
    def is_label(self) -> Bools:
        return np.zeros(len(self), dtype=bool) if self.codes is None else (self.codes >= 0) & np.isnan(self.numbers)

    @property
    def is_blank(self) -> Bools:
        blank = np.isnan(self.numbers)
        for codes in (self.codes, self.fault_codes):
            if codes is not None:
                blank &= codes < 0
        return blank

    @property
    def is_true(self) -> Bools:
        return (self.numbers > 0) | (self.numbers < 0)

    @property
    def is_false(self) -> Bools:
        return self.numbers == 0

    def fault_at(self, index: int) -> Fault | None:
        if self.fault_codes is None or self.fault_codes[index] < 0:
            return None
        return self.faults[self.fault_codes[index]]

    def take(self, indexes: Ints) -> "Values":
        """Pick cells by their indexes, where -1 gives a blank."""
        if not len(self):
            return replace(Values.blank(len(indexes)), padded=self.padded)
        is_cell = indexes >= 0
        numbers = np.where(is_cell, self.numbers[indexes], np.nan)
        codes = None if self.codes is None else np.where(is_cell, self.codes[indexes], -1)
        fault_codes = None if self.fault_codes is None else np.where(is_cell, self.fault_codes[indexes], -1)
        return Values(numbers, codes, self.texts, fault_codes, self.faults, self.padded)

    def to_list(self) -> list[Value | None]:
        """Give floats and folded labels, with None for a blank or a fault."""
        cells = self.numbers.astype(object)
        cells[np.isnan(self.numbers)] = None
        is_label = self.is_label
        if is_label.any():
            codes, labels = self.texts_where(is_label)
            cells[is_label] = np.array([fold(label) for label in labels], dtype=object)[codes[is_label]]
        return cells.tolist()

    def spellings(self) -> list[str]:
        """Write each cell, with "" for a blank or a fault."""
        codes, texts = self.distinct_spellings()
        return np.array([*texts, ""], dtype=object)[codes].tolist()

    def distinct_spellings(self) -> tuple[Ints, list[str]]:
        """Give the texts that the cells spell, and each cell's index among them. A blank or a fault has -1."""
        codes, texts = self.texts_where(np.ones(len(self), dtype=bool))
        is_unspelt = (codes < 0) & ~np.isnan(self.numbers)
        if is_unspelt.any():
            numbers, indexes = np.unique(self.numbers[is_unspelt], return_inverse=True)
            codes[is_unspelt] = len(texts) + indexes
            texts += map(_spelling_of, numbers.tolist())
        return codes, texts

    def texts_where(self, wanted: Bools) -> tuple[Ints, list[str]]:
        """Give the texts that the wanted cells have, and each cell's index among them. Other cells have -1."""
        if self.codes is None:
            return np.full(len(self), -1), []
        codes = np.where(wanted, self.codes, -1)
        is_used = np.zeros(len(self.texts) + 1, dtype=bool)  # the code -1 lands on the extra entry
        is_used[codes] = True
        used = np.flatnonzero(is_used[:-1])
        renumbered = np.full(len(is_used), -1)
        renumbered[used] = np.arange(len(used))
        return renumbered[codes], [self.texts[code] for code in used.tolist()]

    def as_numbers(self, column: str) -> "Values":
        """Turn each label into a fault of this column, and forget how the numbers were spelt."""
        if self.codes is None and not self.padded:
            return self
        numbers = Values(self.numbers, fault_codes=self.fault_codes, faults=self.faults)
        is_label = self.is_label
        if not is_label.any():
            return numbers
        codes, labels = self.texts_where(is_label)
        return numbers.with_faults(codes, [Fault(column, label, *NOT_A_NUMBER) for label in labels])

    def with_fault(self, where: Bools, fault: Fault) -> "Values":
        """Spoil these cells. One that has a fault already keeps that."""
        return self.with_faults(np.where(where, 0, -1), [fault]) if where.any() else self

    def with_faults(self, fault_codes: Ints | None, faults: Sequence[Fault]) -> "Values":
        """Spoil each cell whose index into `faults` is not -1. One that has a fault already keeps that."""
        if fault_codes is None:
            return self
        is_new = (fault_codes >= 0) & ~self.has_fault
        if not is_new.any():
            return self
        numbers = np.where(is_new, np.nan, self.numbers)
        codes = None if self.codes is None else np.where(is_new, -1, self.codes)
        fault_codes, faults = _choose_codes(~is_new, self.fault_codes, self.faults, fault_codes, faults)
        return Values(numbers, codes, self.texts, fault_codes, faults, self.padded)


def choose(mask: Bools, first: Values, second: Values) -> Values:
    """Take each cell from `first` where the mask is true, and else from `second`. The other's faults are dropped."""
    numbers = np.where(mask, first.numbers, second.numbers)
    codes, texts = _choose_codes(mask, first.codes, first.texts, second.codes, second.texts)
    fault_codes, faults = _choose_codes(mask, first.fault_codes, first.faults, second.fault_codes, second.faults)
    return Values(numbers, codes, texts, fault_codes, faults, first.padded or second.padded)


def _choose_codes(
    mask: Bools,
    first: Ints | None,
    first_entries: Sequence[Entry],
    second: Ints | None,
    second_entries: Sequence[Entry],
) -> tuple[Ints | None, Sequence[Entry]]:
    """Choose between two columns of indexes, each into a list of its own, and give one list for the result."""
    if first is None:
        return (None, ()) if second is None else (np.where(mask, -1, second), second_entries)
    if second is None:
        return np.where(mask, first, -1), first_entries
    # Each entry is listed once, or formulas built on formulas would double the list at every step.
    entries = list(dict.fromkeys([*first_entries, *second_entries]))
    index = {entry: i for i, entry in enumerate(entries)}
    from_first = np.array([*(index[entry] for entry in first_entries), -1])
    from_second = np.array([*(index[entry] for entry in second_entries), -1])
    return np.where(mask, from_first[first], from_second[second]), entries


def _spelling_of(number: float) -> str:
    """Write a whole number in full, since it may be an id of sixteen digits."""
    return str(int(number)) if number.is_integer() and abs(number) <= 2**53 else spelt(number)
