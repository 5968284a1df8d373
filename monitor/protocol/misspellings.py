"""A name that is no measure or computed column is taken for a column, so a slip in it shows only when data come."""

from collections.abc import Iterable, Sequence

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.errors import suggest
from monitor.notation.formulas.errors import pointed_at
from monitor.notation.formulas.tree import Name, walk
from monitor.notation.values import fold
from monitor.protocol.columns import Columns
from monitor.protocol.data import Data
from monitor.protocol.definitions import written_formulas


def first_mention(data: Data, hypotheses: Sequence[Hypothesis], name: str) -> str | None:
    """Point at the first formula that has this folded name, as in "data.include: 1 < ▶speed"."""
    for written in written_formulas(data, hypotheses):
        for node in walk(written.formula, into_subsets=True):
            if isinstance(node, Name) and node.name == name:
                return f"{written.key}: {pointed_at(written.text, node.at)}"
    return None


def names_near(columns: Columns, hypotheses: Sequence[Hypothesis], name: str, present: Iterable[str]) -> list[str]:
    """List the protocol's own names that this folded one may be a slip for. `present` are the columns of the files.

    Only in a formula is it taken for one of those columns, since a list of items is often q1, q2 and so on.
    """
    data = columns.data
    known = [*data.computed, *data.measures]
    if first_mention(data, hypotheses, name):
        known += [columns.spelling[column] for column in sorted(present) if column in columns.spelling]
    # Nothing can be a slip for what is made of it.
    others = [own for own in known if fold(own) != name and name not in columns.behind([fold(own)])]
    return [own for own in others if suggest(name, [own])]
