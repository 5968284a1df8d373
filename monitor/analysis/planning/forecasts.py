"""How a running experiment is likely to end, from its posterior, averaged over both hypotheses."""

import math
from dataclasses import replace

import numpy as np

from monitor.analysis.designs import design_for
from monitor.analysis.planning import effects
from monitor.analysis.planning.outcomes import outcomes
from monitor.analysis.planning.plans import HORIZON_PER_GROUP, SEED, has_slow_widths, with_horizon
from monitor.analysis.planning.simulation import Simulation, Source
from monitor.analysis.planning.worlds import world_for
from monitor.analysis.results import Json, evidence
from monitor.analysis.state import State, Track
from monitor.analysis.trace import standing_at, summary_at
from monitor.errors import Conflict
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Floats
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import posterior_of
from monitor.stats.marginals import EVERYWHERE, effect_quantiles
from monitor.stats.summaries import Summary

_QUANTILES = 400
_DRAWS, _FURTHEST = 4_000_000, 20_000


def forecast(protocol: Protocol, state: State, batch_size: int) -> Json:
    deciding = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
    if state.decision or not deciding:
        raise Conflict("There is no forecast, because no decision is awaited.")
    sources = [_source(protocol, hypothesis, state.tracks.get(hypothesis.name, Track())) for hypothesis in deciding]
    n = state.tracks[protocol.lead.name].latest.n
    horizon = max(
        n + min(max(HORIZON_PER_GROUP * protocol.lead.group_count, n), _FURTHEST),
        protocol.stopping.least_n(protocol.lead.group_count),
    )
    protocol = with_horizon(protocol, horizon)
    if (ahead := max((protocol.stopping.last_n or 0) - n, 1)) > 5 * _FURTHEST:
        raise Conflict("There is no forecast while the last look is more than 100,000 observations away.")
    breadth = sum(len(state.tracks[hypothesis.name].totals.shift) ** 2 for hypothesis in deciding)
    if breadth > 900:
        raise Conflict("There is no forecast for a model with this many covariates and levels.")
    if has_slow_widths(protocol):
        raise Conflict("There is no forecast of an interval's width under separate priors on two rates.")
    runs = min(max(_DRAWS // (ahead * breadth), 200), 4000)
    batch_size = protocol.planning.batch_size or batch_size
    found = outcomes(Simulation(protocol, sources, batch_size).tally(runs, SEED))
    keys = ("h1", "h0", "precise", "mixed", "inconclusive", "runs", "standard_errors", "distribution_n")
    more = {share: end - n for share, end in found["quantiles_n"].items()}
    return {key: found[key] for key in keys} | {
        "n": n,
        "batch_size": batch_size,
        "by_n": n + ahead,
        "mean_more": found["mean_n"] - n,
        "quantiles_more": more,
    }


def _source(protocol: Protocol, hypothesis: Hypothesis, track: Track) -> Source:
    design = design_for(hypothesis)
    if hypothesis.test == "estimate":
        raise Conflict("There is no forecast for a model that the lab fits itself.")
    if (summary := summary_at(hypothesis, track.latest)) is None:
        raise Conflict("There is no forecast until there is a Bayes factor.")
    chance_h1 = evidence(track.latest.log_bf10, hypothesis.prior_odds)["probability_h1"]
    under_h1, under_h0 = _plausible_effects(summary, hypothesis.comparison)

    def draw(rng: np.random.Generator, count: int) -> Floats:
        return np.where(rng.random(count) < chance_h1, rng.choice(under_h1, count), rng.choice(under_h0, count))

    return Source(world_for(design, protocol.planning, standing_at(design, track.totals)), draw)


def _plausible_effects(summary: Summary, comparison: Comparison) -> tuple[Floats, Floats]:
    """Equally likely values under the alternative, and under the null."""
    prior, axis, null = comparison.prior, comparison.axis, np.array([effects.null_effect(comparison)])
    if comparison.separate_rates or prior.family == "bic":
        whole = prior if comparison.separate_rates else comparison.kind.vague_prior
        posterior = posterior_of(summary, replace(comparison, estimation_prior=whole), 0.95)
        below = float(posterior.probability(-math.inf, 0)) if comparison.direction != "two-sided" else 0.0
        low, high = (0, below) if comparison.direction == "less" else (below, 1)
        shares = np.clip(low + (high - low) * (np.arange(100) + 0.5) / 100, 1e-6, 1 - 1e-6)
        return posterior.quantiles(shares.tolist())[:, 0], null
    likelihood = summary.likelihood(prior)
    rival, where = (prior, comparison.null_span) if comparison.null_interval else (comparison.null, EVERYWHERE)
    return effect_quantiles(likelihood, prior, axis, comparison.spans, _QUANTILES), effect_quantiles(
        likelihood, rival, axis, [where], _QUANTILES
    )
