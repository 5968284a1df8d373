"""Simulated studies, run through the very designs and rule that monitor real ones.

Each design draws its own data. `overlap` finds the hypotheses that must share a draw, `readings` give each its view of
it, and `subgroups` its part of the sample. `simulation` follows the studies to their ends. `plans`, `error_rates` and
`forecasts` ask the questions.
"""
