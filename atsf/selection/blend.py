"""Blends of finalists, and their answers."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import softmax

from atsf.core.blending import Blending
from atsf.selection.bootstrap import resamples
from atsf.selection.calibration import of_probabilities, through_sigmoid
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.scored_rows import Finalist
from atsf.selection.shipping import LEAST_PROBABILITY

_POWERS = 1.0, 1.1, 1.2, 1.35, 1.5, 1.7, 2.0
_LEAST_GAIN = 0.01  # of the loss, from a power
_RESAMPLES = 40  # that repeat the selection, to tell what it gains by luck


class Blender:
    """Blends a pool of finalists."""

    def __init__(self, oof: OutOfFold, pool: list[int]) -> None:
        self.oof, self.rows, self.pool = oof, oof.rows, list(pool)
        self._outputs = np.array([self._output(oof.finalists[i]) for i in pool])
        self.weights = Blending(self.rows.truth, list(self._outputs), oof.label).weights

    def _output(self, finalist: Finalist) -> np.ndarray:
        """Predictions, or probabilities: margins pass through a sigmoid."""
        if self.rows.classes is None:
            return np.asarray(finalist.predicted)
        as_it_is = finalist.response_method == "predict_proba"
        return np.asarray(finalist.response) if as_it_is else through_sigmoid(self.rows, finalist.response)

    def answers(self, weights: np.ndarray, power: float = 1.0) -> Finalist:
        """Those of a blend. Among many classes, its probabilities may be raised to a power."""
        mixed = np.tensordot(weights, self._outputs, 1)
        mixed = mixed if power == 1 else softmax(power * np.log(mixed.clip(LEAST_PROBABILITY)), axis=1)
        return of_probabilities(mixed) if self.rows.classes else Finalist({}, mixed)

    def power(self, weights: np.ndarray) -> float:
        """A mean of models that are seldom wrong is too unsure. This is the power that mends its log loss, or 1."""
        if self.oof.label != "neg_log_loss" or self.rows.n_classes < 3:
            return 1.0
        truth = self.rows.truth
        own = [self.answers(weights, power).response[np.arange(len(truth.y)), truth.y] for power in _POWERS]
        losses = -np.log(np.clip(own, LEAST_PROBABILITY, 1)) @ truth.weights
        return _POWERS[int(losses.argmin())] if losses.min() < (1 - _LEAST_GAIN) * losses[0] else 1.0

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
