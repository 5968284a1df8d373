"""What a reader looks for in a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from monitor.errors import suggest
from monitor.intake.problems import quoted
from monitor.notation.values import Value, fold
from monitor.protocol.columns import FILE, ROW, Columns
from monitor.protocol.data import Data


@dataclass(frozen=True)
class Wanted:
    """The columns of a protocol. With no protocol, as for a draft, every column that has a name is wanted."""

    settings: Data
    uses: Columns | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        """The folded names of the protocol's columns that a file can have."""
        return frozenset(self.uses.read if self.uses else ()) - {FILE, ROW}

    @cached_property
    def ids(self) -> list[str]:
        """The columns of a file that make up the id."""
        return [name for name in self.uses.id_sources if name in self.names] if self.uses else []

    @cached_property
    def numeric(self) -> set[str]:
        return self.uses.numeric if self.uses else set()

    @cached_property
    def rows_are_people(self) -> bool:
        """Whether each row is an observation, with no column to say whose."""
        return set(map(fold, self.settings.id)) <= {ROW}

    @cached_property
    def names_in_files(self) -> frozenset[str]:
        """The folded names under which a file may have a wanted column."""
        return self.names | {old for old, new in self._renamed.items() if new in self.names}

    def name_of(self, heading: str) -> str:
        """Give the name by which the protocol knows a file's column."""
        name = fold(heading)
        return self._renamed.get(name, name)

    def takes(self, name: str) -> bool:
        return name in self.names if self.uses else bool(name)

    def spelling(self, name: str) -> str:
        return self.uses.spelling.get(name, name) if self.uses else name

    def labels(self, name: str) -> set[Value]:
        """Give the labels to which the protocol gives a meaning in a column."""
        if not self.uses:
            return set()
        uses = self.uses
        return {*uses.labels.get(name, ()), *uses.implied.get(name, ()), *uses.recodes.get(name, ())}

    @cached_property
    def _renamed(self) -> dict[str, str]:
        return {fold(old): fold(new) for old, new in self.settings.rename.items()}


def hint_for(name: str, header: Sequence[str]) -> str:
    """Offer the column that was most likely meant, as sentences to append to a message."""
    for heading in header:
        # Gorilla's Task Builder 2 writes "Spreadsheet: word" and "Store: score".
        prefix, _, rest = heading.partition(":")
        if rest and fold(rest) == fold(name):
            return (
                f" The file has {quoted(heading)}, with the prefix {quoted(prefix + ':')}. Use that name, or give the"
                " short one in `rename` under [data]."
            )
    return suggest(name, header)
