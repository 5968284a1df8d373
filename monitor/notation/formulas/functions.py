"""The functions that a formula may call: how each is written, and what it takes."""

from typing import NamedTuple

from monitor.errors import suggest


class Function(NamedTuple):
    example: str
    fewest: int = 1
    most: int | None = 1
    """The number of its arguments, where None is no limit."""
    takes_numbers: bool = True


FUNCTIONS = {
    "abs": Function("abs(x)"),
    "sqrt": Function("sqrt(x)"),
    "log": Function("log(x), which is the natural logarithm"),
    "exp": Function("exp(x)"),
    "asin": Function("asin(x)"),
    "round": Function("round(x) or round(x, 2)", most=2),
    "floor": Function("floor(x)"),
    "min": Function("min(a, b), which compares values within one row or one id", fewest=2, most=None),
    "max": Function("max(a, b), which compares values within one row or one id", fewest=2, most=None),
    "logit": Function("logit(p)"),
    "qnorm": Function("qnorm(p)"),
    "pnorm": Function("pnorm(z)"),
    "is_blank": Function("is_blank(x)", takes_numbers=False),
    "contains": Function("contains(text, 'part')", fewest=2, most=2, takes_numbers=False),
    "between": Function("between(text, 'before', 'after')", fewest=3, most=3, takes_numbers=False),
    "number": Function("number(text)", takes_numbers=False),
    "days": Function("days(from, to)", fewest=2, most=2, takes_numbers=False),
    "row": Function("row()", fewest=0, most=0),
    "lag": Function("lag(x), lag(x, 2) or lag(x, 1, otherwise)", most=3, takes_numbers=False),
    "lead": Function("lead(x), lead(x, 2) or lead(x, 1, otherwise)", most=3, takes_numbers=False),
}
SHIFTS = ("lag", "lead")
STEPPING = (*SHIFTS, "row")
"""Those that depend on the order of an id's rows."""

_ELSEWHERE = {
    **dict.fromkeys(["ifelse", "if_else", "case_when"], "Write: a if condition else b."),
    **dict.fromkeys(["is.na", "isna", "isnull", "missing"], "Write is_blank(x)."),
    **dict.fromkeys(["grepl", "str_detect"], "Write contains(text, 'part')."),
    **dict.fromkeys(["as.numeric", "float", "parse_number"], "Write number(text)."),
    **dict.fromkeys(
        ["mean", "median", "sum", "count", "sd"],
        'Make that a measure of its own, such as speed = { mean = "rt" }, and use its name.',
    ),
    "c": "Write a list in square brackets, as in [1, 2].",
    "ln": "Write log(x).",
    "log10": "Write log(x) / log(10).",
    "log2": "Write log(x) / log(2).",
    "ceiling": "Write -floor(-x).",
    "row_number": "Write row().",
}


def no_such_function(name: str) -> str:
    """Say that there is no such function, and what to write instead."""
    hint = _ELSEWHERE.get(name) or suggest(name, FUNCTIONS).strip() or f"The functions are: {', '.join(FUNCTIONS)}."
    return f"there is no function {name!r}. {hint}"
