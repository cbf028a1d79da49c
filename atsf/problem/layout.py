"""What the arrangement of rows would do to cross-validation: a file sorted by its target, and copies of rows."""

from typing import Any

import numpy as np
from scipy import sparse

_IN_ORDER = 0.95  # of the steps between unequal targets; a trend in time has far more that go against it
_FEWEST_STEPS = 5
_FEWEST_COPIES = 0.03  # of the rows
_BY_CHANCE = 0.25  # if shuffling each column leaves this share of the copies, new rows will be such copies too


def is_sorted(y: np.ndarray) -> bool:
    """Whether real targets rise, or fall, from nearly each row to the next."""
    steps = np.diff(y)
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(rising, falling) >= max(_IN_ORDER * (rising + falling), _FEWEST_STEPS))


def _cells(X: Any, rng: np.random.Generator) -> np.ndarray:
    """Rows by columns of 64-bit numbers, which are equal where the values are."""
    if sparse.issparse(X):  # random blends of the columns stand in for them
        return np.asarray(X @ rng.random((X.shape[1], 4))).view(np.uint64)
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        return np.asarray(X.reshape(len(X), -1), dtype=float).view(np.uint64)
    import pandas as pd

    columns = X if hasattr(X, "iloc") else np.asarray(X, dtype=object).reshape(len(X), -1)
    return np.column_stack([pd.factorize(column)[0] for _, column in pd.DataFrame(columns).items()]).astype(np.uint64)


def _digests(columns: Any, rng: np.random.Generator) -> np.ndarray:
    """One number for each row. The high bits are folded down first, as round numbers have no others."""
    return np.asarray(sum((c ^ (c >> np.uint64(32))) * rng.integers(2**63, dtype=np.uint64) for c in columns))


def find_copies(X: Any, y: np.ndarray) -> np.ndarray | None:
    """A number for each row, equal for copies. None unless there are many more than chance would give."""
    rng = np.random.default_rng(0)
    try:
        cells = _cells(X, rng)
    except TypeError, ValueError:  # rows that are no table of plain values
        return None
    columns = [*cells.T, y.astype(float).view(np.uint64)]
    if len(y) - len(np.unique(_digests(columns[:: len(columns) // 8 + 1], rng))) < _FEWEST_COPIES * len(y):
        return None  # a few columns tell most rows apart
    distinct, numbers = np.unique(_digests(columns, rng), return_inverse=True)
    by_chance = len(y) - len(np.unique(_digests(map(rng.permutation, columns), rng)))
    copies = len(y) - len(distinct)
    return numbers if copies >= _FEWEST_COPIES * len(y) and by_chance < _BY_CHANCE * copies else None
