"""How much a rate varies from one fit of a model to the next, at the same threshold.

A tree's few leaves fall differently in each fit, so its refit misses a floor more often than sampling error explains.
"""

from __future__ import annotations

import numpy as np

from atsf.selection.scored_rows import ScoredRows

_MISSES = np.array([0.5, 0.75, 1, 1.5, 2])  # as multiples of what the floor allows: the thresholds to look at


def unsteadiness(rows: ScoredRows, ranking: np.ndarray, side: int, floor: float, size: float) -> float:
    """The variance between fits of one side's rate near a floor, as a share of ``rate * (1 - rate)``.

    ``size`` is the number of independent rows on that side.
    """
    if not len(rows.splits):  # format 1 may lack them
        return 0.0
    truth = rows.truth.sided()
    own = (truth.y == side) & (truth.weights > 0)
    margins, weights = ranking[own].astype(float) * (1 if side else -1), truth.weights[own]
    splits = np.unique(rows.splits[own], return_inverse=True)[1]
    if (n_splits := splits.max(initial=0) + 1) < 2:
        return 0.0
    cuts, totals = (
        np.quantile(margins, np.minimum(_MISSES * (1 - floor), 0.5), method="lower"),
        np.bincount(splits, weights),
    )
    rates = np.array([np.bincount(splits, weights * (margins > cut)) / totals for cut in cuts])
    means = rates @ totals / totals.sum()
    between = (rates - means[:, None]) ** 2 @ totals / totals.sum() * n_splits / (n_splits - 1)
    binomial = n_splits / (size * rows.repeats)
    return max(float(between.sum() / max(means @ (1 - means), 1e-12)) - binomial, 0.0)
