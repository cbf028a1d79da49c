"""A fold's columns, sorted once for every tree that is grown on them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from atsf.fitters.fold import Fold

LANES = 16  # columns in a block
_SAME = np.float32(1e-7)  # scikit-learn's trees never split between values this close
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
        dense = fold.dense()
        if dense is None or max(np.abs(side).max() for side in dense) > np.finfo(np.float32).max / 2:
            return None
        return sort_columns(np.concatenate(dense, dtype=np.float32).T.copy(), len(dense[0]), random)

    return fold.shared(("columns", random), build)


def sort_columns(values: np.ndarray, n: int, random: bool) -> Columns | None:
    """Of float32 columns that start with ``n`` training rows. Values that count as equal are made so.

    None if so many lie so close that which of them count as equal would depend on the node.
    """
    p, training = len(values), values[:, :n]
    order = np.argsort(training, axis=1) + n * np.arange(p)[:, None]
    ordered, rises = training.ravel()[order], np.ones((p, n), dtype=bool)
    rises[:, 1:] = ordered[:, 1:] > ordered[:, :-1] + _SAME
    firsts, about = np.flatnonzero(rises), np.zeros(p, COLUMN)
    levels, sizes = ordered.ravel()[firsts], np.diff(firsts, append=n * p)
    if (widest := (ordered.ravel()[firsts + sizes - 1] - levels).max()) > 10 * _SAME:
        return None
    in_order, ranks = rises.cumsum(axis=1, dtype=np.uint32) - np.uint32(1), np.empty((p, n), np.uint32)
    ranks.ravel()[order] = in_order
    about["n_levels"] = n_levels = in_order[:, -1].astype(int) + 1
    about["level"] = starts = n_levels.cumsum() - n_levels
    if widest:
        training[:] = levels[starts[:, None] + ranks]
    most, commonest = np.divmod(np.maximum.reduceat(sizes * n + in_order.ravel()[firsts], starts), n)
    about["commonest"], about["n_uncommon"], about["uncommon"] = commonest, n - most, (n - most).cumsum() - (n - most)
    uncommon = np.broadcast_to(np.arange(n, dtype=np.uint32), (p, n))[ranks != commonest[:, None]]
    in_lanes = (n - most > _SPARSE * n) & ((n_levels == 2) | random)
    about["lane"] = np.where(in_lanes, in_lanes.cumsum() - 1, -1)
    lanes = training[in_lanes] if random else ranks[in_lanes].astype(np.float32)
    return Columns(about, values, ranks, levels, uncommon, in_blocks(lanes, LANES))


def in_blocks(X: np.ndarray, size: int) -> np.ndarray:
    """A matrix as blocks by columns by so many rows. Zeros fill up the last block."""
    blocks, whole = np.zeros((-(-len(X) // size), X.shape[1], size), X.dtype), len(X) // size
    blocks[:whole] = X[: whole * size].reshape(whole, size, X.shape[1]).swapaxes(1, 2)
    blocks[whole:, :, : len(X) % size] = X[whole * size :].T
    return blocks
