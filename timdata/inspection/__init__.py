"""What some shards hold: `survey` counts, `tables` words it, and `gallery` and `page` show it."""

from timdata.inspection.command import inspect
from timdata.inspection.report import Report, SampleReport

__all__ = ["Report", "SampleReport", "inspect"]
