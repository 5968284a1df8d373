"""Whether reaching the rule stops the experiment, or only recommends that to a committee."""

from typing import Annotated

from monitor.notation.fields import Section, Shown

_NOT_BINDING = Shown(
    "The rule only recommends a stop, and a committee chooses",
    "off",
    "The last look still ends enrolment.",
    advanced=True,
    name="not_binding",
)


class Binding(Section):
    binding: Annotated[bool, _NOT_BINDING] = True
