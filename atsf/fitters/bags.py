"""The weight that each tree of an ensemble gives to each training row."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import compute_sample_weight

from atsf.fitters.fold import Fold

_VALUES_AT_ONCE = 2**16


def trees_at_once(n_rows: int) -> int:
    """How many trees' bags are drawn together. Each such block has a random stream of its own."""
    return min(max(_VALUES_AT_ONCE // n_rows, 1), 64)


def n_draws(max_samples: Any, weights: np.ndarray) -> int:
    """The size of a bootstrap sample."""
    if max_samples is None or isinstance(max_samples, Integral):
        return int(max_samples or len(weights))
    return max(int(max_samples * weights.sum()), 1)


def bootstraps(fold: Fold, weights: np.ndarray, size: int, balanced: bool, rng: np.random.Generator) -> np.ndarray:
    """A block of samples, drawn by weight. With ``balanced``, the classes weigh the same in each."""
    n = len(weights)
    drawn = rng.choice(n, (trees_at_once(n), size), p=weights / weights.sum() if np.ptp(weights) else None)
    bags = np.array([np.bincount(rows, minlength=n) for rows in drawn], dtype=float)
    if balanced:
        bags *= [compute_sample_weight("balanced", fold.labels()[1], indices=rows) for rows in drawn]
    return np.asarray(bags)


def turns(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """A block of permutations. The rows whose turn is below some number are a sample without replacement."""
    return rng.permuted(np.tile(np.arange(n_rows, dtype=np.int32), (trees_at_once(n_rows), 1)), axis=1)
