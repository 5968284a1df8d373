"""What pages and reports show of an experiment's evidence. All of it needs a view that is not blind."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median

import tomli_w

from monitor import events
from monitor.analysis import thinning
from monitor.analysis.outliers import sample_of
from monitor.analysis.results import has_all_its_data
from monitor.analysis.state import HypothesisState
from monitor.designs.shared.charts import Chart
from monitor.designs.shared.sample import Scatter
from monitor.errors import Conflict
from monitor.intake.observe.explanations import corrected_cells
from monitor.intake.observe.observer import observer_of
from monitor.intake.records import Record, length
from monitor.planning import forecasts
from monitor.planning.timing import Pace
from monitor.plots import chances, charts, estimates, evidence
from monitor.protocol import Hypothesis, Protocol
from monitor.results import Forecast, HypothesisResult, Json, ListedChange
from monitor.services.pipeline.calendar_looks import deadline_of
from monitor.services.reading.view import View
from monitor.stats.evidence import posterior_of
from monitor.stats.posterior import Posterior
from monitor.stats.priors import Prior
from monitor.stats.sensitivity import Robustness, robustness_of, vary_scale
from monitor.stats.summaries import Summary
from monitor.stopping.rule import Rule
from monitor.store.models import now

PLOTTED_OBSERVATIONS = 1000
_RECENT_BATCHES = 50
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class HypothesisDisplay:
    """One hypothesis. Each figure is drawn only when it is asked for."""

    protocol: Protocol
    hypothesis: Hypothesis
    result: HypothesisResult
    hypothesis_state: HypothesisState
    changes: list[ListedChange]

    @property
    def rule(self) -> Rule:
        return self.protocol.rules[self.hypothesis.name]

    @cached_property
    def summary(self) -> Summary | None:
        return self.hypothesis.summary_at(self.hypothesis_state.latest)

    @cached_property
    def posterior(self) -> Posterior | None:
        comparison = self.hypothesis.comparison
        if not (self.summary and comparison):
            return None
        return posterior_of(self.summary, comparison, self.protocol.credible_level)

    @property
    def effect(self) -> str:
        """The name of what the posterior is of, once there is one."""
        return self.posterior.effect if self.posterior else ""

    @cached_property
    def robustness(self) -> Robustness | None:
        comparison = self.hypothesis.comparison
        if self.summary and comparison and comparison.prior.scale:
            return vary_scale(self.summary, comparison, *self.rule.nearest_lines)
        if self.result.log_bf10 is None:
            return None
        prior = self.hypothesis.scaled_prior(self.hypothesis_state.kept)
        return robustness_of(prior, *self.rule.nearest_lines) if prior else None

    def own_figures(self) -> list[tuple[Chart, Json]]:
        """Draw the charts that the design offers."""
        if not has_all_its_data(self.hypothesis_state):
            return []
        offered = self.hypothesis.charts(self.hypothesis_state.kept, self.protocol.credible_level)
        return [(chart, charts.drawn(chart)) for chart in offered]

    @property
    def trajectory_title(self) -> str:
        if any(marks & thinning.SHOWN for marks in self.hypothesis_state.plot.marks):
            return "The Bayes factor as the data arrived"
        if self.hypothesis.refitter:
            return "The Bayes factor at the looks and on all the data"
        return "The Bayes factor after each observation"

    @property
    def trajectory_note(self) -> str:
        """What the plot of a hypothesis with follow-up cannot show by itself."""
        notes = []
        if self.hypothesis.follow_up and self.result.trajectory and self.result.trajectory.has_looks_at_one_n:
            notes.append("Looks at one n differ in their follow-up, and are numbered in order.")
        if self.hypothesis.follow_up and any(change.kind != "reopening" for change in self.changes):
            notes.append("Points from before the latest change were redrawn with all the follow-up known by then.")
        return " ".join(notes)

    def trajectory_figure(self, sign: int = 1) -> Json:
        return evidence.trajectory(self.protocol, self.hypothesis, self.result, self.changes, sign)

    def interval_figure(self) -> Json:
        assert self.posterior
        assert self.result.trajectory
        first_look = self.protocol.stopping.least_n(self.hypothesis.group_count)
        return estimates.over_n(
            self.result.trajectory,
            self.effect,
            self.protocol.credible_level,
            first_look,
            self.rule.effect_lines,
        )

    def chance_figures(self) -> list[tuple[str, Json]]:
        """Draw each probability that the rule watches, with its name."""
        path = self.result.trajectory
        if not (path and path.probabilities):
            return []
        return [(one.subject(), chances.over_n(self.protocol, one, self.result)) for one in self.rule.chances]

    def rates_figure(self) -> Json | None:
        """Each of two groups' rates; under beta(1, 1) where the test's own prior is on the log odds ratio."""
        comparison = self.hypothesis.comparison
        groups = self.hypothesis.groups
        if not (comparison and self.summary and self.posterior and groups and self.hypothesis.outcomes):
            return None
        if "beta" not in comparison.kind.families:
            return None
        uniform = replace(comparison, estimation_prior=Prior("beta", (1.0, 1.0)))
        rates = self.posterior.rates or posterior_of(self.summary, uniform, self.posterior.level).rates
        return estimates.rates(rates, groups.names)


def of(view: View) -> list[HypothesisDisplay]:
    protocol = view.results_protocol
    found = []
    for hypothesis, result in zip(protocol.hypotheses, view.results.hypotheses, strict=True):
        hypothesis_state = view.state.hypothesis_states.get(hypothesis.name, HypothesisState())
        found.append(HypothesisDisplay(protocol, hypothesis, result, hypothesis_state, view.results.changes))
    return found


def data_figures(view: View) -> list[tuple[str, Json]]:
    """Plot each hypothesis's data. Take only the first observations, so that the page's cost is bounded."""
    observations, _ = view.observations(limit=PLOTTED_OBSERVATIONS)
    figures = []
    for i, hypothesis in enumerate(view.protocol.hypotheses):
        sample = sample_of(observation.standings[i] for _, observation in observations)
        plot = hypothesis.data_plot(sample) if sample else None
        if isinstance(plot, Scatter):
            figure = estimates.scatter(plot.x_name, plot.y_name, plot.x.tolist(), plot.y.tolist())
            figures.append((hypothesis.name, figure))
        elif plot:
            samples = {label: values.tolist() for label, values in plot.values.items()}
            figures.append((hypothesis.name, estimates.boxes(plot.name, samples, binary=plot.binary)))
    return figures


def changed_values(view: View, number: int) -> list[tuple[str, str, str, str]]:
    """List what an event did to the first ids that it touched, as id, column, old value and new value."""
    spelling = view.protocol.columns.spelling
    rows = []
    for id_, record, previous in view.revisions(number, limit=200):
        old = _as_cells(previous, spelling)
        new = _as_cells(record, spelling)
        changed = [name for name in old | new if old.get(name) != new.get(name)]
        for name in changed:
            rows.append((id_, name, old.get(name, ""), new.get(name, "")))
        rows += [(id_, *change) for change in _changed_trials(record, previous, view.protocol)]
        if not changed and previous and previous.get("trials") != record.get("trials"):
            rows.append((id_, "(trials)", "earlier trials", "other trials"))
    return rows


def _changed_trials(record: Record, previous: Record | None, protocol: Protocol) -> Iterator[tuple[str, str, str]]:
    """Yield the column, the old value and the new one of each trial's cell that has just been corrected by hand."""
    if previous is None or previous.get("trials") != record.get("trials"):
        return
    readers = observer_of(protocol).readers
    earlier = {(cell.trial, cell.column): cell.corrected for cell in corrected_cells(previous, readers)}
    for cell in corrected_cells(record, readers):
        old = earlier.get((cell.trial, cell.column), cell.sent)
        if cell.trial is not None and old != cell.corrected:
            yield f"{cell.column} in trial {cell.trial}", old, cell.corrected


def _as_cells(record: Record | None, spelling: Mapping[str, str]) -> dict[str, str]:
    """Give a record's values by column, with its number of trials and any exclusion as if they were columns too."""
    if not record or "cells" not in record:
        return {}
    values = record["cells"] | record.get("by_hand", {})
    cells = {spelling.get(name, name): text for name, text in values.items()}
    trials = sum(map(length, record.get("trials", [])))
    if trials:
        cells["(trials)"] = str(trials)
    if "excluded" in record:
        cells["(left out)"] = "by hand"
    elif "filtered" in record:
        cells["(left out)"] = "by where"
    return cells


def forecast(view: View, most_seconds: float = forecasts.SECONDS_ON_A_PAGE) -> Forecast:
    """Forecast the rest of the experiment, supposing that batches keep coming as they lately have."""
    recent = view.unblinded_ledger().events(events.Batch, limit=_RECENT_BATCHES, newest_first=True)
    pace = _pace(view.results_protocol, [batch for batch in recent if batch.observations.new])
    return forecasts.forecast(view.results_protocol, view.state, pace, most_seconds)


def _pace(protocol: Protocol, batches: list[events.Batch]) -> Pace:
    """Take the pace from `[planning]`, or else from these batches, which come newest first."""
    sizes = [batch.observations.new for batch in batches]
    batch_size = round(median(sizes)) if sizes else 1
    deadline = deadline_of(protocol)
    if not (protocol.stopping.period or deadline):
        return Pace(batch_size)
    days_left = max((deadline - now()) / _DAY, 0) if deadline else None
    if protocol.planning.per_week:
        return Pace(batch_size, protocol.planning.per_week / 7, days_left)
    days = (now() - datetime.fromisoformat(batches[-1].at)) / _DAY if batches else 0
    if len(batches) < 2 or days < 1:
        raise Conflict("There is no forecast until data have come for a day, or [planning] has `per_week`.")
    return Pace(batch_size, sum(sizes[:-1]) / days, days_left)  # the oldest batch was collected before those days


def protocol_versions(view: View) -> list[tuple[events.ProtocolVersion, list[str]]]:
    """List the versions oldest first, each with its difference from the one before."""
    view.protocol  # noqa: B018 (a collector is refused here)
    found = []
    before: list[str] = []
    for event in reversed(view.trail([events.Protocol.kind, events.Amendment.kind], limit=None)):
        assert isinstance(event, events.ProtocolVersion)
        lines = tomli_w.dumps(event.protocol).splitlines()
        changed = list(difflib.unified_diff(before or lines, lines, lineterm="", n=2))[2:]  # less the headers
        found.append((event, ["…" if line.startswith("@@") else line for line in changed]))
        before = lines
    return found
