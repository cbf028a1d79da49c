"""The ``scoring`` argument, as metrics that the race can look into."""

import inspect
from annotationlib import Format
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names, make_scorer

from atsf.core.checks import require, unknown
from atsf.core.containers import n_rows
from atsf.core.metrics import RATES, REGRESSION_VIEWS, Rate, View, is_lower_better, rate_view, views_for
from atsf.core.scores import REAL_SCORES, RESPONSE_SCORES, Score
from atsf.core.values import type_name
from atsf.problem.builder import last_step
from atsf.problem.target import Target

_SKLEARN_SCORER = type(get_scorer("accuracy"))
_ONE_SIDED = {
    "recall": (metrics.recall_score, "predict"),
    "precision": (metrics.precision_score, "predict"),
    "f1": (metrics.f1_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "average_precision": (metrics.average_precision_score, ("decision_function", "predict_proba")),
}
_MOST_VIEWED_CLASSES = 30  # a rate's view takes memory cubic in the number of classes


@dataclass(frozen=True)
class Metric:
    """One score, higher being better. With no view, only its split scores are known."""

    label: str
    scorer: Any = None  # None for one of the scores that a callable returns in a dict
    rate: Rate | None = None
    view: View | None = None
    reads_response: bool = False  # whether the view reads the positive class's response, not the prediction
    quick: tuple[Score, tuple[str, ...]] | None = None  # the scorer's arithmetic, and the methods that it reads

    @property
    def needs_model(self) -> bool:
        """Whether the scorer may look at more than the estimator's predictions."""
        return self.scorer is not None and type(self.scorer) is not _SKLEARN_SCORER

    @property
    def reads_labels_only(self) -> bool:
        """Whether the scorer is known to call nothing but ``predict``."""
        return not self.needs_model and "response_method='predict'" in repr(self.scorer)

    @property
    def takes_weights(self) -> bool:
        """Whether ``sample_weight`` goes to the scorer when metadata routing is off."""
        if hasattr(self.scorer, "_accept_sample_weight"):  # scikit-learn's scorers have no public way to tell
            return bool(self.scorer._accept_sample_weight())
        return "sample_weight" in inspect.signature(self.scorer, annotation_format=Format.FORWARDREF).parameters


def named_metric(name: str, target: Target) -> Metric:
    """One of scikit-learn's scorers, or sensitivity or specificity, turned to the positive class."""
    classes = target.classes
    if classes and name in ("sensitivity", "specificity"):
        classes.require_positive(f"The metric {name!r}")
        scorer = make_scorer(metrics.recall_score, pos_label=classes.labels[int(name == "sensitivity")])
    elif name not in get_scorer_names():
        raise unknown("a scorer", name, get_scorer_names())
    elif classes and name in _ONE_SIDED and (len(classes) == 2 or name != "average_precision"):
        classes.require_positive(f"The metric {name!r}")
        function, response = _ONE_SIDED[name]
        scorer = make_scorer(function, response_method=response, pos_label=classes.positive)
    elif classes and name == "neg_brier_score" and len(classes) == 2:
        options = {"greater_is_better": False, "response_method": "predict_proba", "pos_label": classes.positive}
        scorer = make_scorer(metrics.brier_score_loss, **options)
    else:
        scorer = get_scorer(name)
    if classes and name in RATES:
        viewed = name == "accuracy" or len(classes) <= _MOST_VIEWED_CLASSES
        return Metric(name, scorer, RATES[name], partial(rate_view, RATES[name]) if viewed else None)
    if classes and (view := views_for(len(classes)).get(name)):
        return Metric(name, scorer, None, view, True, RESPONSE_SCORES[name])
    if target.regression and target.values is not None:
        return Metric(name, scorer, view=REGRESSION_VIEWS.get(name), quick=REAL_SCORES.get(name))
    return Metric(name, scorer)


def as_metric(name: str, scorer: Any, target: Target) -> Metric:
    """A metric from a scorer's name or from a callable."""
    if isinstance(scorer, str):
        return named_metric(scorer, target)
    require(callable(scorer), "scoring", scorer, "a scorer's name, a callable, or a list or dict of those")
    return Metric(name, check_scoring(scoring=scorer))


def _score_method(estimator: Any) -> Any:
    """The function that does the work of an estimator's ``score``."""
    name = type_name(estimator)
    if name in ("sklearn.Pipeline", "imblearn.Pipeline"):
        return _score_method(estimator.steps[-1][1])
    return ClassifierMixin.score if name == "sklearn.KNeighborsClassifier" else getattr(type(estimator), "score", None)


def own_scorer(variants: list[Any]) -> Any:
    """The scorer that calls a fitted estimator's ``score``."""
    for variant in variants:
        if hasattr(variant, "score"):
            return check_scoring(variant)
    name = type(last_step(variants[0])).__name__
    raise TypeError(f"{name} has no score method, and no scoring was given. Pass scoring= to say what is best.")


def _default_metric(variants: list[Any], target: Target) -> Metric:
    # CatBoost's own method gives the usual score too, but takes no weights, so by itself it keeps that.
    usual = [variant for variant in variants if not type_name(last_step(variant)).startswith("catboost.")]
    methods = set(map(_score_method, usual or variants))
    if methods == {ClassifierMixin.score}:
        return named_metric("accuracy", target)
    if methods == {RegressorMixin.score}:
        return named_metric("r2", target)
    return Metric("score", own_scorer(variants))


def scorer_specs(scoring: Any) -> dict[str, Any] | None:
    """Several scorers by name, or None if ``scoring`` is a single one."""
    if not isinstance(scoring, Mapping | list | tuple | set):
        return None
    named = len(scoring) > 0 and all(isinstance(name, str) for name in scoring)
    require(named and len(set(scoring)) == len(scoring), "scoring", scoring, "distinct names, or a dict of scorers")
    if isinstance(scoring, Mapping):
        return dict(scoring)
    return {name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)}


def positive_for(scoring: Any, y: Any) -> Any:
    """The class that scikit-learn's one-sided scorers take as positive: 1, if it is one of two labels."""
    names = [spec for spec in (scorer_specs(scoring) or {"": scoring}).values() if isinstance(spec, str)]
    if not _ONE_SIDED.keys() & names or (labels := np.asarray(y)).size != n_rows(labels):
        return None
    found = set(labels.ravel().tolist())
    return 1 if len(found) == 2 and 1 in found else None


@dataclass(frozen=True)
class Scoring:
    """The ``scoring`` argument."""

    scorers: dict[str, Metric]  # what each fit calls, by the user's names
    refit: Any
    multimetric: bool
    objectives: tuple[str, ...]  # the names of the objectives that scorers measure
    returned: tuple[str, ...] = ()  # the keys of the dict that a single callable returns

    @classmethod
    def of(cls, scoring: Any, refit: Any, variants: list[Any], target: Target, objectives: tuple[str, ...]) -> Scoring:
        """Check the argument."""
        specs = scorer_specs(scoring)
        if scoring is None:
            return cls({"score": _default_metric(variants, target)}, refit, False, objectives)
        scorers = {name: as_metric(name, spec, target) for name, spec in (specs or {"score": scoring}).items()}
        return cls(scorers, refit, specs is not None, objectives)

    def __post_init__(self) -> None:
        if self.multimetric and self.refit and not callable(self.refit):
            names = list(self.names.values())
            require(self.refit in names, "refit", self.refit, f"one of the metrics {names}, a callable or False")

    def with_names_of(self, scores: Collection[str]) -> Scoring:
        """The scoring as a fit's result shows it to be. Only there can a callable be seen to return a dict."""
        if self.multimetric or list(scores) == ["score"]:
            return self
        return replace(self, multimetric=True, returned=tuple(scores))

    @cached_property
    def names(self) -> dict[str, str]:
        """The user's name for each of ``metrics``, as in ``cv_results_``."""
        given = {name: Metric(name) for name in self.returned} or self.scorers
        return {f"test_{name}" if self._clashes(name, metric) else name: name for name, metric in given.items()}

    def _clashes(self, name: str, metric: Metric) -> bool:
        """Whether the user's name for a metric already stands for another figure among a member's metrics."""
        if name == "score":
            return self.multimetric and self.refit != name
        return is_lower_better(name) or (
            name in ("sensitivity", "specificity", *self.objectives) and metric.label != name
        )

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The metrics by the names that they have among a member's."""
        return {key: Metric(name) if self.returned else self.scorers[name] for key, name in self.names.items()}

    @property
    def label(self) -> str:
        """What the main metric is called, such as ``"accuracy"``."""
        return self.metrics[self.main].label

    @cached_property
    def main(self) -> str:
        """Which of ``metrics`` decides the winner."""
        return next((key for key, name in self.names.items() if name == self.refit), next(iter(self.names)))
