"""Train and score every row of the paper's tables."""
