"""What the Bayes factor would have been, had nobody corrected, excluded, withdrawn or amended anything."""

from monitor.analysis.arrivals import History, event_of, redrawn
from monitor.analysis.courses import log_bf10_of
from monitor.intake.records import Record
from monitor.protocol import Protocol


def log_bf10_at(place: int, first_protocol: Protocol, history: History) -> dict[str, float | None]:
    """Return what each hypothesis would have had, at a look's place in the order of arrival."""
    found = {}
    arrivals = redrawn(first_protocol, _without_changes(history))
    for hypothesis, arrived in zip(first_protocol.hypotheses, arrivals, strict=True):
        count = arrived.count_by([place])[0]
        found[hypothesis.name] = log_bf10_of(hypothesis, arrived.sample[:count])
    return found


def _without_changes(history: History) -> History:
    """Yield each revision as the files alone would have made it, with every counted value kept as it first came."""
    actual: dict[str, Record] = {}
    unchanged: dict[str, Record] = {}
    for place, id_, record in history:
        if "corrected" not in record:  # nobody has changed this id
            unchanged[id_] = record
        elif record["corrected"] == event_of(place):  # this event changed it
            unchanged[id_] = _filled_in(unchanged.get(id_, Record()), record)
        else:  # an earlier event did
            unchanged[id_] = _carried_on(unchanged[id_], actual[id_], record)
        actual[id_] = record
        yield place, id_, unchanged[id_]


def _filled_in(unchanged: Record, corrected: Record) -> Record:
    """A file that corrects one value may bring another for the first time, and that would have come anyway."""
    record = unchanged.copy()
    record["cells"] = corrected.get("cells", {}) | unchanged.get("cells", {})
    if "trials" in corrected and "trials" not in unchanged:
        record["trials"] = corrected["trials"]
    return record


def _carried_on(unchanged: Record, before: Record, after: Record) -> Record:
    """Add what an ordinary batch brought for an id that was changed earlier."""
    known = before.get("cells", {})
    brought = {column: text for column, text in after.get("cells", {}).items() if known.get(column) != text}
    record = unchanged.copy()
    if known:
        record["cells"] = unchanged["cells"] | brought
    else:  # an id that was withdrawn and sent again keeps the values that it first had
        record["cells"] = brought | unchanged["cells"]
    if "trials" in after and before.get("trials") == unchanged.get("trials"):
        record["trials"] = after["trials"]
    if "rows" in after:
        record["rows"] = max(after["rows"], unchanged.get("rows", 0))
    return record
