"""What forests and boosting have in common: one fit scores every smaller number of trees."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from atsf.core.values import is_count
from atsf.fitters.base import Fitter, Step
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses


class TreeEnsemble(Fitter, ABC):
    """An ensemble whose first trees do not depend on how many follow."""

    size_parameter: str = "n_estimators"

    def claims(self, step: Step, fit_params: Collection[str]) -> bool:
        """The number of trees must be valid, as the estimator checks only the largest in a batch."""
        return super().claims(step, fit_params) and is_count(self.size_of(step))

    @abstractmethod
    def truncated(self, model: Any, X: Any, n_trees: int) -> Responses:
        """The answers that a fitted model would give if it had stopped at ``n_trees``."""

    def grown(self, step: Step, fold: Fold) -> Any:
        """A step's fitted model."""
        return step.fit(fold)

    def whole(self, model: Any, X: Any, n_trees: int) -> Responses:
        """The answers of such a model with all of its trees."""
        return Responses.of_model(model, X)

    def fit_batch(self, steps: Sequence[Step], fold: Fold) -> Iterator[Responses]:
        """Fit the first step, and cut it down for the others."""
        start, (largest, *smaller) = time.perf_counter(), steps
        model = self.grown(largest, fold)
        seconds_a_tree = (time.perf_counter() - start) / self.size_of(largest)
        yield self.whole(model, fold.X_test, self.size_of(largest)).predicting_most_probable()
        for size in map(self.size_of, smaller):
            fold.cache.saved += seconds_a_tree * size
            yield self.truncated(model, fold.X_test, size).predicting_most_probable()
