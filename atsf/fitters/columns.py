"""A fold's columns, sorted once for every tree that is grown on them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from atsf.fitters.fold import Fold

LANES = 16  # columns in a block
_SAME = np.float32(1e-7)  # scikit-learn's trees never split between values this close
_LARGEST = np.finfo(np.float32).max / 2
_BYTES = 16  # at most, for each value of the data
_VALUES_AT_ONCE = 2**16  # bounds the memory that sorting takes on top
_SPARSE = 1 / 64  # a column is best read through its list of uncommon rows, if they are below this share
COLUMN = np.dtype(
    [(name, "u8") for name in ("level", "n_levels", "commonest", "uncommon", "n_uncommon")] + [("lane", "i8")]
)


class Columns(NamedTuple):
    """The data as the grower reads it. Lists that differ in length lie end to end, and ``about`` says where."""

    about: np.ndarray  # a COLUMN for each
    values: np.ndarray  # columns by rows: the training rows, and then the test rows
    ranks: np.ndarray  # of each training row's value among its column's levels
    levels: np.ndarray  # each column's distinct values, in order
    uncommon: np.ndarray  # each column's rows that do not have its commonest level
    blocks: np.ndarray  # blocks by training rows by lanes, of the columns that have one threshold to try in a node


def sorted_columns(fold: Fold, random: bool) -> Columns | None:
    """A fold's columns, or None unless they are finite in float32. ``random`` is for trees with random thresholds."""

    def build() -> Columns | None:
        if (sides := fold.numbers()) is None:
            return None
        (n, p), n_all = sides[0].shape, sum(side.shape[0] for side in sides)
        if _BYTES * p * n_all > fold.cache.budget / 2 or max(max(-side.min(), side.max()) for side in sides) > _LARGEST:
            return None
        if sparse.issparse(sides[0]):
            return sort_columns(sparse.vstack(sides, dtype=np.float32).T.toarray(order="C"), n, random)
        return sort_columns(
            np.concatenate([side.T for side in sides], axis=1, out=np.empty((p, n_all), np.float32)), n, random
        )

    return fold.shared(("columns", random), build)


def sort_columns(values: np.ndarray, n: int, random: bool) -> Columns | None:
    """Of float32 columns that start with ``n`` training rows. Values that count as equal are made so.

    None if so many lie so close that which of them count as equal would depend on the node.
    """
    about = np.zeros(len(values), COLUMN)
    ranks = np.empty((len(values), n), np.uint32)
    step = max(_VALUES_AT_ONCE // n, 1)
    levels, uncommon = [], []
    for part in (slice(start, start + step) for start in range(0, len(values), step)):
        if (found := _rank(values[part, :n], ranks[part], about[part])) is None:
            return None
        levels.append(found)
        uncommon.append(np.nonzero(ranks[part] != about["commonest"][part, None])[1].astype(np.uint32))
    for start, length in (("level", about["n_levels"]), ("uncommon", about["n_uncommon"])):
        about[start] = length.cumsum() - length
    in_lanes = (about["n_uncommon"] > _SPARSE * n) & ((about["n_levels"] == 2) | random)
    about["lane"] = np.where(in_lanes, in_lanes.cumsum() - 1, -1)
    lanes = values[in_lanes, :n] if random else ranks[in_lanes].astype(np.float32)
    return Columns(about, values, ranks, np.concatenate(levels), np.concatenate(uncommon), in_blocks(lanes, LANES))


def _rank(values: np.ndarray, ranks: np.ndarray, about: np.ndarray) -> np.ndarray | None:
    """Fill in some columns' ranks and counts, and return their levels."""
    p, n = values.shape
    bits = values.view(np.int32)  # np.argsort is very slow where most values are equal, so sort rows along with bits
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(n * p).reshape(p, n)
    order = np.sort(keys, axis=1) & 0xFFFFFFFF
    ordered, rises = values.ravel()[order], np.ones((p, n), dtype=bool)
    rises[:, 1:] = ordered[:, 1:] > ordered[:, :-1] + _SAME
    firsts = np.flatnonzero(rises)
    levels, sizes = ordered.ravel()[firsts], np.diff(firsts, append=n * p)
    if (widest := (ordered.ravel()[firsts + sizes - 1] - levels).max()) > 10 * _SAME:
        return None
    in_order = rises.cumsum(axis=1, dtype=np.uint32) - np.uint32(1)
    ranks.ravel()[order] = in_order
    about["n_levels"] = n_levels = in_order[:, -1].astype(int) + 1
    starts = n_levels.cumsum() - n_levels
    if widest:
        values[:] = levels[starts[:, None] + ranks]
    most, about["commonest"] = np.divmod(np.maximum.reduceat(sizes * n + in_order.ravel()[firsts], starts), n)
    about["n_uncommon"] = n - most
    return levels


def in_blocks(X: np.ndarray, size: int) -> np.ndarray:
    """A matrix as blocks by columns by so many rows. Zeros fill up the last block."""
    blocks, whole = np.zeros((-(-len(X) // size), X.shape[1], size), X.dtype), len(X) // size
    blocks[:whole] = X[: whole * size].reshape(whole, size, X.shape[1]).swapaxes(1, 2)
    blocks[whole:, :, : len(X) % size] = X[whole * size :].T
    return blocks
