"""Metrics as arithmetic on predictions, for many candidates or resamples at once.

A *rate* is a function of class counts. A *view* gives each row a value, such that the weighted mean of the values is
the metric and their spread is its sampling error (jackknife pseudo-values). Higher is always better.
With two classes, class 1 is the positive one. Among many, one may be named as such.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np


class Counts(NamedTuple):
    """For each class, along the last axis: the weight predicted rightly, truly in it, and predicted to be in it."""

    hit: np.ndarray
    true: np.ndarray
    called: np.ndarray

    @classmethod
    def of(cls, confusion: np.ndarray) -> Counts:
        """From confusion matrices, true classes by predicted ones."""
        return cls(np.diagonal(confusion, axis1=-2, axis2=-1), confusion.sum(axis=-1), confusion.sum(axis=-2))

    @classmethod
    def binary(cls, tp: np.ndarray, fp: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> Counts:
        """From true and false positives, and the classes' totals."""
        pairs = (negatives - fp, tp), (negatives, positives), (positives + negatives - tp - fp, tp + fp)
        # The class axis is outermost in memory, which makes sums over it fast.
        return cls(*(np.moveaxis(np.stack(np.broadcast_arrays(*pair)), 0, -1) for pair in pairs))

    def against_rest(self, positive: int | None) -> Counts:
        """The counts of one among many classes against the rest; with None, as they are."""
        if positive is None:
            return self
        hit, true, called = (part[..., positive] for part in self)
        return Counts.binary(hit, called - hit, true, self.true.sum(axis=-1) - true)


class Truth(NamedTuple):
    """The rows that are scored: targets (as class numbers, for a classifier) and weights."""

    y: np.ndarray
    weights: np.ndarray
    n_classes: int
    positive: int | None = None  # the class that is set against the rest, among more than two
    sensitive: np.ndarray | None = None  # each row's group of people, by number

    def counts(self, predicted: np.ndarray) -> Counts:
        """The counts of one vector of predictions."""
        if self.n_classes == 2:
            return Counts.of(np.bincount(2 * self.y + predicted, self.weights, 4).reshape(2, 2))
        pairs = (self.y, self.weights * (predicted == self.y)), (self.y, self.weights), (predicted, self.weights)
        return Counts(*(np.bincount(classes, weights, self.n_classes) for classes, weights in pairs))

    @property
    def has_sides(self) -> bool:
        """Whether there is a positive class, and so a threshold to move."""
        return self.n_classes == 2 or self.positive is not None

    def sided(self) -> Truth:
        """As two classes: the positive one, and the rest."""
        return self._replace(y=self.side_of(self.y), n_classes=2, positive=None)

    def side_of(self, classes: np.ndarray) -> np.ndarray:
        """1 for the positive class, and 0 for the rest."""
        return classes if self.positive is None else np.asarray(classes == self.positive).view(np.uint8)

    def of_positive(self, responses: np.ndarray) -> np.ndarray:
        """The positive class's responses. Among many classes, the last axis has one for each."""
        return responses if self.positive is None else responses[..., self.positive]

    def part(self, rows: np.ndarray) -> Truth:
        """Some of the rows."""
        sensitive = None if self.sensitive is None else self.sensitive[rows]
        return self._replace(y=self.y[rows], weights=self.weights[rows], sensitive=sensitive)


type Rate = Callable[[Counts], np.ndarray]
type View = Callable[[Truth, np.ndarray], np.ndarray]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """``top / bottom``, and 0 where the bottom is 0, as in scikit-learn."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def wilson(rate: Any, rows: Any, z: float) -> np.ndarray:
    """Wilson's bound on a rate, ``z`` standard errors away."""
    return np.asarray(
        (2 * rows * rate + z * z + z * np.sqrt(z * z + 4 * rows * rate * (1 - rate))) / (2 * (rows + z * z))
    )


def _recalls(c: Counts) -> np.ndarray:
    return ratio(c.hit, c.true)


def _precisions(c: Counts) -> np.ndarray:
    return ratio(c.hit, c.called)


def _f1s(c: Counts) -> np.ndarray:
    return ratio(2 * c.hit, c.true + c.called)


def _jaccards(c: Counts) -> np.ndarray:
    return ratio(c.hit, c.true + c.called - c.hit)


def _specificities(c: Counts) -> np.ndarray:
    others = c.true.sum(axis=-1, keepdims=True) - c.true
    return ratio(others - (c.called - c.hit), others)


def _macro(per_class: Rate, c: Counts) -> np.ndarray:
    present = c.true + c.called > 0
    return ratio((per_class(c) * present).sum(axis=-1), present.sum(axis=-1))


def _weighted(per_class: Rate, c: Counts) -> np.ndarray:
    return ratio((per_class(c) * c.true).sum(axis=-1), c.true.sum(axis=-1))


def _positive(per_class: Rate, c: Counts) -> np.ndarray:
    """The positive class's value, or with many classes the mean over them."""
    return per_class(c)[..., 1] if c.hit.shape[-1] == 2 else _macro(per_class, c)


def accuracy(c: Counts) -> np.ndarray:
    """The share predicted rightly."""
    return ratio(c.hit.sum(axis=-1), c.true.sum(axis=-1))


def _balanced_accuracy(c: Counts) -> np.ndarray:
    return ratio(_recalls(c).sum(axis=-1), (c.true > 0).sum(axis=-1))


def _matthews(c: Counts) -> np.ndarray:
    n = c.true.sum(axis=-1)
    spread = (n**2 - (c.called**2).sum(axis=-1)) * (n**2 - (c.true**2).sum(axis=-1))
    return ratio(c.hit.sum(axis=-1) * n - (c.true * c.called).sum(axis=-1), np.sqrt(np.maximum(spread, 0)))


_PER_CLASS = {"recall": _recalls, "precision": _precisions, "f1": _f1s, "jaccard": _jaccards}
RATES: dict[str, Rate] = {
    "accuracy": accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "matthews_corrcoef": _matthews,
    "sensitivity": partial(_positive, _recalls),
    "specificity": partial(_positive, _specificities),
    **{name: partial(_positive, f) for name, f in _PER_CLASS.items()},
    **{f"{name}_macro": partial(_macro, f) for name, f in _PER_CLASS.items()},
    **{f"{name}_weighted": partial(_weighted, f) for name, f in _PER_CLASS.items()},
}


SIDED = ("sensitivity", "specificity", *_PER_CLASS)  # the rates that are about the positive class
GAPS = ("demographic_parity_difference", "equalized_odds_difference")  # between groups of people: see ``gaps.py``


def rate_of(name: str, counts: Counts, positive: int | None) -> np.ndarray:
    """A rate by its name, given any positive class among many."""
    return RATES[name](counts.against_rest(positive) if name in SIDED else counts)


def is_lower_better(name: str) -> bool:
    """Whether one of atsf's own figures is to be minimised. Every scorer is maximised."""
    return name in ("error", "predict_time", "memorization", "cost", *GAPS) or name.startswith("sacrificial_")


def sums_by(labels: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """``np.bincount`` for each row of two arrays that broadcast to (m, n)."""
    m = len(labels if labels.ndim == 2 else weights)
    shifted = labels + np.arange(0, size * m, size)[:, None]
    weights = weights if weights.shape == shifted.shape else np.broadcast_to(weights, shifted.shape)
    return np.bincount(shifted.ravel(), weights.ravel(), size * m).reshape(m, size)


def _mean(truth: Truth, values: np.ndarray) -> np.ndarray:
    return np.asarray((values * truth.weights).sum(axis=-1, keepdims=True) / truth.weights.sum())


def rate_view(rate: Rate, truth: Truth, predicted: np.ndarray) -> np.ndarray:
    """Each row's value is the rate, plus the pull that the row's cell of the confusion matrix has on it."""
    if rate is accuracy:
        return np.asarray(predicted == truth.y, dtype=float)
    k, step = truth.n_classes, 1e-7
    cells = truth.y.astype(np.intp) * k + predicted
    counts = Counts.of(sums_by(cells, truth.weights / truth.weights.sum(), k * k).reshape(-1, 1, k, k))
    nudges = Counts.of(step * np.eye(k * k).reshape(-1, k, k))
    level = rate(counts)
    pull = (rate(Counts(*(a + b for a, b in zip(counts, nudges, strict=True)))) - level) / step
    values = np.take_along_axis(pull, cells, axis=1)
    return np.asarray(level + values - _mean(truth, values))


class _Ranked:
    """Candidates' responses in rising order. Tied responses share a level."""

    def __init__(self, truth: Truth, responses: np.ndarray) -> None:
        self._at = np.arange(len(responses))[:, None], np.argsort(responses, axis=1)
        ranked, self.positive, self.weights = responses[self._at], truth.y[self._at[1]] == 1, truth.weights[self._at[1]]
        self._level = np.zeros(responses.shape, dtype=np.intp)
        np.cumsum(ranked[:, 1:] != ranked[:, :-1], axis=1, out=self._level[:, 1:])

    def below(self, values: np.ndarray, ties: float) -> np.ndarray:
        """For each row, the weighted sum of values at lower levels, and that share of those at its own."""
        at_level = sums_by(self._level, self.weights * values, values.shape[1])
        return np.asarray((at_level.cumsum(axis=1) - (1 - ties) * at_level)[self._at[0], self._level])

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """Values, back in the order of the rows."""
        found = np.empty(values.shape)
        found[self._at] = values
        return found


def auc_view(truth: Truth, responses: np.ndarray) -> np.ndarray:
    """The area under the ROC curve, through each row's place among the other class (DeLong et al. 1988)."""
    shares = np.bincount(truth.y, truth.weights, 2)
    if not shares.all():
        return np.full(responses.shape, 0.5)
    rows = _Ranked(truth, responses)
    negatives, positives = rows.below(~rows.positive, 0.5) / shares[0], rows.below(rows.positive, 0.5) / shares[1]
    place = rows.unsorted(np.where(rows.positive, negatives, 1 - positives))
    auc = _mean(truth, place)
    return np.asarray(auc + (place - auc) * (shares.sum() / shares)[truth.y])


def precision_view(truth: Truth, responses: np.ndarray, own_vote: bool = True) -> np.ndarray:
    """Average precision. A row counts by its own precision, if it is positive, and by its pull on those below it.

    A positive row is among those called at its own level, which flatters few rows. ``own_vote=False`` undoes that.
    """
    total, positives = truth.weights.sum(), truth.weights @ truth.y
    if not positives:
        return np.zeros(responses.shape)
    rows = _Ranked(truth, responses)
    hits, called = positives - rows.below(rows.positive, 0), total - rows.below(np.ones(responses.shape), 0)
    precision, others = ratio(hits, called), called - rows.weights
    counted = precision if own_vote else np.where(others > 1e-9 * total, ratio(hits - rows.weights, others), 1)
    mean = (rows.weights * rows.positive * counted).sum(axis=1, keepdims=True) / positives
    stakes = ratio(rows.positive, called)
    pull = rows.positive * (counted - mean + rows.below(stakes, 1)) - rows.below(stakes * precision, 1)
    return np.asarray(mean + rows.unsorted(pull) * total / positives)


def _squared_view(truth: Truth, predicted: np.ndarray) -> np.ndarray:
    return np.asarray(-((predicted - truth.y) ** 2))


def _absolute_view(truth: Truth, predicted: np.ndarray) -> np.ndarray:
    return np.asarray(-np.abs(predicted - truth.y))


def _root_view(truth: Truth, predicted: np.ndarray) -> np.ndarray:
    squares = -_squared_view(truth, predicted)
    root = np.sqrt(_mean(truth, squares))
    return np.asarray(-root - ratio(squares - root**2, 2 * root))


def _r2_view(truth: Truth, predicted: np.ndarray) -> np.ndarray:
    squares, spreads = -_squared_view(truth, predicted), (truth.y - _mean(truth, truth.y)) ** 2
    variance = _mean(truth, spreads)
    unexplained = ratio(_mean(truth, squares), variance)
    return np.asarray(1 - unexplained - ratio(squares - unexplained * spreads, variance))


def _log_view(truth: Truth, responses: np.ndarray) -> np.ndarray:
    many = truth.n_classes > 2
    own = responses[:, np.arange(len(truth.y)), truth.y] if many else np.where(truth.y, responses, 1 - responses)
    return np.asarray(np.log(np.maximum(own, np.finfo(float).eps)))


REGRESSION_VIEWS: dict[str, View] = {
    "r2": _r2_view,
    "neg_mean_squared_error": _squared_view,
    "neg_root_mean_squared_error": _root_view,
    "neg_mean_absolute_error": _absolute_view,
}
# For two classes; these read the positive class's response, not the prediction.
RANKING_VIEWS: dict[str, View] = {"roc_auc": auc_view, "average_precision": precision_view}
RESPONSE_VIEWS: dict[str, View] = RANKING_VIEWS | {"neg_log_loss": _log_view, "neg_brier_score": _squared_view}


def views_for(n_classes: int) -> dict[str, View]:
    """The views that read responses, or with no classes real predictions."""
    return RESPONSE_VIEWS if n_classes == 2 else {"neg_log_loss": _log_view} if n_classes else REGRESSION_VIEWS
