"""Kernel SVMs. For SVC with the RBF kernel, each fold's squared distances serve every C and gamma."""

from __future__ import annotations

import importlib
import itertools
import sys
import time
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import loguniform
from sklearn.utils import compute_class_weight

from atsf.core.values import is_between, is_count, is_flag
from atsf.fitters.base import Fitter, SearchSize, Step, is_data, one_of
from atsf.fitters.fold import Fold
from atsf.fitters.ranges import between
from atsf.fitters.responses import Responses

_SOLVER = "atsf.fitters.smo"
_LIBSVM_FACTOR = 12  # about how much longer SVC itself takes to solve
_FEWEST_CANDIDATES, _FEWEST_ROWS = 12, 1000  # a search below both is over before Numba has loaded
_FEWEST_SECONDS = 4  # a shorter max_time could all go on compiling the solver

# Two solvers that both stop within ``tol`` agree only where the answer does not hang on rounding. Beyond these limits
# libsvm gives the answer. They come from 3,000 random problems, solved both ways; test_fitters.py repeats that.
_FLATTEST_KERNEL = 1e-5  # gamma times the mean squared distance; below it, float32 keeps two digits of 1 - kernel
_ROUNDING = 5e-6  # a margin's typical error is tol, plus this times the largest coefficient
_LARGEST_ERROR = 4  # in typical errors; a row that is further from the boundary gets libsvm's label
_NARROWEST_SPREAD = 30  # the margins' interquartile range, in typical errors; below it, AUCs differ by over 0.005
_MOST_ON_BOUNDARY = 0.05  # under a race, the share of test rows that may lie within a typical error of the boundary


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


class SupportVectorClassifier(SupportVectors):
    """SVC, by the solver in ``smo.py``. The estimator is never called, so each value is checked here."""

    types = ("sklearn.SVC",)
    allowed = {
        "C": lambda C: is_between(C, 1e-12, 1e6),
        "gamma": lambda gamma: one_of("auto")(gamma) or is_between(gamma, 1e-12, 1e12),
        "tol": lambda tol: is_between(tol, 1e-5, 1e-2),
        "class_weight": lambda weights: one_of("balanced")(weights) or (type(weights) is dict and is_data(weights)),
        # The rest make no difference to an RBF kernel's predictions.
        "probability": one_of(False),
        "shrinking": is_flag,
        "degree": lambda degree: is_count(degree, 0),
        "coef0": lambda coef0: is_between(coef0, -1e300, 1e300),
        "cache_size": lambda megabytes: is_between(megabytes, 1, 1e300),
        "random_state": lambda seed: is_count(seed, 0) and seed < 2**32,
    }
    instant = True

    def repays(self, size: SearchSize) -> bool:
        """Loading Numba takes a third of a second, and the first compilation a few seconds."""
        in_time = (size.max_time or np.inf) >= _FEWEST_SECONDS or _SOLVER in sys.modules
        return in_time and (size.n_candidates >= _FEWEST_CANDIDATES or size.n_rows >= _FEWEST_ROWS)

    def load(self) -> None:
        """Importing the solver compiles it."""
        importlib.import_module(_SOLVER)

    def fit(self, step: Step, fold: Fold) -> Responses | None:
        """Solve for each pair of classes, as libsvm does."""
        if fold.exact and not fold.labels_suffice:
            return None
        if (dense := fold.dense()) is None or (bounds := _bounds(step.params, fold)) is None:
            return None
        (X, X_test), classes, tol = dense, fold.labels()[0], step.params["tol"]
        # Distances and scratch space, and with many classes the distances again, cut up by pair.
        if (
            len(classes) < 2
            or 4 * len(X) * ((2 if len(classes) == 2 else 4) * len(X) + len(X_test)) > fold.cache.budget
        ):
            return None
        gamma = _gamma(step.params["gamma"], X, fold)
        if gamma * fold.shared("mean distance", lambda: 2 * X.var(axis=0).sum()) < _FLATTEST_KERNEL:
            return None
        distances = fold.shared("distances", lambda: (_distances(X, X), _distances(X, X_test)))
        start, margins = time.perf_counter(), []
        for pair in itertools.combinations(range(len(classes)), 2):
            if (margin := _solve(fold, distances, pair, bounds, gamma, tol)) is None:
                return None
            margins.append(margin)
        fold.cache.saved += _LIBSVM_FACTOR * (time.perf_counter() - start)
        stacked = np.array(margins)
        methods = {
            "predict": lambda: classes[_winners(stacked, len(classes))],
            "decision_function": lambda: _decision(stacked, len(classes)),
        }
        return Responses(step.template, classes, methods)


def _solve(
    fold: Fold,
    distances: tuple[np.ndarray, np.ndarray],
    pair: tuple[int, int],
    bounds: np.ndarray,
    gamma: float,
    tol: float,
) -> np.ndarray | None:
    """The test rows' margins between two classes, or None if libsvm might give others."""
    from atsf.fitters import smo  # Numba is slow to import

    D, D_test = distances
    size = 256 * (len(D) // 256 + 1)  # folds of about one size share their scratch space
    scratch = fold.cache.get(("scratch", size), lambda: np.empty(size * size, np.float32))
    rows, y, *part = fold.shared(("pair", pair), partial(_pair, D, fold.labels()[1], pair))
    n, bounds = len(rows), bounds[rows]
    beta, limits, kernel = np.zeros(n), bounds * y, scratch[: n * n].reshape(n, n)
    intercept = smo.solve(
        part[0] if part else D, gamma, kernel, y, np.minimum(limits, 0), np.maximum(limits, 0), tol, beta
    )
    if not abs(intercept) < 1e29:
        return None
    margin = np.full(D_test.shape[1], intercept)
    smo.add_kernel_sum(D_test, rows, gamma, beta, margin)
    sizes = np.abs(beta)
    if bounds.min() < bounds.max() and not (np.abs(sizes / bounds - 0.5) < 0.5 - 1e-9).any():
        return None  # with every row at a bound, unequal bounds leave a remainder of rounding that sets the intercept
    return margin if _is_settled(margin, tol + _ROUNDING * sizes.max(), fold) else None


def _is_settled(margin: np.ndarray, error: float, fold: Fold) -> bool:
    """Whether margins with this typical error give libsvm's scores: exactly, or under a race to within a row or two."""
    if fold.exact:
        return bool(np.abs(margin).min() > _LARGEST_ERROR * error)
    if np.count_nonzero(np.abs(margin) < error) > max(_MOST_ON_BOUNDARY * len(margin), 1):
        return False
    return fold.labels_suffice or bool(np.ptp(np.quantile(margin, [0.25, 0.75])) >= _NARROWEST_SPREAD * error)


def _bounds(params: dict[str, Any], fold: Fold) -> np.ndarray | None:
    """Each row's C, or None if a weight is not positive: libsvm then leaves the row out, and renumbers the others."""
    classes, codes = fold.labels()
    bounds = np.full(len(codes), float(params["C"]))
    if params["class_weight"] is not None:
        by_class = compute_class_weight(params["class_weight"], classes=classes, y=classes[codes])
        bounds *= by_class[codes]
    if (weights := fold.fit_params.get("sample_weight")) is not None:
        bounds *= np.asarray(weights, dtype=float)
    return bounds if bounds.min() > 0 else None


def _gamma(gamma: Any, X: np.ndarray, fold: Fold) -> float:
    if gamma == "scale":
        return float(1 / ((X.shape[1] * fold.shared("variance", X.var)) or 1))
    return float(1 / X.shape[1] if gamma == "auto" else gamma)


def _distances(X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Squared distances, worked out in float64 about the mean and kept in float32."""
    centre = X.mean(axis=0)
    A, B = X - centre, Z - centre
    left = np.column_stack([-2 * A, (A * A).sum(axis=1), np.ones(len(A))])
    right = np.column_stack([B, np.ones(len(B)), (B * B).sum(axis=1)]).T
    out = np.empty((len(A), len(B)), np.float32)
    for start in range(0, len(A), 256):
        out[start : start + 256] = left[start : start + 256] @ right
    if Z is X:
        np.fill_diagonal(out, 0)
    return np.maximum(out, 0, out=out)


def _pair(D: np.ndarray, codes: np.ndarray, pair: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """The rows of two classes, their signs, and their distances unless those are all of ``D``."""
    rows = np.flatnonzero((codes == pair[0]) | (codes == pair[1]))
    signs = np.where(codes[rows] == pair[0], 1.0, -1.0)
    return (rows, signs) if len(rows) == len(D) else (rows, signs, D[np.ix_(rows, rows)])


def _by_class(first: np.ndarray, second: np.ndarray, n_classes: int) -> np.ndarray:
    """Sum what each pair gives to its first class and to its second."""
    totals = np.zeros((n_classes, first.shape[1]))
    for k, (a, b) in enumerate(itertools.combinations(range(n_classes), 2)):
        totals[a] += first[k]
        totals[b] += second[k]
    return totals.T


def _votes(margins: np.ndarray, n_classes: int) -> np.ndarray:
    return _by_class(margins > 0, margins <= 0, n_classes)


def _winners(margins: np.ndarray, n_classes: int) -> np.ndarray:
    return np.asarray((margins[0] <= 0).view(np.uint8) if n_classes == 2 else _votes(margins, n_classes).argmax(axis=1))


def _decision(margins: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes == 2:
        return np.asarray(-margins[0])
    totals = _by_class(margins, -margins, n_classes)
    return np.asarray(_votes(margins, n_classes) + totals / (3 * (np.abs(totals) + 1)))


FITTERS = (SupportVectors(), SupportVectorClassifier())
