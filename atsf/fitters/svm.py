"""Kernel SVMs. With the RBF kernel, the solver in ``kernels/smo.py`` fits every C and gamma from a fold's distances."""

import time
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform

from atsf.core.values import is_between, is_count, is_flag, is_seed
from atsf.fitters.base import Fitter, StandIn, Step, is_class_weight, one_of
from atsf.fitters.distances import distance_table, variances
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between
from atsf.fitters.responses import Responses

_LIBSVM_FACTOR = 12  # about how much longer libsvm takes to solve

# Two solvers that both stop within ``tol`` agree only where the answer does not hang on rounding. Beyond these limits
# libsvm gives the answer. They come from 3,000 random problems, solved both ways; test_svm.py repeats that.
_FLATTEST_KERNEL = 1e-5  # gamma times the mean squared distance; below it, float32 keeps two digits of 1 - kernel
_ROUNDING = 5e-6  # a margin's typical error is tol, plus this times the largest coefficient
_LARGEST_ERROR = 4  # in typical errors; a row that is further from the boundary gets libsvm's label
_NARROWEST_SPREAD = 30  # the margins' interquartile range, in typical errors; below it, AUCs differ by over 0.005
_MOST_ON_BOUNDARY = 0.05  # under a race, the share of test rows whose label may hang on a typical error
_LARGEST_REAL_ERROR = 0.01  # a regressor's typical error, in standard deviations of the target

# The estimator is never called, so each value is checked here.
_SOLVED = {
    "C": lambda C: is_between(C, 1e-12, 1e6),
    "gamma": lambda gamma: one_of("auto")(gamma) or is_between(gamma, 1e-12, 1e12),
    "tol": lambda tol: is_between(tol, 1e-5, 1e-2),
    # The rest make no difference to an RBF kernel's predictions.
    "shrinking": is_flag,
    "degree": lambda degree: is_count(degree, 0),
    "coef0": lambda coef0: is_between(coef0, -1e300, 1e300),
    "cache_size": lambda megabytes: is_between(megabytes, 1, 1e300),
}


class _Solution(NamedTuple):
    margins: np.ndarray  # pairs of classes by test rows
    error: float  # how far a margin typically is from libsvm's


class SupportVectors(Fitter):
    """SVR, by its own fit."""

    types: tuple[str, ...] = ("sklearn.SVR",)
    quadratic = True

    def default_space(self, params: dict[str, Any]) -> dict[str, Any]:
        """For the kernel that is set, on standardised features."""
        kernel = params["kernel"]
        space: dict[str, Any] = {"C": loguniform(1e-2, 1e3) if kernel == "rbf" else loguniform(1e-3, 1e1)}
        if kernel in ("rbf", "sigmoid"):
            space["gamma"] = loguniform(1e-4, 10 if kernel == "rbf" else 1)
        if kernel == "poly":
            space |= {"degree": [2, 3, 4], "coef0": between(0, 2)}
        return space | {name: loguniform(1e-3, 1) for name in params.keys() & {"epsilon"}}


class SupportVectorRegressor(StandIn):
    """SVR, to within its tolerance."""

    types = ("sklearn.SVR",)
    allowed = _SOLVED | {"epsilon": lambda epsilon: is_between(epsilon, 0, 1e12)}
    kernel = "smo"
    instant = True

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """As one problem in which every row may pull either way."""
        y, mean = fold.centred()
        found, spread = _solve(step.params, fold, np.zeros(len(y), int), 2, y), fold.shared("spread", y.std)
        if found is None or found.error > _LARGEST_REAL_ERROR * spread:
            return None
        return Responses.of_average(step.template, None, lambda: found.margins[0] + mean)


class SupportVectorClassifier(SupportVectors):
    """SVC. Without a race, the solver answers only where it is sure of every label."""

    types = ("sklearn.SVC",)
    allowed = _SOLVED | {"class_weight": is_class_weight, "probability": one_of(False), "random_state": is_seed}
    kernel = "smo"
    instant = True

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """Each pair of classes has a vote."""
        classes, labels = fold.labels()
        if (fold.exact and not fold.labels_suffice) or len(classes) < 2:
            return None
        found = _solve(step.params, fold, labels, len(classes), np.empty(0))
        if found is None or not (fold.shuffled or _is_settled(found, len(classes), fold)):
            return None
        methods = {
            "predict": lambda: classes[_winners(found.margins, 0, len(classes))],
            "decision_function": lambda: _decision(found.margins, len(classes)),
        }
        return Responses(step.template, classes, methods)


def _solve(params: dict[str, Any], fold: Fold, labels: np.ndarray, n_classes: int, y: np.ndarray) -> _Solution | None:
    """None where libsvm might end elsewhere, or where memory is short.

    A row with no weight is such a case: libsvm leaves it out, and renumbers the others.
    """
    from atsf.fitters.kernels import smo

    weights, n, n_pairs = fold.weights(params.get("class_weight")), len(labels), n_classes * (n_classes - 1) // 2
    if weights is None or n > smo.MOST_ROWS or fold.numbers() is None:
        return None
    n_test, n_features = fold.numbers()[1].shape
    variance, mean_distance = fold.shared("variances", lambda: variances(fold))
    gamma = {"scale": 1 / ((n_features * variance) or 1), "auto": 1 / n_features}.get(params["gamma"], params["gamma"])
    if gamma * mean_distance < _FLATTEST_KERNEL or 8 * (n_pairs * n_test + n * n_classes) > fold.cache.budget / 4:
        return None
    if (table := fold.shared("distance table", lambda: distance_table(fold))) is None:
        return None
    cells, n_features = table
    size = 256 * ((n + n_test) // 256 + 1)  # folds of about one size share their memory
    rows = 256 * (n // 256 + 1)
    n_cells = rows * (n_features or rows // 2) // 2 + rows * (n_features or rows) * (n_classes > 2)
    room = max(min(rows * (rows + 3), fold.cache.budget // 16), 4 * rows)
    work = fold.cache.get(("solver", size, room, n_cells), lambda: smo.workspace(size, room, n_cells))
    start, bounds = time.perf_counter(), params["C"] * weights
    betas, margins = np.zeros((n, n_classes)), np.empty((n_pairs, n_test))
    source = smo.Table(cells, n + n_test, n_features)
    epsilon = float(params.get("epsilon", 0))
    tol = float(params["tol"])
    if not smo.margins(source, labels, y, bounds, np.float32(gamma), epsilon, tol, work, betas, margins):
        return None
    fold.cache.saved += _LIBSVM_FACTOR * (time.perf_counter() - start)
    sizes = np.abs(betas)
    if not fold.is_unweighted(params.get("class_weight")) and weights.min() < weights.max():
        # With every row of a pair at a bound, unequal bounds leave a remainder of rounding that sets the intercept.
        free = np.eye(n_classes)[labels].T @ (np.abs(sizes / bounds[:, None] - 0.5) < 0.5 - 1e-9)
        if not (free + free.T + np.eye(n_classes)).all():
            return None
    # Once every row is at its upper bound, no solver has anything left to do, whatever its tolerance.
    stuck = np.count_nonzero(sizes == bounds[:, None]) == n * (n_classes - 1)
    return _Solution(margins, tol * (not stuck) + _ROUNDING * sizes.max())


def _is_settled(found: _Solution, n_classes: int, fold: Fold) -> bool:
    """Whether margins give libsvm's scores: exactly, or under a race to within a row or two."""
    margins, error = found
    if fold.exact:
        return bool(np.abs(margins).min() > _LARGEST_ERROR * error)
    in_doubt = _winners(margins, error, n_classes) != _winners(margins, -error, n_classes)
    if np.count_nonzero(in_doubt) > max(_MOST_ON_BOUNDARY * len(in_doubt), 1):
        return False
    if fold.labels_suffice:
        return True
    ordered, n = np.sort(margins, axis=1), margins.shape[1]
    return bool((ordered[:, 3 * n // 4] - ordered[:, n // 4]).min() >= _NARROWEST_SPREAD * error)


@cache
def _sides(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs by classes: 1 for a pair's first class, and -1 for its second. Also how often each class is second."""
    first, second = np.triu_indices(n_classes, 1)
    return (np.eye(n_classes)[first] - np.eye(n_classes)[second]).astype(np.float32), np.arange(n_classes)


def _votes(margins: np.ndarray, level: float, n_classes: int) -> np.ndarray:
    sides, as_second = _sides(n_classes)
    return np.asarray((sides.T @ (margins > level).astype(np.float32)).T + as_second)


def _winners(margins: np.ndarray, level: float, n_classes: int) -> np.ndarray:
    """Each row's class, if a pair's first class needs a margin above ``level``."""
    return (margins[0] <= level).view(np.uint8) if n_classes == 2 else _votes(margins, level, n_classes).argmax(axis=1)


def _decision(margins: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes == 2:
        return np.asarray(-margins[0])
    totals = margins.T @ _sides(n_classes)[0]
    return np.asarray(_votes(margins, 0, n_classes) + totals / (3 * (np.abs(totals) + 1)))


FITTERS = (SupportVectors(), SupportVectorRegressor(), SupportVectorClassifier())
