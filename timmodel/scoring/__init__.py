"""Score runs on shards, search with an edit, and rebuild the paper's tables."""

from timmodel.scoring.evaluation import evaluate
from timmodel.scoring.searching import search
from timmodel.scoring.tabling import run_table

__all__ = ["evaluate", "run_table", "search"]
