"""How a running experiment is likely to end, from its posterior, averaged over both hypotheses."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.analysis.courses import kept_sample
from monitor.analysis.results import evidence
from monitor.analysis.state import HypothesisState, State
from monitor.designs.shared.running import RunningDesign, Totals
from monitor.designs.shared.simulator import Basis
from monitor.errors import Conflict, Refusal, TooLarge
from monitor.intake.observe.standings import AWAITING
from monitor.planning import assumptions, effects, overlap, readings, simulated_designs, subgroups, timing
from monitor.planning.outcomes import outcomes
from monitor.planning.planner import HORIZON_PER_GROUP
from monitor.planning.plans import SEED
from monitor.planning.running_designs import RunningSimulation, Source, counted_band, slow_criteria
from monitor.planning.simulation import ENDINGS, DrawEffects, Simulation
from monitor.planning.subgroups import Band
from monitor.planning.timing import Pace, Timing
from monitor.protocol import Hypothesis, Protocol
from monitor.results import Forecast
from monitor.stats.arrays import Floats
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import posterior_of
from monitor.stats.marginals import EVERYWHERE, effect_quantiles
from monitor.stats.summaries import Summary

SECONDS_ON_A_PAGE = 10
SECONDS_ON_REQUEST = 3600
"""These limit the work of a test that has a simulator, by its own estimate."""
_SECONDS_BY_DEFAULT = 60
_MOST_RUNS = 4000
_QUANTILES = 400  # how many equally likely effects stand for a posterior
_DRAWS = 4_000_000  # values to simulate in all, since a page is waiting
_FURTHEST = 20_000  # observations to look ahead, where there is no max_n


def forecast(protocol: Protocol, state: State, pace: Pace, most_seconds: float = SECONDS_ON_A_PAGE) -> Forecast:
    """Simulate the rest of the study. `pace` counts all who come, whether or not a hypothesis takes them."""
    _require_forecastable(protocol, state)
    deciding = overlap.deciding(protocol)

    # Each hypothesis goes on getting the share of the participants that it has had so far.
    due = _outcomes_due(protocol, state)
    sizes = {one.name: state.hypothesis_states[one.name].latest.n + due.get(one.name, 0) for one in deciding}
    lead = protocol.lead
    counts_all = protocol.stopping.count == "study"
    n = state.counted if counts_all else sizes[lead.name]
    bands = subgroups.bands(deciding, sizes, everyone=n if counts_all else 0)
    share = n / sum(sum(by_group.values()) for by_group in state.hypothesis_states[lead.name].flow.values())
    batch_size = protocol.planning.batch_size or pace.batch_size
    own_pace = Pace(max(round(batch_size * share), 1), pace.per_day and pace.per_day * share, pace.days_left)

    end = timing.end_of(protocol, own_pace, _horizon(protocol, state, n), start=n)
    if (end - n) / counted_band(protocol, bands).share > 5 * _FURTHEST:
        raise Conflict("There is no forecast while the last look is more than 100,000 observations away.")
    looks = timing.timing_of(protocol, own_pace, end, start=n)._replace(events_in_hand=state.counted, due=due)
    try:
        if simulated_designs.are_needed(protocol):
            if due:
                raise Refusal("This test cannot be simulated while outcomes are awaited.")
            simulation, runs, notes = _by_simulators(protocol, state, looks, most_seconds)
        else:
            simulation, runs, notes = _from_moments(protocol, state, bands, looks)
        found = outcomes(simulation.tally(runs, SEED))
    except Refusal as refusal:
        raise Conflict(f"There is no forecast. {refusal}") from None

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
        assumptions=_assumptions(protocol, sizes, due, own_pace) + notes,
    )


def _outcomes_due(protocol: Protocol, state: State) -> dict[str, int]:
    """Count, for each deciding hypothesis that has any, the participants whom the rule has counted and it awaits."""

    def awaited(hypothesis: Hypothesis) -> int:
        return sum(state.hypothesis_states[hypothesis.name].flow.get(AWAITING, {}).values())

    counts_all = protocol.stopping.count == "study"
    if not (counts_all or protocol.data.later):
        return {}
    not_yet_counted = 0 if counts_all else awaited(protocol.lead)
    due = {one.name: awaited(one) - not_yet_counted for one in overlap.deciding(protocol)}
    return {name: count for name, count in due.items() if count > 0}


def _horizon(protocol: Protocol, state: State, n: int) -> int:
    """Return how far to look ahead, unless the protocol has a last n."""
    groups = protocol.lead.group_count
    if protocol.stopping.count == "events" and protocol.looks.last_n:
        expected = n * protocol.looks.last_n // max(state.counted, 1)
        return min(3 * expected, n + _FURTHEST)
    return max(n + min(max(HORIZON_PER_GROUP * groups, n), _FURTHEST), protocol.stopping.least_n(groups))


def _require_forecastable(protocol: Protocol, state: State) -> None:
    deciding = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
    if state.deliberation.recommendation and not state.decision:
        raise Conflict("There is no forecast while the rule's recommendation awaits the committee's choice.")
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


def _from_moments(
    protocol: Protocol, state: State, bands: dict[str, Band], looks: Timing
) -> tuple[Simulation, int, list[str]]:
    """Return the simulation of designs that keep running moments, its runs, and what it supposes."""
    families = overlap.families(protocol)
    breadth = sum(len(_totals(state, hypothesis).shift) ** 2 for family in families for hypothesis in family)
    if breadth > 900:
        raise TooLarge("The model has too many covariates and levels.")
    simulation = RunningSimulation(protocol, [_source(protocol, family, state) for family in families], bands, looks)
    runs = min(max(int(_DRAWS // (simulation.participants * breadth)), 200), _MOST_RUNS)
    return simulation, runs, _on_families(families)


def _by_simulators(
    protocol: Protocol, state: State, looks: Timing, most_seconds: float
) -> tuple[Simulation, int, list[str]]:
    """Return the simulation of designs that have a simulator, its runs, and what it supposes."""
    lead = protocol.lead
    own = state.hypothesis_states[lead.name]
    so_far = kept_sample(own) if lead.refitter else None
    basis = Basis(dict(protocol.planning), so_far=so_far, kept=own.kept, group_sizes=own.group_sizes, lead=lead)
    simulators = simulated_designs.simulators(protocol, basis)
    simulation = simulated_designs.SimulatorSimulation(protocol, simulators, _true_effects(lead, state), looks)
    runs = simulation.runs_within(_MOST_RUNS, min(most_seconds, _SECONDS_BY_DEFAULT))
    if runs * simulation.seconds > most_seconds:
        remedy = " `monitor forecast` allows longer." if most_seconds < SECONDS_ON_REQUEST else ""
        raise TooLarge(f"It could take {simulated_designs.duration(runs * simulation.seconds)}.{remedy}")
    return simulation, runs, [*_on_families([overlap.deciding(protocol)]), *simulators[0].assumptions()]


def _totals(state: State, hypothesis: RunningDesign) -> Totals:
    return Totals(**state.hypothesis_states[hypothesis.name].kept)


def _assumptions(protocol: Protocol, sizes: dict[str, int], due: dict[str, int], pace: Pace) -> list[str]:
    notes = assumptions.on_n(protocol) + timing.assumptions(protocol, pace)
    if due:
        notes.append("The outcomes that are awaited all arrive by the next look.")
    if len(set(sizes.values())) > 1 or protocol.stopping.count == "study":
        notes.append("Each test goes on getting the share of the participants that it has had so far.")
    return notes


def _on_families(families: Sequence[Sequence[Hypothesis]]) -> list[str]:
    notes = assumptions.on_families(families)
    for source, *others in families:
        if others:
            notes.append(f"The effect in the data of {source.name!r} is drawn from that test's posterior.")
    if any(family[0].groups for family in families):
        notes.append("Newcomers join the groups in the shares seen so far.")
    return notes


def _source(protocol: Protocol, family: list[RunningDesign], state: State) -> Source:
    totals = {member.name: _totals(state, member) for member in family}
    return Source(readings.fitted(family, protocol.planning, totals), _true_effects(family[0], state))


def _true_effects(hypothesis: Hypothesis, state: State) -> DrawEffects:
    """Draw a side by its present probability, and an effect from its posterior. With no one effect, give 1 or 0."""
    latest = state.hypothesis_states[hypothesis.name].latest
    chance_h1 = evidence(latest.log_bf10, hypothesis.prior_odds).probability_h1
    assert chance_h1 is not None
    under_h1 = np.ones(1)
    under_h0 = np.zeros(1)
    if hypothesis.comparison:
        summary = hypothesis.summary_at(latest)
        assert summary is not None
        under_h1, under_h0 = _plausible_effects(summary, hypothesis.comparison)

    def draw(rng: np.random.Generator, count: int) -> Floats:
        return np.where(rng.random(count) < chance_h1, rng.choice(under_h1, count), rng.choice(under_h0, count))

    return draw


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
