"""Use cases. Each takes an actor, checks their rights, and commits its change, event and alerts together.

To follow one batch: `batches` stores it, `analyses` judges it, `deliveries` sends the alert, `view` shows it.
"""
