"""LightGBM."""

from __future__ import annotations

import inspect
import math
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.stats import loguniform

from atsf.core.values import is_count
from atsf.fitters.base import any_data, both_roles, one_of
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between, counts
from atsf.fitters.responses import Responses
from atsf.fitters.tree_ensembles import Boosting, Held

_ROUNDS = {
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds", "nrounds"),
    *("num_boost_round", "max_iter"),
}
_PATIENCE = {"early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"}


class LightGBM(Boosting):
    """Plain boosting only: DART rescales earlier trees, and many aliases set the rounds or the rate another way."""

    types = both_roles("lightgbm.LGBM")
    curves = {None: "", "log loss": "_logloss", "squared error": "l2", "absolute error": "l1", "auc": "auc"}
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

    def fit_to_turn(self, model: Any, fold: Fold, metric: str | None, patience: int, held: Held) -> tuple[int, int]:
        """LightGBM 4.7 renames the arguments for a validation set."""
        import lightgbm

        X, y, params = fold.training_data()
        if metric:
            kind = ("binary" if len(fold.labels()[0]) == 2 else "multi") if metric == "log loss" else ""
            model.set_params(metric=kind + self.curves[metric])
        renamed = "eval_X" in inspect.signature(model.fit).parameters
        X_held = fold.X_test if hasattr(fold.X_test, "shape") else np.asarray(fold.X_test)  # it converts only X itself
        params |= (
            {"eval_X": X_held, "eval_y": np.ravel(held.y)} if renamed else {"eval_set": [(X_held, np.ravel(held.y))]}
        )
        best, is_late = [math.inf, 0], held.clock()  # the loss and its round

        def stop(env: Any) -> None:  # LightGBM's own callback would drop the trees after the best
            _, _, value, higher_is_better = env.evaluation_result_list[0][:4]
            best[:] = min(best, [-value if higher_is_better else value, env.iteration + 1])
            if env.iteration + 1 >= best[1] + patience or is_late():
                raise lightgbm.callback.EarlyStopException(env.iteration, env.evaluation_result_list)

        model.fit(X, y, eval_sample_weight=[held.weights], callbacks=[stop], **params)
        return max(int(best[1]), 1), max(int(model.n_iter_), 1)

    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """By LightGBM's own argument."""
        return Responses.of_model(model, X, num_iteration=n_trees)


FITTERS = (LightGBM(),)
