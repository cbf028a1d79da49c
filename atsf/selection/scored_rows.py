"""The test rows of a search, and one model's answers on them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from atsf.core.drift import Drift
from atsf.core.gaps import gap_view
from atsf.core.metrics import GAPS, RANKING_VIEWS, RATES, Rate, View, auc_view, rate_of, rate_view, sums_by, views_for
from atsf.core.paired import PairedScores
from atsf.core.text import value_text
from atsf.problem.target import Classes


class Finalist(NamedTuple):
    """One model's answers on the scored rows. Any may be None, if the estimator has no such answer."""

    metrics: dict[str, float]
    predicted: Any
    response: Any = None
    response_method: str | None = None
    penalty: float = 0.0  # for its sacrificial error
    stops: dict[str, Any] | None = None  # parameters that stop a booster where a validation set did, on average
    margin: Any = None  # beside a response that is a probability
    drift: tuple[Any, Any, bool] | None = None  # the fields of a Drift

    def as_refitted(self, responses: Any) -> np.ndarray:
        """The positive class's responses, or a threshold on them, on the scale of a refit on all rows."""
        return np.asarray(responses) if self.drift is None else Drift(*self.drift).apply(responses)


class ScoredRows(NamedTuple):
    """The test rows of all splits, end to end."""

    classes: Classes | None
    truth: Any  # a Truth, or None where there is not one prediction for each row
    units: np.ndarray  # each row's independent unit
    n_units: int  # counting any that no scored row belongs to
    splits: np.ndarray  # each row's split
    grouped: bool  # by the user's groups, or as copies
    repeats: float  # how often, on average, a row was scored
    seed: int
    numbers: np.ndarray | None = None  # each row's place in X; format 1 lacks it
    stand_alone: bool = False  # whether any metric is well defined on each split by itself
    in_time_order: bool = False
    has_groups: bool = False  # of the user's own
    apart: bool = False  # whether these splits keep copies of rows together, as the search's own were flattered by them

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0."""
        return len(self.classes or ())

    @property
    def has_sides(self) -> bool:
        """Whether there is a positive class."""
        return self.classes is not None and self.classes.has_sides

    @property
    def parts(self) -> list[np.ndarray]:
        """The places of each split's rows."""
        return np.split(np.arange(len(self.units)), np.flatnonzero(np.diff(self.splits)) + 1)

    def ranking(self, finalist: Finalist) -> np.ndarray:
        """What a threshold applies to: the positive class's response, or for a classifier that has none, 0 or 1."""
        if finalist.response is None:
            return np.asarray(self.truth.side_of(finalist.predicted))
        return np.asarray(self.truth.of_positive(finalist.response))

    def called(self, finalist: Finalist, threshold: float | None) -> np.ndarray:
        """Predictions at a threshold, or with None the model's own. Below it, the best of the other classes wins."""
        if threshold is None:
            return np.asarray(finalist.predicted)
        reached, positive = self.ranking(finalist) >= np.float64(threshold), self.truth.positive
        if positive is None:
            return np.asarray(reached.view(np.uint8))
        others = np.where(np.arange(self.n_classes) == positive, -np.inf, finalist.response).argmax(axis=1)
        return np.where(reached, positive, others)

    def view_of(self, label: str) -> View | None:
        """The view of a metric, if these targets have it."""
        if self.truth is None:
            return None
        if label in GAPS and self.truth.sensitive is not None:
            return partial(gap_view, label)
        if label in RATES and self.classes:
            rate: Rate = partial(rate_of, label, positive=self.truth.positive)
            return partial(rate_view, RATES[label] if label == "accuracy" else rate)
        return views_for(self.n_classes).get(label)

    def read_by(self, label: str, finalist: Finalist, threshold: float | None = None) -> Any:
        """What the view of a metric reads, or None if the model does not give it."""
        if label in RANKING_VIEWS:
            return self.ranking(finalist) if finalist.margin is None else finalist.margin
        if self.classes and label in views_for(self.n_classes):
            return finalist.response if finalist.response_method == "predict_proba" else None
        return self.called(finalist, threshold)

    def by_part(self, view: View, answers: np.ndarray, pooled: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each row's value in a view, and its share of the mean. Splits that stand alone count equally."""
        values, shares = np.zeros(len(self.units)), np.zeros(len(self.units))
        for part in self.parts if self.stand_alone and not pooled else [np.arange(len(self.units))]:
            truth = self.truth.part(part)
            values[part], shares[part] = view(truth, answers[part][None])[0], truth.weights / truth.weights.sum()
        return values, shares

    def paired(self, view: View, answers: list[np.ndarray], pooled: bool = False) -> PairedScores:
        """Some models' unit sums in a view."""
        found = [self.by_part(view, own, pooled) for own in answers]
        sums = [sums_by(self.units, (values * shares)[None], self.n_units)[0] for values, shares in found]
        return PairedScores(np.array(sums), np.bincount(self.units, found[0][1], self.n_units))

    def trivial(self, label: str) -> tuple[str, float] | None:
        """The best constant answer in words, and its value of a metric."""
        truth = self.truth
        if self.classes and label in RATES:
            constants = (truth.counts(np.full(len(truth.y), k)) for k in range(truth.n_classes))
            values = [float(rate_of(label, counts, truth.positive)) for counts in constants]
            return f"always predicting {value_text(self.classes.labels[np.argmax(values)])}", max(values)
        if (view := self.view_of(label)) is None or label in GAPS:
            return None
        many = self.n_classes > 2
        mean = np.average(np.eye(self.n_classes)[truth.y] if many else truth.y, axis=0, weights=truth.weights)
        rows = view(truth, np.broadcast_to(mean, (1, len(truth.y), *np.shape(mean))))[0]
        return "a constant prediction", float(np.average(rows, weights=truth.weights))

    def sizes(self, ranking: np.ndarray | None) -> np.ndarray:
        """The effective number of independent rows on each side, or in each class, allowing for weights and repeats.

        Groups count by how alike their rows are in ``ranking``, a model's response for the positive class.
        """
        truth = self.truth.sided() if self.has_sides else self.truth
        totals, squares = (np.bincount(truth.y, truth.weights**power, truth.n_classes) for power in (1, 2))
        sizes = totals**2 / np.maximum(squares, 1e-300) / self.repeats
        if self.grouped and ranking is not None:
            places = auc_view(truth, ranking[None])[0]
            for label in np.flatnonzero(totals):
                weights = truth.weights * (truth.y == label) / totals[label]
                residuals = places - places @ weights
                between = (np.bincount(self.units, residuals * weights) ** 2).sum()
                sizes[label] = min(sizes[label], (residuals**2 @ weights) / between if between > 1e-20 else np.inf)
        return np.asarray(sizes)
