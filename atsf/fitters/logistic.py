"""Logistic regression. It has no warm starts: they stop at other coefficients than the refit would reach."""

import time
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import loguniform
from sklearn.exceptions import ConvergenceWarning

from atsf.core.values import is_between, is_count, is_flag, is_seed
from atsf.fitters.base import Fitter, StandIn, Step, any_data, is_class_weight, one_of
from atsf.fitters.columns import in_blocks
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses

_OWN_FACTOR, _OWN_SECONDS = 2.5, 3e-3  # about what the estimator's fit takes on top: so many times ours, and so much
_MANY_OUTPUTS = 6  # beyond these, its matrix products catch up with the kernel


class Logistic(Fitter):
    """By its own fit."""

    types = ("sklearn.LogisticRegression",)
    allowed = any_data("C alpha penalty l1_ratio solver tol max_iter fit_intercept class_weight random_state")

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """The penalty: ``alpha``, unless the estimator sets its inverse, ``C``."""
        return {"alpha" if params["C"] == "deprecated" else "C": loguniform(1e-3, 1e3)}

    def fit(self, step: Step, fold: Fold) -> Responses:
        """With one pass over the test rows."""
        return step.responses(fold).predicting_most_probable()


class CompiledLogistic(StandIn):
    """The default solver with the default penalty, compiled."""

    types = ("sklearn.LogisticRegression",)
    allowed = {
        **dict.fromkeys(("C", "alpha"), lambda strength: is_between(strength, 1e-12, 1e12)),
        "penalty": one_of("l2"),
        "solver": one_of("lbfgs"),
        "tol": lambda tol: is_between(tol, 1e-8, 1),
        "max_iter": is_count,
        "fit_intercept": is_flag,
        "class_weight": is_class_weight,
        "random_state": is_seed,
    }
    kernel = "logistic"
    instant = True

    def claims(self, step: Step, fit_params: Collection[str]) -> bool:
        """Only one of ``C`` and ``alpha`` may be set."""
        return super().claims(step, fit_params) and (step.params["C"] == "deprecated" or step.params["alpha"] == 1)

    def suits(self, step: Step, fold: Fold) -> bool:
        """Finite numbers, valid weights and more than one class."""
        weights = fold.weights(step.params["class_weight"], balance_weights=True)
        return fold.numbers() is not None and weights is not None and len(fold.labels()[0]) > 1

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """Start from zero, as the estimator does."""
        from atsf.fitters.kernels import logistic

        params, classes, X_test = step.params, fold.labels()[0], fold.numbers()[1]
        weights = fold.weights(params["class_weight"], balance_weights=True)
        n_outputs = len(classes) - (len(classes) == 2)
        layout = fold.shared("blocks", lambda: _laid_out(fold.numbers()[0], logistic.BLOCK))
        filling = 0, -len(weights) % logistic.BLOCK
        labels, shares, total = fold.shared(
            ("shares", repr(params["class_weight"])),
            lambda: (
                np.pad(fold.labels()[1].astype(np.uint32), filling),
                np.pad(weights / weights.sum(), filling),
                weights.sum(),
            ),
        )
        strength = params["alpha"] if params["C"] == "deprecated" else 1 / params["C"]
        start, vectors = time.perf_counter(), np.zeros((5 + 2 * logistic.MEMORY, n_outputs * (X_test.shape[1] + 1)))
        settings = float(strength / total), bool(params["fit_intercept"]), float(params["tol"]), int(params["max_iter"])
        scratch = logistic.workspace(n_outputs, layout[0].shape[1])
        taken = logistic.minimise(logistic.Data._make((*layout, labels, shares)), *settings, vectors, scratch)
        coefficients = vectors[0].reshape(n_outputs, -1).T
        margins = X_test @ coefficients[:-1] + coefficients[-1]
        if taken < 0 or not np.isfinite(margins).all():
            return None
        if taken == params["max_iter"]:
            text = f"lbfgs failed to converge after {taken} iteration(s). Raise max_iter, or scale the data."
            warnings.warn(text, ConvergenceWarning, stacklevel=1)
        fold.cache.saved += _OWN_SECONDS + _OWN_FACTOR * min(_MANY_OUTPUTS / n_outputs, 1) * (
            time.perf_counter() - start
        )
        return Responses.of_margins(step.template, classes, margins)


def _laid_out(X: Any, block: int) -> tuple[np.ndarray, ...]:
    """The rows as the kernel reads them, filled up to a whole number of blocks."""
    filling = 0, -X.shape[0] % block
    if sparse.issparse(X):
        starts = np.pad(X.indptr, filling, mode="edge").astype(np.uint64)
        return np.empty((0, 0, 0)), np.array(X.data), X.indices.astype(np.uint32), starts
    return in_blocks(X, block), np.empty(0), np.empty(0, np.uint32), np.empty(0, np.uint64)


FITTERS = (Logistic(), CompiledLogistic())
