"""What owners do to an experiment: start, amend and close it, change its data, and choose its channels."""
