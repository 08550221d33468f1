"""The shard format, which `timdata` writes and `timmodel` reads, and the code that they share."""
