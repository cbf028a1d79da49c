"""The weights of a blend: greedy selection with replacement (Caruana et al. 2004), on an out-of-fold loss."""

from __future__ import annotations

from typing import Any

import numpy as np

from atsf.selection.bootstrap import resamples
from atsf.selection.calibration import of_probabilities, through_sigmoid
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.scored_rows import Finalist

_STEPS = 24
_RESAMPLES = 40  # that repeat the selection, to tell what it gains by luck
_MOST_ROWS = 20_000  # that the weights are chosen on


class Blender:
    """Blends a pool of finalists.

    Log loss and absolute error are minimised as they are. Any other score is too rough or too slow to weigh by, and
    squared error stands in for it.
    """

    def __init__(self, oof: OutOfFold, pool: list[int]) -> None:
        self.oof, self.rows, self.pool = oof, oof.rows, list(pool)
        self._outputs = np.array([self._output(oof.finalists[i]) for i in pool])
        self._used = np.sort(np.random.default_rng(self.rows.seed).permutation(len(self.rows.units))[:_MOST_ROWS])
        y, outputs = self.rows.truth.y[self._used], self._outputs[:, self._used]
        if oof.label == "neg_log_loss":  # only the probability of each row's own class counts
            self._terms = outputs[:, np.arange(len(y)), y] if outputs.ndim == 3 else np.where(y, outputs, 1 - outputs)
        else:
            self._terms = outputs - (np.eye(outputs.shape[2])[y] if outputs.ndim == 3 else y)

    def _output(self, finalist: Finalist) -> np.ndarray:
        """Predictions, or probabilities: margins pass through a sigmoid."""
        if self.rows.classes is None:
            return np.asarray(finalist.predicted)
        as_it_is = finalist.response_method == "predict_proba"
        return np.asarray(finalist.response) if as_it_is else through_sigmoid(self.rows, finalist.response)

    def weights(self, allowed: np.ndarray | None = None, counts: np.ndarray | float = 1.0) -> np.ndarray:
        """Add whoever helps most, again and again, and keep the best step. ``counts`` weigh the rows."""
        row_weights = np.abs(self.rows.truth.weights * counts)[self._used]
        places = np.arange(len(self.pool)) if allowed is None else np.flatnonzero(allowed)
        terms, taken, best, lowest = self._terms[places], np.zeros(len(places)), np.zeros(len(self.pool)), np.inf
        squared = self.oof.label not in ("neg_log_loss", "neg_mean_absolute_error")
        scaled = (terms.swapaxes(1, -1) * np.sqrt(row_weights)).reshape(len(terms), -1) if squared else terms[:, :0]
        gram = scaled @ scaled.T
        for step in range(1, _STEPS + 1):
            if squared:
                losses = (taken @ gram @ taken + 2 * gram @ taken + gram.diagonal()) / step**2
            else:
                mixed = (taken @ terms + terms) / step
                losses = (-np.log(mixed.clip(1e-15)) if self.rows.classes else np.abs(mixed)) @ row_weights
            taken[losses.argmin()] += 1
            if losses.min() < lowest * (1 - 1e-9):
                best[places], lowest = taken / step, losses.min()
        return best

    def answers(self, weights: np.ndarray) -> Finalist:
        """Those of a blend."""
        mixed = np.tensordot(weights, self._outputs, 1)
        return of_probabilities(mixed) if self.rows.classes else Finalist({}, mixed)

    def as_refitted(self, weights: np.ndarray, responses: Any) -> Any:
        """Responses of a blend of fold models, moved to the same ranks among those of a blend of refits."""
        shares, moved = self.rows.truth.of_positive(self._outputs), []
        for i, own in zip(self.pool, shares, strict=True):
            ranking = self.rows.ranking(finalist := self.oof.finalists[i])
            refitted = finalist.as_refitted(ranking)
            as_it_is = finalist.response_method == "predict_proba"
            moved.append(refitted if as_it_is else np.interp(refitted, np.sort(ranking), np.sort(own)))
        before, after = np.sort(weights @ shares), np.sort(weights @ np.array(moved))
        return responses + np.interp(responses, before, after - before)

    def luck(self, weights: np.ndarray, label: str) -> float:
        """What a score gains by weights that were chosen on the same rows, going by resamples of the choice."""
        rows, gains = self.rows, []
        if (view := rows.view_of(label)) is None:
            return 0.0
        for draws in resamples(rows.n_units, rows.seed, _RESAMPLES):
            outside = np.flatnonzero(draws[rows.units] == 0)
            blends = [self.answers(own) for own in (weights, self.weights(counts=draws[rows.units]))]
            if (truth := rows.truth.part(outside)).weights.any():
                values = view(truth, np.array([rows.read_by(label, blend)[outside] for blend in blends]))
                gains.append(np.average(values[0] - values[1], weights=truth.weights))
        return max(float(np.mean(gains)), 0.0) if gains else 0.0
