"""scikit-learn's two kinds of gradient boosting."""

import itertools
from collections import deque
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint

from atsf.core.containers import take
from atsf.fitters.base import Step, any_data, both_roles
from atsf.fitters.boosting import Boosting, Held, Turned, Watcher
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between, counts
from atsf.fitters.responses import Responses
from atsf.fitters.tree import GROWTH

_STOPS_ABOVE = 10_000  # rows, under early_stopping="auto"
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
    shapes = {
        "learning_rate": (0.15, 0.15, 0.12),
        "max_leaf_nodes": (14, 80, 5),
        "min_samples_leaf": (5, 10, 15),
        "max_features": (0.5, 0.7, 0.35),
        "l2_regularization": (1, 1, 3),
    }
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

    def follows(self, step: Step, metric: str | None, n_rows: int) -> bool:
        """Its own loss, unweighted by class, and where it would not set rows aside to stop by itself."""
        params = step.params
        own = {"log_loss": "log loss", "squared_error": "squared error", "absolute_error": "absolute error"}
        stops = n_rows > _STOPS_ABOVE if params["early_stopping"] == "auto" else params["early_stopping"]
        return own.get(params["loss"], "") == metric and not stops and not params.get("class_weight")

    def fit_to_turn(self, step: Step, fold: Fold, held: Held, watcher: Watcher) -> Turned:
        """It has no callback, so the watcher stands in for its own test of whether to stop.

        Its first validation score is from before any round.
        """
        model, (X, y, params) = step.build(), fold.training_data()
        model.set_params(early_stopping=True, scoring="loss", n_iter_no_change=watcher.patience, tol=0)
        params |= {"X_val": take(fold.X_test, held.rows), "y_val": held.y, "sample_weight_val": held.weights}
        scale = -2 if watcher.metric == "squared error" else -1  # a score is a negated loss, and that one is halved
        model._should_stop = lambda scores: len(scores) > 1 and watcher.stops(scale * scores[-1], is_gain=False)
        model.fit(X, y, **params)
        return Turned(model, int(np.argmax(model.validation_score_[1:])) + 1, int(model.n_iter_))

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """Without ``X_val`` it sets rows aside itself, as it will again."""
        return {"rounds": int(model.n_iter_)} if any(name.endswith("X_val") for name in fit_params) else {}

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """On all rows."""
        return {"max_iter": round(found["rounds"]), "early_stopping": False}


FITTERS = (GradientBoosting(), HistGradientBoosting())
