"""The reports of a study under way: the committee's, by group, and a pooled one that the blind may read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

from monitor import events, rendering
from monitor.analysis import thinning
from monitor.analysis.arrivals import redrawn
from monitor.analysis.descriptives import describe_sample
from monitor.analysis.state import HypothesisState
from monitor.designs.shared.sample import Sample
from monitor.protocol import Hypothesis
from monitor.resources import TEMPLATES
from monitor.results import BlindStatus, Column, HypothesisResult, InterimReport, PointResult, Status, Table
from monitor.services.reading import displays
from monitor.services.reading.view import View
from monitor.store.models import now
from monitor.store.protocols import protocol_of
from monitor.wording import answers, committee, flow, verdicts

_MOST_LOOKS = 20
_ON_RECORD = (events.Member, events.TokenMade, events.CommitteeStop, events.CommitteeContinue, events.Reopening)
_Row = list[str | int | float | None]


def for_the_reader(view: View, *, pooled: bool = False) -> InterimReport:
    """Give the report by group, unless the reader is blind or asks for the pooled one."""
    return _pooled(view.as_if_blind()) if pooled or view.blind else _by_group(view)


def as_page(view: View, report: InterimReport) -> str:
    """Write a report as one self-contained page."""
    style = (TEMPLATES / "static" / "style.css").read_text("utf-8")
    template = rendering.standalone().get_template("interim-report.html")
    return template.render(view=view, report=report, style=style, made_at=now().isoformat())


def committee_record(view: View) -> list[str]:
    """List the committee's appointments, recommendations and choices, as far as the reader may know of them."""
    versions = view.trail([events.Protocol.kind, events.Amendment.kind], limit=None)
    protocols = [protocol_of(event) for event in versions if isinstance(event, events.ProtocolVersion)]
    kinds = [cls.kind for cls in _ON_RECORD]
    if not view.blind and not all(protocol.stopping.binding for protocol in protocols):
        kinds += [events.Analysis.kind, events.Decision.kind]
    owners_blind = "owner" in view.protocol.blinded_roles
    return committee.record(reversed(view.trail(kinds, limit=None)), view.who, owners_blind=owners_blind)


# Pooled


def _pooled(view: View) -> InterimReport:
    """The view is a blind one, whoever asks."""
    status = view.status()
    assert isinstance(status, BlindStatus)
    sentences = ["This report is pooled: it has no outcome, and nothing by group."]
    if status.stop:
        sentences.insert(0, f"{committee.who_stopped(status.decided_by_committee)} at {answers.stop_point(status)}.")
    return InterimReport(
        title=view.title,
        pooled=True,
        number=None,
        stop=status.stop,
        recommendation=None,
        headline=answers.headline(None, status),
        sentences=sentences + answers.on_awaited_files(status) + [verdicts.SIMULATED] * status.simulated,
        tables=[_pooled_flow(view, status), _recruitment(view)],
        record=[],
    )


def _pooled_flow(view: View, status: BlindStatus) -> Table:
    received = view.ids_received()
    rows: list[_Row] = [
        [result.name, received, None if result.n is None else received - result.n, result.n]
        for result in status.hypotheses
    ]
    columns = _columns("text", "Hypothesis") + _columns("count", "Received", "Excluded or incomplete", "Counted")
    caption = "All groups together, with any outliers. A hypothesis about one of the groups has no count here."
    return Table(title="Flow", caption=caption, columns=columns, rows=rows)


def _recruitment(view: View) -> Table:
    batches: Counter[str] = Counter()
    reached: dict[str, int] = {}
    for event in reversed(view.trail([events.Batch.kind, events.Analysis.kind], limit=None)):
        month = event.at[:7]
        if isinstance(event, events.Analysis):
            reached[month] = max(event.n.values(), default=0)
        else:
            batches[month] += 1
    rows: list[_Row] = [[month, batches[month], n] for month, n in reached.items()]
    columns = _columns("text", "Month") + _columns("count", "Batches", "n so far")
    return Table(title="Recruitment", caption="The largest n of any hypothesis.", columns=columns, rows=rows)


def _columns(kind: Literal["text", "count", "number", "probability", "log_bf"], *headings: str) -> list[Column]:
    return [Column(heading=heading, kind=kind) for heading in headings]


# By group


def _by_group(view: View) -> InterimReport:
    status = view.status()
    assert isinstance(status, Status)
    protocol = view.results_protocol
    ledger = view.unblinded_ledger()
    arrivals = redrawn(protocol, ledger, ledger.experiment.analysed)
    tables = []
    warnings = []
    for display, arrived in zip(displays.of(view), arrivals, strict=True):
        hypothesis = display.hypothesis
        result = display.result
        own = [_flow(result)]
        if not result.flow.to_send_again:
            moments = _moments(display.hypothesis_state, result)
            own = [
                _evidence(display, moments),
                _outcomes(hypothesis, arrived.sample, moments),
                *own,
                *(result.tables or []),
            ]
        whose = f": {hypothesis.name}" if len(protocol.hypotheses) > 1 else ""
        tables += [replace(table, title=table.title + whose) for table in own if table.rows]
        warnings += result.warnings + flow.warnings(result.flow)
    sentences = answers.explanation(protocol, status) + warnings + (status.notes or [])
    sentences += ["Newer data await analysis, and are not in this report."] * status.pending
    return InterimReport(
        title=view.title,
        pooled=False,
        number=ledger.experiment.analysed,
        stop=status.stop,
        recommendation=None if status.stop else status.recommendation,
        headline=answers.headline(protocol, status),
        sentences=sentences + [verdicts.SIMULATED] * status.simulated,
        tables=tables,
        record=committee_record(view),
    )


class _Moment(NamedTuple):
    """A look, or all the data."""

    label: str
    count_by_then: int
    evidence: list[float | None]
    """The log Bayes factor, the posterior's median and ends, and each probability that the rule watches."""


def _moments(state: HypothesisState, result: HypothesisResult) -> list[_Moment]:
    """List all the data, the recommending look if there is one, and the latest other looks, newest first."""
    moments = [_moment("All data", result, state.chances)] if result.n_with_outliers else []
    recommending = result.at_recommendation
    plot = state.plot
    columns = [plot.log_bf10, plot.median, plot.lower, plot.upper, *state.chances.values()]
    looks = [i for i, marks in enumerate(plot.marks) if marks & thinning.LOOK]
    if recommending:
        moments.append(_moment("Recommending look", recommending, state.chances))
        looks = [i for i in looks if plot.index[i] != recommending.n_with_outliers]
    for i in reversed(looks[-_MOST_LOOKS:]):
        moments.append(_Moment(f"Look at n = {plot.index[i]:,}", plot.index[i], [column[i] for column in columns]))
    return sorted(moments, key=lambda moment: -moment.count_by_then)


def _moment(what: str, point: PointResult, watched: Iterable[str]) -> _Moment:
    posterior = point.posterior
    effect = (posterior.median, posterior.lower, posterior.upper) if posterior else (None, None, None)
    chances = [(point.probabilities or {}).get(key) for key in watched]
    return _Moment(f"{what}, n = {point.n_with_outliers:,}", point.n_with_outliers, [point.log_bf10, *effect, *chances])


def _evidence(display: displays.HypothesisDisplay, moments: list[_Moment]) -> Table:
    columns = _columns("text", "When") + _columns("log_bf", "BF₁₀") + _columns("number", "Effect", "From", "To")
    watched = {one.key: one.subject() for one in display.protocol.rules[display.result.name].chances}
    columns += _columns("probability", *(watched[key].capitalize() for key in display.hypothesis_state.chances))
    caption = f"At most {_MOST_LOOKS} looks are listed."
    if display.effect:
        interval = f"{display.protocol.credible_level * 100:g}% credible interval"
        caption = f"The effect is the posterior median of the {display.effect}, with its {interval}. {caption}"
    rows: list[_Row] = [[label, *evidence] for label, _, evidence in moments]
    return Table(title="Evidence", caption=caption, columns=columns, rows=rows)


def _outcomes(hypothesis: Hypothesis, sample: Sample, moments: list[_Moment]) -> Table:
    rows: list[_Row] = []
    # Follow-up has grown since the looks, so the rows no longer say what those saw.
    for label, count, _ in moments[:1] if hypothesis.follow_up else moments:
        for one in describe_sample(hypothesis, sample[:count]):
            numbers = [round(one.mean * one.n), one.mean] if hypothesis.outcomes else [one.mean, one.sd]
            rows.append([label, one.label, one.n, *numbers])
    columns = _columns("text", "When", "Of") + _columns("count", "n")
    if hypothesis.outcomes:
        columns += _columns("count", "Events") + _columns("number", "Rate")
    else:
        columns += _columns("number", "Mean", "SD")
    return Table(title="Outcomes by group", caption="Of those analysed.", columns=columns, rows=rows)


def _flow(result: HypothesisResult) -> Table:
    found = result.flow
    rows: list[_Row] = [["Received", "all", found.received], ["Awaiting a value", "all", found.awaiting]]
    rows += [[f"Excluded ({one.rule})", one.group or "none", one.n] for one in found.exclusions]
    rows += [["Analysed", group, n] for group, n in sorted(found.groups.items() or [("all", found.analysed)])]
    columns = _columns("text", "Who", "Group") + _columns("count", "n")
    return Table(title="Flow", caption="On all the data.", columns=columns, rows=rows)
