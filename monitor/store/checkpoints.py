"""The analysed state of each experiment, kept so that a new batch need not replay the old ones."""

import json

from pydantic import TypeAdapter
from sqlalchemy import insert, select, update

from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.errors import Conflict
from monitor.protocol import Protocol
from monitor.results import Results
from monitor.store.chain import to_text
from monitor.store.ledger import Ledger
from monitor.store.models import Checkpoint

STATE = TypeAdapter(State)


def load(ledger: Ledger) -> State:
    text = ledger.connection.scalar(select(Checkpoint.state).where(Checkpoint.experiment_id == ledger.id))
    if text is None and ledger.experiment.analysed:
        raise Conflict(
            f"The stored results are missing. The operator can run: monitor rebuild {ledger.experiment.name}"
        )
    return State() if text is None else STATE.validate_json(text)


def load_overview(ledger: Ledger) -> Results | None:
    """Return the latest results without their trajectories, which is far less to read than the state."""
    text = ledger.connection.scalar(select(Checkpoint.overview).where(Checkpoint.experiment_id == ledger.id))
    return read_overview(text)


def read_overview(text: str | None) -> Results | None:
    return None if text is None else Results.from_json(json.loads(text))


def save(ledger: Ledger, protocol: Protocol, state: State) -> None:
    values = {
        "state": STATE.dump_json(state).decode(),
        "overview": to_text(describe(protocol, state, trajectories=False)),
    }
    updated = ledger.connection.execute(update(Checkpoint).where(Checkpoint.experiment_id == ledger.id), values)
    if not updated.rowcount:
        ledger.connection.execute(insert(Checkpoint), values | {"experiment_id": ledger.id})
