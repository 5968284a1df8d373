"""Timings beside a peer or a stated baseline. `python -m benchmarks` runs them; `docs/performance.md` has the figures."""
