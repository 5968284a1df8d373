"""Bayes factors from summary statistics that a user types, with no protocol and no database.

`arguments` checks what was typed, `functions` has `calculate`, `combine` and `robustness`, and `answers` gives their
results as JSON.
"""
