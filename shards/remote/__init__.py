"""Shards at URLs: credentials, retried requests, the cache and reading ahead."""
