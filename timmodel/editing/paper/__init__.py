"""The paper's autoencoder, critics and losses, and the baselines that it compares with."""
