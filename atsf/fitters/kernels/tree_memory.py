"""What the tree grower is told, and the memory that it works in."""

from typing import NamedTuple

import numpy as np

from atsf.fitters.columns import LANES, Columns

N_SHARES = 2**12
NODE = np.dtype(
    [
        *((name, "u8") for name in ("start", "end")),  # its stretch of ``Rows.bagged``
        *((name, "u8") for name in ("first_rider", "end_rider")),  # and of ``Rows.riders``
        ("seed", "u8"),  # follows from the splits above it, and so names its rows too
        ("depth", "i8"),
        ("weight", "f8"),
        ("child", "i8"),  # the left one, which the right one follows; 0 in a leaf
        ("column", "u8"),
        ("threshold", "f8"),
        ("gain", "f8"),
        ("smaller", "i8"),  # the rows on the split's smaller side
        ("worth", "f8"),  # of its whole branch under one cut, or below zero if that makes it a leaf
    ]
)
_KNOWN_SPLIT = np.dtype(
    [(name, NODE[name]) for name in ("seed", "column", "threshold", "gain", "smaller")] + [("min_leaf", "i8")]
)
_BIN = np.dtype([("weight", "f8"), ("pull", "f8"), ("count", "i8")])
# One way to cut a grown tree back, and where its answers go. Gains are for a root that weighs 1.
CUT = np.dtype([("depth", "i8"), ("min_split", "i8"), ("min_gain", "f8"), ("alpha", "f8"), ("slot", "i8")])


class Rules(NamedTuple):
    """What a growth depends on."""

    min_leaf: int = 1
    min_weight_share: float = 0.0
    max_features: int = 1
    max_leaves: int = 0  # 0 for no limit
    random: bool = False  # whether thresholds are drawn
    entropy: bool = False
    whole_weights: bool = False  # whether weights are whole numbers that add up to no more than the rows
    rate: float = 0.0  # of boosting; 0 for a forest
    classes: bool = False
    seed: int = 0
    newton: bool = False  # whether rows weigh by the curvature of their loss, as in histogram boosting
    l2: float = 0.0  # the penalty on a leaf's value there


class Rows(NamedTuple):
    """Memory for each row."""

    bagged: np.ndarray  # those with any weight, node by node
    riders: np.ndarray  # those that need an answer, likewise
    home: np.ndarray  # the number of a row's node
    picked: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    pulls: np.ndarray  # weight times target


class Bins(NamedTuple):
    """Memory for each level of one column. The first four are always left as zeros."""

    sums: np.ndarray
    by_class: np.ndarray
    words: np.ndarray  # a bit for each level that is present
    tops: np.ndarray  # and one for each word that has any
    left: np.ndarray  # each class's weight on the left of a split
    x_log_x: np.ndarray  # of whole numbers


class Draws(NamedTuple):
    """Memory for each column, and for each lane of the blocks."""

    order: np.ndarray
    swaps: np.ndarray
    measured: np.ndarray  # for each block, whether the next two are of the present node
    thresholds: np.ndarray
    sides: np.ndarray  # at or below each threshold: the count, the weight, and the totals
    shares: np.ndarray  # random numbers from 0 to 1


class Work(NamedTuple):
    """Memory that serves every tree on a fold. Helpers get only the parts that they need, and so compile sooner."""

    nodes: np.ndarray
    totals: np.ndarray  # of each node's pulls, or with several outputs of each class's weight
    constant: np.ndarray  # for each node, a bit for each column that is known to be so
    waiting: np.ndarray
    expected: np.ndarray  # scores by rows: what boosting predicts so far
    rows: Rows
    bins: Bins
    draws: Draws


def workspace(columns: Columns, labels: np.ndarray, n_outputs: int, n_scores: int) -> Work:
    """For trees with ``n_outputs`` values in a leaf, of which a round grows ``n_scores``."""
    (p, n), n_all, n_levels = columns.ranks.shape, columns.values.shape[1], int(columns.about["n_levels"].max())
    n_lanes, counts = LANES * len(columns.blocks), np.arange(n + 1.0)
    return Work(
        nodes=np.empty(2 * n, NODE),
        totals=np.empty((2 * n, n_outputs)),
        constant=np.empty((2 * n, p // 64 + 1), np.uint64),
        waiting=np.empty(n + 1, int),
        expected=np.zeros((n_scores, n)),
        rows=Rows._make([*np.empty((4, n_all + 1), np.uint32), labels.astype(np.uint32), *np.empty((3, n))]),
        bins=Bins(
            sums=np.zeros(n_levels, _BIN),
            by_class=np.zeros((n_levels * (n_outputs > 1), n_outputs)),
            words=np.zeros(n_levels // 64 + 1, np.uint64),
            tops=np.zeros(n_levels // 4096 + 1, np.uint64),
            left=np.zeros(n_outputs),
            x_log_x=counts * np.log(np.maximum(counts, 1)),
        ),
        draws=Draws(
            order=np.arange(p, dtype=np.uint64),
            swaps=np.empty(p, np.uint64),
            measured=np.zeros(len(columns.blocks), np.uint64),
            thresholds=np.zeros(n_lanes, np.float32),
            sides=np.empty((2 + n_outputs, n_lanes)),
            shares=np.random.default_rng(0).random(N_SHARES + LANES, np.float32),
        ),
    )


def known_splits(n_rows: int) -> np.ndarray:
    """A hash table for the splits that single trees have found on a fold."""
    return np.zeros(2 * n_rows, _KNOWN_SPLIT)
