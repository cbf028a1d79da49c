"""The weights of a blend: greedy selection with replacement (Caruana et al. 2004), on an out-of-fold loss."""

from collections.abc import Sequence

import numpy as np

from atsf.core.metrics import Truth

_STEPS = 24
_MOST_ROWS = 20_000  # that the weights are chosen on
_POWERS, _POWER_ROWS = (1.0, 1.1, 1.2, 1.35, 1.5, 1.7, 2.0, 2.5, 3.0), 4000
_LEAST_GAIN = 0.01  # of the loss, from a power
LEAST_PROBABILITY = 1e-15


def raised(shares: np.ndarray, power: float) -> np.ndarray:
    """Each row's probabilities to a power, and adding up to 1 again."""
    if power == 1:
        return shares
    powers = shares.clip(LEAST_PROBABILITY).astype(float) ** power
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def best_power(truth: Truth, shares: np.ndarray, label: str) -> float:
    """Among many classes, a mean of models that are seldom wrong is too unsure. This power mends its log loss."""
    if label != "neg_log_loss" or truth.n_classes <= 2:
        return 1.0
    rows = np.arange(0, len(shares), -(-len(shares) // _POWER_ROWS))
    losses = np.array([loss(truth.part(rows), raised(shares[rows], power), label) for power in _POWERS])
    return _POWERS[int(losses.argmin())] if losses.min() < (1 - _LEAST_GAIN) * losses[0] else 1.0


def loss(truth: Truth, output: np.ndarray, label: str) -> float:
    """What a blend is weighed by under a score, for one model's predictions or probabilities."""
    return float(_row_losses(_terms(truth.y, output[None], label), label)[0] @ np.abs(truth.weights))


def _terms(y: np.ndarray, outputs: np.ndarray, label: str) -> np.ndarray:
    """All that a loss reads of some models' outputs. A blend's are the same blend of its members'."""
    if label == "neg_log_loss":  # only the probability of each row's own class counts
        return outputs[:, np.arange(len(y)), y] if outputs.ndim == 3 else np.where(y, outputs, 1 - outputs)
    return np.asarray(outputs - (np.eye(outputs.shape[2])[y] if outputs.ndim == 3 else y))


def _row_losses(terms: np.ndarray, label: str) -> np.ndarray:
    if label == "neg_log_loss":
        return np.asarray(-np.log(terms.clip(LEAST_PROBABILITY)))
    if label == "neg_mean_absolute_error":
        return np.asarray(np.abs(terms))
    return np.asarray((terms**2).reshape(*terms.shape[:2], -1).sum(axis=2))


class Blending:
    """Weighs models by their predictions, or their probabilities, on the same rows.

    Log loss and absolute error are minimised as they are. Any other score is too rough or too slow to weigh by, and
    squared error stands in for it. Among many classes, log loss weighs each model at its best power, as the blend will
    be raised to one: otherwise a forest that is right but unsure would get no weight.
    """

    def __init__(self, truth: Truth, outputs: Sequence[np.ndarray], label: str) -> None:
        self._used = slice(None, None, -(-len(truth.y) // _MOST_ROWS))
        self._truth, self._label = truth, label
        stacked = np.array([raised(own[self._used], best_power(truth, own, label)) for own in outputs])
        self._terms = _terms(truth.y[self._used], stacked, label)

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
                losses = _row_losses((taken @ terms + terms) / step, self._label) @ row_weights
            taken[losses.argmin()] += 1
            if losses.min() < lowest * (1 - 1e-9):
                best[places], lowest = taken / step, losses.min()
        return best
