"""From observations to trajectories and decisions.

`step.advance` takes a state and an event to the next state. It is pure, and the worker, `analyze` and `verify`
all use it. `designs` reduce observations to summary statistics, and `judging` applies the stopping rule.
"""
