"""Results in words, for pages, the command line, alerts and the report alike."""
