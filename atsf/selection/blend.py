"""The weights of a blend: greedy selection with replacement (Caruana et al. 2004), on out-of-fold squared error."""

from __future__ import annotations

import numpy as np

from atsf.core.decision_rule import DecisionRule
from atsf.core.metrics import Counts
from atsf.selection.estimate import Estimate, defined_rates, resamples, summarise
from atsf.selection.out_of_fold import Finalist, OutOfFold, ScoredRows

_STEPS = 12  # and so the most members, each of which must be refitted
_RESAMPLES = 200  # half of a single model's, as each repeats the selection


def _probabilities(rows: ScoredRows, finalist: Finalist) -> np.ndarray:
    """Rows by outputs, on one scale: margins pass through a fitted sigmoid, as in CalibratedClassifierCV."""
    from sklearn.linear_model import LogisticRegression  # which would slow down `import atsf`

    if rows.classes is None:
        return np.asarray(finalist.predicted[:, None])
    values = finalist.response.reshape(len(finalist.response), -1)
    if finalist.response_method == "predict_proba":
        return np.asarray(values)
    truth, two_classes, columns = rows.truth, rows.n_classes == 2, []
    for label, margins in enumerate(values.T, start=int(two_classes)):
        x = 10 * ((margins - margins.mean()) / (margins.std() or 1))[:, None]  # so wide that the penalty hardly counts
        members = truth.y == label
        fitted = members.any() and LogisticRegression().fit(x, members, truth.weights / truth.weights.mean())
        columns.append(fitted.predict_proba(x)[:, 1] if fitted else np.zeros(len(x)))
    stacked = np.column_stack(columns)
    return stacked if two_classes else stacked / stacked.sum(axis=1, keepdims=True)


def _greedy(gram: np.ndarray) -> np.ndarray:
    """Weights, from inner products of the finalists' residuals: add whoever helps most, and keep the best step."""
    counts, best, lowest = np.zeros(len(gram)), np.zeros(len(gram)), np.inf
    for step in range(1, _STEPS + 1):
        errors = (counts @ gram @ counts + 2 * gram @ counts + gram.diagonal()) / step**2
        counts[errors.argmin()] += 1
        if errors.min() < lowest * (1 - 1e-9):
            best, lowest = counts / step, errors.min()
    return best


class Blender:
    """Blends a pool of finalists."""

    def __init__(self, oof: OutOfFold, pool: list[int]) -> None:
        self.oof, self.rows, self.pool = oof, oof.rows, list(pool)
        label = oof.label if self.rows.view_of(oof.label) or self.rows.classes else "r2"
        self._view = self.rows.view_of(label)
        self._name = "score" if label == oof.label else label  # a custom scorer cannot score a blend out of fold
        y, self._outputs = self.rows.truth.y, np.array([_probabilities(self.rows, oof.finalists[i]) for i in pool])
        width = self._outputs.shape[2]
        self._residuals = self._outputs - (y[:, None] if width == 1 else np.eye(width)[y])

    def leave_out(self, place: int) -> None:
        """Take one finalist out of the pool."""
        self._outputs, self._residuals = (np.delete(part, place, axis=0) for part in (self._outputs, self._residuals))
        del self.pool[place]

    def blend(self, fitted_on: np.ndarray, scored_on: np.ndarray) -> tuple[np.ndarray, Finalist]:
        """The weights that one weighting of the rows chooses, and the blend's answers, scored by another."""
        scaled = (self._residuals * np.sqrt(np.abs(fitted_on))[:, None]).reshape(len(self.pool), -1)
        weights = _greedy(scaled @ scaled.T)
        mixed = np.tensordot(weights, self._outputs, 1)
        if self.rows.n_classes > 2:
            return weights, Finalist({}, mixed.argmax(axis=1))
        response = mixed[:, 0]
        predicted = (response > 0.5).view(np.uint8) if self.rows.classes else response
        return weights, Finalist(self._score(response, scored_on), predicted, response, "predict_proba")

    def _score(self, response: np.ndarray, row_weights: np.ndarray) -> dict[str, float]:
        """The main score, unless it is a rate."""
        if self._view is None or not row_weights.any():
            return {} if self._view is None else {self._name: np.nan}
        values = self._view(self.rows.truth._replace(weights=row_weights), response[None])[0]
        return {self._name: float(np.average(values, weights=row_weights))}

    def estimate(self, rule: DecisionRule) -> dict[str, Estimate]:
        """Repeat the choice of weights, and of any threshold, in each resample."""
        rows, truth, counts, scores = self.rows, self.rows.truth, [], []
        for draws in resamples(rows.n_units, rows.seed, _RESAMPLES):
            inside = truth._replace(weights=truth.weights * draws[rows.units])
            outside = truth._replace(weights=truth.weights * (draws[rows.units] == 0))
            blend = self.blend(inside.weights, outside.weights)[1]
            threshold = rule.best_point(inside, blend.response).threshold if rule.sets_threshold else None
            scores.append(blend.metrics)
            counts += [outside.counts(blend.called(threshold))] if rows.classes else []
        samples = defined_rates(self.oof, rule.goal, Counts(*np.array(counts).swapaxes(0, 1))) if counts else {}
        return summarise(self.oof, samples | {name: np.array([s[name] for s in scores]) for name in scores[0]})
