"""Whether participants differ equally on all the contrasts of a within term, as the model supposes."""

import numpy as np

from monitor.stats.anova.layout import Layout, Term
from monitor.stats.anova.moments import CellMoments
from monitor.stats.arrays import Floats


@np.errstate(divide="ignore", invalid="ignore")
def epsilon(layout: Layout, moments: CellMoments, term: Term) -> Floats:
    """Give each case's ε for the term's stratum, by Huynh & Feldt (1976) with Lecoutre's (1991) correction.

    It is 1 where the d contrasts have equal variances and no correlation, and 1/d at worst. With S their covariance,
    Greenhouse and Geisser's ε is (tr S)²/(d·tr S²), and this one is ((df + 1)·d·ε - 2)/(d·(df - d·ε)), up to 1.
    """
    stratum = layout.stratum_of(term)
    comoments = moments.comoments[:, :, stratum.scores, stratum.scores].sum(axis=1)
    largest = np.abs(comoments).max(axis=(1, 2), keepdims=True)
    scaled = comoments / largest  # so that no square overflows
    d_epsilon = np.trace(scaled, axis1=1, axis2=2) ** 2 / (scaled**2).sum(axis=(1, 2))
    df = moments.n - layout.group_count
    corrected = ((df + 1) * d_epsilon - 2) / (stratum.size * (df - d_epsilon))
    return np.where(df > d_epsilon + 1e-6, np.minimum(corrected, 1), 1.0)
