"""Training. `loop.py` is the one loop; `edits.py` gives it an editing network to train."""
