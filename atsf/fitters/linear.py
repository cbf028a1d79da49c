"""Linear models. They are not warm-started: a warm start stops at other coefficients than the refit would reach."""

from __future__ import annotations

from typing import Any

from scipy.stats import loguniform

from atsf.fitters.base import Fitter, Step, WithSpace, any_data, both_roles
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between
from atsf.fitters.responses import Responses


class Logistic(Fitter):
    """LogisticRegression."""

    types = ("sklearn.LogisticRegression",)
    allowed = any_data("C alpha penalty l1_ratio solver tol max_iter fit_intercept class_weight random_state")

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """scikit-learn 1.10 replaces ``C`` with ``alpha``."""
        return {"alpha": loguniform(1e-6, 10)} if "alpha" in params else {"C": loguniform(1e-3, 1e3)}

    def fit(self, step: Step, fold: Fold) -> Responses:
        """By its own fit, with one pass over the test rows."""
        return step.responses(fold).predicting_most_probable()


FITTERS = (
    Logistic(),
    WithSpace(("sklearn.Ridge", "sklearn.RidgeClassifier"), lambda: {"alpha": loguniform(1e-3, 1e4)}),
    WithSpace(("sklearn.Lasso",), lambda: {"alpha": loguniform(1e-5, 1e2)}),
    WithSpace(("sklearn.ElasticNet",), lambda: {"alpha": loguniform(1e-5, 1e2), "l1_ratio": between(0.05, 1)}),
    WithSpace(("sklearn.LinearSVC", "sklearn.LinearSVR"), lambda: {"C": loguniform(1e-4, 1e2)}),
    WithSpace(both_roles("sklearn.SGD"), lambda: {"alpha": loguniform(1e-7, 1), "penalty": ["l2", "l1", "elasticnet"]}),
)
