"""Reads a model's formula in the notation of lme4 (Bates et al., 2015). It is parsed, and never executed.

    rt ~ prime * load + (1 + prime | id) + (1 | item)

`a * b` is `a + b + a:b`, `a / b` is `a + a:b`, `(a + b + c)^2` has every interaction of two, and `- a:b` takes one out.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from monitor.notation.formulas.errors import FormulaError
from monitor.notation.formulas.tokens import Token
from monitor.notation.formulas.tree import PLAIN_NAME
from monitor.notation.values import fold

MOST_TERMS = 200
_DEEPEST = 20
_TOKEN = re.compile(
    rf"(?P<space>\s+)|(?P<number>[0-9.]+)|(?P<word>{PLAIN_NAME})|(?P<name>`(?:[^`]|``)++`)|(?P<sign>\|\||.)"
)
_NO_FUNCTIONS = "the only functions here are log(column) and offset(). Make a column for this under [data.computed]."
_NO_INTERCEPT = "a model always has an intercept here, in its fixed part and in each random part."
_CORRELATED = "random effects of one grouping are always correlated here. Write them in one part, as (1 + x | id)."


@dataclass(frozen=True, order=True)
class Variable:
    """A column, or its natural logarithm."""

    column: str
    """Its folded name."""
    is_logged: bool = False


Term = tuple[Variable, ...]
"""The variables of a main effect or of an interaction, sorted. The intercept has none."""
Grouping = tuple[str, ...]
"""The columns whose combinations are the levels of a random part, sorted."""


@dataclass(frozen=True)
class ModelFormula:
    outcome: Variable
    fixed: list[Term]
    """Without the intercept, and sorted, so that the order in which they were written never matters."""
    slopes: dict[Grouping, list[Term]]
    """Each random part's terms, likewise."""
    offset: Variable | None
    spelling: dict[str, str]
    """Each column as it was first written, the outcome first."""

    @property
    def predictors(self) -> list[Variable]:
        return sorted({variable for term in self.fixed for variable in term})

    def spelt(self, term: Term) -> str:
        names = [f"log({self.spelling[one.column]})" if one.is_logged else self.spelling[one.column] for one in term]
        return ":".join(names) or "1"

    def spelt_grouping(self, grouping: Grouping) -> str:
        return ":".join(self.spelling[column] for column in grouping)

    def canonical(self) -> str:
        """Write it in full, in one spelling and one order."""
        parts = [written_term(term) for term in [(), *self.fixed]]
        if self.offset:
            parts.append(f"offset({written_term((self.offset,))})")
        for grouping, terms in self.slopes.items():
            slopes = " + ".join(map(written_term, [(), *terms]))
            parts.append(f"({slopes} | {written_term(tuple(map(Variable, grouping)))})")
        return f"{written_term((self.outcome,))} ~ {' + '.join(parts)}"


def written_term(term: Term) -> str:
    """Write a term so that it reads back as itself."""
    names = []
    for variable in term:
        name = variable.column
        if not re.fullmatch(PLAIN_NAME, name):
            name = "`" + name.replace("`", "``") + "`"
        names.append(f"log({name})" if variable.is_logged else name)
    return ":".join(names) or "1"


@lru_cache(maxsize=256)
def parse_model(text: str) -> ModelFormula:
    return _Parser(text).formula()


def parse_term(text: str) -> Term:
    """Read one term, such as `a:b`. The intercept is `1`, or `(Intercept)` as R prints it."""
    if fold(text) == "(intercept)":
        return ()
    parser = _Parser(text)
    terms = parser.interaction()
    parser.expect("end", "write one term, such as a or a:b.")
    if len(terms) != 1:
        raise FormulaError(text, 0, "write one term, such as a or a:b.")
    return terms.pop()


class _Parser:
    """Each method reads one level of R's precedence, and returns the terms that the part stands for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [_token(found) for found in _TOKEN.finditer(text) if found.lastgroup != "space"]
        self.tokens.append(Token("end", "", len(text)))
        self.position = 0
        self.depth = 0
        self.spelling: dict[str, str] = {}
        self.slopes: dict[Grouping, list[Term]] = {}
        self.offset: Variable | None = None

    def formula(self) -> ModelFormula:
        outcome = self.variable()
        self.expect("~", "write the outcome, then ~, then the predictors.")
        fixed = self.sum()
        self.expect("end", "this has no meaning here. A random part goes in brackets, and an odd name in backticks.")
        return ModelFormula(outcome, _sorted(fixed), dict(sorted(self.slopes.items())), self.offset, self.spelling)

    def sum(self) -> set[Term]:
        terms = set() if self.next.kind == "-" else self.product()
        while self.next.kind in ("+", "-"):
            sign = self.take()
            if sign.kind == "+":
                terms |= self.product()
                continue
            before = (len(self.slopes), self.offset)
            removed = self.product()
            self.require(() not in removed, sign, _NO_INTERCEPT)
            self.require(before == (len(self.slopes), self.offset), sign, "only a fixed term can be taken out.")
            terms -= removed
        return terms

    def product(self) -> set[Term]:
        terms = self.interaction()
        while self.next.kind in ("*", "/"):
            sign = self.take()
            right = self.interaction()
            if sign.kind == "*":
                terms |= right | self.crossed(terms, right, sign)
            else:
                terms |= self.crossed({_joined(terms)} if terms else set(), right, sign)
        return terms

    def interaction(self) -> set[Term]:
        terms = self.power()
        while self.next.kind == ":":
            sign = self.take()
            terms = self.crossed(terms, self.power(), sign)
        return terms

    def power(self) -> set[Term]:
        terms = self.atom()
        if self.next.kind != "^":
            return terms
        sign = self.take()
        order = self.take()
        self.require(len(terms) > 1, sign, "^ does not square a column. Make its square under [data.computed].")
        self.require(bool(re.fullmatch("[1-9]", order.text)), order, "write a whole number from 1 to 9 after ^.")
        found = terms
        for _ in range(int(order.text) - 1):
            found = self.crossed(found, terms, sign)
        return found

    def atom(self) -> set[Term]:
        token = self.next
        if token.kind == "number":
            self.require(token.text != "0", token, _NO_INTERCEPT)
            self.require(token.text == "1", token, "a formula has no number but 1. Put an odd name in backticks.")
            self.take()
            return {()}
        if token.kind == "(":
            return self.bracket()
        if not self.is_at_call("offset"):
            return {(self.variable(),)}
        self.require(self.offset is None and not self.depth, token, "a formula has at most one offset, on its own.")
        self.position += 2
        self.offset = self.variable()
        self.expect(")", _NO_FUNCTIONS)
        return set()

    def bracket(self) -> set[Term]:
        opening = self.take()
        self.depth += 1
        self.require(self.depth <= _DEEPEST, opening, f"brackets may lie at most {_DEEPEST} deep.")
        terms = self.sum()
        self.require(self.next.kind != "||", self.next, _CORRELATED)
        if self.next.kind == "|":
            self.require(self.depth == 1, opening, "a random part cannot lie inside other brackets.")
            self.random_part(terms, self.take())
            terms = set()
        self.expect(")", "a closing bracket belongs here.")
        self.depth -= 1
        return terms

    def random_part(self, terms: set[Term], bar: Token) -> None:
        """`school/class` is two groupings: `school`, and `school:class`."""
        columns = [self.name()]
        groupings = []
        while self.next.kind in (":", "/"):
            if self.take().kind == "/":
                groupings.append(tuple(sorted(set(columns))))
            columns.append(self.name())
        for grouping in [*groupings, tuple(sorted(set(columns)))]:
            self.require(grouping not in self.slopes, bar, _CORRELATED)
            self.slopes[grouping] = _sorted(terms)

    def variable(self) -> Variable:
        if not self.is_at_call("log"):
            return Variable(self.name())
        self.position += 2
        column = self.name()
        self.expect(")", _NO_FUNCTIONS)
        return Variable(column, is_logged=True)

    def name(self) -> str:
        token = self.take()
        self.require(token.kind == "name" and bool(token.text.strip()), token, "a column's name belongs here.")
        self.require(self.next.kind != "(", token, _NO_FUNCTIONS)
        self.spelling.setdefault(fold(token.text), token.text.strip())
        return fold(token.text)

    def crossed(self, left: set[Term], right: set[Term], sign: Token) -> set[Term]:
        self.require(bool(left and right), sign, "a random part or an offset can only be added, with +.")
        terms = {_joined([one, other]) for one in left for other in right}
        self.require(len(terms) <= MOST_TERMS, sign, f"a formula may have at most {MOST_TERMS} terms.")
        return terms

    @property
    def next(self) -> Token:
        return self.tokens[min(self.position, len(self.tokens) - 1)]

    def is_at_call(self, function: str) -> bool:
        return self.next.text == function and self.tokens[self.position + 1].kind == "("

    def take(self) -> Token:
        token = self.next
        self.position += 1
        return token

    def expect(self, kind: str, complaint: str) -> None:
        token = self.take()
        self.require(token.kind == kind, token, complaint)

    def require(self, holds: bool, token: Token, complaint: str) -> None:
        if not holds:
            raise FormulaError(self.text, token.at, complaint)


def _token(found: re.Match[str]) -> Token:
    text = found.group()
    if found.lastgroup == "name":
        return Token("name", text[1:-1].replace("``", "`"), found.start())
    kind = {"word": "name", "number": "number"}.get(str(found.lastgroup), text)
    return Token(kind, text, found.start())


def _joined(terms: Iterable[Term]) -> Term:
    return tuple(sorted({variable for term in terms for variable in term}))


def _sorted(terms: set[Term]) -> list[Term]:
    return sorted(terms - {()}, key=lambda term: (len(term), term))
