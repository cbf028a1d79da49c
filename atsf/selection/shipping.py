"""Thresholds and calibration, put on an estimator with nothing but scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, StratifiedGroupKFold

from atsf.problem.builder import fit_model
from atsf.problem.dataset import Dataset
from atsf.problem.routing import routing_enabled
from atsf.problem.target import Classes

_STEEP = 2.0**60  # by this, the least lead over a threshold outweighs any other class's response


def with_threshold(estimator: Any, method: str | None, threshold: float, classes: Classes) -> Any:
    """An estimator that calls a row positive from a threshold up, and otherwise the best of the other classes."""
    if classes.chosen is None:
        return FixedThresholdClassifier(
            estimator, threshold=threshold, pos_label=classes.positive, response_method=method
        )
    from sklearn.ensemble import StackingClassifier  # these would slow down `import atsf`
    from sklearn.frozen import FrozenEstimator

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
    if type(model) is not FixedThresholdClassifier or not params or routing_enabled():
        return fit_model(model, X, y, params)
    # Without metadata routing, a threshold's wrapper passes no parameter on. So fit what it wraps.
    model.estimator_ = fit_model(clone(model.estimator), X, y, params)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(model.estimator_, name):
            setattr(model, name, getattr(model.estimator_, name))
    return model
