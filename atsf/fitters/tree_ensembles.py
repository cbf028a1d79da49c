"""What forests and boosting have in common: one fit scores every smaller number of trees, and a few imitate many."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from scipy.stats import loguniform

from atsf.core.values import is_between, is_count
from atsf.fitters.base import Fitter, Step
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import counts
from atsf.fitters.responses import Responses

FEWEST_TREES = 8  # in an imitation; with fewer, the fixed cost of a fit outweighs its trees
_FASTEST_RATE = 0.5  # in an imitation; longer steps overshoot, and no longer resemble many short ones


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
        """Fit the first step, and cut it down for the others. Imitations may differ in their learning rate too."""
        model, rate, size, seconds = None, None, 0, 0.0
        for step in steps:
            start, wanted = time.perf_counter(), self.size_of(step)
            if wanted <= size and step.params.get("learning_rate") == rate:
                fold.cache.saved += seconds * wanted / size
                yield self.truncated(model, fold.X_test, wanted).predicting_most_probable()
            else:
                model, rate, size = step.fit(fold), step.params.get("learning_rate"), wanted
                seconds = time.perf_counter() - start
                yield Responses.of_model(model, fold.X_test).predicting_most_probable()


class Boosting(TreeEnsemble):
    """Gradient boosting, from any library."""

    def learning_rate(self, step: Step) -> Any:
        """The rate that a step asks for."""
        return step.params["learning_rate"]

    def rounds_space(self) -> dict[str, Any]:
        """The part of the default space that every booster has."""
        return {self.size_parameter: counts(30, 300), "learning_rate": loguniform(0.02, 0.3)}

    def cheapened(self, step: Step, effort: float) -> dict[str, Any]:
        """Fewer rounds, with longer steps to make up for them."""
        size, rate = self.size_of(step), self.learning_rate(step)
        if not is_between(rate, 1e-9, _FASTEST_RATE):
            return {}
        fewer = min(size, max(round(effort * size), FEWEST_TREES))
        return {self.size_parameter: fewer, "learning_rate": min(rate * size / fewer, _FASTEST_RATE)}
