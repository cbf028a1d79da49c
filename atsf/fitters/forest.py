"""Random forests and extra trees."""

import copy
from typing import Any

from atsf.fitters.base import any_data, both_roles
from atsf.fitters.ranges import between, counts
from atsf.fitters.responses import Responses
from atsf.fitters.tree import GROWTH
from atsf.fitters.tree_ensembles import TreeEnsemble


class Forest(TreeEnsemble):
    """Each tree's seed is drawn in turn, so a smaller forest is the start of a larger one."""

    types = both_roles("sklearn.RandomForest", "sklearn.ExtraTrees")
    allowed = {**GROWTH, **any_data("n_estimators bootstrap max_samples class_weight monotonic_cst n_jobs verbose")}

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """More trees are never worse, so their number is not searched."""
        return {"max_features": between(0.1, 0.9), "min_samples_leaf": counts(1, 15)}

    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """A copy that holds the first trees."""
        smaller = copy.copy(model)
        smaller.estimators_, smaller.n_estimators = model.estimators_[:n_trees], n_trees
        return Responses.of_model(smaller, X)


FITTERS = (Forest(),)
