"""Bytes to tables. `sources.read_sources` is the way in, and `tables` has what comes out."""
