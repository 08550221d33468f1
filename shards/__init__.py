"""The shard format, and the ground that `timdata` and `timmodel` share."""
