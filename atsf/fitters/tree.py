"""A single decision tree. A fold is checked once, and a tree that never met its ``max_depth`` serves deeper limits."""

import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from atsf.core.values import is_count, type_name
from atsf.fitters.base import Fitter, Step, any_data, both_roles, one_of
from atsf.fitters.fold import Fold, private_copy
from atsf.fitters.ranges import between, counts
from atsf.fitters.responses import Responses

# How one tree grows, in a forest or in boosting too.
GROWTH = any_data(
    "criterion max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf max_features max_leaf_nodes "
    "min_impurity_decrease ccp_alpha random_state"
)


class _Grown(NamedTuple):
    depth: int
    classes: np.ndarray | None
    answer: np.ndarray  # probabilities, or a regressor's predictions
    seconds: float


class Tree(Fitter):
    """Calls the tree's own ``fit``, without its checks of the data."""

    types = both_roles("sklearn.DecisionTree")
    allowed = {
        **GROWTH,
        **any_data("splitter class_weight"),
        "max_depth": is_count,  # a depth that another tree serves is never checked by the estimator
        "criterion": one_of("entropy", "log_loss", "friedman_mse", "absolute_error"),  # Poisson's needs the checks
    }

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """From stumps to trees that are grown in full."""
        return {"max_depth": counts(2, 30), "min_samples_leaf": counts(1, 50), "max_features": between(0.5, 1)}

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """Grow a tree, unless one with the same other parameters stopped short of this depth."""
        if (data := fold.shared("float32", partial(_checked, fold))) is None:
            return None
        key = fold.key, "tree", type_name(step.template), repr(step.params | {"max_depth": None})
        pruned = step.params["ccp_alpha"] != 0  # pruning hides the depth that a tree reached
        ceiling = 0 if pruned else step.params["max_depth"] or np.inf
        found = fold.cache.peek(key)
        if found and found.depth < ceiling:
            fold.cache.saved += found.seconds
        elif (found := _grow(step.build(), *data, fold.fit_params)).depth < ceiling:
            fold.cache.get(key, lambda: found)
        return Responses.of_average(step.template, found.classes, lambda: found.answer)


def _grow(model: Any, X: np.ndarray, X_test: np.ndarray, y: np.ndarray, fit_params: dict[str, Any]) -> _Grown:
    start = time.perf_counter()
    model.fit(X, y, check_input=False, **private_copy(fit_params))
    answer = getattr(model, "predict_proba", model.predict)(X_test, check_input=False)
    return _Grown(model.get_depth(), getattr(model, "classes_", None), answer, time.perf_counter() - start)


def _checked(fold: Fold) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    dense = None if sparse.issparse(fold.X) else fold.dense()  # sparse data has its own way of breaking ties
    if dense is None or max(np.abs(side).max() for side in dense) > np.finfo(np.float32).max:
        return None
    return dense[0].astype(np.float32), dense[1].astype(np.float32), np.asarray(fold.y).reshape(-1)


FITTERS = (Tree(),)
