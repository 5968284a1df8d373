"""The tests that a protocol can name. Each is one file here, and is found by being here.

`shared/hypothesis.py` says what a design must provide. The rest of the program asks only that of it.
"""

import inspect
import pkgutil
from functools import reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING, Annotated, get_args

from pydantic import Field

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.stats.summaries import Summary


def _find_designs() -> dict[str, type[Hypothesis]]:
    found: dict[str, type[Hypothesis]] = {}
    for file in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{file.name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            if issubclass(kind, Hypothesis) and kind.__module__ == module.__name__:
                test = _name_of(kind)
                if test in found:
                    raise TypeError(f"{found[test].__module__} and {kind.__module__} both call their test {test!r}.")
                found[test] = kind
    return dict(sorted(found.items(), key=lambda pair: pair[1].rank))


def _name_of(design: type[Hypothesis]) -> str:
    names = get_args(design.model_fields["test"].annotation)
    if len(names) != 1:
        raise TypeError(f'{design.__module__} must name its test, with a field such as `test: Literal["paired"]`.')
    return names[0]


DESIGNS = _find_designs()
"""By the name of their test, in the order in which the form offers them."""

SUMMARIES: dict[str, type[Summary]] = {kind.name: kind for design in DESIGNS.values() for kind in design.summaries}
"""What the calculator takes."""

if TYPE_CHECKING:
    AnyHypothesis = Hypothesis
else:
    AnyHypothesis = Annotated[reduce(or_, DESIGNS.values()), Field(discriminator="test")]
