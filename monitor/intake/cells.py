"""From a cell's text to its value: `missing`, then `recode`."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from monitor.notation.values import Value, id_value_of, value_of
from monitor.protocol.columns import Columns
from monitor.stats.arrays import LARGEST

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "#null!", "none", "undefined", ".", "[]"})


class Reader(dict[str, Value | None]):
    """`reader[text]` is the value, or None for a blank. Labels recur, so they are remembered."""

    def __init__(self, special: dict[Value, Value | None], read: Callable[[str], Value]) -> None:
        self.special, self.read = special, read

    def __missing__(self, text: str) -> Value | None:
        value = self.read(text)
        if type(value) is str and value[:1] + value[-1:] == "[]" and type(only := value_of(value[1:-1])) is float:
            value = only  # PsychoPy writes a mouse's one response as [0.53]
        result = self.special.get(value, value)
        if type(value) is not float and len(self) < 10_000:
            self[text] = result
        return result

    def all(self, texts: list[str]) -> list[Value | None]:
        """A column of plain numbers, with no code among them, needs no look at each cell."""
        with suppress(ValueError):
            numbers: list[Any] = list(map(float, texts))
            plain = self.read is value_of and "_" not in "".join(texts) and sum(map(abs, numbers)) <= LARGEST
            if plain and self.special.keys().isdisjoint(numbers):
                return numbers
        return list(map(self.__getitem__, texts))

    def same(self, first: str, second: str) -> bool:
        if first == second or (a := self[first]) == (b := self[second]):
            return True
        # Spreadsheets keep 15 digits, so a file saved again differs in the rest.
        return isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=1e-14)


class Readers(dict[str, Reader]):
    """By column."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def named(self, column: str) -> set[Value]:
        """The labels that the protocol gives a meaning in this column."""
        columns = self.columns
        return {*columns.labels.get(column, ()), *columns.implied.get(column, ()), *columns.recodes.get(column, ())}

    def __missing__(self, column: str) -> Reader:
        missing = {*BLANKS, *map(value_of, self.columns.data.missing)} - self.named(column)
        recoded = {old: None if new == "" else new for old, new in self.columns.recodes.get(column, {}).items()}
        self[column] = Reader(
            {"": None} | dict.fromkeys(missing) | recoded, id_value_of if column in self.columns.padded else value_of
        )
        return self[column]
