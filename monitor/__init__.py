"""Bayes Monitor: sequential Bayes factors, a stopping rule, alerts and an audit trail."""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:  # an editor reads these in place of what is loaded on first use
    from monitor.analysis.offline import analyze as analyze
    from monitor.calculator.functions import calculate as calculate
    from monitor.calculator.functions import combine as combine
    from monitor.calculator.functions import robustness as robustness
    from monitor.client import Client as Client
    from monitor.errors import Refusal as Refusal
    from monitor.planning.plans import plan as plan
    from monitor.results import Analysis as Analysis
    from monitor.results import BlindStatus as BlindStatus
    from monitor.results import HypothesisResult as HypothesisResult
    from monitor.results import Plan as Plan
    from monitor.results import Receipt as Receipt
    from monitor.results import Status as Status
    from monitor.stats.combination import Combined as Combined
    from monitor.stats.elicitation import elicit as elicit
    from monitor.stats.evidence import Evidence as Evidence
    from monitor.stats.sensitivity import Robustness as Robustness
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'monitor' has no attribute {name!r}")
        return getattr(import_module(f"monitor.{_HOMES[name]}"), name)
