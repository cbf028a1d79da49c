"""Every decision threshold of a model, from its out-of-fold response."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from atsf.core.gaps import n_groups
from atsf.core.metrics import Counts, Truth


class Curve(NamedTuple):
    """Operating points from the strictest down. A row is called positive if its response is at least the threshold."""

    thresholds: np.ndarray
    counts: Counts
    by_group: Counts | None = None


def all_thresholds(response: np.ndarray) -> np.ndarray:
    """From the strictest down: one that no row reaches, those halfway between two responses, and one that all do."""
    levels = np.unique(response)[::-1].astype(float)
    halfway = np.maximum((levels[:-1] + levels[1:]) / 2, np.nextafter(levels[1:], np.inf))
    return np.concatenate([[np.inf], halfway, [-np.inf]])


def some_thresholds(truth: Truth, response: np.ndarray, n: int) -> np.ndarray:
    """Those just above and below ``n`` responses of each class. They lie closest in each class's tails."""
    thresholds, cuts = all_thresholds(response), []
    for ours in filter(len, (np.sort(response[truth.y == label]) for label in (0, 1))):
        reach = np.log(2 * len(ours))
        cuts.append(ours[(len(ours) * expit(np.linspace(-reach, reach, n))).astype(int)])
    below = np.searchsorted(-thresholds, -np.concatenate(cuts).astype(float))
    return np.asarray(thresholds[np.unique([0, *below, *(below - 1), len(thresholds) - 1])])


def sweep(
    truth: Truth, response: np.ndarray, thresholds: np.ndarray, tally: Callable[[np.ndarray, int], np.ndarray]
) -> Curve:
    """The curve of two classes. ``tally`` adds up rows by label, and may do so for many resamples at once."""
    size, groups = len(thresholds), max(n_groups(truth), 1)
    cells = truth.y.astype(np.intp) + (0 if truth.sensitive is None else 2 * truth.sensitive.astype(np.intp))
    weights = tally(cells * size + np.searchsorted(-thresholds, -response.astype(float)), 2 * groups * size)
    called = weights.reshape(*weights.shape[:-1], groups, 2, size).cumsum(axis=-1)
    fp, tp = (called[..., side, :].swapaxes(-1, -2) for side in (0, 1))
    parts = tp, fp, tp[..., -1:, :], fp[..., -1:, :]
    by_group = None if truth.sensitive is None else Counts.binary(*parts)
    return Curve(thresholds, Counts.binary(*(part.sum(axis=-1) for part in parts)), by_group)


def curve(truth: Truth, response: np.ndarray, thresholds: np.ndarray | None = None) -> Curve:
    """The operating points of two classes: all of them, or those at some thresholds."""
    thresholds = all_thresholds(response) if thresholds is None else thresholds
    return sweep(truth, response, thresholds, lambda labels, size: np.bincount(labels, truth.weights, size))
