"""The squared distances between a fold's rows, in the form that the SVM's solver reads."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from sklearn.utils.sparsefuncs import mean_variance_axis

from atsf.fitters.fold import Fold

SPARE = 32  # cells after the end of a table, which the solver may read in passing
_FEW_FEATURES = 64  # up to so many, working a distance out again is about as quick as reading it from main memory
_CACHED_CELLS = 2**22  # about what a processor's cache holds
_ROWS_AT_ONCE = 32  # or as many as there are features; fresh memory for more would cost more than the products


def variances(fold: Fold) -> tuple[float, float]:
    """The variance of all training values together, and the mean squared distance between training rows."""
    X = fold.numbers()[0]
    means, spreads = mean_variance_axis(X, 0) if sparse.issparse(X) else (X.mean(axis=0), X.var(axis=0))
    return float(spreads.mean() + means.var()), float(2 * spreads.sum())


def distance_table(fold: Fold) -> tuple[np.ndarray, int] | None:
    """The cells of a table in float32 and its number of features, or None if no table fits in memory."""
    X, X_test = fold.numbers()
    (n, n_features), budget = X.shape, fold.cache.budget
    n_cells = n * (n + X_test.shape[0])
    if 4 * n_cells <= budget / 3 and (n_cells <= _CACHED_CELLS or n_features > _FEW_FEATURES):
        return _distances(X, X_test), 0
    if (dense := fold.dense()) is None:
        return None
    points = (np.vstack(dense) - dense[0].mean(axis=0)).T
    return np.concatenate([points.ravel(), np.zeros(SPARE)], dtype=np.float32), n_features


def _distances(X: Any, X_test: Any) -> np.ndarray:
    """From each training row to every row. They are worked out in float64, and about the mean if the data is dense."""
    n = X.shape[0]
    rows = sparse.vstack([X, X_test], "csr") if sparse.issparse(X) else np.vstack([X, X_test]) - X.mean(axis=0)
    norms, columns, cells = row_norms(rows, squared=True), -2 * rows.T, np.zeros(n * rows.shape[0] + SPARE, np.float32)
    out = cells[:-SPARE].reshape(n, -1)
    step = min(max(_ROWS_AT_ONCE, X.shape[1]), 256)
    for start in range(0, n, step):
        block = slice(start, min(start + step, n))
        products = (
            safe_sparse_dot(rows[block], columns, dense_output=True) if sparse.issparse(X) else rows[block] @ columns
        )
        products += norms
        np.add(products, norms[block, None], out=out[block])
    np.fill_diagonal(out, 0)
    return np.maximum(cells, 0, out=cells)
