"""The files of a bundle that people read. A reader sees these and not the trail, so they must be what it gives."""

import csv
import io
import json
import tomllib
import zipfile
from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import Any

import tomli_w

from monitor import events
from monitor.analysis import thinning
from monitor.analysis.arrivals import redrawn
from monitor.analysis.results import describe
from monitor.analysis.state import HypothesisState, Plot, State
from monitor.notation.values import value_of
from monitor.protocol import Protocol
from monitor.results import Json
from monitor.services.record import analysis_events, spreadsheets
from monitor.services.record.integrity import AuditTrail, expect
from monitor.services.record.replaying import Replay
from monitor.services.record.tolerance import difference, on_keys_of

_RESULTS = "results.json"
_TRAJECTORIES = "trajectories.csv"
_OF_A_COMMITTEE = ("decided_by_committee", "decided_on_recommendation", "recommendation")
_OF_A_HYPOTHESIS = ("name", "verdict", "n", "log_bf10", "posterior", "log_bf10_unequal_variances", "fits_neither")


def readable_files(trail: AuditTrail, protocol: Protocol, state: State, analysed: int) -> Iterator[tuple[str, bytes]]:
    yield from _protocols_and_data(trail, protocol, analysed)
    yield _RESULTS, json.dumps(_results(protocol, state), indent=2, allow_nan=False).encode()
    shown = {name: _points_shown(own.plot) for name, own in state.hypothesis_states.items()}
    yield _TRAJECTORIES, _trajectories(trail, protocol, analysed, shown, state)


def _trajectories(
    trail: AuditTrail, protocol: Protocol, analysed: int, shown: dict[str, dict[int, bool]], state: State
) -> bytes:
    arrivals = redrawn(protocol, trail.history, analysed)
    return spreadsheets.as_csv(spreadsheets.trajectories(protocol, arrivals, shown, state))


def _points_shown(plot: Plot) -> dict[int, bool]:
    """Say of each point that the plot shows whether it was a look."""
    return {index: bool(marks & thinning.LOOK) for index, marks in zip(plot.index, plot.marks, strict=True)}


def check(bundle: zipfile.ZipFile, trail: AuditTrail, replay: Replay) -> None:
    """Check that each file is what the trail gives, allowing for rounding."""
    for path, content in _protocols_and_data(trail, replay.protocol, replay.analysed):
        stored = _read(bundle, path)
        if path.endswith(".toml"):
            expect(tomllib.loads(stored.decode()) == tomllib.loads(content.decode()), f"{path} differs from the trail.")
        elif stored != content:
            for number, (found, wanted) in enumerate(zip_longest(_parsed(stored), _parsed(content)), 1):
                expect(not difference(found, wanted), f"Row {number} of {path} differs from the replay.")
    _check_results(json.loads(_read(bundle, _RESULTS)), trail, replay)
    _check_trajectories(_read(bundle, _TRAJECTORIES), trail, replay)


def _protocols_and_data(trail: AuditTrail, protocol: Protocol, analysed: int) -> Iterator[tuple[str, bytes]]:
    for event in trail.protocols:
        yield f"protocol/version-{event.version}.toml", tomli_w.dumps(event.protocol).encode()
    yield "data/observations.csv", spreadsheets.as_csv(spreadsheets.observations(protocol, trail.history, analysed))
    if protocol.columns.trial:
        yield "data/trials.csv", spreadsheets.as_csv(spreadsheets.trials(protocol, trail.history, analysed))


def _results(protocol: Protocol, state: State) -> Json:
    status = describe(protocol, state, trajectories=False)
    hypotheses = [{name: getattr(found, name) for name in _OF_A_HYPOTHESIS} for found in status.hypotheses]
    return {
        "stop": status.stop,
        "stopped_at": status.stopped_at,
        "decision_holds": status.decision_holds,
        "hypotheses": hypotheses,
    } | {key: status[key] for key in _OF_A_COMMITTEE if key in status}


def _check_results(stored: Json, trail: AuditTrail, replay: Replay) -> None:
    """An earlier version's file must give what that version recorded."""
    wanted = _results(replay.protocol, _as_recorded(trail) if replay.earlier_version else replay.state)
    if replay.earlier_version:
        wanted["hypotheses"] = list(map(on_keys_of, stored["hypotheses"], wanted["hypotheses"]))
    expect(not difference(stored, wanted, replay.tolerance), f"{_RESULTS} differs from the replay.")


def _as_recorded(trail: AuditTrail) -> State:
    analyses = trail.only(events.Analysis)
    state = analysis_events.all_on_trust(trail, analyses)
    for name, point in analysis_events.recorded_points(analyses[-1]).items():
        state.hypothesis_states[name] = HypothesisState(latest=point)
    return state


def _check_trajectories(stored: bytes, trail: AuditTrail, replay: Replay) -> None:
    """Rounding can settle which points a plot shows, so the file's own choice is taken, and their values checked."""
    rows = _trajectory_rows(stored)
    shown = _points_chosen(rows, replay.protocol)
    content = _trajectories(trail, replay.protocol, replay.analysed, shown, replay.state)
    if content == stored:
        return
    wanted = _trajectory_rows(content)
    expect(len(rows) == len(wanted), f"{_TRAJECTORIES} has more or fewer rows than the replay.")
    pairs = enumerate(zip(rows, wanted, strict=True), 1)
    differing = [number for number, (found, right) in pairs if difference(found, right, replay.tolerance)]
    for number in differing:
        # Under mended rules a point may have lost its Bayes factor, or have moved with the recorded results.
        is_explained = replay.earlier_version and (replay.differences or wanted[number - 1]["undefined"])
        expect(is_explained, f"Row {number} of {_TRAJECTORIES} differs from the replay.")
    if differing:
        replay.differences.insert(0, f"{_TRAJECTORIES}, from row {differing[0]}")


def _trajectory_rows(content: bytes) -> list[Json]:
    return [dict(zip(spreadsheets.TRAJECTORY_COLUMNS, row, strict=True)) for row in _parsed(content)]


def _points_chosen(rows: list[Json], protocol: Protocol) -> dict[str, dict[int, bool]]:
    """Read from the file which points of each hypothesis are shown, and whether each was a look."""
    names = {spreadsheets.inert(hypothesis.name): hypothesis.name for hypothesis in protocol.hypotheses}
    chosen = {}
    for written, own in groupby(rows[1:], lambda row: row["hypothesis"]):
        name = names.get(written, written)
        chosen[name] = {index: bool(row["look"]) for index, row in enumerate(own, 1) if row["look"] != ""}
    return chosen


def _read(bundle: zipfile.ZipFile, path: str) -> bytes:
    expect(path in bundle.namelist(), f"{path} is missing.")
    return bundle.read(path)


def _parsed(content: bytes) -> Iterator[list[Any]]:
    for row in csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")):
        # The first cell is an id or a name, and so text.
        yield [*row[:1], *map(_number_or_text, row[1:])]


def _number_or_text(cell: str) -> float | str:
    value = value_of(cell)
    return cell if isinstance(value, str) else float(value)
