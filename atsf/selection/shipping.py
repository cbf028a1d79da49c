"""Thresholds and calibration, put on an estimator with nothing but scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, StratifiedGroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from atsf.core.values import type_name
from atsf.problem.builder import fit_model
from atsf.problem.dataset import Dataset
from atsf.problem.routing import routing_enabled
from atsf.problem.target import Classes

LEAST_PROBABILITY = 1e-15
_SHARPEN = "sharpen the vote"
_VOTES = "sklearn.VotingClassifier", "sklearn.VotingRegressor", "sklearn.StackingClassifier"
_STEEP = 2.0**60  # by this, the least lead over a threshold outweighs any other class's response


def with_threshold(estimator: Any, method: str | None, threshold: float, classes: Classes) -> Any:
    """An estimator that calls a row positive from a threshold up, and otherwise the best of the other classes."""
    if classes.chosen is None:
        return FixedThresholdClassifier(
            estimator, threshold=threshold, pos_label=classes.positive, response_method=method
        )
    from sklearn.ensemble import StackingClassifier  # which would slow down `import atsf`

    rule = FrozenEstimator(_one_among_many(len(classes), classes.chosen, threshold, str(method)))
    return StackingClassifier([("model", with_numbered_classes(estimator, classes))], rule, cv=2, stack_method=method)


def _one_among_many(n_classes: int, positive: int, threshold: float, method: str) -> Any:
    """scikit-learn has thresholds for two classes only. So a linear rule predicts, and responses pass through."""
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import RidgeClassifier

    linear, holder = (
        kind().fit(np.eye(n_classes), np.arange(n_classes)) for kind in (RidgeClassifier, DummyClassifier)
    )
    linear.coef_, linear.intercept_ = np.eye(n_classes), np.zeros(n_classes)
    linear.coef_[positive, positive], linear.intercept_[positive] = _STEEP, -_STEEP * np.clip(threshold, -1e200, 1e200)
    hidden = dict.fromkeys(("predict_proba", "predict_log_proba"))
    vars(holder).update(hidden | {"predict": linear.predict, method: np.asarray})
    return holder


def sharpened(vote: Any, power: float, classes: Classes) -> Pipeline:
    """A vote whose probabilities are raised to a power, by a linear model on their logarithms."""
    from sklearn.ensemble import VotingClassifier
    from sklearn.linear_model import LogisticRegression

    linear = LogisticRegression().fit(np.eye(len(classes)), classes.labels)
    linear.coef_, linear.intercept_ = power * np.eye(len(classes)), np.zeros(len(classes))
    steps = FunctionTransformer(np.clip, kw_args={"a_min": LEAST_PROBABILITY, "a_max": 1}), FunctionTransformer(np.log)
    mean = VotingClassifier([("vote", vote)], voting="soft")  # as a transformer, a vote gives each member's answers
    return Pipeline([("vote", mean), (_SHARPEN, FrozenEstimator(make_pipeline(*steps, linear)))])


def with_numbered_classes(estimator: Any, classes: Classes) -> Any:
    """A vote or a stack numbers the classes before its members see them, so their class weights must follow."""
    labels = sorted(classes.labels.tolist())
    for name, value in estimator.get_params().items():
        if name.endswith("class_weight") and isinstance(value, dict):
            estimator.set_params(**{name: {labels.index(label): w for label, w in value.items() if label in labels}})
    return estimator


def calibration_folds(n: int, grouped: bool, dataset: Dataset | None) -> Any:
    """Folds that keep groups and copies together. Only with the search's own rows can they be listed."""
    if not grouped:
        return n
    if dataset is None:
        return StratifiedGroupKFold(n)
    return list(StratifiedGroupKFold(n).split(np.zeros(dataset.n), dataset.target.values, dataset.units()))


def fit_final(model: Any, dataset: Dataset) -> Any:
    """Fit the estimator of a final model on all rows."""
    X, y, params = dataset.X, dataset.y, dataset.routed.fit
    # The last step of a sharpened vote is fixed, so there is no need to predict every row for it.
    part = model[0] if isinstance(model, Pipeline) and model.steps[-1][0] == _SHARPEN else model
    (_fit_inside_out if params and not routing_enabled() else fit_model)(part, X, y, params)
    return model


def _fit_inside_out(model: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    """Without metadata routing, a threshold passes on no parameter, and a vote none that is meant for a step."""
    if type(model) is FixedThresholdClassifier:
        given, fitted = model.estimator, _fit_inside_out(clone(model.estimator), X, y, params)
        model.set_params(estimator=FrozenEstimator(fitted)).fit(X, y)
        model.estimator, model.estimator_ = given, fitted
    elif type_name(model) in _VOTES and any("__" in name for name in params):
        given, targets = model.estimators, np.unique(y, return_inverse=True)[1].ravel() if is_classifier(model) else y
        members = {name: _fit_inside_out(clone(member), X, targets, params) for name, member in given}
        model.set_params(estimators=[(name, FrozenEstimator(member)) for name, member in members.items()]).fit(X, y)
        model.estimators, model.estimators_ = given, list(members.values())
        model.named_estimators_.update(members)
    else:
        fit_model(model, X, y, params)
    return model
