"""Signs that a model's standard error is too small, so that its evidence for an effect is overstated."""

from monitor.stats.mixed_models import Fitted, MixedModel, RandomPart
from monitor.stats.model_matrices import Term

_BY_CHANCE = 0.05
_DISPERSION_THAT_MATTERS = 1.1  # it makes a standard error 5% too small


def is_overdispersed(model: MixedModel, fitted: Fitted) -> bool:
    """Say whether counts vary more than a Poisson model allows, by Pearson's chi-square."""
    from scipy.special import chdtrc

    df = len(model.outcome) - len(fitted.coefficients)
    is_large = fitted.pearson > _DISPERSION_THAT_MATTERS * df
    return model.family == "poisson" and is_large and bool(chdtrc(df, fitted.pearson) < _BY_CHANCE)


def missing_slope(model: MixedModel, part: RandomPart) -> Term:
    """Return the slope that this random part needs for the tested term, if it has the rows for it but lacks it.

    That is the slope of all the term's predictors that vary within most of its levels (Barr, 2013). It may be empty.
    """
    needed = tuple(i for i in model.tested if part.holds_constant(model.predictors[i].values).mean() < 0.5)
    has_the_rows = len(part.levels) > part.count * 2 ** len(needed)
    return needed if has_the_rows and needed not in part.slopes else ()
