"""The stopping criteria. Every `Criterion` with a verdict in a file of this folder is found by `registry`."""
