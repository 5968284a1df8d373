"""How a running experiment is likely to end, from its posterior, averaged over both hypotheses."""

import math
from dataclasses import replace

import numpy as np

from monitor.analysis.results import evidence
from monitor.analysis.state import HypothesisState, State
from monitor.designs.shared.running import RunningDesign, Totals
from monitor.errors import Conflict
from monitor.planning import assumptions, effects, overlap, readings, subgroups
from monitor.planning.outcomes import outcomes
from monitor.planning.plans import HORIZON_PER_GROUP, SEED, slow_criteria
from monitor.planning.simulation import ENDINGS, Simulation, Source, last_look
from monitor.protocol import Protocol
from monitor.results import Forecast
from monitor.stats.arrays import Floats
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import posterior_of
from monitor.stats.marginals import EVERYWHERE, effect_quantiles
from monitor.stats.summaries import Summary

_QUANTILES = 400  # how many equally likely effects stand for a posterior
_DRAWS = 4_000_000  # values to simulate in all, since a page is waiting
_FURTHEST = 20_000  # observations to look ahead, where there is no max_n


def forecast(protocol: Protocol, state: State, batch_size: int) -> Forecast:
    """Simulate the rest of the study. `batch_size` counts all in a batch, whether or not a hypothesis takes them."""
    _require_forecastable(protocol, state)
    deciding = overlap.deciding(protocol)
    try:
        families = overlap.families(protocol)
    except overlap.CannotSimulate as refusal:
        raise Conflict(f"There is no forecast. {refusal}") from None

    # Each hypothesis goes on getting the share of the participants that it has had so far.
    sizes = {hypothesis.name: state.hypothesis_states[hypothesis.name].latest.n for hypothesis in deciding}
    bands = subgroups.bands(deciding, sizes)
    lead = protocol.lead
    n = sizes[lead.name]
    received = sum(sum(by_group.values()) for by_group in state.hypothesis_states[lead.name].flow.values())
    batch_size = protocol.planning.batch_size or batch_size
    step = max(round(batch_size * n / received), 1)

    further = min(max(HORIZON_PER_GROUP * lead.group_count, n), _FURTHEST)
    end = last_look(protocol, step, max(n + further, protocol.stopping.least_n(lead.group_count)), start=n)
    runs = _affordable_runs(state, deciding, max(end - n, 1) / bands[lead.name].share)
    sources = [_source(protocol, family, state) for family in families]
    found = outcomes(Simulation(protocol, sources, bands, step, end).tally(runs, SEED))

    return Forecast(
        **{ending: found.share(ending) for ending in ENDINGS},
        runs=found.runs,
        by_n=found.by_n,
        standard_errors=found.standard_errors,
        distribution_n=found.distribution_n,
        n=n,
        batch_size=batch_size,
        mean_more=None if found.mean_n is None else found.mean_n - n,
        quantiles_more={share: None if end is None else end - n for share, end in found.quantiles_n.items()},
        assumptions=_assumptions(protocol, families, sizes),
    )


def _require_forecastable(protocol: Protocol, state: State) -> None:
    deciding = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
    if state.decision or not deciding:
        raise Conflict("There is no forecast, because no decision is awaited.")
    for hypothesis in deciding:
        if not hypothesis.can_be_simulated:
            raise Conflict(f"There is no forecast, because {hypothesis.why_not_simulated}.")
    points = [state.hypothesis_states.get(hypothesis.name, HypothesisState()).latest for hypothesis in deciding]
    if any(point.log_bf10 is None for point in points):
        raise Conflict("There is no forecast until there is a Bayes factor.")
    slow = slow_criteria(protocol)
    if slow:
        raise Conflict(f"There is no forecast of {slow[0].watches} under separate priors on two rates.")


def _affordable_runs(state: State, deciding: list[RunningDesign], participants: float) -> int:
    if participants > 5 * _FURTHEST:
        raise Conflict("There is no forecast while the last look is more than 100,000 observations away.")
    breadth = sum(len(_totals(state, hypothesis).shift) ** 2 for hypothesis in deciding)
    if breadth > 900:
        raise Conflict("There is no forecast for a model with this many covariates and levels.")
    return min(max(int(_DRAWS // (participants * breadth)), 200), 4000)


def _totals(state: State, hypothesis: RunningDesign) -> Totals:
    return Totals(**state.hypothesis_states[hypothesis.name].kept)


def _assumptions(protocol: Protocol, families: list[list[RunningDesign]], sizes: dict[str, int]) -> list[str]:
    notes = assumptions.on_n(protocol.lead)
    if len(set(sizes.values())) > 1:
        notes.append("Each test goes on getting the share of the participants that it has had so far.")
    notes += assumptions.on_families(families)
    for source, *others in families:
        if others:
            notes.append(f"The effect in the data of {source.name!r} is drawn from that test's posterior.")
    if any(family[0].groups for family in families):
        notes.append("Newcomers join the groups in the shares seen so far.")
    return notes


def _source(protocol: Protocol, family: list[RunningDesign], state: State) -> Source:
    hypothesis = family[0]
    latest = state.hypothesis_states[hypothesis.name].latest
    summary = hypothesis.summary_at(latest)
    assert summary is not None
    chance_h1 = evidence(latest.log_bf10, hypothesis.prior_odds).probability_h1
    assert chance_h1 is not None
    under_h1, under_h0 = _plausible_effects(summary, hypothesis.comparison)

    def draw(rng: np.random.Generator, count: int) -> Floats:
        return np.where(rng.random(count) < chance_h1, rng.choice(under_h1, count), rng.choice(under_h0, count))

    totals = {member.name: _totals(state, member) for member in family}
    return Source(readings.fitted(family, protocol.planning, totals), draw)


def _plausible_effects(summary: Summary, comparison: Comparison) -> tuple[Floats, Floats]:
    """Return equally likely effects under the alternative, and under the null."""
    prior = comparison.prior
    if comparison.separate_rates or prior.family == "bic":
        return _from_the_posterior(summary, comparison), np.array([effects.null_effect(comparison)])
    likelihood = summary.likelihood(prior)
    under_h1 = effect_quantiles(likelihood, prior, comparison.axis, comparison.spans, _QUANTILES)
    if comparison.null_interval:
        under_h0 = effect_quantiles(likelihood, prior, comparison.axis, [comparison.null_span], _QUANTILES)
    else:
        under_h0 = effect_quantiles(likelihood, comparison.null, comparison.axis, [EVERYWHERE], _QUANTILES)
    return under_h1, under_h0


def _from_the_posterior(summary: Summary, comparison: Comparison) -> Floats:
    """Where the prior is no density on the effect, take the percentiles of a posterior, cut by the direction."""
    prior = comparison.prior if comparison.separate_rates else comparison.kind.vague_prior
    posterior = posterior_of(summary, replace(comparison, estimation_prior=prior), 0.95)
    low = 0.0
    high = 1.0
    if comparison.direction == "greater":
        low = float(posterior.probability(-math.inf, 0))
    elif comparison.direction == "less":
        high = float(posterior.probability(-math.inf, 0))
    shares = np.clip(low + (high - low) * (np.arange(100) + 0.5) / 100, 1e-6, 1 - 1e-6)
    return posterior.quantiles(shares.tolist())[:, 0]
