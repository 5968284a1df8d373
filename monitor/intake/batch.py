"""A batch: its files read, compared with what is stored, and turned into revisions and a receipt."""

from dataclasses import dataclass, replace

from monitor.intake import fits, jatos
from monitor.intake.problems import BatchRefused
from monitor.intake.read.sources import Sources
from monitor.intake.receiver import Receiver, Stored
from monitor.intake.records import Revision
from monitor.intake.rows import Table
from monitor.protocol import Protocol
from monitor.protocol.columns import FILE
from monitor.results import Receipt


@dataclass(frozen=True)
class Batch:
    revisions: list[Revision]
    """In the order of arrival."""
    receipt: Receipt
    origins: dict[str, str]
    """Where "@file" is part of the id: the SHA-256 and name of each id's file."""
    repeated: set[str]
    """Stored ids for which it gave every value again, so that they outlast the withdrawal of an earlier batch."""


def receive(
    protocol: Protocol, sources: Sources, stored: Stored, event: int, *, reasoned: bool = False, compare: bool = True
) -> Batch:
    """The `Receiver` does the comparing. With `compare` off, stored ids count as known whatever their values."""
    receiver = Receiver(protocol, stored, sources.problems, event, reasoned=reasoned, compare=compare)
    for number, table in enumerate(_by_file(sources)):
        try:
            receiver.take(table, number)
        except BatchRefused as refusal:
            sources.problems.add(refusal.problems[0])
        if not receiver.still_needs(table):
            table.columns = {name: [] for name in table.columns}  # a million rows' cells are worth letting go of
    receiver.judge_failing()
    if protocol.columns.id == [FILE]:
        for problem in jatos.counted_twice(receiver.after, receiver.stored_files.values(), receiver.counts):
            sources.problems.add(problem)
    sources.problems.refuse_if_any()
    revisions, receipt = receiver.revisions(), receiver.receipt
    for problem in () if reasoned else fits.out_of_order(protocol, stored, revisions):
        sources.problems.add(problem)
    sources.problems.refuse_if_any()
    receipt = replace(receipt, ignored_columns=sources.ignored_columns, notes=[*sources.notes, *receipt.notes])
    return Batch(revisions, receipt, receiver.origins, receiver.repeated)


def _by_file(sources: Sources) -> list[Table]:
    parts = {}
    for table in sources.tables:
        start = 0
        for file in table.files:
            end = start + len(file.rows)
            columns = {name: cells[start:end].to_list() for name, cells in table.columns.items()}
            part = Table(file.name, file.header, columns, file.rows, sha256=file.sha256)
            part.unfinished = file.unfinished
            part.totals = [row - start for row in table.totals if start <= row < end]
            part.doubts = {row - start: faults for row, faults in table.doubts.items() if start <= row < end}
            parts[file.position] = part
            start = end
    return [parts[position] for position in sorted(parts)]
