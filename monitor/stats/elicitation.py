"""A prior from plain judgements (Dienes 2008, 2014)."""

from statistics import NormalDist

from monitor.errors import BadArgument
from monitor.stats.arrays import as_float, require
from monitor.stats.priors import Prior, parse_prior


def elicit(
    *, most_likely: float | None = None, chance_below_zero: float | None = None, largest: float | None = None
) -> str:
    """Return a prior, spelt for `calculate` or a protocol.

    >>> elicit(most_likely=1, chance_below_zero=0.1)
    'normal(1, 0.7803)'
    >>> elicit(largest=10)
    'half-normal(5)'
    """
    if largest is not None:
        alone = most_likely is None and chance_below_zero is None
        require("largest", alone, "give it alone, or else most_likely with chance_below_zero.")
        return _half_normal(as_float("largest", largest))
    if most_likely is None or chance_below_zero is None:
        missing = "most_likely" if most_likely is None else "chance_below_zero"
        raise BadArgument(missing, "give most_likely with chance_below_zero, or else largest.")
    return _normal(as_float("most_likely", most_likely), as_float("chance_below_zero", chance_below_zero))


def _half_normal(largest: float) -> str:
    """Two SDs hold 95% of a half-normal, so its SD is half the largest plausible effect."""
    require("largest", largest > 0, "must be above zero. For a negative effect, add direction 'less'.")
    return _spelt(Prior("half-normal", (largest / 2,)), "largest")


def _normal(centre: float, chance_below_zero: float) -> str:
    """The chance below zero is Φ(-centre/sd), which is solved for the SD."""
    require("most_likely", centre != 0, "zero leaves the spread open. Give the largest plausible effect.")
    low, high = (0, 0.5) if centre > 0 else (0.5, 1)
    require("chance_below_zero", low < chance_below_zero < high, f"must lie between {low} and {high} for that value.")
    sd = float(f"{-centre / NormalDist().inv_cdf(chance_below_zero):.4g}")
    return _spelt(Prior("normal", (centre, sd)), "most_likely")


def _spelt(prior: Prior, argument: str) -> str:
    """Write a prior, having checked that it can be read back."""
    return str(parse_prior(str(prior), argument))
