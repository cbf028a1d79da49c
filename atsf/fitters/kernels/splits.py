"""The best split of one node of a tree.

A gain is the fall in impurity times weight. With one output the impurity is the variance, which for two classes is half
of Gini's. With an output for each class it is Gini's. Entropy is in nats.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import boolean
from numba.extending import intrinsic

from atsf.fitters.columns import LANES, Columns
from atsf.fitters.kernels.compiling import helper, inlined
from atsf.fitters.kernels.lanes import higher, load, lower, minus, plus, plus_if_at_most, spread, store, times
from atsf.fitters.kernels.tree_memory import N_SHARES, Rules, Work

u8 = np.uint64
_ONE, _WORD, _IN_WORD = u8(1), u8(6), u8(63)
NO_SPLIT = -1.0  # in place of a gain


@intrinsic
def _lowest_bit(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, _, args: builder.cttz(args[0], context.get_constant(boolean, True))


@inlined
def mixed(state: np.uint64) -> np.uint64:
    """The next state of a random stream."""
    return (state ^ (state >> u8(31))) * u8(0xBF58476D1CE4E5B9) + u8(0x9E3779B97F4A7C15)


@inlined
def _parted(left: float, whole: float, table: np.ndarray, in_table: bool) -> float:
    """How much x log x falls when ``whole`` is parted."""
    if in_table:
        a, b = u8(np.int64(left)), u8(np.int64(whole))
        return table[b] - table[a] - table[b - a]
    a, b = max(left, 1e-300), max(whole - left, 1e-300)
    return (a + b) * np.log(a + b) - a * np.log(a) - b * np.log(b)


@inlined
def _gain(rules: Rules, x_log_x: np.ndarray, whole: float, total: float, weight: float, pull: float) -> float:
    """With one output: of a split that gives one side ``weight`` of the ``whole``, and ``pull`` of the ``total``."""
    if rules.entropy:
        known = rules.whole_weights
        within = _parted(pull, total, x_log_x, known) + _parted(weight - pull, whole - total, x_log_x, known)
        return max(_parted(weight, whole, x_log_x, known) - within, 0.0)
    excess = pull * whole - total * weight
    return excess * excess / (weight * (whole - weight) * whole)


@helper
def _class_gain(
    entropy: bool, known: bool, x_log_x: np.ndarray, whole: float, totals: np.ndarray, weight: float, left: np.ndarray
) -> float:
    """Likewise with an output for each class."""
    gain = 0.0
    for c in range(len(left)):
        excess = left[c] * whole - totals[c] * weight
        gain += _parted(left[c], totals[c], x_log_x, known) if entropy else excess * excess
    return (
        max(_parted(weight, whole, x_log_x, known) - gain, 0.0)
        if entropy
        else gain / (weight * (whole - weight) * whole)
    )


@helper
def _measure_block(blocks: np.ndarray, block: int, random: bool, work: Work, node: Any) -> None:
    """Give each column of a block its threshold, and add up the rows at or below it."""
    values, rows, sides, at = blocks[block], work.rows[node.start : node.end], work.sides, block * LANES
    if random:
        low = high = load(values, rows[0] * LANES)
        for row in rows:
            low, high = lower(low, load(values, row * LANES)), higher(high, load(values, row * LANES))
        shares = load(work.shares, (mixed(mixed(node.seed ^ u8(at))) >> u8(32)) % u8(N_SHARES))
        store(work.thresholds, at, plus(low, times(shares, minus(high, low))))
    limits, count = load(work.thresholds, at), spread(0.0)
    weight = pull = count
    for row in rows:
        own = load(values, row * LANES)
        count = plus_if_at_most(count, spread(1.0), own, limits)
        weight = plus_if_at_most(weight, spread(work.weights[row]), own, limits)
        pull = plus_if_at_most(pull, spread(work.pulls[row]), own, limits)
    width = sides.shape[1]
    store(sides, at, count)
    store(sides, at + width, weight)
    store(sides, at + 2 * width, pull)
    if len(work.left) > 1:
        for c in range(len(work.left)):
            store(sides, at + (2 + c) * width, spread(0.0))
        for row in rows:
            place = at + (2 + work.labels[row]) * width
            store(
                sides,
                place,
                plus_if_at_most(load(sides, place), spread(work.weights[row]), load(values, row * LANES), limits),
            )


@inlined
def _pick(about: Any, ranks: np.ndarray, uncommon: np.ndarray, work: Work, node: Any, index: int) -> int:
    """List the node's rows that do not have a column's commonest value, from whichever is the shorter list."""
    k = u8(0)
    if about.n_uncommon < node.end - node.start:
        for i in range(about.uncommon, about.uncommon + about.n_uncommon):
            work.picked[k] = uncommon[i]
            k += u8(work.home[uncommon[i]] == index)
    else:
        common = np.uint32(about.commonest)
        for i in range(node.start, node.end):
            work.picked[k] = work.rows[i]
            k += u8(ranks[work.rows[i]] != common)
    return np.int64(k)


@inlined
def _fill_bins(ranks: np.ndarray, common: int, k: int, work: Work, node: Any, totals: np.ndarray) -> None:
    """Add up the picked rows by their level. The commonest level gets what they leave of the node's sums."""
    bins, words, tops, n_common = work.bins, work.words, work.tops, np.int64(node.end - node.start) - k
    weight, pull = node.weight, totals[0]
    for i in range(k):
        row = work.picked[i]
        rank, own_weight, own_pull = u8(ranks[row]), work.weights[row], work.pulls[row]
        level = bins[rank]
        level.count += 1
        level.weight += own_weight
        level.pull += own_pull
        weight, pull = weight - own_weight, pull - own_pull
        words[rank >> _WORD] |= _ONE << (rank & _IN_WORD)
        tops[rank >> u8(12)] |= _ONE << ((rank >> _WORD) & _IN_WORD)
    if n_common:
        bins[common].count, bins[common].weight, bins[common].pull = n_common, weight, pull
        words[common >> _WORD] |= _ONE << (common & _IN_WORD)
        tops[common >> u8(12)] |= _ONE << ((common >> _WORD) & _IN_WORD)
    if len(totals) > 1:
        for c in range(len(totals)):
            work.left[c], work.class_bins[common, c] = 0, totals[c] * (n_common > 0)
        for i in range(k):
            row = work.picked[i]
            work.class_bins[ranks[row], work.labels[row]] += work.weights[row]
            work.class_bins[common, work.labels[row]] -= work.weights[row] * (n_common > 0)


@helper
def _sweep(columns: Columns, f: int, rules: Rules, work: Work, index: int, lightest: float) -> bool:
    """Try each threshold of a column, and return whether there is any.

    Nothing is sorted: rows mark their levels in a two-level bitset, and a walk over its set bits meets them in order.
    """
    node, about, totals, ranks = work.nodes[index], columns.about[f], work.totals[index], columns.ranks[f]
    n, k, fewest = (
        np.int64(node.end - node.start),
        _pick(about, ranks, columns.uncommon, work, node, index),
        rules.min_leaf,
    )
    if k < fewest:  # one side of any split has only picked rows
        return k > 0
    _fill_bins(ranks, about.commonest, k, work, node, totals)
    levels, bins, words, tops, many = columns.levels[about.level :], work.bins, work.words, work.tops, len(totals) > 1
    drawn = 0.0
    if rules.random:
        low = high = levels[about.commonest if k < n else u8(ranks[work.picked[0]])]
        for i in range(k):
            low, high = min(low, levels[ranks[work.picked[i]]]), max(high, levels[ranks[work.picked[i]]])
        drawn = low + (high - low) * work.shares[(mixed(mixed(node.seed ^ ~f)) >> u8(32)) % u8(N_SHARES)]
    whole, total, best, count, weight, pull, below, last = node.weight, totals[0], node.gain, 0, 0.0, 0.0, u8(0), 0
    for t in range((about.n_levels + u8(4095)) >> u8(12)):
        top, tops[t] = tops[t], 0
        while top:
            w = (t << _WORD) | _lowest_bit(top)
            top &= top - _ONE
            word, words[w] = words[w], 0
            while word:
                rank = (w << _WORD) | _lowest_bit(word)
                word &= word - _ONE
                allowed = (
                    (count >= fewest) & (count <= n - fewest) & (weight >= lightest) & (weight <= whole - lightest)
                )
                if allowed and (not rules.random or levels[below] <= drawn < levels[rank]):
                    if many:
                        gain = _class_gain(
                            rules.entropy, rules.whole_weights, work.x_log_x, whole, totals, weight, work.left
                        )
                    else:
                        gain = _gain(rules, work.x_log_x, whole, total, weight, pull)
                    if gain > best:
                        best, node.column, node.smaller = gain, f, min(count, n - count)
                        node.threshold = drawn if rules.random else levels[below] / 2.0 + levels[rank] / 2.0
                level, below, last = bins[rank], rank, count
                count, weight, pull = count + level.count, weight + level.weight, pull + level.pull
                level.count, level.weight, level.pull = 0, 0, 0
                if many:
                    for c in range(len(totals)):
                        work.left[c] += work.class_bins[rank, c]
                        work.class_bins[rank, c] = 0
    node.gain = best
    return last > 0


@helper
def find_split(columns: Columns, rules: Rules, work: Work, index: int) -> None:
    """Enter a node's best split among the columns that it draws. It draws on until one of them is not constant."""
    node, totals, constant, order = work.nodes[index], work.totals[index], work.constant[index], work.order
    n, p, lightest = np.int64(node.end - node.start), len(order), rules.min_weight_share * work.nodes[0].weight
    state, n_drawn, any_varies = node.seed, 0, False
    for block in range(len(work.measured)):
        work.measured[block] = 0
    while n_drawn < p and (n_drawn < rules.max_features or not any_varies):
        state = mixed(state)
        place = u8(n_drawn) + (((state >> u8(32)) * u8(p - n_drawn)) >> u8(32))
        f = order[place]
        order[place], work.swaps[n_drawn], order[n_drawn] = order[n_drawn], place, f
        n_drawn += 1
        lane = columns.about[f].lane
        if lane >= 0:
            if not work.measured[lane // LANES]:
                work.measured[lane // LANES] = 1
                _measure_block(columns.blocks, lane // LANES, rules.random, work, node)
            count, weight = np.int64(work.sides[0, lane]), work.sides[1, lane]
            any_varies |= (count > 0) & (count < n)
            if (min(count, n - count) >= rules.min_leaf) & (weight >= lightest) & (weight <= node.weight - lightest):
                if len(totals) > 1:
                    for c in range(len(totals)):
                        work.left[c] = work.sides[2 + c, lane]
                    gain = _class_gain(
                        rules.entropy, rules.whole_weights, work.x_log_x, node.weight, totals, weight, work.left
                    )
                else:
                    gain = _gain(rules, work.x_log_x, node.weight, totals[0], weight, work.sides[2, lane])
                if gain > node.gain:
                    levels = columns.levels[columns.about[f].level :]
                    node.gain, node.column, node.smaller = gain, f, min(count, n - count)
                    node.threshold = work.thresholds[lane] if rules.random else levels[0] / 2.0 + levels[1] / 2.0
        elif not constant[f >> _WORD] >> (f & _IN_WORD) & _ONE:
            varies = _sweep(columns, f, rules, work, index, lightest)
            any_varies |= varies
            constant[f >> _WORD] |= u8(not varies) << (f & _IN_WORD)
    for i in range(n_drawn - 1, -1, -1):  # so that a node's draws do not depend on which nodes came before it
        order[i], order[work.swaps[i]] = order[work.swaps[i]], order[i]
