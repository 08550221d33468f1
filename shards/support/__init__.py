"""Plumbing for both commands: errors, the console, settings, pools, pages and owned folders."""
