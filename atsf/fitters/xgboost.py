"""XGBoost."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from scipy.stats import loguniform, randint

from atsf.core.values import is_count
from atsf.fitters.base import Step, any_data, both_roles, one_of
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between
from atsf.fitters.responses import Responses
from atsf.fitters.tree_ensembles import Boosting, Held


class XGBoost(Boosting):
    """Plain boosting only: dropout rescales earlier trees, and early stopping decides their number."""

    types = both_roles("xgboost.XGB")
    curves = {None: "", "log loss": "logloss", "squared error": "rmse", "absolute error": "mae", "auc": "auc"}
    allowed = {
        **any_data(
            "n_estimators learning_rate max_depth max_leaves grow_policy max_bin min_child_weight gamma max_delta_step "
            "subsample colsample_bytree colsample_bylevel colsample_bynode reg_alpha reg_lambda scale_pos_weight "
            "base_score tree_method monotone_constraints interaction_constraints enable_categorical max_cat_to_onehot "
            "max_cat_threshold missing eval_metric random_state n_jobs verbosity importance_type"
        ),
        "booster": one_of("gbtree"),
        "objective": one_of(
            *("binary:logistic", "multi:softprob", "reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"),
            *("reg:gamma", "reg:tweedie", "count:poisson"),
        ),
    }

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """The size of the trees, and their regularisation."""
        return self.rounds_space() | {
            "max_depth": randint(1, 9),
            "min_child_weight": loguniform(0.1, 20),
            "reg_lambda": loguniform(1e-2, 10),
            "colsample_bytree": between(0.3, 1),
            "subsample": between(0.5, 1),
        }

    def size_of(self, step: Step) -> Any:
        """None stands for the engine's default."""
        return self.default_rounds if step.params["n_estimators"] is None else step.params["n_estimators"]

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """The attribute exists only after early stopping."""
        return {"rounds": int(model.best_iteration) + 1} if hasattr(model, "best_iteration") else {}

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """Stopping may be set by a number, or by a callback."""
        callbacks = [callback for callback in params["callbacks"] or () if type(callback).__name__ != "EarlyStopping"]
        return {"n_estimators": round(found["rounds"]), "early_stopping_rounds": None, "callbacks": callbacks or None}

    def patience(self, params: dict[str, Any]) -> int | None:
        """Its own parameter."""
        return params["early_stopping_rounds"] if is_count(params["early_stopping_rounds"]) else None

    def fit_to_turn(self, model: Any, fold: Fold, metric: str | None, patience: int, held: Held) -> tuple[int, int]:
        """By its own early stopping."""
        from xgboost.callback import TrainingCallback

        X, y, params = fold.training_data()
        clock, is_late = type("Clock", (TrainingCallback,), {})(), held.clock()
        clock.after_iteration = lambda booster, epoch, log: epoch > 0 and is_late()
        if metric:
            model.set_params(
                eval_metric="m" * (metric == "log loss" and len(fold.labels()[0]) > 2) + self.curves[metric]
            )
        params |= {"eval_set": [(fold.X_test, held.y)], "sample_weight_eval_set": [held.weights], "verbose": False}
        model.set_params(early_stopping_rounds=patience, callbacks=[clock]).fit(X, y, **params)
        return int(model.best_iteration) + 1, int(model.get_booster().num_boosted_rounds())

    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """By XGBoost's own argument."""
        return Responses.of_model(model, X, iteration_range=(0, n_trees))


FITTERS = (XGBoost(),)
