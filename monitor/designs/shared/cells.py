"""The cells of crossed factors: their names, their columns, their trials, and values that are stated for them."""

import itertools
import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from monitor.designs.shared.sample import Groups
from monitor.errors import suggest
from monitor.notation import phrases
from monitor.notation.conditions import constant
from monitor.notation.fields import Scalar
from monitor.notation.formulas import tree
from monitor.notation.values import fold, spelt, value_of
from monitor.stats.arrays import Floats, require

Levels = Mapping[str, list[Scalar]]
"""Each factor's levels."""
Cell = dict[str, Scalar]
"""One level of each factor."""

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


def in_order(factors: Levels) -> dict[str, list[Scalar]]:
    """Sort factors by name, since the order of a table's keys is no part of a protocol's meaning."""
    return {name: factors[name] for name in sorted(factors, key=fold)}


def cells_of(factors: Levels) -> list[Cell]:
    """The last factor varies fastest."""
    return [dict(zip(factors, levels, strict=True)) for levels in itertools.product(*factors.values())]


def name_of(cell: Cell) -> str:
    """Give "dose 1, sex 0", since such levels mean nothing without their factors."""
    return ", ".join(f"{factor} {spelt(level)}" for factor, level in cell.items())


class CrossedGroups(Groups):
    """A group for each cell of some factors."""

    @classmethod
    def of_factors(cls, factors: Levels) -> "CrossedGroups":
        return cls(list(factors), list(itertools.product(*factors.values())))

    @cached_property
    def names(self) -> list[str]:
        return [name_of(dict(zip(self.columns, levels, strict=True))) for levels in self.cells]


def measure_in(measure: str, cell: Cell) -> tree.Subset:
    """Give the formula for a measure on one cell's trials, such as speed[side == 'left' and load == 1]."""
    parts = [tree.Comparison(tree.Name.spelt(name), "==", constant(value_of(level))) for name, level in cell.items()]
    return tree.Subset(tree.Name.spelt(measure), tree.joined("and", *parts))


# Patterns of columns, such as rt_{side}_{load}.


def is_pattern(name: str) -> bool:
    return _PLACEHOLDER.search(name) is not None


def column_of(pattern: str, cell: Cell) -> str:
    levels = {fold(factor): spelt(level) for factor, level in cell.items()}
    return _PLACEHOLDER.sub(lambda placeholder: levels[fold(placeholder[1])], pattern)


def stem_of(pattern: str) -> str:
    """Give "rt" for rt_{side}_{load}."""
    return _PLACEHOLDER.sub("", pattern).strip(" _.-")


def check_pattern(key: str, pattern: str, factors: Levels) -> None:
    placeholders = _PLACEHOLDER.findall(pattern)
    for placeholder in placeholders:
        complaint = f"{{{placeholder}}} is no factor under `within`.{suggest(placeholder, factors)}"
        require(key, fold(placeholder) in map(fold, factors), complaint)
    for name in factors:
        complaint = f"the pattern has no {{{name}}}, so it does not give each cell a column of its own."
        require(key, fold(name) in map(fold, placeholders), complaint)


# Values by cell, such as { "drug, pre" = 20, "drug, post" = 16, placebo = 20 }.


def values_by_cell(key: str, given: Mapping[str, float], factors: Levels) -> Floats:
    """Give a value for each of `cells_of`. A name that leaves out a factor stands for all of its levels."""
    values = np.full([len(levels) for levels in factors.values()], np.nan)
    for name, value in given.items():
        levels = [_level_named(key, part.strip(), factors) for part in name.split(",")]
        positions = dict(levels)
        require(key, len(positions) == len(levels), f"{name!r} has two levels of one factor.")
        cells = tuple(positions.get(factor, slice(None)) for factor in factors)
        require(key, bool(np.isnan(values[cells]).all()), f"{name!r} gives a second value for a cell.")
        values[cells] = value
    for cell, value in zip(cells_of(factors), values.ravel(), strict=True):
        require(key, not np.isnan(value), f"there is no value for {name_of(cell)!r}.")
    return values.ravel()


def _level_named(key: str, text: str, factors: Levels) -> tuple[str, int]:
    """Find the factor and the position of a level that is written as "left", or as "side left"."""
    found = {}
    for factor, levels in factors.items():
        for position, level in enumerate(levels):
            in_full = name_of({factor: level})
            if value_of(text) == value_of(level) or fold(text) == fold(in_full):
                found[factor, position] = repr(in_full)
    require(key, bool(found), f"{text!r} is no level of {phrases.listed(list(factors), 'or')}.")
    meanings = phrases.listed(list(found.values()), "or")
    require(key, len(found) == 1, f"several factors have the level {text!r}. Write {meanings}.")
    return next(iter(found))
