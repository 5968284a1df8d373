"""Use cases. Each takes an actor, checks their rights, and commits its change, event and alerts together.

To follow one batch from upload to alert, start in `pipeline`.
"""
