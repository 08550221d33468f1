"""IBM Model 1 (Brown et al., 1993): which words each of an image's labels gives rise to."""

import numpy as np
from scipy.sparse import csr_array

NARRATIVES_AT_ONCE = 256


def aligned_counts(said: csr_array, shown: np.ndarray, iterations: int) -> np.ndarray:
    """(words, labels): how often each word is expected to come from each label, after EM.

    `said` is (narratives, words), counts. `shown` is (narratives, labels), bool, with no empty
    row. A column of the result, divided by its sum, is P(word | label).
    """
    counts = np.ones((said.shape[1], shown.shape[1]))
    firsts, labels = range(0, len(shown), NARRATIVES_AT_ONCE), csr_array(shown, dtype=float)
    for _ in range(iterations):
        chances = counts / counts.sum(0).clip(np.finfo(float).tiny)
        totals = []
        for rows in (slice(first, first + NARRATIVES_AT_ONCE) for first in firsts):
            narratives, words = said[rows].tocoo().coords
            used, places = np.unique(words, return_inverse=True)
            totals.append((labels[rows] @ chances[used].T)[narratives, places])
        shares = csr_array(
            (said.data / np.concatenate(totals), said.indices, said.indptr), said.shape
        )
        counts = chances * (shares.T @ labels).toarray()
    return counts
