"""CatBoost."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from typing import Any

from atsf.fitters.base import Fitter, both_roles


class CatBoost(Fitter):
    """It shares no work: CatBoost derives its learning rate from the number of rounds, unless one is given."""

    types = both_roles("catboost.CatBoost")

    def parameter_names(self, estimator: Any) -> Collection[str]:
        """The constructor's arguments, since ``get_params`` lists only those that were passed."""
        return inspect.signature(type(estimator)).parameters.keys()

    def stopped_at(self, model: Any, fit_params: Collection[str]) -> dict[str, float]:
        """With a validation set, it drops the trees after the best."""
        found = {"rounds": int(model.tree_count_), "rate": float(model.learning_rate_)}
        return {} if model.get_best_iteration() is None else found

    def stopping_at(self, found: dict[str, float], params: dict[str, Any]) -> dict[str, Any]:
        """The rate is set too, or it would be derived afresh from the new number of rounds."""
        name = next((name for name in ("n_estimators", "num_boost_round", "num_trees") if name in params), "iterations")
        rate = {"eta" if "eta" in params else "learning_rate": found["rate"]}
        return {name: round(found["rounds"])} | rate | dict.fromkeys(params.keys() & {"use_best_model"}, False)


FITTERS = (CatBoost(),)
