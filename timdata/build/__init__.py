"""Run any builder. `sources` has a function for each, and `runner` turns its plan into shards."""
