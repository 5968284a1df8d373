"""Text as a reader sees it. Ids that were pasted from a web page or a PDF often hold characters that do not show."""

import unicodedata

# Unicode files these under marks, not under formatting: the grapheme joiner and the variation selectors.
_UNSEEN_MARKS = {"\u034f", *map(chr, range(0xFE00, 0xFE10))}
_JOINERS = "\u200c\u200d"  # they are part of the spelling in Persian and in Indian scripts


def as_seen(text: str) -> str:
    """Give the text with plain spaces, in one Unicode form, and without the characters that do not show."""
    text = " ".join(text.split())
    if text.isascii() and text.isprintable():
        return text
    visible = "".join(character for character in text if _shows(character))
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def spelt_out(text: str) -> str:
    r"""Give the text in a form that anyone can read and type, such as `p\xa04` where the space is a no-break one."""
    return text.encode("unicode_escape").decode()


def is_text(text: str) -> bool:
    """Say whether the text is free of control codes and of broken Unicode."""
    return not any(unicodedata.category(character) in ("Cc", "Cs") for character in text)


def one_line(text: str) -> str:
    """Give typed text with plain spaces, and without formatting codes, which could reverse what a page shows."""
    kept = (character for character in text if character in _JOINERS or unicodedata.category(character) != "Cf")
    return " ".join("".join(kept).split())


def _shows(character: str) -> bool:
    return character not in _UNSEEN_MARKS and unicodedata.category(character) not in ("Cc", "Cf")
