"""The weights of a blend: greedy selection with replacement (Caruana et al. 2004), on an out-of-fold loss."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from atsf.core.metrics import Truth

_STEPS = 24
_MOST_ROWS = 20_000  # that the weights are chosen on


class Blending:
    """Weighs models by their predictions, or their probabilities, on the same rows.

    Log loss and absolute error are minimised as they are. Any other score is too rough or too slow to weigh by, and
    squared error stands in for it.
    """

    def __init__(self, truth: Truth, outputs: Sequence[np.ndarray], label: str) -> None:
        self._used = slice(None, None, -(-len(truth.y) // _MOST_ROWS))
        self._truth, self._label = truth, label
        y, stacked = truth.y[self._used], np.array([own[self._used] for own in outputs])
        if label == "neg_log_loss":  # only the probability of each row's own class counts
            self._terms = stacked[:, np.arange(len(y)), y] if stacked.ndim == 3 else np.where(y, stacked, 1 - stacked)
        else:
            self._terms = stacked - (np.eye(stacked.shape[2])[y] if stacked.ndim == 3 else y)

    def weights(self, allowed: np.ndarray | None = None, counts: np.ndarray | float = 1.0) -> np.ndarray:
        """Add whoever helps most, again and again, and keep the best step. ``counts`` weigh the rows."""
        row_weights, best = np.abs(self._truth.weights * counts)[self._used], np.zeros(len(self._terms))
        places = np.arange(len(best)) if allowed is None else np.flatnonzero(allowed)
        terms, taken, lowest = self._terms[places], np.zeros(len(places)), np.inf
        squared = self._label not in ("neg_log_loss", "neg_mean_absolute_error")
        scaled = (terms.swapaxes(1, -1) * np.sqrt(row_weights)).reshape(len(terms), -1) if squared else terms[:, :0]
        gram = scaled @ scaled.T
        for step in range(1, _STEPS + 1):
            if squared:
                losses = (taken @ gram @ taken + 2 * gram @ taken + gram.diagonal()) / step**2
            else:
                mixed = (taken @ terms + terms) / step
                losses = (-np.log(mixed.clip(1e-15)) if self._truth.n_classes else np.abs(mixed)) @ row_weights
            taken[losses.argmin()] += 1
            if losses.min() < lowest * (1 - 1e-9):
                best[places], lowest = taken / step, losses.min()
        return best
