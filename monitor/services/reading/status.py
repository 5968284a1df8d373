"""An experiment's status as one person may see it, for its own page and for the list of experiments alike."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Row

from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.notation.conditions import names_judged
from monitor.notation.values import fold
from monitor.protocol import Protocol
from monitor.protocol.origins import origins
from monitor.results import BlindStatus, Results, Status, for_the_blind
from monitor.services.people.access import Role, is_blind


def status_for(
    experiment: Row[*tuple[Any, ...]],
    protocol: Protocol,
    results: Results | None,
    role: Role,
    *,
    notes: list[str] | None = None,
    alert_failing: bool | None = None,
) -> Status | BlindStatus:
    """Add what the server knows to the latest results, if there are any yet, and blind the whole if need be."""
    results = results or describe(protocol, State(), trajectories=False)

    # The results lag behind a batch or an amendment until the worker has been.
    pending = experiment.analysed < experiment.last_input
    results = replace(results, title=protocol.title, simulated=protocol.simulated, pending=pending)
    if results.stop and results.fingerprint != protocol.fingerprint:
        results = replace(results, amended_since=True)

    status = Status(
        **results,
        name=experiment.name,
        role=str(role),
        blind=False,
        closed=experiment.closed,
        last_data_at=iso_time(experiment.last_data_at),
        refused_at=experiment.refused_at and iso_time(experiment.refused_at),
        analysis_failing=experiment.failures > 0,
        notes=notes,
        alert_failing=alert_failing,
    )
    if is_blind(role, protocol, experiment.unblinded):
        return for_the_blind(status, without_n=within_a_group(protocol))
    return status


def within_a_group(protocol: Protocol) -> set[str]:
    """Name the hypotheses whose n rises only for one of another's groups, and so would tell who is in that group."""
    names = set()
    for hypothesis in protocol.hypotheses:
        others_groups = (protocol.columns.grouping | protocol.columns.factors) - set(map(fold, hypothesis.needs))
        if _columns_behind(protocol, others_groups) & _columns_behind(protocol, names_judged(hypothesis.where)):
            names.add(hypothesis.name)
    return names


def _columns_behind(protocol: Protocol, names: set[str]) -> set[str]:
    return {origin.column for name in names for origin in origins(protocol.columns.data, name)}


def iso_time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


def has_verdict(status: Status) -> bool:
    """Say whether the headline tells of the evidence."""
    return status.stop


def has_evidence(status: Status, *, first: int | None = None) -> bool:
    """Say whether there is a verdict, or a Bayes factor for any hypothesis, or for one of the `first` few."""
    return has_verdict(status) or any(result.log_bf10 is not None for result in status.hypotheses[:first])
