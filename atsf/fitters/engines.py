"""Under a race, a booster's fold is binned once, and each candidate grows on those bins round by round."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from atsf.fitters.base import StandIn, Step
from atsf.fitters.boosting import Boosting, Held, Turned, Watcher
from atsf.fitters.cache import n_bytes
from atsf.fitters.fold import Fold
from atsf.fitters.responses import Responses


class Binned(NamedTuple):
    """A library's binned rows, with a size that the cache can read."""

    data: Any
    nbytes: int

    @classmethod
    def of(cls, data: Any, X: Any) -> Binned:
        """A bin takes an eighth of a value's memory, and there may be a copy by rows."""
        return cls(data, n_bytes(X) // 4)


class Growth(ABC):
    """One booster, as it grows on a fold."""

    step: Step
    classes: np.ndarray | None

    @abstractmethod
    def grow(self) -> None:
        """Add a round."""

    @abstractmethod
    def watch(self, held: Held) -> Callable[[], float]:
        """What gives the value of the curve, as it stands."""

    @abstractmethod
    def answers(self, rounds: int) -> Responses:
        """Those of its first rounds, on the fold's test rows."""

    def of_output(self, output: Callable[[], np.ndarray]) -> Responses:
        """The answers of an engine that gives values, each class's probability, or only the second's."""

        def average() -> np.ndarray:
            own = output()
            return own if self.classes is None or own.ndim == 2 else np.column_stack([1 - own, own])

        return Responses.of_average(self.step.template, self.classes, average)


class Engine(StandIn, Boosting):
    """Drives a booster's engine without its estimator."""

    binning: Sequence[str] = ()  # the parameters that the bins depend on

    @abstractmethod
    def bin(self, step: Step, fold: Fold) -> Any:
        """A fold's training rows as the engine reads them, or None to step aside."""

    @abstractmethod
    def start(self, step: Step, fold: Fold, bins: Any, metric: str | None) -> Growth:
        """A booster with no trees."""

    def _bins(self, step: Step, fold: Fold) -> Any:
        def build() -> Binned:
            try:
                return Binned.of(self.bin(step, fold), fold.X)
            except Exception:  # the estimator's own fit will say what is wrong
                return Binned(None, 0)

        return fold.shared(self._binning(step, fold), build).data

    def _binning(self, step: Step, fold: Fold) -> tuple[Any, ...]:
        return type(step.template), *(repr(step.params.get(name)) for name in self.binning)

    def suits(self, step: Step, fold: Fold) -> bool:
        """A table that the engine takes, with more than one class."""
        usable = hasattr(fold.X, "shape") and not (step.classifies and len(fold.labels()[0]) < 2)
        return usable and self._bins(step, fold) is not None

    def follows(self, step: Step, metric: str | None, n_rows: int) -> bool:
        """Any curve but the estimator's own choice."""
        return metric is not None and super().follows(step, metric, n_rows)

    def grown(self, step: Step, fold: Fold) -> Growth:
        """With all its rounds."""
        growth = self.start(step, fold, self._bins(step, fold), None)
        for _ in range(self.size_of(step)):
            growth.grow()
        return growth

    def fit_to_turn(self, step: Step, fold: Fold, held: Held, watcher: Watcher) -> Turned:
        """Round by round."""
        growth = self.start(step, fold, self._bins(step, fold), watcher.metric)
        value = growth.watch(held)
        for _ in range(self.size_of(step)):
            growth.grow()
            if watcher.stops(value(), watcher.metric == "auc"):
                break
        return Turned(growth, watcher.best, len(watcher.lowest))

    def whole(self, model: Growth, X: Any, n_trees: int) -> Responses:
        """As for fewer."""
        return self.truncated(model, X, n_trees)

    def truncated(self, model: Growth, X: Any, n_trees: int) -> Responses:
        """On its fold's test rows."""
        responses = model.answers(n_trees)
        responses.approximate = True
        return responses
