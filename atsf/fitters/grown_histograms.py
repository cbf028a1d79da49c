"""Under a race, the compiled grower stands in for histogram boosting, whose small trees cost far more in Python."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from atsf.core.blending import loss
from atsf.core.metrics import Truth
from atsf.core.values import is_between, is_count, is_seed, is_size
from atsf.fitters.base import Step, one_of
from atsf.fitters.boosting import Held
from atsf.fitters.columns import Columns, sort_columns
from atsf.fitters.engines import Engine, Growth
from atsf.fitters.fold import Fold
from atsf.fitters.gradient_boosting import HistGradientBoosting
from atsf.fitters.grown import first_scores
from atsf.fitters.kernels.tree_memory import CUT, Rules, known_splits, workspace
from atsf.fitters.responses import Responses

_MOST_ROWS, _MOST_VALUES = 5000, 80_000  # beyond these, scikit-learn's histograms are as quick
_OWN_SECONDS, _OWN_FACTOR = 3.5e-4, 1.3  # what its fit takes on top: for each tree, and times the kernel's time


class _Trees(Growth):
    def __init__(self, step: Step, fold: Fold, columns: Columns) -> None:
        from atsf.fitters.kernels.trees import add_trees

        params, (p, n), weights = step.params, columns.ranks.shape, fold.weights()
        self.step, self.classes = step, fold.labels()[0] if step.classifies else None
        y, start = fold.targets(step.classifies), first_scores(step, fold, weights)
        rules = Rules(
            min_leaf=int(params["min_samples_leaf"]),
            max_features=math.ceil(params["max_features"] * p),
            max_leaves=int(params["max_leaf_nodes"] or 0),
            rate=float(params["learning_rate"]),
            classes=step.classifies,
            seed=int(params["random_state"] or 0),
            newton=True,
            l2=float(params["l2_regularization"]),
        )
        cuts = np.array([(min(int(params["max_depth"] or n), n), 2 * rules.min_leaf, 1e-300, 0, 0)] * 2, CUT)
        fixed = columns, rules, workspace(columns, y * 0, 1, len(start)), known_splits(0), cuts, y, weights[None]
        out = np.tile(start[None, :, None], columns.values.shape[1])
        self._cache = fold.cache
        self._scores: list[np.ndarray] = []  # of the test rows, after each round
        self._add, self._latest = lambda: add_trees(*fixed, len(self._scores), out), out[0, :, n:].T

    def grow(self) -> None:
        start = time.perf_counter()
        self._add()
        self._cache.saved += _OWN_SECONDS * self._latest.shape[1] + _OWN_FACTOR * (time.perf_counter() - start)
        self._scores.append(self._latest.copy())

    def watch(self, held: Held) -> Callable[[], float]:
        y = np.ravel(held.y)
        truth = Truth(y, np.ones(len(y)) if held.weights is None else held.weights, 0)
        method, label = ("predict_proba", "neg_log_loss") if self.step.classifies else ("predict", "r2")
        return lambda: (
            loss(truth, self.answers(len(self._scores)).answer(method)[held.rows], label) / truth.weights.sum()
        )

    def answers(self, rounds: int) -> Responses:
        scores, template = self._scores[rounds - 1], self.step.template
        if self.classes is None:
            return Responses.of_average(template, None, lambda: scores[:, 0])
        return Responses.of_margins(template, self.classes, scores)


class GrownHistograms(Engine, HistGradientBoosting):
    """On the estimator's own bins, with squared error or log loss, and where it would not stop early by itself."""

    kernel = "trees"
    fewest_candidates = 3
    allowed: Any = {
        "max_iter": is_size,
        "learning_rate": lambda rate: is_between(rate, 1e-300, 1),
        "max_leaf_nodes": lambda leaves: leaves is None or is_count(leaves, 2),
        "max_depth": is_count,
        "min_samples_leaf": is_count,
        "l2_regularization": lambda penalty: is_between(penalty, 0, 1e100),
        "max_features": lambda share: isinstance(share, float) and is_between(share, 1e-300, 1),
        "max_bins": is_count,
        "early_stopping": one_of(False),
        "random_state": is_seed,
    }
    binning = ("max_bins",)

    def suits(self, step: Step, fold: Fold) -> bool:
        """Finite numbers, not too many, and room to keep each round's answers."""
        if (sides := fold.numbers()) is None or fold.weights() is None:
            return False
        (n, p), n_scores = sides[0].shape, len(fold.labels()[0]) if step.classifies else 1
        kept = 8 * sides[1].shape[0] * n_scores * int(self.size_of(step))
        return n <= _MOST_ROWS and n * p <= _MOST_VALUES and kept < fold.cache.budget / 2 and super().suits(step, fold)

    def bin(self, step: Step, fold: Fold) -> Columns | None:
        """The bins come from one round of scikit-learn's own fit, so that they are its own in any release."""
        X, y, params = fold.training_data()
        model = step.build().set_params(max_iter=1).fit(X, y, **params)
        if model.is_categorical_ is not None:
            return None
        bins = model._bin_mapper.transform(np.vstack(fold.numbers()))
        return sort_columns(np.ascontiguousarray(bins.T, np.float32), len(y), False)

    def start(self, step: Step, fold: Fold, bins: Any, metric: str | None) -> Growth:
        """A booster with no trees."""
        return _Trees(step, fold, bins)


FITTERS = (GrownHistograms(),)
