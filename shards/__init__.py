"""The shard format, which `timdata` writes and `timmodel` reads, and the ground that they share."""
