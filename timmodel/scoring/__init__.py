"""The scoring engine. It knows no model: each has a `scoring` module that builds on this."""
