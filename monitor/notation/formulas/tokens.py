"""Cuts a formula into numbers, names, text and signs, and knows the signs that other languages use."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from monitor.notation.formulas.errors import FormulaError
from monitor.notation.formulas.tree import BLANKS_ELSEWHERE, KEYWORDS, PLAIN_NAME
from monitor.notation.values import fold

_SLIPS = {
    "===": "to compare, write ==.",
    "!==": "write != for 'is not'.",
    "<>": "write != for 'is not'.",
    "~=": "write != for 'is not'.",
    "=<": "write <= for 'is at most'.",
    "=>": "write >= for 'is at least'.",
    "%in%": "write in, as in block in [1, 2].",
    "%%": "write % for the remainder.",
    "%/%": "write floor(a / b) to divide and round down.",
    "//": "write floor(a / b) to divide and round down.",
}
_STRAYS = {
    "=": "to compare, write == and not =.",
    "&": "write the word and, in place of & or &&.",
    "|": "write the word or, in place of | or ||.",
    "^": "write ** for a power, as in x ** 2.",
    "≤": "write <= for 'is at most'.",
    "≥": "write >= for 'is at least'.",
    "≠": "write != for 'is not'.",
    "×": "write * to multiply.",
    "÷": "write / to divide.",
    ";": "write a comma between the items of a list, or the arguments of a function.",
    ":": "list each value, as in [1, 2, 3], or write x >= 1 and x <= 3.",
    "?": "write a choice as: a if condition else b.",
    "$": "write the column's name alone. If the $ is part of it, put the name in backticks.",
    "@": "put this name in backticks, as in `@file`.",
    "`": "this backtick is never closed.",
    **dict.fromkeys("!~", "write the word not, in place of this sign."),
    **dict.fromkeys("−–—", "write a plain hyphen, -, for minus."),
    **dict.fromkeys("'\"", "this quote is never closed."),
    **dict.fromkeys("\u2018\u2019“”„\u00b4", "write straight quotes, as in 'left', in place of curly ones."),
}
_TOKEN = re.compile(
    "|".join(
        [
            r"(?P<space>\s+)",
            r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)",
            f"(?P<word>{PLAIN_NAME})",
            r"(?P<name>`(?:[^`]|``)*+`)",
            r"""(?P<text>'(?:[^']|'')*+'|"(?:[^"]|"")*+")""",
            f"(?P<slip>{'|'.join(map(re.escape, _SLIPS))})",
            r"(?P<sign>\*\*|[=!<>]=|[-+*/%<>()\[\],])",
            r"(?P<stray>.)",
        ]
    )
)


class Token(NamedTuple):
    kind: str
    """One of number, name, text and end; or else the keyword or the sign itself."""
    text: str
    """Without its quotes or backticks."""
    at: int


def tokens_of(formula: str) -> Iterator[Token]:
    for found in _TOKEN.finditer(formula):
        if found.lastgroup != "space":
            yield _token(formula, found)
    yield Token("end", "", len(formula))


def _token(formula: str, found: re.Match[str]) -> Token:
    kind = str(found.lastgroup)
    text = found.group()
    at = found.start()
    if kind == "slip":
        raise FormulaError(formula, at, _SLIPS[text])
    if kind == "stray":
        usual = f"{text!r} has no meaning here. If it is part of a column's name, put the name in backticks."
        raise FormulaError(formula, at, _STRAYS.get(text, usual))
    if kind == "word":
        if text in BLANKS_ELSEWHERE:
            complaint = f"write is_blank(x) to test for a blank, or '' to give one. A column is written `{text}`."
            raise FormulaError(formula, at, complaint)
        return Token(fold(text) if fold(text) in KEYWORDS else "name", text, at)
    if kind in ("name", "text"):
        quote = text[0]
        return Token(kind, text[1:-1].replace(quote * 2, quote), at)
    return Token(text if kind == "sign" else kind, text, at)
