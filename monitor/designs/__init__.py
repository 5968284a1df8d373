"""The tests that a protocol can name. Each is one file here, and is found by being here.

`shared/hypothesis.py` says what a design must provide. The rest of the program asks only that of it.
"""

import pkgutil
from functools import reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING, Annotated, get_args

from pydantic import Field

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.stats.summaries import Summary


def _find_designs() -> dict[str, type[Hypothesis]]:
    found = {}
    for file in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{file.name}")
        for defined in vars(module).values():
            if isinstance(defined, type) and issubclass(defined, Hypothesis) and defined.__module__ == module.__name__:
                [test] = get_args(defined.model_fields["test"].annotation)
                found[test] = defined
    return dict(sorted(found.items(), key=lambda pair: pair[1].rank))


DESIGNS = _find_designs()
"""By the name of their test, in the order in which the form offers them."""

SUMMARIES: dict[str, type[Summary]] = {kind.name: kind for design in DESIGNS.values() for kind in design.summaries}
"""What the calculator takes."""

if TYPE_CHECKING:
    AnyHypothesis = Hypothesis
else:
    AnyHypothesis = Annotated[reduce(or_, DESIGNS.values()), Field(discriminator="test")]
