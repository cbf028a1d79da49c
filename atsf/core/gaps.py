"""Gaps between groups of people, by Fairlearn's names and definitions.

Counts here have an axis of groups before that of the two classes.
"""

import numpy as np

from atsf.core.metrics import GAPS, Counts, Truth, ratio


def n_groups(truth: Truth) -> int:
    """The number of groups of people."""
    return 0 if truth.sensitive is None else int(truth.sensitive.max()) + 1


def group_cells(truth: Truth, predicted: np.ndarray) -> np.ndarray:
    """Each row's cell, among those of every group's two-class confusion matrix."""
    assert truth.sensitive is not None
    return np.asarray(4 * truth.sensitive.astype(np.intp) + 2 * truth.side_of(truth.y) + truth.side_of(predicted))


def of_cells(weights: np.ndarray) -> Counts:
    """From the weight in each cell, along the last axis."""
    return Counts.of(weights.reshape(*weights.shape[:-1], -1, 2, 2))


def group_counts(truth: Truth, predicted: np.ndarray) -> Counts:
    """The counts of one vector of predictions."""
    return of_cells(np.bincount(group_cells(truth, predicted), truth.weights, 4 * n_groups(truth)))


def _spread(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The highest rate less the lowest. A group with no rows to measure a rate by has no part in it."""
    rates, known = ratio(top, bottom), bottom > 1e-12
    return np.asarray(np.maximum(np.where(known, rates, 0).max(axis=-1) - np.where(known, rates, 1).min(axis=-1), 0))


def gap(name: str, counts: Counts) -> np.ndarray:
    """The largest difference in the share called positive, or else in sensitivity or specificity."""
    if name == GAPS[0]:
        return _spread(counts.called[..., 1], counts.true.sum(axis=-1))
    return np.maximum(*(_spread(counts.hit[..., side], counts.true[..., side]) for side in (0, 1)))


def gap_view(name: str, truth: Truth, predicted: np.ndarray) -> np.ndarray:
    """Row values of minus a gap, so that higher is better."""
    size, step, shares = 4 * n_groups(truth), 1e-7, truth.weights / truth.weights.sum()
    values = np.empty(predicted.shape)
    for line, cells in zip(values, group_cells(truth, predicted), strict=True):
        weights = np.bincount(cells, shares, size)
        level = gap(name, of_cells(weights))
        pull = ((gap(name, of_cells(weights + step * np.eye(size))) - level) / step)[cells]
        line[:] = pull @ shares - pull - level
    return values
