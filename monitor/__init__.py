"""Bayes Monitor: sequential Bayes factors, a stopping rule, alerts and an audit trail."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0.dev0"

# Loaded on first use, so that the command line starts without NumPy, SciPy or Flask.
_HOMES = {
    "analyze": "analysis.offline",
    "plan": "planning.plans",
    "Client": "client",
    "calculate": "calculator.functions",
    "combine": "calculator.functions",
    "robustness": "calculator.functions",
    "elicit": "stats.elicitation",
    "Refusal": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(f"monitor.{_HOMES[name]}"), name)
