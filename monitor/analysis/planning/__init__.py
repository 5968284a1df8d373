"""Simulated studies, run through the very designs and rule that monitor real ones.

`worlds` draw data, `simulation` follows them to their ends, `plans` and `forecasts` ask the questions.
"""
