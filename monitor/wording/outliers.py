"""Outliers in words. The stopping rule's n includes them and a Bayes factor's n does not, so both are given."""

from monitor.notation.phrases import count, listed
from monitor.results import HypothesisResult, PointResult, Results, Trajectory


def without(outliers: int | None) -> str:
    """Return the words that follow an n, such as " after leaving out 2 outliers", if any were left out."""
    return f" after leaving out {count(outliers, 'outlier')}" if outliers else ""


def n_of(point: PointResult) -> str:
    """Return "n = 38", or "n = 38 after leaving out 2 outliers"."""
    return f"n = {point.n:,}{without(point.outliers)}"


def n_at(path: Trajectory, point: int) -> str:
    """Return the words of `n_of` for one point of a trajectory."""
    return f"n = {path.n[point]:,}{without(path.outliers[point] if path.outliers else None)}"


def observations(point: PointResult) -> str:
    """Return "38 observations", or "38 observations (and 2 outliers, left out)"."""
    further = f" (and {count(point.outliers, 'outlier')}, left out)" if point.outliers else ""
    return count(point.n) + further


def left_in(point: PointResult) -> str:
    """Return the words that follow "all": "38 observations", or "38 observations that are not outliers"."""
    return count(point.n) + (" that are not outliers" if point.outliers else "")


def how_many_left_out(status: Results) -> list[str]:
    """Give the Method a paragraph on each hypothesis that has a rule for outliers."""
    is_one_of_several = len(status.hypotheses) > 1
    return [_left_out(result, named=is_one_of_several) for result in status.hypotheses if result.outliers is not None]


def _left_out(result: HypothesisResult, *, named: bool) -> str:
    shares = [f"{_share(result)} on all the data"]
    look = result.at_decision.current if result.at_decision else None
    if look and look.outliers is not None and (result.overrun or look.outliers != result.outliers):
        shares.insert(0, f"{_share(look)} at the look that ended the experiment")
    opening = f"For {result.name}, the" if named else "The"
    return f"{opening} rule for outliers left out {listed(shares)}."


def _share(point: PointResult) -> str:
    return f"{point.outliers:,} of {count(point.n_with_outliers, 'participant')}"
