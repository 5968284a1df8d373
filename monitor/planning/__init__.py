"""Simulated studies, run through the very designs and rule that monitor real ones.

Each design draws its own data. `simulation` follows the studies to their ends, with evidence from `running_designs`
or from `simulated_designs`. For the former, `overlap` finds the hypotheses that must share a draw, `readings` give
each its view of it, and `subgroups` its part of the sample. `plans`, `error_rates` and `forecasts` ask the questions.
"""
