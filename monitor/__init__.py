"""Bayes Monitor: sequential Bayes factors, a stopping rule, alerts and an audit trail."""

from importlib import import_module

__version__ = "0.2.0.dev0"

# Loaded on first use, so that the command line starts without NumPy, SciPy or Flask.
# `__init__.pyi` has the same names, for editors.
_HOMES = {
    "analyze": "analysis.offline",
    "plan": "planning.plans",
    "Client": "client",
    "calculate": "calculator.functions",
    "combine": "calculator.functions",
    "robustness": "calculator.functions",
    "elicit": "stats.elicitation",
    "Refusal": "errors",
    "Evidence": "stats.evidence",
    "Combined": "stats.combination",
    "Robustness": "stats.sensitivity",
    "Analysis": "results",
    "BlindStatus": "results",
    "HypothesisResult": "results",
    "Plan": "results",
    "Receipt": "results",
    "Status": "results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(f"monitor.{_HOMES[name]}"), name)
