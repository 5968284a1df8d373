"""One batch, from upload to alert. Read these in order.

1. `batches` stores the batch as an event.
2. `analyses` is the worker: it analyses each waiting event, and records any decision.
3. `outbox` queues the decision's alerts, in the same transaction.
4. `deliveries` sends them. `alert_messages` writes each one, and `audience` says how much it may tell.
"""
