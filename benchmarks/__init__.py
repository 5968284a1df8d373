"""Timings beside a peer or a stated baseline. `docs/performance.md` has the figures."""
