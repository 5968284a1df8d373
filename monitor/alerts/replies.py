"""A server's own words on a refusal, made fit to store and show."""

import re
from collections.abc import Iterable

MOST_BYTES = 4096
_MOST_CHARACTERS = 300
_HIDDEN = "[hidden]"
_URL = re.compile(r"\b[a-z]+:(//|\\/\\/)[^\s\"'<>]*", re.IGNORECASE)  # JSON may write each slash as \/
_MARKUP = re.compile(r"<(style|script)\b.*?</\1>|<[/!]?\w+(\s[^<>]*)?/?>", re.IGNORECASE | re.DOTALL)


def quotable(reply: bytes, credentials: Iterable[str]) -> str:
    """Return one short line of printable text, with no URL and none of the credentials."""
    text = reply[:MOST_BYTES].decode(errors="replace")
    if len(reply) >= MOST_BYTES:
        # The last word was cut, and half a credential would not be recognised.
        text = text.rpartition(" ")[0]
    text = "".join(character for character in text if character.isprintable() or character.isspace())
    text = _URL.sub(_HIDDEN, text)
    longest_first = sorted(filter(None, credentials), key=len, reverse=True)
    if longest_first:
        text = re.sub("|".join(map(re.escape, longest_first)), _HIDDEN, text, flags=re.IGNORECASE)
    one_line = " ".join(_MARKUP.sub(" ", text).split())
    if len(one_line) > _MOST_CHARACTERS:
        return one_line[: _MOST_CHARACTERS - 1] + "…"
    return one_line
