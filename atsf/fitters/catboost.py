"""CatBoost."""

import inspect
import time
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint
from sklearn.base import is_classifier

from atsf.core.containers import take
from atsf.core.values import is_count
from atsf.fitters.base import Step, any_data, both_roles
from atsf.fitters.boosting import Boosting, Held, Reading, Turned, Watcher
from atsf.fitters.engines import Binned
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses
from atsf.problem.jobs import Curve

_ROUNDS = "iterations", "n_estimators", "num_boost_round", "num_trees"
_LONG, _FEW_COLUMNS = 200, 20  # rounds and columns, at which CatBoost changes its defaults


class CatBoost(Boosting):
    """Sizes share no fit: CatBoost derives settings from the number of rounds, and unless it is given, the rate."""

    types = both_roles("catboost.CatBoost")
    size_parameter, default_rounds, rounds_names = "iterations", 1000, _ROUNDS
    curves = {None: "", "log loss": "Logloss", "squared error": "RMSE", "absolute error": "MAE", "auc": "AUC"}
    # Its own rate follows from the rounds and the data. This is about what it takes for a few hundred rounds.
    implied = {"learning_rate": 0.12, "depth": 6, "l2_leaf_reg": 3, "random_strength": 1, "rsm": 1}
    shapes = {
        "learning_rate": (0.15, 0.15, 0.12),
        "depth": (5, 8, 4),
        "rsm": (0.5, 0.7, 0.35),
        "l2_leaf_reg": (3, 1, 5),
        "random_strength": (1, 0.3, 1),
    }
    allowed = any_data(
        " ".join(_ROUNDS) + " learning_rate depth max_depth l2_leaf_reg reg_lambda random_strength rsm subsample "
        "colsample_bylevel bagging_temperature bootstrap_type border_count max_bin grow_policy min_data_in_leaf "
        "max_leaves one_hot_max_size cat_features loss_function eval_metric class_weights auto_class_weights "
        "scale_pos_weight early_stopping_rounds random_seed random_state thread_count verbose silent logging_level "
        "allow_writing_files train_dir"
    )

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """Under whichever names the estimator already uses, as CatBoost refuses two names for one parameter."""
        depth = "max_depth" if "max_depth" in params else "depth"
        penalty = "reg_lambda" if "reg_lambda" in params else "l2_leaf_reg"
        rounds, rate = self.rounds_space().values()
        trees = {depth: randint(3, 9), penalty: loguniform(0.3, 30), "random_strength": loguniform(0.03, 10)}
        return {self.rounds_name(params): rounds, "eta" if "eta" in params else "learning_rate": rate} | trees

    def parameter_names(self, estimator: Any) -> Collection[str]:
        """The constructor's arguments, since ``get_params`` lists only those that were passed."""
        return inspect.signature(type(estimator)).parameters.keys()

    def size_of(self, step: Step) -> Any:
        """Under any of its names."""
        return step.params.get(self.rounds_name(step.params), self.default_rounds)

    def shared_parameters(self, step: Step) -> Collection[str]:
        """None."""
        return ()

    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """By CatBoost's own argument."""
        responses = Responses.of_model(model, X, ntree_end=n_trees)
        responses.approximate = True
        return responses

    def patience(self, params: dict[str, Any]) -> int | None:
        """Its own parameter."""
        return params["early_stopping_rounds"] if is_count(params.get("early_stopping_rounds")) else None

    def follows(self, step: Step, metric: str | None, n_rows: int) -> bool:
        """Only at a rate that is given."""
        return step.params.get("learning_rate") is not None and super().follows(step, metric, n_rows)

    def read_curve(self, step: Step, fold: Fold, curve: Curve, held: Held) -> Reading:
        """A fit that is not of the length expected is made again. A refit will take only that second fit's time."""
        expected = min(max(curve.expected, curve.allowed[0]), curve.allowed[-1])
        start, reading = time.perf_counter(), super().read_curve(step, fold, curve._replace(expected=expected), held)
        if (reading.rounds < _LONG) == (expected < _LONG) or not _of_short_fit(step, fold):
            return reading
        fold.cache.saved -= time.perf_counter() - start
        return reading._replace(responses=None)

    def fit_to_turn(self, step: Step, fold: Fold, held: Held, watcher: Watcher) -> Turned:
        """By its own early stopping."""
        from catboost import Pool

        short = _of_short_fit(step, fold) if watcher.expected < _LONG else {}
        model = step.build().set_params(**short)
        halfway = (time.perf_counter() + watcher.deadline) / 2
        if metric := watcher.metric:
            model.set_params(
                eval_metric="MultiClass" if metric == "log loss" and len(fold.labels()[0]) > 2 else self.curves[metric]
            )
        categories = model.get_params().get("cat_features")
        pool = Pool(take(fold.X_test, held.rows), held.y, weight=held.weights, cat_features=categories)

        def goes_on(info: Any) -> bool:
            if short and info.iteration == _LONG - 1:  # from here on, time must be left to make the fit again
                watcher.deadline = halfway
            if metric is None:
                return not watcher.is_late()
            return not watcher.stops(info.metrics["validation"][model.get_param("eval_metric")][-1], metric == "auc")

        X, y, params = fold.training_data() if categories or fold.exact else (_binned(step, fold), None, {})
        params["callbacks"] = [SimpleNamespace(after_iteration=goes_on)]
        model.fit(X, y, eval_set=pool, early_stopping_rounds=watcher.patience, use_best_model=False, **params)
        return Turned(model, int(model.get_best_iteration()) + 1, int(model.tree_count_))

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """With a validation set, it drops the trees after the best."""
        given = any(name.endswith("eval_set") for name in fit_params)
        return {"rounds": int(model.tree_count_), "rate": float(model.learning_rate_)} if given else {}

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """The rate is set too, or it would be derived afresh from the new number of rounds."""
        rate = {"eta" if "eta" in params else "learning_rate": found["rate"]} if "rate" in found else {}
        kept = dict.fromkeys(params.keys() & {"use_best_model"}, False)
        return {self.rounds_name(params): round(found["rounds"])} | rate | kept


def _of_short_fit(step: Step, fold: Fold) -> dict[str, int]:
    """The settings that CatBoost derives for a short fit, where a long one gets others."""
    many_classes = is_classifier(step.template) and len(fold.labels()[0]) > 2
    refines = not many_classes and step.params.get("loss_function") != "RMSE" and np.shape(fold.X)[1] < _FEW_COLUMNS
    differs = {"leaf_estimation_iterations": refines, "max_ctr_complexity": step.params.get("cat_features")}
    return {name: 1 for name, applies in differs.items() if applies}


def _binned(step: Step, fold: Fold) -> Any:
    """A fold's training rows in the estimator's own bins. Above 200,000 rows those come from another random sample."""
    from catboost import Pool

    params = step.params
    n_borders = params.get("border_count", params.get("max_bin"))
    seed = params.get("random_seed", params.get("random_state"))

    def build() -> Binned:
        X, y, given = fold.training_data()
        pool = Pool(X, y, weight=given.get("sample_weight"), thread_count=params.get("thread_count", -1))
        pool.quantize(border_count=n_borders, random_seed=seed)
        return Binned.of(pool, X)

    return fold.shared(("catboost", n_borders, seed), build).data


FITTERS = (CatBoost(),)
