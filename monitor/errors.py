"""Errors meant for users: every entrance shows their message, and never a traceback."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(ValueError):
    """Input that cannot be accepted. The message says why, and what to do."""


class BadArgument(Refusal):
    def __init__(self, argument: str, complaint: str) -> None:
        super().__init__(f"{argument}: {complaint}")
        self.argument = argument
        self.complaint = complaint


class TooLarge(Refusal):
    """Input past one of the stated limits."""


class NotFound(Refusal):
    pass


class Forbidden(Refusal):
    pass


class Throttled(Refusal):
    pass


class Conflict(Refusal):
    """A request that the experiment's present state rules out."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known word, to append to a message; empty if none is near."""
    by_fold = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold()[:100], by_fold, n=1)
    return f" Did you mean {by_fold[nearest[0]]!r}?" if nearest else ""


def for_the_log(error: Exception) -> str:
    """Its type and place only, since its message could quote a participant's value."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
