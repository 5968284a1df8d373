"""Codes that carry labels, as in the files of SPSS, Stata, JASP and jamovi. The protocol may name either."""

from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.parts import Part
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import Value, value_of
from monitor.protocol.columns import Columns

Labels = dict[str, str]
"""By code."""


def apply(part: Part, name: str, labels: Labels, wanted: Wanted) -> None:
    """Put in place of a column's codes those labels by which the protocol knows them."""
    swaps = _labels_to_use(labels, name, wanted.uses) if wanted.uses else {}
    if swaps is None:
        column = quoted(wanted.spelling(name))
        complaint = f"in column {column}, the protocol could mean a value by its code or by its label."
        remedy = "Use only labels for that column, or save it without its value labels."
        raise Unreadable(part.file, complaint, remedy)
    missing = set(map(value_of, wanted.settings.missing))
    swaps |= {code: label for code, label in labels.items() if value_of(label) in missing}
    if swaps:
        part.columns[name] = part.columns[name].replace(swaps)


def _labels_to_use(labels: Labels, name: str, uses: Columns) -> Labels | None:
    """A value is read as its label if the protocol names that, and else as its code. None if that is in doubt."""
    recoded = set(uses.recodes.get(name, {}))
    named = uses.labels.get(name, set()) | recoded
    differing = {code: label for code, label in labels.items() if value_of(label) != value_of(code)}
    by_code = {code for code in labels if value_of(code) in named}
    by_label = {code: label for code, label in differing.items() if value_of(label) in named}

    # A label such as 0 or True can be another value's code. The protocol speaks of whichever it names more of.
    like_codes = [value_of(label) for label in by_label.values() if not isinstance(value_of(label), str)]
    if like_codes:
        labels_named = sum(value_of(label) in named for label in labels.values())
        if labels_named == len(by_code):
            return differing if isinstance(like_codes[0], bool) else None
        return differing if labels_named > len(by_code) else {}

    if name in uses.implied:
        by_label |= {code: labels[code] for code in _misleading(differing) if value_of(code) not in recoded}
    return by_label if by_code.isdisjoint(by_label) else None


def _misleading(labels: Labels) -> set[str]:
    """1 is the default success, so 1 = "No" beside 2 = "Yes" must be read by its label."""
    crossed = {code for code, label in labels.items() if _meaning(label) not in (None, value_of(code))}
    taken = {_meaning(labels[code]) for code in crossed}
    return crossed | {code for code in labels if value_of(code) in taken}


def _meaning(label: str) -> Value | None:
    """Give the code that a label could be mistaken for."""
    value = value_of(label)
    return {"yes": 1.0, "no": 0.0}.get(value) if isinstance(value, str) else value
