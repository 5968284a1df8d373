"""What a column's name suggests that it holds. A name is only a hint, to be weighed with the rows."""

import re
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    PERSON = auto()
    PERHAPS_PERSON = auto()
    """Such as `id`, which may as well number the rows."""
    TRIAL = auto()
    OCCASION = auto()
    """Something else that one person may have several of, such as a visit or an item."""
    CONDITION = auto()
    CLUSTER = auto()
    """Something that several people share, such as a site or a dyad."""
    TRAIT = auto()
    """What was measured or asked, such as age."""
    UNKNOWN = auto()


_ENDING = "(id|nr|no|num|number|code|name|index|n)"
# Names are matched whole, in lower case and without their spaces and punctuation.
_PATTERNS = {
    Kind.PERSON: rf"""
        (participant|subject|subj|sub|sbj|ppt|ppn|pp|vpn|vp|person|respondent|proband|teilnehmer){_ENDING}?
        | (patient|child|student|worker|user|observer){_ENDING}
        | pid | pnum | prolificp?id | participant(private|public)id | responseid | recordid
    """,
    Kind.PERHAPS_PERSON: "id | sid | uid | uuid | code | name | patient | (case|study|run)(id|nr|no|number) | case",
    Kind.TRIAL: rf"trials?(this)?({_ENDING}|trialn|type|count|counter)? | counttrial(sequence|loop)",
    Kind.OCCASION: rf"""
        (item|stimulus|stim|block|round|repetition|rep|row|visit|wave|day|week|time|timepoint|session|occasion|phase
        |event|redcapevent|redcaprepeatinstance){_ENDING}? | .*trial.*
    """,
    Kind.CONDITION: rf"(condition|cond|treatment|arm|congruency){_ENDING}?",
    Kind.CLUSTER: rf"""
        (site|lab|centre|center|clinic|hospital|school|class|classroom|country|cohort|cluster
        |dyad|pair|couple|family|household|team|group){_ENDING}?
    """,
    Kind.TRAIT: "age | year | sex | gender | rt | .*(score|total|time|duration.*|date|phone.*)",
}


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    letters = re.sub(r"[\W_]", "", name.casefold())
    for kind, pattern in _PATTERNS.items():
        if re.fullmatch(pattern, letters, re.VERBOSE):
            return kind
    return Kind.UNKNOWN
