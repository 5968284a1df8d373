"""One batch, from upload to alert. Read these in order.

1. `batches` stores the batch as an event.
2. `analyses` is the worker: it analyses each waiting event, and records any decision.
3. `outbox` queues the decision's alerts, in the same transaction.
4. `deliveries` sends them. `alert_messages` writes each one, and `audience` says how much it may tell.

The scheduler (`monitor/scheduler.py`) runs steps 2 and 4. It also runs `silences`, which alerts when no batch comes.
Each step leaves an event (`monitor/events/`) in the experiment's ledger (`monitor/store/ledger.py`).
"""
