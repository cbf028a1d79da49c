"""Growing trees, for a forest or for boosting.

The rows that need an answer ride down a tree as it grows, so no tree outlives its turn. Each node draws from a stream
that follows from its parent's. A tree is therefore the same however deep it goes on to grow, and one growth can be
cut back in several ways.
"""

from typing import Any

import numpy as np

from atsf.fitters.columns import Columns, sort_columns
from atsf.fitters.kernels.compiling import compiled, helper, inlined, merged
from atsf.fitters.kernels.splits import NO_SPLIT, find_split, mixed, u8
from atsf.fitters.kernels.tree_memory import CUT, Rows, Rules, Work, known_splits, workspace

_PURE = np.finfo(float).eps  # the variance at which scikit-learn stops splitting
_NOWHERE = 2**32 - 1  # the home of a row that is out of the bag
_PROBES = 6  # of the table of known splits


@helper
def _part(rows: np.ndarray, start: int, end: int, values: np.ndarray, threshold: float, spare: np.ndarray) -> int:
    """Move the rows that go left to the front of their stretch, and return where the others begin."""
    middle, k = start, u8(0)
    for i in range(start, end):
        rows[middle] = spare[k] = row = rows[i]
        goes_left = u8(values[row] <= threshold)
        middle += goes_left
        k += u8(1) - goes_left
    for i in range(k):
        rows[middle + i] = spare[i]
    return middle


@inlined
def _add_up(rows: Rows, node: Any, totals: np.ndarray, index: int) -> bool:
    """Enter a node's weight and totals, and return whether its targets differ."""
    weight = pull = shift = squares = 0.0
    origin = rows.targets[rows.bagged[node.start]]
    for c in range(len(totals)):
        totals[c] = 0
    for i in range(node.start, node.end):
        row = rows.bagged[i]
        own, offset, rows.home[row] = rows.weights[row], rows.targets[row] - origin, index
        weight, pull, shift, squares = (
            weight + own,
            pull + rows.pulls[row],
            shift + own * offset,
            squares + own * offset * offset,
        )
        if len(totals) > 1:
            totals[rows.labels[row]] += own
    node.weight = weight
    if len(totals) == 1:
        totals[0] = pull
    return squares - shift * shift / weight > _PURE * weight


@merged
def _choose_split(columns: Columns, rules: Rules, work: Work, known: np.ndarray, index: int) -> None:
    """A split that was best among leaves as small as these, or smaller, still is if its own leaves are large enough."""
    node, place = work.nodes[index], 0
    for probe in range(_PROBES if len(known) else 0):
        place = np.int64((node.seed >> u8(8)) + u8(probe)) % len(known)
        entry = known[place]
        if entry.seed == node.seed and entry.min_leaf <= rules.min_leaf <= entry.smaller:
            node.column, node.threshold, node.gain = entry.column, entry.threshold, entry.gain
            return
        if not entry.min_leaf:
            break
    node.smaller = len(work.rows.home)
    find_split(columns, rules, work, index)
    if len(known):
        entry = known[place]
        entry.seed, entry.min_leaf, entry.smaller = node.seed, rules.min_leaf, node.smaller
        entry.column, entry.threshold, entry.gain = node.column, node.threshold, node.gain


@inlined
def _split(values: np.ndarray, rows: Rows, nodes: np.ndarray, constant: np.ndarray, index: int, child: int) -> None:
    node, left, right = nodes[index], nodes[child], nodes[child + 1]
    node.child, left.start, left.first_rider, right.end, right.end_rider = (
        child,
        node.start,
        node.first_rider,
        node.end,
        node.end_rider,
    )
    left.end = right.start = _part(rows.bagged, node.start, node.end, values, node.threshold, rows.picked)
    left.end_rider = right.first_rider = _part(
        rows.riders, node.first_rider, node.end_rider, values, node.threshold, rows.picked
    )
    left.depth = right.depth = node.depth + 1
    left.seed = mixed(mixed(mixed(node.seed ^ node.column) ^ (left.end - left.start)))
    right.seed = mixed(mixed(~left.seed))
    for w in range(constant.shape[1]):
        constant[child, w] = constant[child + 1, w] = constant[index, w]


@merged
def _grow(columns: Columns, rules: Rules, work: Work, known: np.ndarray, loosest: Any) -> int:
    """Grow from the root as far as the loosest cut needs, and return the number of nodes."""
    nodes, waiting, n_seen, n_nodes, n_waiting = work.nodes, work.waiting, np.int64(0), np.int64(1), 0
    competing = rules.max_leaves > 0 or loosest.alpha > 0  # then even a branch with no riders bears on the others
    while True:
        for index in range(n_seen, n_nodes):
            node = nodes[index]
            node.child, node.gain = 0, NO_SPLIT
            mixed_up = (competing or node.end_rider > node.first_rider) and _add_up(
                work.rows, node, work.totals[index], index
            )
            if mixed_up and node.depth < loosest.depth and np.int64(node.end - node.start) >= loosest.min_split:
                _choose_split(columns, rules, work, known, index)
                waiting[n_waiting] = index
                n_waiting += node.gain >= loosest.min_gain * nodes[0].weight
        if n_waiting == 0 or n_nodes == 2 * rules.max_leaves - 1:
            return n_nodes
        n_waiting -= 1
        for i in range(n_waiting if rules.max_leaves else 0):  # the best goes first
            if nodes[waiting[i]].gain > nodes[waiting[n_waiting]].gain:
                waiting[i], waiting[n_waiting] = waiting[n_waiting], waiting[i]
        _split(
            columns.values[nodes[waiting[n_waiting]].column],
            work.rows,
            nodes,
            work.constant,
            waiting[n_waiting],
            n_nodes,
        )
        n_seen, n_nodes = n_nodes, n_nodes + 2


@helper
def _cut_back(nodes: np.ndarray, cut: Any, leaves: np.ndarray) -> int:
    """List the leaves after a cut, and count them. A branch stays if it gains ``alpha`` for each split."""
    whole, n_leaves = nodes[0].weight, 0
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node.worth = -1.0
        if (
            node.child
            and node.depth < cut.depth
            and np.int64(node.end - node.start) >= cut.min_split
            and node.gain >= cut.min_gain * whole
        ):
            node.worth = (
                node.gain
                - cut.alpha * whole
                + max(nodes[node.child].worth, 0.0)
                + max(nodes[node.child + 1].worth, 0.0)
            )
    for index in range(len(nodes)):  # a worth of minus infinity now marks what lies below a leaf
        node = nodes[index]
        leaves[n_leaves] = index
        n_leaves += -1e300 < node.worth < 0
        if node.child and node.worth < 0:
            nodes[node.child].worth = nodes[node.child + 1].worth = -1e300
    return n_leaves


@inlined
def _add_leaf(
    rules: Rules, rows: Rows, node: Any, totals: np.ndarray, chances: np.ndarray, score: int, out: np.ndarray
) -> None:
    """Give a leaf's riders its mean. Boosting a classifier takes Newton's step instead (Friedman 2001)."""
    scale = (rules.rate or 1.0) / (node.weight + rules.l2)
    if rules.rate and rules.classes and not rules.newton:
        curvature = 0.0
        for i in range(node.start, node.end):
            curvature += rows.weights[rows.bagged[i]] * chances[rows.bagged[i]] * (1 - chances[rows.bagged[i]])
        share = 1 - 1 / len(out) if len(out) > 1 else 1.0
        scale = rules.rate * share / curvature if curvature > 1e-150 * node.weight else 0.0
    for c in range(len(totals)):
        value, line = totals[c] * scale, out[score + c]
        for i in range(node.first_rider, node.end_rider):
            line[rows.riders[i]] += value


@helper
def _expect(scores: np.ndarray, classes: bool, expected: np.ndarray) -> None:
    """What boosting predicts for the training rows: its score, or the chance of each class."""
    for row in range(expected.shape[1]):
        if len(scores) == 1:
            expected[0, row] = 1 / (1 + np.exp(min(-scores[0, row], 700.0))) if classes else scores[0, row]
            continue
        highest, total = scores[0, row], 0.0
        for c in range(len(scores)):
            highest = max(highest, scores[c, row])
        for c in range(len(scores)):
            expected[c, row] = np.exp(scores[c, row] - highest)
            total += expected[c, row]
        for c in range(len(scores)):
            expected[c, row] /= total


@inlined
def _plant(
    rules: Rules, rows: Rows, root: Any, y: np.ndarray, one_class: int, expected: np.ndarray, bag: np.ndarray
) -> None:
    """Give the root its rows. The target is what is left to explain of ``y``, or of being in ``one_class`` if given."""
    size = u8(0)
    for row in range(len(y)):
        target = (y[row] if one_class < 0 else np.float64(y[row] == one_class)) - expected[row]
        rows.targets[row], rows.weights[row], rows.pulls[row] = target, bag[row], bag[row] * target
        if rules.newton:  # in single precision, as scikit-learn has them, so that equal gains are found equal
            curvature = max(expected[row] * (1 - expected[row]), 1e-16) if rules.classes else 1.0
            rows.weights[row], rows.pulls[row] = np.float32(bag[row] * curvature), np.float32(rows.pulls[row])
        rows.home[row], rows.bagged[size] = _NOWHERE, row
        size += u8(bag[row] > 0)
    for row in range(root.first_rider, root.end_rider):
        rows.riders[row] = row
    root.start, root.end, root.depth = 0, size, 0


_COLUMNS: Any = sort_columns(np.eye(3, dtype=np.float32), 2, False)
_Y = np.zeros(2)


@compiled(
    _COLUMNS,
    Rules(),
    workspace(_COLUMNS, _Y, 1, 1),
    known_splits(1),
    np.zeros(1, CUT),
    _Y,
    np.eye(2),
    0,
    np.zeros((2, 2, 2)),
)
def add_trees(
    columns: Columns,
    rules: Rules,
    work: Work,
    known: np.ndarray,
    cuts: np.ndarray,
    y: np.ndarray,
    bags: np.ndarray,
    first: int,
    out: np.ndarray,
) -> None:
    """Grow a round of trees on each bag of weights, and add their answers to ``out``, which is cuts by outputs by rows.

    Rounds are numbered from ``first``. ``cuts[0]`` says only how far to grow, and whether any cut has an alpha.
    ``known`` may be empty.
    """
    root, n_scores = work.nodes[0], len(work.expected)
    root.first_rider, root.end_rider = 0 if rules.rate else len(y), out.shape[2]  # boosting needs every row's answer
    for turn in range(len(bags)):
        if rules.rate:
            _expect(out[0], rules.classes, work.expected)
        for score in range(n_scores):
            _plant(rules, work.rows, root, y, score if n_scores > 1 else -1, work.expected[score], bags[turn])
            for w in range(work.constant.shape[1]):
                work.constant[0, w] = 0
            root.seed = mixed(mixed(mixed(u8(rules.seed)) ^ u8((first + turn) * n_scores + score)))
            n_nodes = _grow(columns, rules, work, known, cuts[0])
            for k in range(1, len(cuts)):
                for i in range(_cut_back(work.nodes[:n_nodes], cuts[k], work.waiting)):
                    leaf, answers = work.waiting[i], out[cuts[k].slot]
                    _add_leaf(
                        rules, work.rows, work.nodes[leaf], work.totals[leaf], work.expected[score], score, answers
                    )
