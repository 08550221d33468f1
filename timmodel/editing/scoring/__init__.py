"""Score editors on a split, and search its targets with an edit."""
