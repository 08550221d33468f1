"""One module or folder for each source of triples. `builders.base` says what a builder is."""
