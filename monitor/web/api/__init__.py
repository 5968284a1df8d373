"""The HTTP API, for programs. It takes tokens and answers in JSON."""
