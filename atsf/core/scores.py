"""One model's score on one split, without the checks that take most of the time of scikit-learn's scorers.

Each gives NaN where the score is not well defined, which leaves such cases to scikit-learn.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from atsf.core.metrics import RANKING_VIEWS, REGRESSION_VIEWS, RESPONSE_VIEWS, Truth, View

type Score = Callable[[Truth, np.ndarray], float]


def r2(truth: Truth, predicted: np.ndarray) -> float:
    """The share of the variance that is explained."""
    y, weights = truth.y, truth.weights
    total = weights.sum()
    mean = weights.dot(y) / total
    spread = weights.dot((y - mean) ** 2)
    return float(1 - weights.dot((y - predicted) ** 2) / spread) if spread > 1e-20 * total * mean**2 else math.nan


def _of_view(view: View, truth: Truth, answers: np.ndarray) -> float:
    return float(view(truth, answers[None])[0] @ truth.weights / truth.weights.sum())


_RANKING = ("decision_function", "predict_proba")
# By a scorer's name: its function, and the methods that it reads, the preferred one first.
REAL_SCORES: dict[str, tuple[Score, tuple[str, ...]]] = {
    **{name: (partial(_of_view, view), ("predict",)) for name, view in REGRESSION_VIEWS.items()},
    "r2": (r2, ("predict",)),
}
RESPONSE_SCORES: dict[str, tuple[Score, tuple[str, ...]]] = {
    name: (partial(_of_view, view), _RANKING if name in RANKING_VIEWS else ("predict_proba",))
    for name, view in RESPONSE_VIEWS.items()
}
