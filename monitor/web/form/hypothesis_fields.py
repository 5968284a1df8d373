"""The form's fields for a hypothesis. They come from the designs' keys, so a new test needs nothing here."""

from collections.abc import Iterable
from dataclasses import replace

from monitor.designs import DESIGNS
from monitor.designs.shared.one_effect import OneEffect
from monitor.web.form.protocol_fields import ROWS, Field, field_of

TEST = Field("test", "What do you want to test?", "choice", choices={test: d.title for test, d in DESIGNS.items()})
FIRST_TEST = next(iter(DESIGNS))
WITH_PRIORS = {test: design for test, design in DESIGNS.items() if issubclass(design, OneEffect)}

_JUDGEMENTS = [
    Field("most_likely", "The effect that I most expect", "number"),
    Field("chance_below_zero", "The chance that it is below zero", "number", "Such as 0.1."),
    Field("largest", "Or: the largest effect that is plausible", "number"),
]


def of_test(test: str) -> list[Field]:
    """The fields of a hypothesis with this test. It has none if there is no such test."""
    keys = DESIGNS[test].shown_keys() if test in DESIGNS else ()
    return [field_of(key, mark) for key, marks in keys for mark in marks]


def judgements_of(test: str) -> list[Field]:
    if test not in WITH_PRIORS:
        return []
    tick = WITH_PRIORS[test].judgements_tick
    return [*_JUDGEMENTS, field_of("", tick)] if tick else _JUDGEMENTS


def _merged(by_test: Iterable[tuple[str, list[Field]]]) -> list[Field]:
    """Tests that have a key in common share its field, so that what was typed survives a change of test."""
    order: list[str] = []
    uses: dict[str, list[Field]] = {}
    for test, fields in by_test:
        position = 0
        for field in fields:
            if field.key not in uses:
                order.insert(position, field.key)
            position = order.index(field.key) + 1
            uses.setdefault(field.key, []).append(replace(field, tests=(test,)))
    return [_shared(uses[key]) for key in order]


def _shared(uses: list[Field]) -> Field:
    tests = tuple(test for use in uses for test in use.tests)
    is_worded_alike = len({(use.label, use.help) for use in uses}) == 1
    return replace(uses[0], tests=() if len(tests) == len(DESIGNS) else tests, wordings=[] if is_worded_alike else uses)


_ALL = _merged((test, of_test(test)) for test in DESIGNS)
SINGLE = [TEST, *(field for field in _ALL if field.kind not in ROWS)]
IN_ROWS = [field for field in _ALL if field.kind in ROWS]
"""Those that have a row for each weight, or for each factor."""
JUDGEMENTS = _merged((test, judgements_of(test)) for test in DESIGNS)
JUDGEMENTS_HELP = {
    words: [test for test, design in WITH_PRIORS.items() if design.judgements_help == words]
    for words in dict.fromkeys(design.judgements_help for design in WITH_PRIORS.values())
    if words
}
"""Each sentence, with the tests that have it."""
