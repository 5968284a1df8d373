"""From which cells of the files a measure or a computed column takes its value."""

from collections.abc import Iterator
from typing import NamedTuple

from monitor.notation.conditions import as_formula
from monitor.notation.formulas.tree import Formula, Subset, Truth, both
from monitor.notation.formulas.uses import references_in
from monitor.notation.values import fold
from monitor.protocol.data import Data


class Origin(NamedTuple):
    column: str
    rows: Formula
    """The condition that picks the rows, which is `true` for all of them."""


class _Use(NamedTuple):
    name: str
    rows: Formula
    may_be_measure: bool


def origins(data: Data, name: str) -> set[Origin]:
    """Follow a name, as a hypothesis uses it, back to the columns of the files, but for those that only pick rows."""
    found = set()
    seen = set()
    waiting = [_Use(name, Truth(True), may_be_measure=True)]
    while waiting:
        use = waiting.pop()
        if use in seen:
            continue
        seen.add(use)
        if use.may_be_measure and (use.name in data.formulas or use.name in data.summaries):
            waiting += _of_measure(data, use)
        elif use.name in data.computed_formulas:
            waiting += _of_formula(data.computed_formulas[use.name], use.rows, may_be_measure=False)
        else:
            found.add(Origin(use.name, use.rows))
    return found


def _of_measure(data: Data, use: _Use) -> Iterator[_Use]:
    if use.name in data.formulas:
        yield from _of_formula(data.formulas[use.name], use.rows, may_be_measure=True)
        return
    measure = data.summaries[use.name]
    rows = both(use.rows, as_formula(measure.where)) if measure.where else use.rows
    for source in map(fold, measure.sources):
        yield _Use(source, rows, may_be_measure=not measure.over_rows and source != use.name)


def _of_formula(formula: Formula, rows: Formula, *, may_be_measure: bool) -> Iterator[_Use]:
    for node in references_in(formula):
        if isinstance(node, Subset):
            yield _Use(node.measure.name, both(rows, node.condition), may_be_measure)
        else:
            yield _Use(node.name, rows, may_be_measure)
