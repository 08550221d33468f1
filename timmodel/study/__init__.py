"""Blind side-by-side studies: `making` writes the raters' page, and `tally` counts their votes."""
