"""Blends of finalists, and their answers."""

from __future__ import annotations

from typing import Any

import numpy as np

from atsf.core.blending import Blending, best_power, raised
from atsf.selection.bootstrap import resamples
from atsf.selection.calibration import of_probabilities, through_sigmoid
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.scored_rows import Finalist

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
        mixed = raised(np.tensordot(weights, self._outputs, 1), power)
        return of_probabilities(mixed) if self.rows.classes else Finalist({}, mixed)

    def power(self, weights: np.ndarray) -> float:
        """The power that a blend is raised to."""
        sharpens = self.oof.label == "neg_log_loss" and self.rows.n_classes > 2
        return best_power(self.rows.truth, self.answers(weights).response) if sharpens else 1.0

    def beats_the_first(self, weights: np.ndarray, power: float) -> bool:
        """Whether a blend has a lower loss than the best of the pool, in the loss that weights are chosen by."""
        truth, both = (
            self.rows.truth,
            np.array([raised(np.tensordot(weights, self._outputs, 1), power), self._outputs[0]]),
        )
        ours, theirs = Blending(truth, list(both), self.oof.label, as_they_are=True).losses(np.eye(2))
        return bool(ours < theirs)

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

    def luck(self, weights: np.ndarray, power: float, label: str) -> float:
        """What a score gains by weights that were chosen on the same rows, going by resamples of the choice."""
        rows, gains = self.rows, []
        if (view := rows.view_of(label)) is None:
            return 0.0
        for draws in resamples(rows.n_units, rows.seed, _RESAMPLES):
            outside = np.flatnonzero(draws[rows.units] == 0)
            blends = [self.answers(own, power) for own in (weights, self.weights(counts=draws[rows.units]))]
            if (truth := rows.truth.part(outside)).weights.any():
                values = view(truth, np.array([rows.read_by(label, blend)[outside] for blend in blends]))
                gains.append(np.average(values[0] - values[1], weights=truth.weights))
        return max(float(np.mean(gains)), 0.0) if gains else 0.0
