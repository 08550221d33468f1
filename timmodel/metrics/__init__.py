"""Scores on plain arrays. Nothing here knows of runs or shards."""
