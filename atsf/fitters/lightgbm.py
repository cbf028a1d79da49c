"""LightGBM."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from scipy.stats import loguniform

from atsf.core.containers import take
from atsf.core.values import is_count, is_seed, is_size
from atsf.fitters.base import Step, any_data, both_roles, is_class_weight, one_of
from atsf.fitters.boosting import Boosting, Held, Turned, Watcher
from atsf.fitters.engines import Binned, Engine, Growth
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between, counts
from atsf.fitters.responses import Responses

_ROUNDS = {
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds", "nrounds"),
    *("num_boost_round", "max_iter"),
}
_PATIENCE = {"early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"}
_UNDONE = 0.15  # up to this share of the rounds, to undo the last ones is quicker than to predict with the rest
_NOT_FOR_ENGINE = {"n_estimators", "class_weight", "importance_type", "n_jobs", *_PATIENCE}


class LightGBM(Boosting):
    """Plain boosting only: DART rescales earlier trees, and many aliases set the rounds or the rate another way."""

    types = both_roles("lightgbm.LGBM")
    curves = {None: "", "log loss": "_logloss", "squared error": "l2", "absolute error": "l1", "auc": "auc"}
    shapes = {
        "learning_rate": (0.15, 0.15, 0.12),
        "num_leaves": (14, 80, 5),
        "min_child_samples": (5, 10, 15),
        "colsample_bytree": (0.5, 0.7, 0.35),
        "subsample": (0.9, 0.85, 0.8),
        "reg_lambda": (1, 1, 3),
    }
    allowed = {
        **any_data(
            "n_estimators learning_rate num_leaves max_depth min_child_samples min_data_in_leaf min_child_weight "
            "min_sum_hessian_in_leaf min_split_gain min_gain_to_split subsample bagging_fraction subsample_freq "
            "bagging_freq colsample_bytree feature_fraction colsample_bynode feature_fraction_bynode reg_alpha "
            "lambda_l1 reg_lambda lambda_l2 max_bin min_data_in_bin subsample_for_bin extra_trees path_smooth "
            "max_delta_step class_weight scale_pos_weight is_unbalance monotone_constraints cat_smooth cat_l2 "
            "max_cat_threshold max_cat_to_onehot min_data_per_group alpha tweedie_variance_power metric random_state "
            "seed deterministic force_row_wise force_col_wise n_jobs num_threads verbose verbosity importance_type"
        ),
        **dict.fromkeys(_PATIENCE, one_of(0)),
        "objective": one_of(
            *("binary", "multiclass", "regression", "regression_l1", "l1", "l2", "mae", "mse", "rmse"),
            *("huber", "quantile", "poisson", "gamma", "tweedie"),
        ),
    }

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """The size of the trees, and their regularisation."""
        return self.rounds_space() | {
            "num_leaves": counts(3, 64),
            "min_child_samples": counts(2, 60),
            "reg_lambda": loguniform(1e-3, 10),
            "colsample_bytree": between(0.3, 1),
        }

    def parameter_names(self, estimator: Any) -> Collection[str] | None:
        """The engine's parameters and their aliases. It ignores any other name, in silence if ``verbose=-1``."""
        import lightgbm

        try:  # LightGBM has no public list of them
            aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
        except AttributeError:
            return None
        return {name for names in aliases.values() for name in names}

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """It is 0 where there was no early stopping."""
        return {"rounds": int(model.best_iteration_)} if model.best_iteration_ else {}

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """Under every alias that is set."""
        counted = {"n_estimators", *params.keys() & _ROUNDS}
        return dict.fromkeys(counted, round(found["rounds"])) | dict.fromkeys(params.keys() & _PATIENCE, 0)

    def patience(self, params: dict[str, Any]) -> int | None:
        """Under any alias."""
        return next((params[name] for name in sorted(_PATIENCE) if is_count(params.get(name))), None)

    def fit_to_turn(self, step: Step, fold: Fold, held: Held, watcher: Watcher) -> Turned:
        """With a callback that asks the watcher."""
        import lightgbm

        model, (X, y, params), X_held = step.build(), fold.training_data(), take(fold.X_test, held.rows)
        if watcher.metric:
            model.set_params(metric=self._curve(watcher.metric, fold))
        X_held = X_held if hasattr(X_held, "shape") else np.asarray(X_held)  # it converts only X itself
        params |= {"eval_X": X_held, "eval_y": np.ravel(held.y), "eval_sample_weight": [held.weights]}

        def stop(env: Any) -> None:  # LightGBM's own callback would drop the trees after the best
            if watcher.stops(*env.evaluation_result_list[0][2:4]):
                raise lightgbm.callback.EarlyStopException(env.iteration, env.evaluation_result_list)

        model.fit(X, y, callbacks=[stop], **params)
        return Turned(model, watcher.best, max(int(model.n_iter_), 1))

    def _curve(self, metric: str | None, fold: Fold) -> str:
        kind = ("binary" if len(fold.labels()[0]) == 2 else "multi") if metric == "log loss" else ""
        return kind + self.curves[metric]

    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """By LightGBM's own argument."""
        return Responses.of_model(model, X, num_iteration=n_trees)


class _Booster(Growth):
    def __init__(self, step: Step, fold: Fold, train: Any, curve: str) -> None:
        import lightgbm

        self.step, self.fold, self.train = step, fold, train
        self.classes = fold.labels()[0] if step.classifies else None
        self.booster = lightgbm.Booster(_engine_params(step, fold) | {"metric": curve or "None"}, train)
        self.watches_all = False  # of the test rows

    def grow(self) -> None:
        self.booster.update()

    def watch(self, held: Held) -> Callable[[], float]:
        def build() -> Binned:
            X = take(self.fold.X_test, held.rows)
            rows = self.train.create_valid(X, np.ravel(held.y), held.weights, params=self.train.get_params())
            return Binned.of(rows.construct(), X)

        self.booster.add_valid(self.fold.shared(("watched", self.train), build).data, "held")
        self.watches_all = len(held.rows) == self.fold.X_test.shape[0]
        return lambda: self.booster.eval_valid()[0][2]

    def answers(self, rounds: int) -> Responses:
        threads = self.booster.params["num_threads"]
        predict = partial(self.booster.predict, self.fold.X_test, num_iteration=rounds, num_threads=threads)
        surplus = self.booster.current_iteration() - rounds
        at_hand = self.watches_all and 0 <= surplus < _UNDONE * rounds
        responses = self.of_output(partial(self._watched, rounds) if at_hand else predict)
        if hasattr(self.step.template, "decision_function"):
            responses.methods["decision_function"] = partial(predict, raw_score=True)
        return responses

    def _watched(self, rounds: int) -> np.ndarray:
        """The engine keeps its answers on the rows that it watches, and shows them to a metric."""
        for _ in range(self.booster.current_iteration() - rounds):
            self.booster.rollback_one_iter()
        return np.asarray(self.booster.eval_valid(lambda output, rows: ("", output.copy(), False))[-1][2])


def _engine_params(step: Step, fold: Fold) -> dict[str, Any]:
    """What the estimator would hand to the engine."""
    params = {name: value for name, value in step.params.items() if name not in _NOT_FOR_ENGINE}
    n_classes, n_jobs = len(fold.labels()[0]) if step.classifies else 0, step.params["n_jobs"]
    objective = {0: step.params["objective"] or "regression", 2: "binary"}.get(n_classes, "multiclass")
    threads = joblib.cpu_count(only_physical_cores=True) if n_jobs is None else joblib.effective_n_jobs(n_jobs)
    own = {"objective": objective, "num_class": n_classes if n_classes > 2 else 1, "num_threads": threads}
    return params | own


def _like_leaf(step: Step, fold: Fold) -> int:
    """Binning leaves out the columns that cannot fill two leaves. This is the smallest leaf that leaves out as many."""
    leaf = step.params.get("min_data_in_leaf") or step.params["min_child_samples"]
    sides = fold.shared("smaller sides", lambda: _smaller_sides(fold.X))
    return int(leaf if sides is None else sides[sides < leaf].max(initial=0) + 1)


def _smaller_sides(X: Any) -> np.ndarray | None:
    """For each column, the rows on the smaller side of its most even split. Missing values lie above all others."""
    if sparse.issparse(X):
        return np.ravel(np.maximum((X > 0).sum(axis=0), (X < 0).sum(axis=0)))
    found = []
    try:
        for column in (X.iloc[:, i] for i in range(X.shape[1])) if hasattr(X, "iloc") else np.asarray(X).T:
            values = np.asarray(column.cat.codes if hasattr(column, "cat") else column, dtype=float)
            values = np.where(np.isnan(values), np.inf, values)
            middle = np.partition(values, len(values) // 2)[len(values) // 2]
            found.append(max(np.count_nonzero(values < middle), np.count_nonzero(values > middle)))
    except TypeError, ValueError:
        return None
    return np.array(found)


class BinnedLightGBM(Engine, LightGBM):
    """Its trees are the estimator's own."""

    allowed = {
        **LightGBM.allowed,
        **dict.fromkeys(("metric", "num_threads"), one_of()),
        **dict.fromkeys(("min_child_samples", "min_data_in_leaf"), is_size),
        "class_weight": is_class_weight,
        "random_state": is_seed,
        "n_jobs": lambda n_jobs: is_count(n_jobs, -99) and n_jobs != 0,
    }
    binning = ("max_bin", "min_data_in_bin", "subsample_for_bin", "random_state", "seed", "class_weight")

    def claims(self, step: Step, fit_params: Collection[str]) -> bool:
        """A classifier's objective must follow from its classes."""
        return super().claims(step, fit_params) and not (step.classifies and step.params["objective"])

    def bin(self, step: Step, fold: Fold) -> Any:
        """With the weights of rows and classes."""
        import lightgbm

        by_class = step.params["class_weight"]
        weights = None if fold.is_unweighted(by_class) else fold.weights(by_class)
        if not fold.is_unweighted(by_class) and (weights is None or (by_class and not step.classifies)):
            return None
        X, y = fold.training_data()[0], fold.targets(step.classifies)
        params = _engine_params(step, fold) | {"min_data_in_leaf": _like_leaf(step, fold)}
        params.pop("min_child_samples")
        return lightgbm.Dataset(X, y, weight=weights, params=params).construct()

    def _binning(self, step: Step, fold: Fold) -> tuple[Any, ...]:
        return *super()._binning(step, fold), _like_leaf(step, fold)

    def start(self, step: Step, fold: Fold, bins: Any, metric: str | None) -> Growth:
        """A booster with no trees."""
        return _Booster(step, fold, bins, self._curve(metric, fold))


FITTERS = (LightGBM(), BinnedLightGBM())
