"""What forests and boosting have in common: one fit scores every smaller number of trees."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform
from sklearn.base import is_classifier

from atsf.core.containers import n_rows, take
from atsf.core.values import is_between, is_count
from atsf.fitters.base import Fitter, Step
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import counts
from atsf.fitters.responses import Responses
from atsf.problem.jobs import Curve

_BEYOND = 1.2  # times the best round: a curve is flatter after its turn than before, and the refit has more rows
_PATIENCE = 4  # divided by the learning rate, the rounds without a gain after which a curve has turned


class Held(NamedTuple):
    """What a fit that watches a fold's test rows needs to know."""

    y: Any
    weights: Any  # or None
    seconds: float  # that it may grow for

    def clock(self) -> Callable[[], bool]:
        """Tells, from now on, whether the time is up."""
        end = time.perf_counter() + self.seconds
        return lambda: time.perf_counter() > end


class TreeEnsemble(Fitter, ABC):
    """An ensemble whose first trees do not depend on how many follow."""

    size_parameter: str = "n_estimators"

    def claims(self, step: Step, fit_params: Collection[str]) -> bool:
        """The number of trees must be valid, as the estimator checks only the largest in a batch."""
        return super().claims(step, fit_params) and is_count(self.size_of(step))

    @abstractmethod
    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """The answers that a fitted model would give if it had stopped at ``n_trees``."""

    def fit_batch(self, steps: Sequence[Step], fold: Fold) -> Iterator[Responses]:
        """Fit the first step, and cut it down for the others."""
        start, (largest, *smaller) = time.perf_counter(), steps
        model = largest.fit(fold)
        seconds_a_tree = (time.perf_counter() - start) / self.size_of(largest)
        yield Responses.of_model(model, fold.X_test).predicting_most_probable()
        for size in map(self.size_of, smaller):
            fold.cache.saved += seconds_a_tree * size
            yield self.truncated(model, fold.X_test, size).predicting_most_probable()


class Boosting(TreeEnsemble):
    """Gradient boosting, from any library."""

    default_rounds = 100
    curves: Mapping[str | None, Any] = {}  # the library's name for each curve that it can follow

    @property
    def rounds_names(self) -> Collection[str]:
        """The parameters that may give the number of rounds, the usual one first."""
        return (self.size_parameter,)

    def rounds_name(self, params: dict[str, Any]) -> str:
        """The one that an estimator with these parameters goes by."""
        return next((name for name in self.rounds_names if name in params), next(iter(self.rounds_names)))

    def patience(self, params: dict[str, Any]) -> int | None:
        """After how many rounds without a gain it is set to stop, given a validation set."""
        return None

    def follows(self, step: Step, metric: str | None, n_rows: int) -> bool:
        """Whether :meth:`fit_to_turn` can follow a curve."""
        return metric in self.curves

    def fit_to_turn(self, model: Any, fold: Fold, metric: str | None, patience: int, held: Held) -> tuple[int, int]:
        """Fit a model until its curve on the fold's test rows has turned. Return the best round and the last."""
        raise NotImplementedError

    def read_curve(self, step: Step, fold: Fold, curve: Curve, held: Held) -> tuple[int, Responses | None]:
        """The allowed rounds that are nearest to the best, and the answers there if it grew so many."""
        y, weights, rate = held.y, held.weights, step.params.get("learning_rate", 0)
        patience = curve.patience or int(np.clip(_PATIENCE / rate if is_between(rate, 1e-9, 1) else 30, 20, 150))
        classes, rows = None, np.arange(n_rows(y) or 0)
        if is_classifier(step.template):  # classes go by number: LightGBM 4.7 does not encode a validation set's
            (classes, codes), y = fold.labels(), np.ravel(y)
            rows = np.flatnonzero(np.isin(y, classes))  # a class that it never saw has no curve
            fold, y = replace(fold, y=codes), np.searchsorted(classes, y)
        watched, held = (
            replace(fold, X_test=take(fold.X_test, rows)),
            Held(take(y, rows), take(weights, rows), held.seconds),
        )
        best, grown = self.fit_to_turn(model := step.build(), watched, curve.metric, patience, held)
        rounds = curve.nearest(min(round(_BEYOND * best), grown))
        if rounds > grown >= curve.allowed[0] and grown - best < patience:  # the clock stopped it
            rounds = curve.allowed[bisect_right(curve.allowed, grown) - 1]
        if rounds > grown:
            return rounds, None
        own = self.truncated(model, fold.X_test, rounds)
        answers = Responses.of_average(
            step.template, classes, own.methods["predict" if classes is None else "predict_proba"]
        )
        answers.approximate = own.approximate
        return rounds, answers

    def rounds_space(self) -> dict[str, Any]:
        """The part of the default space that every booster has."""
        return {self.size_parameter: counts(30, 300), "learning_rate": loguniform(0.02, 0.3)}
