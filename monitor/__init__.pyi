# What an editor reads in place of `__init__.py`, which loads these names only when they are first used.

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

__version__: str
