"""Turns a model's answers on one split into scores, and into the predictions that the search keeps."""

import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from atsf.core.containers import take
from atsf.core.metrics import RANKING_VIEWS, Truth
from atsf.execution.failures import error_text, is_transient
from atsf.fitters.fold import private_copy
from atsf.fitters.responses import Responses
from atsf.problem.dataset import Dataset
from atsf.problem.jobs import Outcome
from atsf.problem.objectives import Objectives
from atsf.problem.scoring import Metric, Scoring
from atsf.problem.target import Classes


@dataclass
class Scorekeeper:
    """How the fits of one search are scored."""

    dataset: Dataset
    scoring: Scoring
    objectives: Objectives
    exact: bool  # leave scores to scikit-learn; working them out here is much quicker, but differs by rounding
    train_scores: bool
    blending: bool
    calibrating: bool
    raise_errors: bool

    @cached_property
    def _metrics(self) -> list[Metric]:
        return [*self.scoring.scorers.values(), *self.objectives.scorers.values()]

    @cached_property
    def needs_model(self) -> bool:
        """Whether scoring takes more than predictions on the test rows."""
        timed = "predict_time" in self.objectives.beneficial
        return self.train_scores or timed or any(metric.needs_model for metric in self._metrics)

    @cached_property
    def labels_suffice(self) -> bool:
        """Whether every scorer reads ``predict`` alone."""
        return all(metric.reads_labels_only for metric in self._metrics)

    @cached_property
    def _keeps_every_class(self) -> bool:
        """Whether anything will read each class's response, where there are many."""
        return self.blending or self.calibrating or self.dataset.target.has_sides or not self.labels_suffice

    @cached_property
    def _keeps_margins(self) -> bool:
        """Ranking scorers prefer margins, which still differ where probabilities round to 0 or 1."""
        return any(metric.label in RANKING_VIEWS for metric in self._metrics)

    def score(self, responses: Responses, X: Any, rows: np.ndarray, outcome: Outcome) -> None:
        """Fill in an outcome from a model's answers on a split's test rows."""
        if "predict_time" in self.objectives.beneficial:
            start = time.perf_counter()
            responses.answer("predict")
            outcome.objectives["predict_time"] = (time.perf_counter() - start) / len(rows)
        side = _Side(self, responses, X, rows)
        failures = self._fill(outcome.scores, side, outcome)
        if main := failures.pop(self.scoring.names[self.scoring.main], None):
            raise main
        _warn_of(failures, "test")
        for name, metric in self.objectives.scorers.items():
            outcome.objectives |= side.score(name, metric, self.dataset.routed.for_objective(metric))
        outcome.predicted = side.predicted[0]
        if outcome.predicted is not None and (classes := self.dataset.target.classes):
            outcome.response, outcome.response_method = _response(responses, classes, self._keeps_every_class)
            if self._keeps_margins and outcome.response_method == "predict_proba":
                outcome.margin = _response(responses, classes, True, ("decision_function",))[0]

    def score_training_rows(self, model: Any, X: Any, rows: np.ndarray, outcome: Outcome) -> None:
        """Add the scores for ``return_train_score``."""
        _warn_of(self._fill(outcome.train_scores, _Side(self, Responses.of_model(model, X), X, rows), outcome), "train")

    def _fill(self, scores: dict[str, float], side: _Side, outcome: Outcome) -> dict[str, Exception]:
        """As in GridSearchCV, a scorer that fails leaves the others their scores. Returns the failures."""
        failures = {}
        for name, metric in self.scoring.scorers.items():
            try:
                scores |= side.score(name, metric, self.dataset.routed.score[name])
            except Exception as error:
                if self.raise_errors:
                    raise
                failures[name] = error
                outcome.transient |= is_transient(error)
        return failures

    def weights_on(self, rows: np.ndarray) -> np.ndarray | None:
        """The weights with which some rows are scored."""
        given = self.dataset.routed.weights
        return None if given is None else self.dataset.weights_in({"sample_weight": given})[rows]


def _warn_of(failures: dict[str, Exception], side: str) -> None:
    for name, error in failures.items():
        warnings.warn(
            f"Scoring failed for {side}_{name}, which is set to error_score. {error_text(error)}", stacklevel=1
        )


class _Side:
    """One model's answers on one side of a split."""

    def __init__(self, keeper: Scorekeeper, responses: Responses, X: Any, rows: np.ndarray) -> None:
        self.dataset, self.exact = keeper.dataset, keeper.exact
        self.responses, self.X, self.rows = responses, X, rows
        self.y = None if self.dataset.target.values is None else self.dataset.target.values[rows]
        self._predicted: tuple[np.ndarray | None, bool] | None = None

    @property
    def predicted(self) -> tuple[np.ndarray | None, bool]:
        """Class numbers or real values, and whether they are exactly what ``predict`` gave.

        None if there is not one answer for each row. A scorer of the user's may need none, so that is no failure.
        """
        self._predicted = self._predicted or self._predict()
        return self._predicted

    def _predict(self) -> tuple[np.ndarray | None, bool]:
        target = self.dataset.target
        if self.y is None:
            return None, False
        try:
            answers = self.responses.answer("predict")
            if target.classes:
                return target.classes.encode_answers(answers, self.y)
            values = np.array(answers, dtype=float).reshape(len(self.rows))
        except Exception as error:
            if is_transient(error):
                raise
            return None, False
        return (values, True) if np.isfinite(values).all() else (None, False)

    def score(self, name: str, metric: Metric, params: dict[str, Any]) -> dict[str, float]:
        """A scorer's value, or its values if it returns a dict."""
        dataset = self.dataset
        params = dataset.sliced(params, self.rows)
        if not math.isnan(quick := self._quickly(metric, params)):
            return {name: quick}
        y = () if dataset.y is None else (take(dataset.y, self.rows),)
        if metric.needs_model:
            value = metric.scorer(self.responses.estimator, private_copy(self.X), *y, **params)
        else:
            value = self._scored(metric, y, params)
        return {
            key: _number(key, score) for key, score in (value if isinstance(value, Mapping) else {name: value}).items()
        }

    def _scored(self, metric: Metric, y: tuple[Any, ...], params: dict[str, Any]) -> Any:
        """A scorer of probabilities needs every class among the test rows, so it gets only those that are."""
        classes, known = self.dataset.target.classes, self.responses.classes_
        if not self.exact and classes and len(classes) > 2 and known is not None and not metric.reads_labels_only:
            present = np.isin(known, classes.labels[np.unique(np.asarray(self.y))])
            if 1 < present.sum() < len(known):
                return self.responses.among(present).scored(metric.scorer, (self.X, *y), params)
        return self.responses.scored(metric.scorer, (self.X, *y), params)

    def _quickly(self, metric: Metric, params: dict[str, Any]) -> float:
        """A score without the checks that take most of scikit-learn's time, or NaN to leave it to scikit-learn."""
        plain = metric.label == "accuracy" and not params  # the same as scikit-learn's, to the last bit
        if not (metric.rate or metric.quick) or (self.exact and not plain) or not self.predicted[1]:
            return math.nan
        target: Any = self.dataset.target
        y, predicted = np.asarray(self.y), np.asarray(self.predicted[0])
        if plain:
            return int(np.count_nonzero(predicted == y)) / len(y)
        truth, given = Truth(y, np.ones(len(y)), target.n_classes), params.get("sample_weight")
        truth.weights[:] = 1 if given is None else given
        if metric.rate:
            return float(metric.rate(truth.counts(predicted)))
        assert metric.quick is not None
        score, methods = metric.quick
        if (given is not None and truth.weights.min() <= 0) or (
            target.n_classes == 2 and not np.bincount(y, minlength=2).all()
        ):
            return math.nan
        answers, method = (
            _response(self.responses, target.classes, True, methods) if target.classes else (predicted, "")
        )
        if answers is None or (method == "predict_proba" and not _are_chances(self.responses.answer(method), answers)):
            return math.nan
        return score(truth, answers)


def _are_chances(given: Any, used: np.ndarray) -> bool:
    """Whether probabilities are valid, and in float64: scikit-learn clips those of another type elsewhere."""
    return bool(getattr(given, "dtype", None) == np.float64 and 0 <= used.min() <= used.max() <= 1)


def _number(name: str, score: Any) -> float:
    number = score.item() if hasattr(score, "item") else score
    if not isinstance(number, Real):
        raise TypeError(f"A scorer must return a number, but {name!r} gave {score!r}.")
    return float(number)


def _response(
    responses: Responses,
    classes: Classes,
    every_class: bool,
    methods: tuple[str, ...] = ("predict_proba", "decision_function"),
) -> tuple[np.ndarray | None, str | None]:
    """The positive class's response, or each class's, and the method that gave it. None if there is none."""
    method = next((name for name in methods if name in responses.methods), None)
    saw_all = responses.classes_ is None or len(responses.classes_) == len(classes)
    if method is None or not saw_all or not (len(classes) == 2 or every_class):
        return None, None
    try:
        values = np.array(responses.answer(method), dtype=float)
    except Exception as error:  # some models have the method, but only for other settings
        if is_transient(error):
            raise
        return None, None
    if len(classes) == 2 and values.shape[1:] == (2,):
        values = values[:, 0 if classes.flipped else 1]
    elif len(classes) == 2 and values.shape[1:] in ((), (1,)):
        values = values.reshape(-1) * (-1 if classes.flipped else 1)
    elif values.shape[1:] != (len(classes),):
        return None, None
    return (values.copy(), method) if np.isfinite(values).all() else (None, None)
