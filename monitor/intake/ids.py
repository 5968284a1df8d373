"""How ids are put together and compared. An id is text: 007 is not 7, and P1 is not p1."""

import re
from collections.abc import Collection, Iterable, Sequence

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_JOINER = " / "
_IDLE_ZEROS = re.compile(r"0(?<!\d0)0*(?=\d)|\.(?<=\d\.)0+(?=\0| / |$)")  # as in 007, and in pandas's 7.0


def joined_id(parts: Iterable[str]) -> str:
    return _JOINER.join(parts)


def as_part(text: str) -> str:
    """Make a column's text fit to be one part of an id."""
    return text.replace(_JOINER, " // ")


def id_parts(id_: str, columns: Sequence[str]) -> dict[str, str]:
    """Split an id into the columns that it was made of. Gives nothing if it does not have one part for each."""
    parts = id_.split(_JOINER) if len(columns) > 1 else [id_]
    return dict(zip(columns, parts, strict=True)) if len(parts) == len(columns) else {}


def likenesses(ids: Collection[str]) -> list[str]:
    """Give each id without the capitals and the zeros that spreadsheets and typists drop or add."""
    return _IDLE_ZEROS.sub("", "\0".join(ids).casefold()).split("\0") if ids else []
