"""The shapes in which results leave the program, the same for Python, the command line, the API and the pages.

`base` says how a result is both a typed object and JSON. Each other file has one family of results.
"""

from monitor.results.base import Answer, Json
from monitor.results.calculations import (
    Calculated,
    CalculatedEvidence,
    CombinedEvidence,
    IntervalProbability,
    PosteriorSummary,
    Product,
    RobustnessSummary,
)
from monitor.results.committee import InterimReport, Recommendation
from monitor.results.erasures import BayesFactorAt, Erased, ErasurePreview, WithAndWithout
from monitor.results.experiments import (
    Analysis,
    BlindHypothesis,
    BlindStatus,
    Landmarks,
    Lapse,
    ListedChange,
    Results,
    Status,
    for_the_blind,
)
from monitor.results.hypotheses import (
    AtDecision,
    Exclusion,
    Flow,
    HypothesisResult,
    Interval,
    PointResult,
    Strength,
    Trajectory,
)
from monitor.results.management import ListedChannel, ListedDelivery, ListedMember, ListedToken
from monitor.results.plans import (
    Design,
    Endings,
    ErrorPlans,
    ErrorRates,
    Forecast,
    Outcomes,
    Plan,
    SampleSizes,
    Simulated,
    SimulatedStudy,
    SmallestMaxN,
    SmallestThreshold,
    StandardErrors,
)
from monitor.results.receipts import Receipt
from monitor.results.tables import Column, Table

__all__ = [
    "Analysis",
    "Answer",
    "AtDecision",
    "BayesFactorAt",
    "BlindHypothesis",
    "BlindStatus",
    "Calculated",
    "CalculatedEvidence",
    "Column",
    "CombinedEvidence",
    "Design",
    "Endings",
    "Erased",
    "ErasurePreview",
    "ErrorPlans",
    "ErrorRates",
    "Exclusion",
    "Flow",
    "Forecast",
    "HypothesisResult",
    "InterimReport",
    "Interval",
    "IntervalProbability",
    "Json",
    "Landmarks",
    "Lapse",
    "ListedChange",
    "ListedChannel",
    "ListedDelivery",
    "ListedMember",
    "ListedToken",
    "Outcomes",
    "Plan",
    "PointResult",
    "PosteriorSummary",
    "Product",
    "Receipt",
    "Recommendation",
    "Results",
    "RobustnessSummary",
    "SampleSizes",
    "Simulated",
    "SimulatedStudy",
    "SmallestMaxN",
    "SmallestThreshold",
    "StandardErrors",
    "Status",
    "Strength",
    "Table",
    "Trajectory",
    "WithAndWithout",
    "for_the_blind",
]
