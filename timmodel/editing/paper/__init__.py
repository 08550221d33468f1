"""These are the paper's autoencoder, critics, losses and baselines.

Its text operator is in `timmodel.editing.operator`, because every preset shares it.
"""
