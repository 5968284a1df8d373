"""Applying a list of conditions, and noticing those that nothing meets."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.intake.problems import quoted
from monitor.notation import phrases
from monitor.notation.conditions import Clause
from monitor.notation.formulas.evaluation import Scope, judge
from monitor.notation.formulas.tree import Formula
from monitor.notation.formulas.uses import names_in
from monitor.notation.formulas.values import Values
from monitor.stats.arrays import Bools

PASSES = -1
_VALUES_NAMED = 6
_ROWS_LOOKED_AT = 1000

Positions = NDArray[np.int16]
Spoilt = list[tuple[Values, Bools]]
"""Verdicts, each with the rows in which its fault matters."""


class Unmet:
    """The conditions of one batch that no row has met. Most often such a one has a misspelt label."""

    def __init__(self) -> None:
        self._met: set[Clause] = set()
        self._seen: dict[Clause, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        self._in_no_cell = 0
        self._unlisted: dict[str, dict[str, None]] = defaultdict(dict)

    def note_cells(self, cells: Collection[Formula], trials: Scope, among: Bools) -> None:
        """Note the trials that have a level which a hypothesis does not list, and so are in none of its cells."""
        outside = among & ~np.any([judge(cell, trials).is_true for cell in cells], axis=0)
        self._in_no_cell += int(outside.sum())
        rows = np.flatnonzero(outside)[:_ROWS_LOOKED_AT]
        for name in {name for cell in cells for name in names_in(cell)} if len(rows) else ():
            self._unlisted[name.spelling] |= dict.fromkeys(trials.column(name.name).take(rows).spellings())

    def note(self, clause: Clause, scope: Scope, judged: Bools, holds: Bools) -> None:
        if clause in self._met or not judged.any():
            return
        if (judged & holds).any():
            self._met.add(clause)
            return
        rows = np.flatnonzero(judged)
        rows = rows[:: 1 + len(rows) // _ROWS_LOOKED_AT]
        for name in names_in(clause.formula):
            self._seen[clause][name.spelling] |= dict.fromkeys(scope.column(name.name).take(rows).spellings())

    def sentences(self, *, with_values: bool) -> Iterator[str]:
        if self._in_no_cell:
            where = f" There {_holdings(dict(sorted(self._unlisted.items())))}." if with_values else ""
            yield f"Trials that are left out, since `within` does not list their level: {self._in_no_cell:,}.{where}"
        for clause, seen in self._seen.items():
            if clause in self._met:
                continue
            if not with_values:
                yield f"Nothing in this batch met a condition on {phrases.listed(list(map(quoted, seen)))}."
                continue
            yield f"Nothing in this batch met the condition {clause.formula}. Here {_holdings(seen)}."


def _holdings(seen: dict[str, dict[str, None]]) -> str:
    return "; ".join(f"{quoted(name)} holds {_some_of(list(texts))}" for name, texts in seen.items())


def _some_of(texts: list[str]) -> str:
    return phrases.first_of([quoted(text) if text else "blanks" for text in texts], _VALUES_NAMED)


def first_failed(
    clauses: Sequence[Clause], scope: Scope, among: Bools, unmet: Unmet | None = None
) -> tuple[Positions, Spoilt]:
    """Give the position of the first condition that each row fails, or PASSES. A blank fails.

    Text where a number is expected is a fault, unless another condition leaves the row out anyway.
    """
    failed = np.full(scope.size, PASSES, np.int16)
    verdicts = [judge(clause.formula, scope) for clause in clauses]
    for position in reversed(range(len(clauses))):
        verdict = verdicts[position]
        holds = verdict.is_true if verdict.fault_codes is None else verdict.is_true | verdict.has_fault
        failed = failed * holds + np.int16(position) * ~holds  # np.where is slow when they alternate at random
        if unmet:
            unmet.note(clauses[position], scope, among, holds)
    faulty = [verdict for verdict in verdicts if verdict.fault_codes is not None]
    return failed, [(verdict, among & (failed == PASSES) & verdict.has_fault) for verdict in faulty]


def all_hold(clauses: Sequence[Clause], scope: Scope, among: Bools, unmet: Unmet | None = None) -> tuple[Bools, Spoilt]:
    if not clauses:
        return among, []
    failed, spoilt = first_failed(clauses, scope, among, unmet)
    return among & (failed == PASSES), spoilt
