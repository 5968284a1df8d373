"""From a cell's text to its value: `missing`, then `recode`. And from those values to the computed columns."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from monitor.intake import texts
from monitor.intake.dependencies import parts_first
from monitor.intake.problems import quoted
from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.formulas.evaluation import evaluate
from monitor.notation.formulas.tree import Formula
from monitor.notation.formulas.values import Values
from monitor.notation.values import Value, code_value_of, fold, id_value_of, value_of
from monitor.protocol.columns import Columns
from monitor.stats.arrays import LARGEST, Floats, Ints

if TYPE_CHECKING:
    from polars import Series

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "#null!", "none", "undefined", ".", "[]"})
SAME_NUMBER = 1e-14
"""Spreadsheets keep 15 digits, so a file that was saved again differs in the rest."""

# How spreadsheets and survey tools in other languages write TRUE and FALSE.
_TRANSLATED: dict[Value, Value | None] = {
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "sand", "prawda"), True),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar", "falskt", "falsk", "usann", "fałsz"), False),
}
# These could be a key or a gender, so they count only where the protocol asks for true or false.
_SHORT: dict[Value, Value | None] = {"t": True, "f": False, "yes": True, "no": False, "y": True, "n": False}
_STRAY_MARKS = ".,;:'\"` "  # not + or -, which tell CS+ from CS-
_REMEMBERED = 10_000


class Reader(dict[str, Value | None]):
    """One column's reader. `reader[text]` is the value, or None for a blank. Labels recur, so they are remembered."""

    def __init__(self, name: str, columns: Columns) -> None:
        self.name = name
        self.named = {*columns.labels.get(name, ()), *columns.implied.get(name, ()), *columns.recodes.get(name, ())}
        """The labels that the protocol gives a meaning in this column."""
        self._padded = name in columns.padded
        self._read = id_value_of if self._padded else code_value_of if name in columns.codes else value_of
        compared = columns.labels.get(name, set())
        self._is_truth = name in columns.truths and not any(isinstance(label, str) for label in compared)
        self._is_zero_or_one = bool(compared) and compared <= {0, 1}
        self._is_score = name in columns.scores and not (self._is_truth or self._is_zero_or_one)
        stated_missing = set(map(value_of, columns.data.missing))
        self._none_is_in_doubt = name in columns.categories and "none" not in self.named | stated_missing

        translates = self._is_truth or self._is_zero_or_one or name in columns.numeric or name in columns.implied
        usual = dict.fromkeys(BLANKS | stated_missing)
        usual = (_TRANSLATED if translates else {}) | (_SHORT if self._is_truth else {}) | usual
        recoded = {old: None if new == "" else new for old, new in columns.recodes.get(name, {}).items()}
        self.special = {"": None} | {old: new for old, new in usual.items() if old not in self.named} | recoded
        """The values that stand for others, or for a blank."""
        self._special_numbers = [old for old in self.special if not isinstance(old, str)]

    def __missing__(self, text: str) -> Value | None:
        value = self._read(text)
        if type(value) is str and value[:1] + value[-1:] == "[]" and type(only := value_of(value[1:-1])) is float:
            value = only  # PsychoPy writes a mouse's one response as [0.53]
        result = self.special.get(value, value)
        if type(value) is not float and len(self) < _REMEMBERED:
            self[text] = result
        return result

    def same(self, first: str, second: str) -> bool:
        if first == second:
            return True
        one = self[first]
        other = self[second]
        if isinstance(one, float) and isinstance(other, float):
            return math.isclose(one, other, rel_tol=SAME_NUMBER)
        return one == other

    def column(self, cells: "Series", known: Floats | None = None) -> Values:
        """Read a whole column. Polars reads the plain numbers, and each distinct other text is looked up once.

        `known` are the plain numbers, if they have been read already.
        """
        numbers = texts.numbers_in(cells) if known is None else known
        is_plain = np.abs(numbers) <= (LARGEST if self._read is value_of else -1)
        for code in self._special_numbers:
            is_plain &= numbers != code
        if is_plain.all():
            return Values(numbers, padded=self._padded)

        others = np.flatnonzero(~is_plain)
        codes, distinct = texts.coded(texts.taken(cells, others))
        meanings = [self[text] for text in distinct]
        numbers = numbers.copy()
        numbers[others] = np.array([_number_of(meaning) for meaning in meanings])[codes]
        values = Values(numbers, padded=self._padded)

        def per_cell(chosen: list[bool]) -> Ints:
            found = np.full(len(numbers), -1)
            found[others] = np.where(chosen, np.arange(len(distinct)), -1)[codes]
            return found

        if any(is_label := [isinstance(meaning, str) for meaning in meanings]):
            values = replace(values, codes=per_cell(is_label), texts=list(map(_spelling, distinct, meanings)))
        if any(doubts := list(map(self._doubt, distinct, meanings))):
            in_doubt = per_cell([doubt is not None for doubt in doubts])
            renumbered = np.append(np.cumsum([doubt is not None for doubt in doubts]) - 1, -1)
            numbers[in_doubt >= 0] = np.nan
            values = replace(values, fault_codes=renumbered[in_doubt], faults=list(filter(None, doubts)))
        return values

    def _doubt(self, text: str, meaning: Value | None) -> Fault | None:
        """Give the fault of a cell that could be read in two ways, if it is one."""
        if self._none_is_in_doubt and fold(text) == "none":
            remedy = 'List it under `missing` in [data], or keep it with a `recode` such as { None = "no dose" }.'
            return Fault(self.name, text, "{value} could be a level, or could mean that the value is missing.", remedy)
        if self._is_score and isinstance(meaning, bool) and self._read(text) not in self.named:
            return Fault(self.name, text, *NOT_A_NUMBER)
        if not isinstance(meaning, str) or meaning in self.named:
            return None
        if (meant := meaning.strip(_STRAY_MARKS)) in self.named:
            complaint = f"{{value}} is not the label {quoted(meant)}, but could be a slip for it."
            remedy = "Correct it, or say under `recode` in [data] what it stands for."
            return Fault(self.name, text, complaint, remedy)
        if self._is_truth or (self._is_zero_or_one and meaning in ("t", "f")):
            remedy = "Say under `recode` in [data] whether it is 1 or 0, or list it under `missing`."
            return Fault(self.name, text, "{value} is not known to mean true or false.", remedy)
        return None


def _number_of(meaning: Value | None) -> float:
    return np.nan if meaning is None or isinstance(meaning, str) else float(meaning)


def _spelling(text: str, meaning: Value | None) -> str:
    """A label keeps its own capitals, unless it has been recoded."""
    return meaning if isinstance(meaning, str) and meaning != fold(text) else text


class Readers(dict[str, Reader]):
    """By column."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def named(self, column: str) -> set[Value]:
        return self[column].named

    def __missing__(self, column: str) -> Reader:
        self[column] = Reader(column, self.columns)
        return self[column]


class Cells:
    """Some rows, as a formula sees them. Each column is read or computed when it is first asked for."""

    def __init__(self, readers: Readers, size: int) -> None:
        self.readers = readers
        self.size = size
        self._known: dict[str, Values] = {}

    def texts_of(self, name: str) -> "Series | None":
        """Give a column as it was written, or None if there is none. Here every cell is blank."""
        return None

    def column(self, name: str) -> Values:
        for part in parts_first(name, self.readers.columns.computed_from, self._known):
            self._known[part] = self._worked_out(part)
        return self._known[name]

    def subset(self, name: str, condition: Formula) -> Values:
        raise AssertionError("a protocol is refused if a row's formula uses a measure")

    def steps(self) -> tuple[Ints, Ints]:
        """Count the rows before and after each row."""
        before = np.arange(self.size)
        return before, before[::-1]

    def _worked_out(self, name: str) -> Values:
        columns = self.readers.columns
        if name in columns.computed:
            values = blamed_on(name, evaluate(columns.computed[name], self))
            return _as_ids(values) if name in columns.padded else values
        return self._read(name)

    def _read(self, name: str) -> Values:
        cells = self.texts_of(name)
        return Values.blank(self.size) if cells is None else self.readers[name].column(cells)


def blamed_on(name: str, values: Values) -> Values:
    """Give this name to the faults that a formula made, which belong to no column of the files."""
    return replace(values, faults=[fault._replace(column=fault.column or name) for fault in values.faults])


def _as_ids(values: Values) -> Values:
    """Make a label of each number that is spelt with leading zeros."""
    if values.codes is None:
        return replace(values, padded=True)
    is_label = np.array([*(isinstance(id_value_of(text), str) for text in values.texts), False])
    return replace(values, numbers=np.where(is_label[values.codes], np.nan, values.numbers), padded=True)
