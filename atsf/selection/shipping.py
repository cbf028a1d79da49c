"""Thresholds and calibration, put on an estimator with nothing but scikit-learn."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, StratifiedGroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from atsf.core.blending import LEAST_PROBABILITY
from atsf.core.values import type_name
from atsf.problem.builder import fit_model
from atsf.problem.dataset import Dataset
from atsf.problem.definition import CALIBRATION_FOLDS
from atsf.problem.routing import Routed, routing_enabled
from atsf.problem.target import Classes
from atsf.selection.calibration import Sigmoids
from atsf.selection.scored_rows import ScoredRows

_SHARPEN = "sharpen the vote"
_VOTES, _STACK = ("sklearn.VotingClassifier", "sklearn.VotingRegressor"), "sklearn.StackingClassifier"
_STEEP = 2.0**60  # by this, the least lead over a threshold outweighs any other class's response


def with_threshold(estimator: Any, method: str | None, threshold: float, classes: Classes) -> Any:
    """An estimator that calls a row positive from a threshold up, and otherwise the best of the other classes."""
    if classes.chosen is None:
        return FixedThresholdClassifier(
            estimator, threshold=threshold, pos_label=classes.positive, response_method=method
        )
    return _through(estimator, method, _one_among_many(len(classes), classes.chosen, threshold, str(method)), classes)


def _through(estimator: Any, method: str | None, rule: Any, classes: Classes) -> Any:
    """An estimator whose responses go to a fixed rule."""
    from sklearn.ensemble import StackingClassifier  # which would slow down `import atsf`

    members = [("model", with_numbered_classes(estimator, classes))]
    return StackingClassifier(members, FrozenEstimator(rule), cv=2, stack_method=method)


def with_sigmoids(estimator: Any, sigmoids: Sigmoids, classes: Classes) -> Any:
    """An estimator whose margins become probabilities, just as they did out of fold. It needs no folds of its own."""
    from sklearn.linear_model import SGDClassifier

    linear = SGDClassifier(loss="log_loss")  # whose probabilities are one sigmoid for each class
    linear.coef_ = np.diag(sigmoids.slopes)
    linear.intercept_ = sigmoids.offsets
    linear.classes_ = np.arange(len(classes))
    return _through(estimator, "decision_function", linear, classes)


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


def calibrating(estimator: Any, rows: ScoredRows, dataset: Dataset | None) -> Any:
    """Calibration on folds that keep groups together, and among the search's own rows, copies that flatter."""
    from sklearn.calibration import CalibratedClassifierCV  # which would slow down `import atsf`

    folds: Any = int(np.clip(np.bincount(rows.truth.y).min() / rows.repeats + 0.5, 2, CALIBRATION_FOLDS))
    if rows.has_groups or (rows.apart and dataset):
        folds = StratifiedGroupKFold(folds)
        folds = list(folds.split(np.zeros(dataset.n), dataset.target.values, dataset.units())) if dataset else folds
    model = CalibratedClassifierCV(estimator, cv=folds)
    return model.set_fit_request(sample_weight=True) if routing_enabled() else model


def _is_rule(model: Any) -> bool:
    return type_name(model) == _STACK and isinstance(model.final_estimator, FrozenEstimator)


def fit_final(model: Any, X: Any, y: Any, routed: Routed) -> Any:
    """Fit a final model in place, from the inside out where its wrapper would not do what the search did.

    Without metadata routing, a threshold passes on no parameter, and a vote none that is meant for a step. A stack
    would fit its member on halves of the rows too, which a fixed rule has no use for.
    """
    unrouted = {} if routing_enabled() else routed.fit
    parts = [member for _, member in model.estimators] if type_name(model) in _VOTES else []
    if isinstance(model, Pipeline) and model.steps[-1][0] == _SHARPEN:
        fit_final(model[0], X, y, routed)  # the last step is fixed, so there is no need to predict every row for it
    elif type(model) is FixedThresholdClassifier and unrouted:
        given, fitted = model.estimator, fit_final(clone(model.estimator), X, y, routed)
        model.set_params(estimator=FrozenEstimator(fitted)).fit(X, y)
        model.estimator, model.estimator_ = given, fitted
    elif any(map(_is_rule, [model, *parts])) or (parts and any("__" in name for name in unrouted)):
        given, targets = model.estimators, np.unique(y, return_inverse=True)[1].ravel() if is_classifier(model) else y
        members = {name: fit_final(clone(member), X, targets, routed) for name, member in given}
        model.set_params(estimators=[(name, FrozenEstimator(member)) for name, member in members.items()]).fit(X, y)
        model.estimators, model.estimators_ = given, list(members.values())
        model.named_estimators_.update(members)
    elif type_name(model) == "sklearn.CalibratedClassifierCV" and unrouted and routed.plain_weights is not None:
        with warnings.catch_warnings():  # a pipeline gets the weights too, under its last step's name
            warnings.filterwarnings("ignore", "Since Pipeline does not appear to accept sample_weight")
            fit_model(model, X, y, {"sample_weight": routed.plain_weights} | unrouted)
    else:
        fit_model(model, X, y, routed.for_model(model))
    return model
