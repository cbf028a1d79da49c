"""How much a rate varies from one fit of a model to the next, at the same threshold.

A tree's few leaves fall differently in each fit, so its refit misses a floor more often than sampling error explains.
"""

import numpy as np

from atsf.selection.scored_rows import ScoredRows

_MISSES = np.array([0.5, 0.75, 1, 1.5, 2])  # as multiples of what the floor allows: the thresholds to look at


def unsteadiness(rows: ScoredRows, ranking: np.ndarray, side: int, floor: float, sizes: np.ndarray) -> np.ndarray:
    """The variance between fits of one side's rate near a floor, as a share of ``rate * (1 - rate)``.

    ``sizes`` holds each side's number of independent rows. A fit that moves one side's responses moves the other's too,
    and a rare side is too small to show it, so the larger variance of the two counts.
    """
    truth, margins = rows.truth.sided(), ranking.astype(float) * (1 if side else -1)
    sides = [(truth.y == label) & (truth.weights > 0) for label in (0, 1)]
    cuts = np.quantile(margins[sides[side]], np.minimum(_MISSES * (1 - floor), 0.5), method="lower")
    found = [
        _beyond_chance(margins[own] > cuts[:, None], truth.weights[own], rows.splits[own], size * rows.repeats)
        for own, size in zip(sides, sizes, strict=True)
    ]
    return np.array(max(0.0, *found))


def _beyond_chance(hits: np.ndarray, weights: np.ndarray, splits: np.ndarray, size: float) -> float:
    """How much more the splits' rates vary than ``size`` rows would make them. ``hits`` is thresholds by rows."""
    splits = np.unique(splits, return_inverse=True)[1]
    if (n_splits := len(totals := np.bincount(splits, weights))) < 2:
        return 0.0
    rates = np.array([np.bincount(splits, weights * own) / totals for own in hits])
    means = rates @ totals / totals.sum()
    between = (rates - means[:, None]) ** 2 @ totals / totals.sum() * n_splits / (n_splits - 1)
    return float(between.sum() / max(means @ (1 - means), 1e-12)) - n_splits / size
