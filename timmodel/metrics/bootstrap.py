"""How far a mean might move on another draw of the test set."""

import numpy as np

RESAMPLES = 1000
LEVEL_PERCENT = 95
DRAWS_AT_ONCE = 2**20


def intervals(values: np.ndarray, scenes: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return (scores, 2) percentile bootstrap intervals for the means of (samples, scores) values.

    Edits of one scene succeed and fail together, so whole scenes are drawn.
    """
    _, scene_of = np.unique(scenes, return_inverse=True)
    totals = np.stack([np.bincount(scene_of, x) for x in (None, *values.T)], axis=1)
    count, random = len(totals), np.random.default_rng(seed)
    sums = []
    for share in np.array_split(range(RESAMPLES), -(-RESAMPLES * count // DRAWS_AT_ONCE)):
        drawn = random.integers(count, size=(len(share), count))
        drawn += count * np.arange(len(share))[:, None]
        sums.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, count) @ totals)
    resampled = np.concatenate(sums)
    tail = (100 - LEVEL_PERCENT) / 2
    return np.percentile(resampled[:, 1:] / resampled[:, :1], [tail, 100 - tail], axis=0).T
