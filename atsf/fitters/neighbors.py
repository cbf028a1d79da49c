"""k-nearest neighbours: one search for each fold and metric serves every k and weighting."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from atsf.core.containers import take
from atsf.core.metrics import sums_by
from atsf.core.values import is_count, type_name
from atsf.fitters.base import Fitter, Step, any_data, both_roles, one_of
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import counts
from atsf.fitters.responses import Responses

_REACH = 48  # the neighbours that a search finds, enough for the default space; it doubles until it exceeds k
_ROUNDING = 1e-9  # weighted votes this close may be equal but for the order in which they were added


class _Search(NamedTuple):
    model: Any
    distances: np.ndarray
    rows: np.ndarray


class Neighbors(Fitter):
    """Wherever a tie could change an answer, the estimator's own code settles it."""

    types = both_roles("sklearn.KNeighbors")
    allowed = {
        **any_data("algorithm leaf_size p n_jobs"),
        "n_neighbors": is_count,
        "weights": one_of("distance"),
        "metric": one_of("euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "cosine"),
    }
    fit_params = ()
    instant = True

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """Two metrics, and so two searches for each fold."""
        return {"n_neighbors": counts(1, _REACH - 1), "weights": ["uniform", "distance"], "p": [1, 2]}

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """Index the fold, or find its index."""
        k, weighting, n = step.params["n_neighbors"], step.params["weights"], len(fold.y)
        reach = min(n, _REACH << int(k // _REACH).bit_length())
        if k >= n or 16 * reach * n > fold.cache.budget / 2:
            return None
        rest = repr(step.params | {"n_neighbors": None, "weights": None})
        key = (
            type_name(step.template),
            rest,
            k >= n // 2,
        )  # algorithm="auto" turns to brute force there, which moves ties
        # The model holds the data, which stands beside it so that the cache counts it.
        model, _ = fold.shared(("index", key), lambda: (step.build().fit(fold.X, fold.y), fold.X))
        classes = getattr(model, "classes_", None)
        y = np.asarray(fold.y, dtype=float).reshape(-1) if classes is None else fold.labels()[1]

        def average() -> np.ndarray:
            """The search waits until here, so that it is timed as prediction and never as the cost of a refit."""
            found = fold.shared(("neighbors", key, reach), lambda: model.kneighbors(fold.X_test, reach))
            distances, rows = _nearest(_Search(model, *found), k, y, fold)
            weights = _weights(distances, weighting)
            if classes is None:
                return np.asarray((weights * y[rows]).sum(axis=1) / weights.sum(axis=1))
            votes = sums_by(y[rows], weights, len(classes))
            return np.asarray(votes / votes.sum(axis=1, keepdims=True))

        def predict() -> np.ndarray:
            shares = responses.answer("predict_proba")
            if (np.count_nonzero(shares >= shares.max(axis=1, keepdims=True) - _ROUNDING, axis=1) == 1).all():
                return np.asarray(model.classes_[shares.argmax(axis=1)])
            return np.asarray(copy.copy(model).set_params(n_neighbors=k, weights=weighting).predict(fold.X_test))

        responses = Responses.of_average(step.template, classes, average)
        if classes is not None and weighting == "distance":  # whole votes add up exactly
            responses.methods["predict"] = predict
        return responses


def _nearest(found: _Search, k: int, y: np.ndarray, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """The k nearest rows. Where a tie for the last place could matter, the estimator settles it."""
    distances, rows = found.distances[:, :k], found.rows[:, :k]
    tied = np.flatnonzero(found.distances[:, k] == found.distances[:, k - 1])
    if len(tied):
        level = found.distances[tied] == distances[tied, -1:]
        labels = y[found.rows[tied]]
        tied = tied[level[:, -1] | (level & (labels != labels[:, k : k + 1])).any(axis=1)]
    if len(tied):
        distances, rows = distances.copy(), rows.copy()
        distances[tied], rows[tied] = found.model.kneighbors(take(fold.X_test, tied), k)
    return distances, rows


def _weights(distances: np.ndarray, weighting: str) -> np.ndarray:
    if weighting == "uniform":
        return np.ones(distances.shape)
    touching = distances == 0
    return np.where(touching[:, :1], touching, 1 / np.where(touching, 1, distances))


FITTERS = (Neighbors(),)
