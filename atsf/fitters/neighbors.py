"""k-nearest neighbours: one search for each fold and metric serves every k and weighting."""

import copy
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from atsf.core.containers import take
from atsf.core.metrics import sums_by
from atsf.core.values import is_count, is_size
from atsf.fitters.base import Fitter, StandIn, Step, any_data, both_roles, one_of
from atsf.fitters.columns import LANES, in_blocks
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import counts
from atsf.fitters.responses import Responses

_REACH = 48  # the neighbours that a search finds, enough for the default space; it doubles until it exceeds k
_ROUNDING = 1e-6  # distances or weighted votes this close may be equal but for rounding, which is coarsest in float32
_CANCELLED = 1e-13  # the error in a squared distance that comes from dot products, as a share of the squared norms
_MOST_ROWS_IN_FEW_COLUMNS, _FEW_COLUMNS = 20_000, 8  # beyond this, the estimator's k-d tree beats trying every pair
_DISTANCES_AT_ONCE = 2**14
_SQUARED = {"euclidean": True, "l2": True, "manhattan": False, "cityblock": False, "l1": False}


class _Found(NamedTuple):
    """Neighbours, nearest first, by test rows."""

    weights: np.ndarray  # by distance
    targets: np.ndarray
    unsure: np.ndarray  # in line k - 1: whether the estimator's choice among equally near rows could change the answer
    touching: np.ndarray  # the test rows that the estimator may find either at zero from a neighbour, or very near


class Neighbors(Fitter):
    """By the estimator's own search. Wherever a tie could change an answer, its own code settles it."""

    types = both_roles("sklearn.KNeighbors")
    allowed = {
        **any_data("algorithm leaf_size p n_jobs"),
        "n_neighbors": is_size,
        "weights": one_of("distance"),
        "metric": one_of(*_SQUARED, "chebyshev", "cosine"),
    }
    fit_params = ()
    instant = True

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """Two metrics, and so two searches for each fold."""
        return {"n_neighbors": counts(1, _REACH - 1), "weights": ["uniform", "distance"], "p": [1, 2]}

    def search(self, query: _Query) -> tuple[np.ndarray, np.ndarray, float]:
        """Distances and rows, and how far a squared distance may be from the estimator's."""
        distances, rows = query.model().kneighbors(query.fold.X_test, query.reach)
        return distances, rows, 0.0

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """The search waits until an answer is wanted, so it is timed as prediction and never as the cost of a refit."""
        query = _Query(self, step, fold)
        if query.k >= len(fold.y) or 24 * query.reach * len(fold.y) > fold.cache.budget / 2:
            return None
        if not isinstance(self, StandIn):
            query.model()  # so that the estimator checks its parameters and the data now
        responses = Responses.of_average(step.template, fold.labels()[0] if step.classifies else None, query.average)
        if step.classifies and query.weighted and not fold.shuffled:  # whole votes add up exactly
            shares = responses.methods["predict_proba"]
            responses.methods["predict"] = lambda: query.weighted_vote(shares())
        return responses


class CompiledNeighbors(Neighbors, StandIn):
    """By trying every pair of rows in a kernel. The answers are still the estimator's, to within rounding."""

    allowed = Neighbors.allowed | {
        "algorithm": one_of("brute", "kd_tree", "ball_tree"),
        "leaf_size": is_count,
        "p": one_of(1, 1.0, 2.0),
        "n_jobs": lambda n_jobs: is_count(n_jobs) or one_of(-1)(n_jobs),
        "metric": one_of(*_SQUARED),
    }
    kernel = "distances"

    def shared_parameters(self, step: Step) -> Collection[str]:
        """So that one worker makes each search."""
        return "n_neighbors", "weights"

    def suits(self, step: Step, fold: Fold) -> bool:
        """Dense, finite numbers."""
        if fold.numbers() is None or sparse.issparse(X := fold.numbers()[0]) or fold.dense() is None:
            return False
        return len(X) <= _MOST_ROWS_IN_FEW_COLUMNS or X.shape[1] > _FEW_COLUMNS

    def search(self, query: _Query) -> tuple[np.ndarray, np.ndarray, float]:
        """A few test rows at a time."""
        from atsf.fitters.kernels.distances import fill_distances

        (X, X_test), params, reach = query.fold.dense(), query.step.params, query.reach
        blocks = query.fold.shared("lanes", lambda: in_blocks(X, LANES))
        squared = _SQUARED.get(params["metric"], params["p"] == 2)
        distances, rows = np.empty((len(X_test), reach)), np.empty((len(X_test), reach), int)
        out = np.empty((max(_DISTANCES_AT_ONCE // len(X), 8), LANES * len(blocks)))
        for start in range(0, len(X_test), len(out)):
            part = slice(start, start + len(out))
            fill_distances(blocks, test := np.array(X_test[part], order="C"), squared, out)
            line, found = np.arange(len(test))[:, None], out[: len(test), : len(X)]
            nearest = np.argpartition(found, reach - 1, axis=1)[:, :reach]
            rows[part] = nearest[line, np.argsort(found[line, nearest], axis=1)]
            distances[part] = found[line, rows[part]]
        if not squared:
            return distances, rows, 0.0
        return (
            np.sqrt(distances),
            rows,
            _CANCELLED * max(np.einsum("ij,ij->i", side, side).max() for side in (X, X_test)),
        )


class _Query:
    """One candidate on one fold."""

    def __init__(self, fitter: Neighbors, step: Step, fold: Fold) -> None:
        self.fitter, self.step, self.fold, params = fitter, step, fold, step.params
        self.k, self.weighted = params["n_neighbors"], params["weights"] == "distance"
        self.reach = min(len(fold.y), _REACH << int(self.k // _REACH).bit_length())
        # From half the rows on, algorithm="auto" turns to brute force, which moves ties.
        rest = [repr(params[name]) for name in ("algorithm", "leaf_size", "p", "metric", "n_jobs")]
        self.key = type(step.template), self.k >= len(fold.y) // 2, *rest

    def model(self) -> Any:
        """A fitted estimator with any k. It holds the data, which stands beside it so that the cache counts it."""
        return self.fold.shared(
            ("index", self.key), lambda: (self.step.build().fit(self.fold.X, self.fold.y), self.fold.X)
        )[0]

    @property
    def y(self) -> np.ndarray:
        return self.fold.labels()[1] if self.step.classifies else self.fold.targets(classes=False)

    def _find(self) -> _Found:
        distances, rows, error = self.fitter.search(self)
        targets, squares = self.y[rows], distances**2
        level = np.ones(distances.shape, dtype=bool)  # with the next, which for the last is unknown
        level[:, :-1] = squares[:, 1:] <= squares[:, :-1] * (1 + _ROUNDING) + error
        differs = level.copy()
        differs[:, :-1] &= targets[:, 1:] != targets[:, :-1]
        starts = np.ones(distances.shape, dtype=bool)
        starts[:, 1:] = ~level[:, :-1]
        runs = starts.cumsum()  # of equally near neighbours
        unsure = level & np.bincount(runs, differs.ravel()).astype(bool)[runs].reshape(level.shape)
        return _Found(
            _weights(distances).T.copy(), targets.T.copy(), unsure.T.copy(), squares[:, 0] < error / _ROUNDING
        )

    def average(self) -> np.ndarray:
        """The mean target of each test row's neighbours, or each class's share of them."""
        fold, k = self.fold, self.k
        found = fold.shared(("neighbors", type(self.fitter), self.key, self.reach), self._find)
        answers, unsure = self._average(found.weights[:k], found.targets[:k]), found.unsure[k - 1]
        if self.weighted and not fold.labels_suffice:
            unsure = unsure | found.touching
        if not fold.shuffled and unsure.any():  # on shuffled labels, any choice is as good
            distances, nearest = self.model().kneighbors(take(fold.X_test, np.flatnonzero(unsure)), k)
            answers[unsure] = self._average(_weights(distances).T, self.y[nearest].T)
        if np.isnan(answers).any():  # distances have overflowed, which the estimator may refuse
            self.step.build().fit(fold.X, fold.y).predict(fold.X_test)
        return answers

    def _average(self, weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
        n_classes = len(self.fold.labels()[0]) if self.step.classifies else 0
        total = weights.sum(axis=0) if self.weighted else len(weights)
        if n_classes not in (0, 2):
            return np.asarray((sums_by(targets.T, weights.T if self.weighted else np.ones(1), n_classes).T / total).T)
        mean = (weights * targets if self.weighted else targets).sum(axis=0) / total
        return np.array([1 - mean, mean]).T if n_classes else np.asarray(mean)

    def weighted_vote(self, shares: np.ndarray) -> np.ndarray:
        """The class with the largest share. Where rounding could decide, the estimator does."""
        winners = self.fold.labels()[0][shares.argmax(axis=1)]
        leading = shares >= shares.max(axis=1, keepdims=True) - _ROUNDING
        if np.count_nonzero(leading) > len(shares):
            rows, model = np.flatnonzero(leading.sum(axis=1) > 1), copy.copy(self.model())
            model.n_neighbors, model.weights = self.k, "distance"
            winners[rows] = model.predict(take(self.fold.X_test, rows))
        return np.asarray(winners)


def _weights(distances: np.ndarray) -> np.ndarray:
    if distances[:, 0].all():
        return 1 / distances
    touching = distances == 0
    return np.where(touching[:, :1], touching, 1 / np.where(touching, 1, distances))


FITTERS = (Neighbors(), CompiledNeighbors())
