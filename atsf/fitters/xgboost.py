"""XGBoost."""

import itertools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint

from atsf.core.containers import take
from atsf.core.values import is_count
from atsf.fitters.base import Step, any_data, both_roles, one_of
from atsf.fitters.boosting import Boosting, Held, Turned, Watcher
from atsf.fitters.engines import Engine, Growth
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between
from atsf.fitters.responses import Responses

_READING = "missing", "enable_categorical"


class XGBoost(Boosting):
    """Plain boosting only: dropout rescales earlier trees, and early stopping decides their number."""

    types = both_roles("xgboost.XGB")
    curves = {None: "", "log loss": "logloss", "squared error": "rmse", "absolute error": "mae", "auc": "auc"}
    implied = {
        "learning_rate": 0.3,
        "max_depth": 6,
        **dict.fromkeys(("min_child_weight", "subsample", "colsample_bytree", "reg_lambda"), 1),
        **dict.fromkeys(("reg_alpha", "gamma"), 0),
    }
    shapes = {
        "learning_rate": (0.15, 0.15, 0.12),
        "max_depth": (4, 8, 2),
        "min_child_weight": (1, 1, 2),
        "colsample_bytree": (0.5, 0.7, 0.35),
        "subsample": (0.9, 0.85, 0.8),
        "reg_lambda": (1, 1, 3),
    }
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

    def fit_to_turn(self, step: Step, fold: Fold, held: Held, watcher: Watcher) -> Turned:
        """By its own early stopping."""
        from xgboost.callback import TrainingCallback

        model, (X, y, params) = step.build(), fold.training_data()
        clock = type("Clock", (TrainingCallback,), {})()
        clock.after_iteration = lambda booster, epoch, log: epoch > 0 and watcher.is_late()
        if watcher.metric:
            model.set_params(eval_metric=self._curve(watcher.metric, fold))
        params |= {"eval_set": [(take(fold.X_test, held.rows), held.y)], "sample_weight_eval_set": [held.weights]}
        model.set_params(early_stopping_rounds=watcher.patience, callbacks=[clock]).fit(X, y, verbose=False, **params)
        return Turned(model, int(model.best_iteration) + 1, int(model.get_booster().num_boosted_rounds()))

    def _curve(self, metric: str | None, fold: Fold) -> str:
        return "m" * (metric == "log loss" and len(fold.labels()[0]) > 2) + self.curves[metric]

    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """By XGBoost's own argument."""
        return Responses.of_model(model, X, iteration_range=(0, n_trees))


class _Booster(Growth):
    def __init__(self, step: Step, fold: Fold, train: Any, curve: str) -> None:
        import xgboost

        self.step, self.fold, self.train = step, fold, train
        self.classes = fold.labels()[0] if step.classifies else None
        params = step.build().get_xgb_params() | {"eval_metric": curve or None}
        if step.classifies and (n_classes := len(fold.labels()[0])) > 2:
            params |= {"objective": "multi:softprob", "num_class": n_classes}
        self.booster, self.rounds = xgboost.Booster(params, [train]), itertools.count()
        # It would check the columns' names again in each round, which on few rows takes a fifth of the time.
        vars(self.booster)["_assign_dmatrix_features"] = lambda rows: None

    def grow(self) -> None:
        self.booster.update(self.train, next(self.rounds))

    def watch(self, held: Held) -> Callable[[], float]:
        import xgboost

        reading = {name: self.step.params[name] for name in _READING}
        rows = xgboost.DMatrix(take(self.fold.X_test, held.rows), held.y, weight=held.weights, **reading)
        return lambda: float(self.booster.eval_set([(rows, "held")]).rpartition(":")[2])

    def answers(self, rounds: int) -> Responses:
        options = {"iteration_range": (0, rounds), "missing": self.step.params["missing"]}
        return self.of_output(lambda: self.booster.inplace_predict(self.fold.X_test, **options))


class BinnedXGBoost(Engine, XGBoost):
    """Its trees are the estimator's own."""

    allowed = {
        **XGBoost.allowed,
        "tree_method": one_of("hist"),
        "eval_metric": one_of(),
        "objective": one_of("binary:logistic", "reg:squarederror", "reg:absoluteerror"),
    }
    binning = ("max_bin", *_READING)

    def bin(self, step: Step, fold: Fold) -> Any:
        """It refuses classes that are not numbered from 0."""
        import xgboost

        X, _, params = fold.training_data()
        if step.classifies and not np.array_equal(classes := fold.labels()[0], range(len(classes))):
            return None
        options = {name: step.params[name] for name in self.binning} | {"nthread": step.params["n_jobs"]}
        return xgboost.QuantileDMatrix(X, fold.targets(step.classifies), weight=params.get("sample_weight"), **options)

    def start(self, step: Step, fold: Fold, bins: Any, metric: str | None) -> Growth:
        """A booster with no trees."""
        return _Booster(step, fold, bins, self._curve(metric, fold))


FITTERS = (XGBoost(), BinnedXGBoost())
