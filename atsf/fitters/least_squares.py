"""Under a race, penalised least squares from one matrix of products for each fold."""

import time
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import enet_path
from sklearn.utils.extmath import safe_sparse_dot

from atsf.core.values import is_between, is_count, is_flag, is_seed
from atsf.fitters.base import StandIn, Step, is_class_weight
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses

_LARGEST_SIDE = 2000  # of a matrix to decompose; the time grows with its cube
# The ratio of the largest eigenvalue to the smallest, with the penalty. Beyond it, the estimator's own answer hangs on
# rounding, or for its iterative solver of sparse data on where it stops.
_WORST_CONDITION, _WORST_SPARSE_CONDITION = 1e11, 1e3


class _Centred(NamedTuple):
    """A fold's data, centred and weighted. Sparse data stays sparse, and ``offset`` is still to be taken off it."""

    X: Any
    X_test: Any
    offset: np.ndarray
    roots: np.ndarray  # of the weights
    Y: np.ndarray  # rows by outputs
    intercept: np.ndarray

    def gram(self) -> tuple[np.ndarray, np.ndarray]:
        """The products of the columns with each other, and with the targets."""
        products = safe_sparse_dot(self.X.T, self.X, dense_output=True)
        return products - (self.roots @ self.roots) * np.outer(self.offset, self.offset), self.X.T @ self.Y

    def row_products(self, X: Any, roots: np.ndarray) -> np.ndarray:
        """The products of some rows with the training rows."""
        products = safe_sparse_dot(X, self.X.T, dense_output=True) - np.outer(X @ self.offset, self.roots)
        return np.asarray(products - np.outer(roots, self.X @ self.offset - self.offset @ self.offset * self.roots))

    def on_test_rows(self, coefficients: np.ndarray) -> np.ndarray:
        """The centred test rows times some coefficients."""
        return np.asarray(self.X_test @ coefficients - self.offset @ coefficients)


def _centre(step: Step, fold: Fold, weights: np.ndarray) -> _Centred:
    (X, X_test), roots = fold.numbers(), np.sqrt(weights)
    if step.classifies:
        classes, labels = fold.labels()
        Y = np.where(labels[:, None] == np.arange(len(classes) == 2, len(classes)), 1.0, -1.0)
    else:
        Y = fold.targets(classes=False)[:, None]
    shares = weights / weights.sum() * step.params["fit_intercept"]
    means, intercept = X.T @ shares, shares @ Y
    Y = (Y - intercept) * roots[:, None]
    if sparse.issparse(X):
        return _Centred(sparse.diags_array(roots) @ X, X_test, means, roots, Y, intercept)
    X = X - means
    if (roots != 1).any():
        X *= roots[:, None]
    return _Centred(X, X_test - means, 0 * means, roots, Y, intercept)


class Ridge(StandIn):
    """One eigendecomposition serves every penalty. It is of the columns' products, or of the rows' if fewer."""

    types = ("sklearn.Ridge", "sklearn.RidgeClassifier")
    allowed = {
        "alpha": lambda alpha: is_between(alpha, 0, 1e200),
        "fit_intercept": is_flag,
        "copy_X": is_flag,
        "class_weight": is_class_weight,
        "random_state": is_seed,
    }
    instant = True

    def shared_parameters(self, step: Step) -> Collection[str]:
        """The penalty."""
        return ("alpha",)

    def suits(self, step: Step, fold: Fold) -> bool:
        """Finite numbers, valid weights, and a matrix of modest size."""
        if fold.numbers() is None or fold.weights(step.params.get("class_weight")) is None:
            return False
        side, n_test = min(fold.numbers()[0].shape), fold.numbers()[1].shape[0]
        enough = not step.classifies or len(fold.labels()[0]) > 1
        return enough and side <= _LARGEST_SIDE and 8 * side * n_test <= fold.cache.budget / 2

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """Scale each eigenvector's part of the answer."""
        params = step.params
        key = "ridge", type(step.template), params["fit_intercept"], repr(params.get("class_weight"))
        values, test_parts, target_parts, intercept = fold.shared(key, lambda: _decompose(step, fold))
        worst = _WORST_SPARSE_CONDITION if sparse.issparse(fold.X) else _WORST_CONDITION
        if not values[-1] + params["alpha"] < worst * (values[0] + params["alpha"]):
            return None
        answers = test_parts @ (target_parts / (values + params["alpha"])[:, None]) + intercept
        if step.classifies:
            return Responses.of_margins(step.template, fold.labels()[0], answers)
        return Responses.of_average(step.template, None, lambda: answers[:, 0])


def _decompose(step: Step, fold: Fold) -> tuple[np.ndarray, ...]:
    """The eigenvalues, the test rows and the targets along the eigenvectors, and the intercept."""
    data = _centre(step, fold, fold.weights(step.params.get("class_weight")))
    if data.X.shape[1] <= data.X.shape[0]:
        gram, targets = data.gram()
        values, vectors = np.linalg.eigh(gram)
        return values, data.on_test_rows(vectors), vectors.T @ targets, data.intercept
    products = data.row_products(data.X, data.roots)
    if step.params["fit_intercept"]:  # centring leaves a zero eigenvalue that no target has a part in, so lift it
        products += np.outer(data.roots, data.roots) * products.diagonal().mean() / (data.roots @ data.roots)
    values, vectors = np.linalg.eigh(products)
    test_products = data.row_products(data.X_test, np.ones(data.X_test.shape[0]))
    return values, test_products @ vectors, vectors.T @ data.Y, data.intercept


class ElasticNet(StandIn):
    """scikit-learn's coordinate descent, on the columns' products.

    It starts from zero, as the estimator does. A warm start would stop at other coefficients than the refit reaches.
    """

    types = ("sklearn.Lasso", "sklearn.ElasticNet")
    allowed = {
        "alpha": lambda alpha: is_between(alpha, 1e-300, 1e200),
        "l1_ratio": lambda share: is_between(share, 0, 1),
        "tol": lambda tol: is_between(tol, 0, 1),
        "max_iter": is_count,
        "random_state": is_seed,
        **dict.fromkeys(("fit_intercept", "copy_X", "positive"), is_flag),
    }
    instant = True

    def suits(self, step: Step, fold: Fold) -> bool:
        """Where the products are no more than the data's values, so that a pass over them is the quicker."""
        if fold.numbers() is None or fold.weights() is None:
            return False
        X = fold.numbers()[0]
        return bool(X.shape[1] ** 2 <= min(X.size, fold.cache.budget / 32))

    def fit(self, step: Step, fold: Fold) -> Responses:
        """The routine reads nothing of X but its shape, and nothing of y but its length and its norm."""
        params = step.params
        data, gram, targets = fold.shared(("gram", params["fit_intercept"]), lambda: _products(step, fold))
        start, (n, p), y = time.perf_counter(), fold.numbers()[0].shape, data.Y[:, 0]
        options = {name: params[name] for name in ("tol", "max_iter", "positive")}
        with config_context(skip_parameter_validation=True):
            _, path, _ = enet_path(
                np.broadcast_to(0.0, (n, p)),
                y,
                l1_ratio=params.get("l1_ratio", 1.0),
                alphas=[params["alpha"]],
                precompute=gram,
                Xy=targets,
                check_input=False,
                **options,
            )
        fold.cache.saved += (time.perf_counter() - start) * min(n / p, 30)
        return Responses.of_average(step.template, None, lambda: data.on_test_rows(path[:, 0]) + data.intercept)


def _products(step: Step, fold: Fold) -> tuple[_Centred, np.ndarray, np.ndarray]:
    weights = fold.weights()
    data = _centre(step, fold, weights / weights.mean())
    gram, targets = data.gram()
    return data._replace(X=None), np.ascontiguousarray(gram), targets[:, 0].copy()


FITTERS = (Ridge(), ElasticNet())
