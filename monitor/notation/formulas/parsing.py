"""From a formula's text to its tree, by precedence climbing. Python's own parser is never used."""

import re
from functools import lru_cache

from monitor.notation.formulas.errors import FormulaError
from monitor.notation.formulas.functions import FUNCTIONS, no_such_function
from monitor.notation.formulas.sense import check_sense
from monitor.notation.formulas.tokens import Token, tokens_of
from monitor.notation.formulas.tree import (
    BINDINGS,
    KEYWORDS,
    Among,
    Arithmetic,
    Binding,
    Call,
    Choice,
    Comparison,
    Formula,
    Name,
    Negative,
    Not,
    Number,
    Subset,
    Text,
    Truth,
    both,
    depth_of,
    joined,
    walk,
)
from monitor.notation.values import fold
from monitor.stats.arrays import LARGEST

__all__ = ["MOST_CHARACTERS", "MOST_LEVELS", "FormulaError", "parse"]

MOST_CHARACTERS = 10_000
MOST_LEVELS = 50
_TOO_DEEP = f"a formula may be nested at most {MOST_LEVELS} levels deep. Give a part of it a name of its own."
_DECIMAL_COMMA = "write numbers with a decimal point and nothing between thousands, as in 0.5 and 1000."


@lru_cache(maxsize=1024)
def parse(text: str) -> Formula:
    """Parse a formula, or raise a `FormulaError` that points at the place and suggests the mend."""
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(text, MOST_CHARACTERS, f"a formula may have at most {MOST_CHARACTERS:,} characters.")
    parser = _Parser(text)
    formula = parser.formula()
    parser.expect("end", "an operator, or the end of the formula,")
    if depth_of(formula) > MOST_LEVELS:
        raise FormulaError(text, 0, _TOO_DEEP)
    check_sense(text, formula)
    return formula


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(tokens_of(text))
        self.position = 0
        self.level = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def advance(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, kind: str) -> bool:
        """Pass over the next token if it is of this kind, and say whether it was."""
        if self.next.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, wanted: str) -> None:
        if not self.accept(kind):
            raise self.error(self._likely_slip() or f"{wanted} should come here.")

    def error(self, complaint: str, at: int | None = None) -> FormulaError:
        return FormulaError(self.text, self.next.at if at is None else at, complaint)

    def formula(self, least: int = Binding.CHOICE) -> Formula:
        """Read as far as the operators bind at least as tightly as `least`."""
        if self.level > MOST_LEVELS:
            raise self.error(_TOO_DEEP)
        self.level += 1
        left = self._operand(least)
        while BINDINGS.get(self.next.kind, 0) >= least:
            left = self._operation(left)
        self.level -= 1
        return left

    # What can begin a formula.

    def _operand(self, least: int) -> Formula:
        token = self.next
        if token.kind == "not" and least <= Binding.NOT:
            self.advance()
            return Not(self.formula(Binding.NOT), at=token.at)
        if self.accept("-"):
            operand = self.formula(Binding.SIGN)
            if isinstance(operand, Number):
                return Number(-operand.value, at=token.at)
            return Negative(operand, at=token.at)
        if self.accept("("):
            inner = self.formula()
            self.expect(")", "a closing )")
            return inner
        if self.accept("name"):
            return self._call(token) if self.next.kind == "(" else self._name(token)
        return self._constant()

    def _constant(self) -> Formula:
        token = self.next
        if self.accept("number"):
            return self._number(token)
        if self.accept("text"):
            return Text(token.text, at=token.at)
        if self.accept("true") or self.accept("false"):
            return Truth(token.kind == "true", at=token.at)
        complaint = "a name, a number or text in quotes should come here."
        if token.kind == "[":
            complaint = "a list can only follow in or not in, as in block in [1, 2]."
        elif token.kind == "if":
            complaint = "write a choice as: a if condition else b."
        elif token.kind == "not":
            complaint = "put this not in brackets, together with its condition."
        elif token.kind in KEYWORDS:
            complaint += f" A column is written `{token.text}`."
        raise self.error(complaint)

    def _number(self, token: Token) -> Number:
        if re.fullmatch(r"0\d+", token.text):
            raise self.error(f"write '{token.text}' in quotes if it is an id, or else without leading zeros.", token.at)
        if float(token.text) > LARGEST:
            raise self.error(f"a number may be at most {LARGEST:g}.", token.at)
        return Number(float(token.text), at=token.at)

    def _name(self, token: Token) -> Formula:
        if not token.text.strip():
            raise self.error("a name should come between the backticks.", token.at)
        name = Name.spelt(token.text.strip(), token.at)
        conditions = []
        while self.accept("["):
            conditions.append(self.formula())
            self.expect("]", "a closing ]")
        return Subset(name, joined("and", *conditions), at=token.at) if conditions else name

    def _call(self, token: Token) -> Call:
        name = fold(token.text)
        if name not in FUNCTIONS:
            raise self.error(no_such_function(name), token.at)
        self.advance()
        arguments = () if self.accept(")") else self._items(")")
        function = FUNCTIONS[name]
        is_too_many = function.most is not None and len(arguments) > function.most
        if len(arguments) < function.fewest or is_too_many:
            amount = "many" if is_too_many else "few"
            raise self.error(f"{name} has too {amount} arguments. Write {function.example}.", token.at)
        return Call(name, arguments, at=token.at)

    def _items(self, closing: str) -> tuple[Formula, ...]:
        items = [self.formula()]
        while self.next.kind == ",":
            # In a list, [0,1] is two values. Among arguments, max(x, 0,5) is more likely one.
            if closing == ")" and len(items) > 1 and self._follows_zero_closely():
                raise self.error(f"{_DECIMAL_COMMA} If these are two numbers, put a space after the comma.")
            self.advance()
            items.append(self.formula())
        self.expect(closing, f"a comma or a closing {closing}")
        return tuple(items)

    # What can follow an operand.

    def _operation(self, left: Formula) -> Formula:
        binding = BINDINGS[self.next.kind]
        if binding == Binding.CHOICE:
            self.advance()
            condition = self.formula(Binding.OR)
            self.expect("else", "else, with the value for when the condition fails,")
            return Choice(left, condition, self.formula(), at=left.at)
        if binding == Binding.COMPARISON:
            return self._comparison(left)
        if binding == Binding.POWER:
            self.advance()
            return Arithmetic((left, self.formula(Binding.SIGN)), ("**",), at=left.at)
        return self._chain(left, binding)

    def _chain(self, first: Formula, binding: Binding) -> Formula:
        """Read the rest of `a + b - c`, or of `a and b and c`."""
        operands = [first]
        operators = []
        if isinstance(first, Arithmetic) and first.binding == binding:  # (a + b) + c needs no brackets
            operands = list(first.operands)
            operators = list(first.operators)
        while BINDINGS.get(self.next.kind) == binding:
            operators.append(self.advance().kind)
            operands.append(self.formula(binding + 1))
        if binding in (Binding.AND, Binding.OR):
            return joined(operators[0], *operands)
        return Arithmetic(tuple(operands), tuple(operators), at=first.at)

    def _comparison(self, left: Formula) -> Formula:
        formula: Formula
        if self.next.kind in ("in", "not"):
            formula = self._among(left)
        else:
            operator = self.advance().kind
            formula = self._with_other_end(Comparison(left, operator, self.formula(Binding.SUM), at=left.at))
        if BINDINGS.get(self.next.kind) == Binding.COMPARISON:
            raise self.error("write each comparison in full, and join them by the word and.")
        return formula

    def _with_other_end(self, first: Comparison) -> Formula:
        """Read `0.2 < rt < 3` as `0.2 < rt and rt < 3`."""
        goes_on = first.orders and self.next.kind.startswith(first.operator[0])
        # The middle is written twice, so ranges within ranges would double the work at each level.
        if not goes_on or any(isinstance(node, Comparison) for node in walk(first.right, into_subsets=True)):
            return first
        operator = self.advance().kind
        return both(first, Comparison(first.right, operator, self.formula(Binding.SUM), at=first.right.at))

    def _among(self, left: Formula) -> Among:
        negated = self.accept("not")
        if not self.accept("in"):
            raise self.error("after a value, not can only begin not in. Is the word and missing before it?")
        if not self.accept("["):
            raise self.error("write a list in square brackets, as in [1, 2]. For a part of a text, use contains.")
        return Among(left, self._items("]"), negated, at=left.at)

    # Guesses at what was meant.

    def _likely_slip(self) -> str | None:
        last = self.tokens[self.position - 1]
        if self.next.kind == "," and last.kind == "number" and self.tokens[self.position + 1].kind == "number":
            return _DECIMAL_COMMA
        if self.next.kind == "name" and fold(self.next.text) == "is":
            return "write == or != to compare, and is_blank(x) to test for a blank."
        if self.next.kind in ("name", "number") and last.kind == "name":
            return f"put a name with spaces in backticks, as in `{last.text} {self.next.text}`, and text in quotes."
        if self.next.kind == "name" and last.kind == "number":
            return "write * to multiply. A name that begins with a digit goes in backticks."
        if self.next.kind == "[":
            return "[condition] can only follow the name of a measure."
        return None

    def _follows_zero_closely(self) -> bool:
        """Whether the next token is the comma of something like 0,5."""
        last, comma, following = self.tokens[self.position - 1 : self.position + 2]
        return last.text == "0" and following.kind == "number" and following.at == comma.at + 1
