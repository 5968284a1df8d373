"""`repeats`: which run counts, when someone has taken the study more than once."""

from itertools import pairwise

from monitor.intake.cells import Readers
from monitor.intake.reconcile import ordering
from monitor.intake.reconcile.findings import Change, Findings
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.records import Record, Run, without
from monitor.notation.values import Value
from monitor.protocol.columns import Columns

Runs = dict[Value | None, Run]
"""By their names, as parsed."""


def choose_runs(
    record: Record, pieces: list[Piece], readers: Readers, findings: Findings
) -> tuple[Record, list[Piece]]:
    """Give the record without the runs that no longer count, and the pieces that are not of such runs."""
    columns = readers.columns
    reader = readers[columns.run[0]]
    of_runs: dict[Value | None, list[Piece]] = {}
    for piece in pieces:
        of_runs.setdefault(reader[piece.part.runs[piece.at]], []).append(piece)
    chosen = of_runs.pop(None, [])  # from files that have no such column

    # 1. List the runs that have rows which pass `where`.
    is_comparable = "under" not in record or record["under"].columns.run == columns.run
    before = {reader[run["name"]]: run for run in record.get("runs", []) if is_comparable}
    runs = _with_those_sent(before, of_runs)
    _require_one_order(before, runs, of_runs, findings)

    # 2. Let the first or the last of them count.
    counting = _counting(runs, columns)
    for key, own in of_runs.items():
        has_come_to_fail = key in before and before[key]["counts"] and key not in runs
        if key in counting or has_come_to_fail or not counting:
            chosen += own
        elif key in runs:
            findings.other_runs += own
        else:
            record = record | {"dropped": record.get("dropped", {}) | own[0].record.get("dropped", {})}

    # 3. Drop what is stored of a run that has been displaced.
    for key, run in before.items():
        if run["counts"] and key in runs and key not in counting:
            record = _without_run(record, run, columns)
            findings.has_news = True
            findings.repeats_something = True
        if key in counting and not run["counts"] and key not in of_runs:
            record = record | {"unstored": run["columns"]}
    if runs or before:
        record = record | {"runs": [run | {"counts": key in counting} for key, run in runs.items()]}
    return record, sorted(chosen, key=lambda piece: piece.order)


def _with_those_sent(before: Runs, of_runs: dict[Value | None, list[Piece]]) -> Runs:
    runs = dict(before)
    for key, own in of_runs.items():
        passing = [piece for piece in own if "filtered" not in piece.record]
        if passing:
            runs[key] = _run_of(passing, before.get(key))
        elif key in before and any(piece.failure() for piece in own):
            del runs[key]
    return runs


def _require_one_order(before: Runs, runs: Runs, of_runs: dict[Value | None, list[Piece]], findings: Findings) -> None:
    """A run that comes later, but that its file lists before a stored one, could be the earlier or the later."""
    listed = [key for key in of_runs if key in runs]
    for key, following in pairwise(listed):
        piece = of_runs[key][0]
        is_in_one_file = piece.order[0] == of_runs[following][0].order[0]
        if key not in before and following in before and is_in_one_file and not piece.table.columns.order:
            complaint = "this run is listed before one that came earlier, so it is not clear which was first."
            findings.conflicts.append(Change(piece, complaint, "Name a column of times as `order_by` under [data]."))


def _run_of(pieces: list[Piece], known: Run | None) -> Run:
    names = {name for piece in pieces for name in piece.part.stored_columns}
    first = pieces[0]
    if known:
        return known | {
            "columns": sorted(names.union(known["columns"])),
            "at": known["at"] or first.part.times[first.at],
        }
    return Run(name=first.part.runs[first.at], columns=sorted(names), at=first.part.times[first.at], counts=False)


def _counting(runs: Runs, columns: Columns) -> list[Value | None]:
    """Runs come in order of arrival, or by `order_by`. Files with other columns are parts of one run, not rivals."""
    data = columns.data
    assert data.repeats
    keys = list(runs)
    if data.order_by:
        times = {str(position): run["at"] for position, run in enumerate(runs.values())}
        keys = [keys[int(position)] for position in ordering.arrange(times, data.order_by, data.day_first)]
    if data.repeats.keep == "last":
        keys.reverse()
    counting: list[Value | None] = []
    for key in keys:
        own = set(runs[key]["columns"])
        if not any(
            own.issubset(runs[other]["columns"]) or own.issuperset(runs[other]["columns"]) for other in counting
        ):
            counting.append(key)
    return counting


def _without_run(record: Record, run: Run, columns: Columns) -> Record:
    names = set(run["columns"])
    rest = without(record, "trials", "rows", "unfinished", "by_hand", "sparse")
    rest["cells"] = {name: text for name, text in record["cells"].items() if name not in names}
    if "filters" in record:
        rest["filters"] = {}
    sessions = [
        one for one in record.get("trials", []) if names.intersection(columns.measured).isdisjoint(one["columns"])
    ]
    if sessions:
        rest["trials"] = sessions
    by_hand = {
        name: text for name, text in record.get("by_hand", {}).items() if names.isdisjoint(columns.behind([name]))
    }
    if by_hand:
        rest["by_hand"] = by_hand
    return rest
