"""An ANOVA's factors, their terms and their coding, and the models that can be made of the terms."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from monitor.stats.arrays import Bools, Floats

Term = frozenset[str]
"""A factor, the factors of an interaction, or a covariate."""
Model = frozenset[Term]
"""The fixed terms that it holds. Every model also has the grand mean, and the same terms of participants."""


@dataclass(frozen=True)
class Stratum:
    """A within term, or for the empty term the participants' own means."""

    term: Term
    scores: slice
    """Which of a participant's scores belong to it."""
    replicates: int
    """How many within cells lie in each cell of the term."""
    is_random: bool
    """Whether each participant has effects of their own on it: an intercept, or a slope."""

    @property
    def size(self) -> int:
        return int(self.scores.stop - self.scores.start)


@dataclass(frozen=True)
class Layout:
    """Each factor comes with its number of levels. In a list of cells, the last factor varies fastest."""

    between: tuple[tuple[str, int], ...] = ()
    within: tuple[tuple[str, int], ...] = ()
    covariates: tuple[str, ...] = ()
    has_slopes: bool = True

    @property
    def group_count(self) -> int:
        return math.prod(count for _, count in self.between)

    @property
    def within_count(self) -> int:
        return math.prod(count for _, count in self.within)

    @property
    def variable_count(self) -> int:
        """A participant has a score for each within cell, and then their covariates."""
        return self.within_count + len(self.covariates)

    @cached_property
    def factor_terms(self) -> list[Term]:
        """The main effects first, then the interactions by their order."""
        return _subsets(name for name, _ in self.between + self.within)[1:]

    @cached_property
    def covariate_terms(self) -> list[Term]:
        return [frozenset([name]) for name in self.covariates]

    @property
    def terms(self) -> list[Term]:
        return self.factor_terms + self.covariate_terms

    @cached_property
    def models(self) -> list[Model]:
        """Those that respect marginality: with an interaction come all the terms below it. The first is empty."""
        models: list[Model] = [frozenset()]
        for term in self.terms:
            below = {term - {name} for name in term} - {frozenset()}
            models += [model | {term} for model in models if below <= model]
        return models

    @cached_property
    def strata(self) -> list[Stratum]:
        """The highest within term has no slopes, since with one value in each cell they could not be told from ε."""
        levels = dict(self.within)
        strata = []
        start = 0
        for term in _subsets(levels):
            size = math.prod(levels[name] - 1 for name in term)
            replicates = math.prod(count for name, count in levels.items() if name not in term)
            is_random = len(term) < len(levels) and (self.has_slopes or not term)
            strata.append(Stratum(term, slice(start, start + size), replicates, is_random))
            start += size
        return strata

    @cached_property
    def rotation(self) -> Floats:
        """[within cell, score]: the orthonormal matrix that turns a participant's values into their scores."""
        levels = dict(self.within)
        return np.hstack([_coding(levels, stratum.term) / math.sqrt(stratum.replicates) for stratum in self.strata])

    @cached_property
    def between_codings(self) -> dict[Term, Floats]:
        """For each factor term, as [group, effect]."""
        return {term: _coding(dict(self.between), term) for term in self.factor_terms}

    def terms_in(self, stratum: Stratum) -> list[Term]:
        """List the factor terms whose within factors are just those of the stratum."""
        return [term for term in self.factor_terms if self.stratum_of(term).term == stratum.term]

    def stratum_of(self, term: Term) -> Stratum:
        return self._strata_by_term[term.intersection(dict(self.within))]

    @cached_property
    def _strata_by_term(self) -> dict[Term, Stratum]:
        return {stratum.term: stratum for stratum in self.strata}

    def cells_with(self, levels: Mapping[str, int]) -> Bools:
        """Say which cells, as [group, within cell], have these levels of some factors."""
        factors = dict(self.between + self.within)
        is_in = np.zeros(list(factors.values()), bool)
        is_in[tuple(levels.get(name, slice(None)) for name in factors)] = True
        return is_in.reshape(self.group_count, self.within_count)

    def cell_coding(self, term: Term) -> Floats:
        """Give a factor term's columns as [cell, effect], over the within cells of one group after another."""
        return _coding(dict(self.between + self.within), term)


def _subsets(names: Iterable[str]) -> list[Term]:
    listed = list(names)
    return [frozenset(chosen) for size in range(len(listed) + 1) for chosen in combinations(listed, size)]


def _coding(levels: Mapping[str, int], term: Term) -> Floats:
    """Give [cell, effect]: the Kronecker product of contrasts for the term's factors, and of ones for the others."""
    parts = [_contrasts(count) if name in term else np.ones((count, 1)) for name, count in levels.items()]
    coding: Floats = np.ones((1, 1))
    for part in parts:
        coding = np.kron(coding, part).astype(float)
    return coding


def _contrasts(count: int) -> Floats:
    """Give Helmert's contrasts at unit length. Any orthonormal contrasts give the same Bayes factor."""
    contrasts = np.triu(np.ones((count, count - 1)))
    contrasts[1:] -= np.diag(np.arange(1.0, count))
    return contrasts / np.linalg.norm(contrasts, axis=0)
