"""Finds the criteria in `criteria/`, and lists the verdicts that they can give."""

import importlib
import inspect
import pkgutil

import numpy as np
from numpy.typing import NDArray

from monitor.stopping import criteria
from monitor.stopping.criterion import Criterion, Side, Verdict


def _find_criteria() -> list[type[Criterion]]:
    found = []
    for file in pkgutil.iter_modules(criteria.__path__):
        module = importlib.import_module(f"{criteria.__name__}.{file.name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            is_its_own = kind.__module__ == module.__name__
            if is_its_own and issubclass(kind, Criterion) and hasattr(kind, "verdict"):
                found.append(kind)
    names = [kind.verdict.name for kind in found]
    for kind in found:
        if kind.verdict != found[names.index(kind.verdict.name)].verdict:
            raise TypeError(f"Two different verdicts are called {kind.verdict.name!r}. One is in {kind.__module__}.")
    return sorted(found, key=lambda kind: kind.rank)


CRITERIA = _find_criteria()
"""In the order of their ranks."""

NO_VERDICT = Verdict("inconclusive", "inconclusive", headline="the evidence is inconclusive")
VERDICTS = {NO_VERDICT.name: NO_VERDICT} | {kind.verdict.name: kind.verdict for kind in CRITERIA}
"""By name."""

Codes = NDArray[np.int8]
"""Verdicts in an array, each as its index in `VERDICTS`. A new criterion may move those, so none is ever stored."""
INCONCLUSIVE = 0


def code_of(name: str) -> int:
    return list(VERDICTS).index(name)


def verdict_of(code: int) -> Verdict:
    return list(VERDICTS.values())[code]


def favour(codes: Codes, side: Side) -> NDArray[np.bool_]:
    """Say which of these verdicts favour that side."""
    by_code = np.array([verdict.favours == side for verdict in VERDICTS.values()])
    return by_code[codes]
