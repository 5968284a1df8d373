"""A value that the protocol cannot use, and what to do about it."""

from typing import NamedTuple

from monitor.notation.values import Value

NOT_A_NUMBER = "{value} is not a number.", "Correct it, or list it under `missing` or `recode` in [data]."


class Fault(NamedTuple):
    """A value that the protocol cannot use."""

    column: str
    value: Value
    complaint: str
    remedy: str
    expected: str | None = None
