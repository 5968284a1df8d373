"""The kinds of summary statistic, one to a file."""
