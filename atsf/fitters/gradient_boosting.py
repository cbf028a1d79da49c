"""scikit-learn's two kinds of gradient boosting."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint

from atsf.fitters.base import any_data, both_roles
from atsf.fitters.ranges import between, counts
from atsf.fitters.responses import Responses
from atsf.fitters.tree import GROWTH
from atsf.fitters.tree_ensembles import Boosting

# Early stopping ends a fit at the same round whatever the limit is, so it does not stand in the way of sharing.
_COMMON = any_data("loss learning_rate n_iter_no_change validation_fraction tol verbose")


class _Staged(Boosting):
    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        def at_stage(method: str) -> np.ndarray:
            if method == "predict_log_proba":
                return np.asarray(np.log(at_stage("predict_proba")))
            last = deque(itertools.islice(getattr(model, f"staged_{method}")(X), n_trees), maxlen=1)[0]
            return np.asarray(last[:, 0] if last.shape[1:] == (1,) else last)

        responses = Responses.of_model(model, X)
        responses.methods = {name: partial(at_stage, name) for name in responses.methods}
        return responses


class GradientBoosting(_Staged):
    """GradientBoostingClassifier and GradientBoostingRegressor."""

    types = both_roles("sklearn.GradientBoosting")
    allowed = {**GROWTH, **_COMMON, **any_data("n_estimators subsample alpha init")}

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """Shallow trees, on a share of the rows."""
        trees = {"max_depth": randint(1, 8), "min_samples_leaf": counts(1, 40), "subsample": between(0.5, 1)}
        return self.rounds_space() | trees


class HistGradientBoosting(_Staged):
    """HistGradientBoostingClassifier and HistGradientBoostingRegressor."""

    types = both_roles("sklearn.HistGradientBoosting")
    size_parameter = "max_iter"
    allowed = {
        **_COMMON,
        **any_data(
            "max_iter max_leaf_nodes max_depth min_samples_leaf l2_regularization max_features max_bins quantile "
            "categorical_features monotonic_cst interaction_cst early_stopping scoring class_weight random_state"
        ),
    }

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """The size of the trees, and their regularisation."""
        return self.rounds_space() | {
            "max_leaf_nodes": counts(3, 64),
            "min_samples_leaf": counts(2, 60),
            "l2_regularization": loguniform(1e-3, 10),
            "max_features": between(0.3, 1),
        }

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """Without ``X_val`` it sets rows aside itself, as it will again."""
        return {"rounds": int(model.n_iter_)} if any(name.endswith("X_val") for name in fit_params) else {}

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """On all rows."""
        return {"max_iter": round(found["rounds"]), "early_stopping": False}


FITTERS = (GradientBoosting(), HistGradientBoosting())
