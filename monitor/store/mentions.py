"""Where a reason or a file's name mentions a participant.

`ANNA77` is mentioned in "anna77 was late" and in `dyad_ANNA77_BOB12.csv`, but not in `ANNA778.csv`. The id `3` is
mentioned in "participant 3" and in `3_stroop.log`, but not in "failed 3 of the checks". Case, accents and most
separators make no difference, so `José Núñez` is mentioned in "wife of Jose Nunez" and in `JoseNunez.csv`.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator

from monitor.store.lookalikes import as_seen

Span = tuple[int, int]

# A mention starts and ends with a run of digits or of letters. `subANNA77` has three runs.
_RUN = re.compile(r"\d+|[A-Z]*[^\W\d_A-Z]+|[A-Z]+")
# Ids that more often mean something else: small and round numbers, years, "a" or "to", and a few common words.
_COMMON = re.compile(r"\d{1,3}|\d{1,3}00|(19|20)\d\d|[a-z]{1,2}|test|pilot|demo", re.IGNORECASE)
_SHORTEST_INSIDE_A_WORD = 5  # P1 is not meant by P1a, but ANNA77 is by ANNA77b

_ACCENT = re.compile("[\u0300-\u036f]")
# Unicode does not take these letters apart into a plain one and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_NO_LETTER_OR_DIGIT = re.compile(r"[\W_]+")
_HYPHENS = re.compile("[-_\u2010-\u2015]+")
_SEPARATORS = re.compile("[-_\u2010-\u2015 ./:#()'\u2019]+")
_SHORTEST_WITH_ANY_SEPARATORS = 5  # "at 12" does not mean AT12, but "anna 77" means ANNA77
_FEWEST_DIGITS_IN_ANY_GROUPS = 7  # 1-12 is not 11-2, but 943 476 5919 is 9434765919

_PERSON = r"(?<![a-z])(id|participant|subject|subj|sub|patient|person|respondent|proband|ppt|pp|vp)"
_ARTICLE = r"(?<!\bthe )(?<!\bthis )(?<!\beach )(?<!\bper )(?<!\ba )"  # as in "reminded the participant 3 times"
_ONE_PERSON = rf"{_ARTICLE}{_PERSON}( no\.?| number)?[-_ :#=\"']*"
_SEVERAL_PEOPLE = rf"{_PERSON}s[-_ :#]*(\w+(, and |, | and | or | & |,|_))*"
_INTRODUCTION = re.compile(rf"({_ONE_PERSON}|{_SEVERAL_PEOPLE})$", re.IGNORECASE)
_LONGEST_INTRODUCTION = 100
_REST_OF_A_FILE_NAME = re.compile(r"_|\.[a-z]")


def trimmed(word: str) -> str:
    """Give the word as a mention would hold it, from its first letter or digit to its last."""
    word = as_seen(word)
    runs = list(_RUN.finditer(word))
    return word[runs[0].start() : runs[-1].end()] if runs else ""


def bare(text: str) -> str:
    """Give only the letters and digits, in lower case and without accents. Every spelling of a word has the same."""
    return _NO_LETTER_OR_DIGIT.sub("", _unaccented(text))


def folded(word: str) -> str:
    """Give the word without its case, its accents, and the separators that cannot change what it means."""
    word = _unaccented(word)
    characters = bare(word)
    is_long_number = sum(map(str.isdecimal, characters)) >= _FEWEST_DIGITS_IN_ANY_GROUPS
    is_long = len(characters) >= _SHORTEST_WITH_ANY_SEPARATORS

    def what_stays(separator: re.Match[str]) -> str:
        neighbours = word[separator.start() - 1 : separator.start()] + word[separator.end() : separator.end() + 1]
        if neighbours.isdecimal() and not is_long_number:
            return _HYPHENS.sub(" ", separator[0])
        return "" if is_long else _HYPHENS.sub("", separator[0])

    return _SEPARATORS.sub(what_stays, word)


def spellings(word: str) -> set[str]:
    """Give each folded form that is a mention of the word. A short one such as `P-4` has two: `p4` and `p 4`."""
    return {folded(word), folded(word.replace(" ", "-")), folded(_HYPHENS.sub(" ", word))}


def _unaccented(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFD", text.casefold())).translate(_PLAIN_LETTERS)


def is_common(word: str) -> bool:
    return bool(_COMMON.fullmatch(word))


def find(text: str, lengths: Collection[int], is_sought: Callable[[str], bool], *, about_them: bool) -> Iterator[Span]:
    """Find the mentions in a text that has been through `as_seen`.

    The words that are sought may be known only by their hashes, so each stretch of a fitting length is tried. In a
    text that is known to be `about_them`, a common word needs no introduction.
    """
    for start, end in _stretches(text, lengths):
        if is_sought(text[start:end]) and _is_meant(text, start, end, about_them):
            yield start, end


def _stretches(text: str, lengths: Collection[int]) -> Iterator[Span]:
    """Yield each stretch of whole runs that has one of these numbers of letters and digits."""
    runs = list(_RUN.finditer(text))
    sizes = [len(bare(run[0])) for run in runs]
    longest = max(lengths, default=0)
    for first in range(len(runs)):
        length = 0
        for last in range(first, len(runs)):
            length += sizes[last]
            if length > longest:
                break
            if length in lengths:
                yield runs[first].start(), runs[last].end()


def _is_meant(text: str, start: int, end: int, about_them: bool) -> bool:
    before = text[:start]
    word = text[start:end]
    after = text[end:]
    stands_alone = not (before[-1:].isalnum() or after[:1].isalnum())
    if is_common(word):
        if after[:1].isalnum() or (word.isdecimal() and _goes_on(before, after, "-./:")):
            return False
        return (about_them and stands_alone) or _is_introduced(before, after)
    if word.isdecimal() and _goes_on(before, after, "."):
        return False
    return stands_alone or len(word) >= _SHORTEST_INSIDE_A_WORD


def _goes_on(before: str, after: str, marks: str) -> bool:
    """Say whether a number is part of a longer one, or of a date or a time."""
    return bool(re.fullmatch(rf"\d[{marks}]", before[-2:]) or re.match(rf"[{marks}]\d", after))


def _is_introduced(before: str, after: str) -> bool:
    begins_a_file_name = before[-1:] in ("", " ", "/") and _REST_OF_A_FILE_NAME.match(after)
    return bool(begins_a_file_name or _INTRODUCTION.search(before[-_LONGEST_INTRODUCTION:]))
