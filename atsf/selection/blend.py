"""Blends of finalists, and their answers."""

from typing import Any

import numpy as np

from atsf.core.blending import Blending, best_power, loss, raised
from atsf.selection.bootstrap import resamples
from atsf.selection.calibration import Sigmoids, of_probabilities
from atsf.selection.out_of_fold import OutOfFold
from atsf.selection.scored_rows import Finalist

_RESAMPLES = 40  # that repeat the selection, to tell what it gains by luck


class Blender:
    """Blends a pool of finalists."""

    def __init__(self, oof: OutOfFold, pool: list[int]) -> None:
        self.oof, self.rows, self.pool = oof, oof.rows, list(pool)
        margins = {i: f.response for i in pool if (f := oof.finalists[i]).response_method == "decision_function"}
        self.sigmoids = {i: Sigmoids.of(self.rows, own, self.rows.truth.weights) for i, own in margins.items()}
        self._outputs = np.array([self._output(i) for i in pool])
        self.weights = Blending(self.rows.truth, list(self._outputs), oof.label).weights

    def _output(self, i: int) -> np.ndarray:
        """A finalist's predictions, or its probabilities: margins pass through a sigmoid."""
        own = self.oof.finalists[i]
        if i in self.sigmoids:
            return self.sigmoids[i].apply(own.response)
        return np.asarray(own.response if self.rows.classes else own.predicted)

    def _mixed(self, weights: np.ndarray, power: float = 1.0) -> np.ndarray:
        return raised(np.tensordot(weights, self._outputs, 1), power)

    def answers(self, weights: np.ndarray, power: float = 1.0) -> Finalist:
        """Those of a blend. Among many classes, its probabilities may be raised to a power."""
        mixed = self._mixed(weights, power)
        return of_probabilities(mixed) if self.rows.classes else Finalist({}, mixed)

    def power(self, weights: np.ndarray) -> float:
        """The power that a blend is raised to."""
        return best_power(self.rows.truth, self._mixed(weights), self.oof.label)

    def beats_the_first(self, weights: np.ndarray, power: float) -> bool:
        """Whether a blend has a lower loss than the best of the pool, in the loss that weights are chosen by."""
        truth, label = self.rows.truth, self.oof.label
        return loss(truth, self._mixed(weights, power), label) < loss(truth, self._outputs[0], label)

    def as_refitted(self, weights: np.ndarray, responses: Any) -> Any:
        """Responses of a blend of fold models, moved to the same ranks among those of a blend of refits."""
        shares, moved = self.rows.truth.of_positive(self._outputs), []
        for i, own in zip(self.pool, shares, strict=True):
            ranking = self.rows.ranking(finalist := self.oof.finalists[i])
            refitted = finalist.as_refitted(ranking)
            moved.append(np.interp(refitted, np.sort(ranking), np.sort(own)) if i in self.sigmoids else refitted)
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
