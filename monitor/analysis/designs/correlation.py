import numpy as np

from monitor.analysis.designs.base import Design, Gap, Running, first_gap
from monitor.analysis.moments import is_constant
from monitor.designs.summaries import correlation
from monitor.protocol import hypotheses
from monitor.stats.arrays import Ints
from monitor.stats.summaries import Summary


class Correlation(Design[hypotheses.Correlation]):
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        n, products, comparison = running.n, running.strata[0].comoment, self.hypothesis.comparison
        r = products[0, 1] / np.sqrt(products[0, 0]) / np.sqrt(products[1, 1])
        on_z = correlation.FISHER_Z in (comparison.axis, comparison.kind.axis(comparison.estimation_prior))
        flat = [is_constant(products[i, i], n, running.magnitude[i]) for i in (0, 1)]
        rounding = sum(n * (1e-15 * running.magnitude[i]) ** 2 / products[i, i] for i in (0, 1))
        gap = first_gap(
            (n < 3 + on_z, Gap.TOO_FEW),
            (flat[0] | flat[1], Gap.NO_VARIANCE),
            (1 - r * r < 1e-13 + rounding, Gap.PERFECT),
        )
        return correlation.Correlation(r, n), gap
