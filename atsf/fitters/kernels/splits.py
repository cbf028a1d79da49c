"""The best split of one node of a tree.

A gain is the fall in impurity times weight. With one output the impurity is the variance, which for two classes is half
of Gini's. With an output for each class it is Gini's. Entropy is in nats.
"""

from typing import Any

import numpy as np
from numba import boolean
from numba.extending import intrinsic

from atsf.fitters.columns import LANES, Columns
from atsf.fitters.kernels.compiling import inlined, merged
from atsf.fitters.kernels.lanes import higher, load, lower, minus, plus, plus_if_at_most, spread, store, times
from atsf.fitters.kernels.tree_memory import N_SHARES, Bins, Draws, Rows, Rules, Work

u8 = np.uint64
_ONE, _WORD, _IN_WORD = u8(1), u8(6), u8(63)
NO_SPLIT = -1.0  # in place of a gain
_LEAST_CURVATURE = 1e-3  # on each side of a split, in histogram boosting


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
    if rules.newton:
        rest, l2 = total - pull, rules.l2
        return pull * pull / (weight + l2) + rest * rest / (whole - weight + l2) - total * total / (whole + l2)
    excess = pull * whole - total * weight
    return excess * excess / (weight * (whole - weight) * whole)


@inlined
def _class_gain(
    rules: Rules, x_log_x: np.ndarray, whole: float, totals: np.ndarray, weight: float, left: np.ndarray
) -> float:
    """Likewise with an output for each class."""
    gain = 0.0
    for c in range(len(left)):
        excess = left[c] * whole - totals[c] * weight
        gain += _parted(left[c], totals[c], x_log_x, rules.whole_weights) if rules.entropy else excess * excess
    if rules.entropy:
        return max(_parted(weight, whole, x_log_x, rules.whole_weights) - gain, 0.0)
    return gain / (weight * (whole - weight) * whole)


@inlined
def _measure_block(values: np.ndarray, at: int, random: bool, rows: Rows, draws: Draws, node: Any) -> None:
    """Give each column of a block its threshold, and add up the rows at or below it. Its first lane is ``at``."""
    sides, (n_lines, width) = draws.sides, draws.sides.shape
    if random:
        low = high = load(values, rows.bagged[node.start] * LANES)
        for i in range(node.start, node.end):
            own = load(values, rows.bagged[i] * LANES)
            low, high = lower(low, own), higher(high, own)
        shares = load(draws.shares, (mixed(mixed(node.seed ^ u8(at))) >> u8(32)) % u8(N_SHARES))
        store(draws.thresholds, at, plus(low, times(shares, minus(high, low))))
    limits, count = load(draws.thresholds, at), spread(0.0)
    weight = pull = count
    for i in range(node.start, node.end):
        row = rows.bagged[i]
        own = load(values, row * LANES)
        count = plus_if_at_most(count, spread(1.0), own, limits)
        weight = plus_if_at_most(weight, spread(rows.weights[row]), own, limits)
        pull = plus_if_at_most(pull, spread(rows.pulls[row]), own, limits)
    store(sides, at, count)
    store(sides, at + width, weight)
    store(sides, at + 2 * width, pull)
    if n_lines > 3:
        for line in range(2, n_lines):
            store(sides, at + line * width, spread(0.0))
        for i in range(node.start, node.end):
            row = rows.bagged[i]
            place, own = at + (2 + rows.labels[row]) * width, load(values, row * LANES)
            store(sides, place, plus_if_at_most(load(sides, place), spread(rows.weights[row]), own, limits))


@inlined
def _pick(about: Any, ranks: np.ndarray, uncommon: np.ndarray, rows: Rows, node: Any, index: int) -> int:
    """List the node's rows that do not have a column's commonest value, from whichever is the shorter list."""
    k, picked, bagged, home = u8(0), rows.picked, rows.bagged, rows.home
    if about.n_uncommon < node.end - node.start:
        for i in range(about.uncommon, about.uncommon + about.n_uncommon):
            picked[k] = uncommon[i]
            k += u8(home[uncommon[i]] == index)
    else:
        common = np.uint32(about.commonest)
        for i in range(node.start, node.end):
            picked[k] = bagged[i]
            k += u8(ranks[bagged[i]] != common)
    return np.int64(k)


@inlined
def _mark(words: np.ndarray, tops: np.ndarray, rank: np.uint64) -> None:
    words[rank >> _WORD] |= _ONE << (rank & _IN_WORD)
    tops[rank >> u8(12)] |= _ONE << ((rank >> _WORD) & _IN_WORD)


@inlined
def _fill_bins(ranks: np.ndarray, common: int, k: int, rows: Rows, bins: Bins, node: Any, totals: np.ndarray) -> None:
    """Add up the picked rows by their level. The commonest level gets what they leave of the node's sums."""
    weight, pull, n_common = node.weight, totals[0], np.int64(node.end - node.start) - k
    for i in range(k):
        row = rows.picked[i]
        rank, own_weight, own_pull = u8(ranks[row]), rows.weights[row], rows.pulls[row]
        level = bins.sums[rank]
        level.count += 1
        level.weight += own_weight
        level.pull += own_pull
        weight, pull = weight - own_weight, pull - own_pull
        _mark(bins.words, bins.tops, rank)
    if n_common:
        level = bins.sums[common]
        level.count, level.weight, level.pull = n_common, weight, pull
        _mark(bins.words, bins.tops, common)
    if len(totals) > 1:
        rest = bins.left
        for c in range(len(totals)):
            rest[c] = totals[c]
        for i in range(k):
            row = rows.picked[i]
            bins.by_class[ranks[row], rows.labels[row]] += rows.weights[row]
            rest[rows.labels[row]] -= rows.weights[row]
        for c in range(len(totals)):
            bins.by_class[common, c], rest[c] = rest[c] if n_common else 0.0, 0.0


@inlined
def _sweep(
    levels: np.ndarray, rules: Rules, bins: Bins, node: Any, totals: np.ndarray, lightest: float, drawn: float
) -> bool:
    """Try each threshold between the levels in the bins, or only the drawn one. Empty them, and return if there is any.

    Nothing is sorted: a walk over the set bits meets the levels in order.
    """
    sums, by_class, words, tops, left, x_log_x = bins
    n, whole, total, many = np.int64(node.end - node.start), node.weight, totals[0], len(totals) > 1
    best, fewest, count, weight, pull, below, last = node.gain, rules.min_leaf, 0, 0.0, 0.0, u8(0), 0
    for t in range(u8((len(levels) + 4095) >> 12)):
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
                        gain = _class_gain(rules, x_log_x, whole, totals, weight, left)
                    else:
                        gain = _gain(rules, x_log_x, whole, total, weight, pull)
                    if gain > best:
                        best, node.smaller = gain, min(count, n - count)
                        middle = levels[below] if rules.newton else levels[below] / 2.0 + levels[rank] / 2.0
                        node.threshold = drawn if rules.random else middle
                level, below, last = sums[rank], rank, count
                count, weight, pull = count + level.count, weight + level.weight, pull + level.pull
                level.count, level.weight, level.pull = 0, 0, 0
                if many:
                    for c in range(len(totals)):
                        left[c] += by_class[rank, c]
                        by_class[rank, c] = 0
    node.gain = best
    return last > 0


@inlined
def _drawn_threshold(levels: np.ndarray, ranks: np.ndarray, picked: np.ndarray, present: int, share: float) -> float:
    """A point between the lowest of the picked rows' levels and the highest, counting the level ``present`` too."""
    low = high = levels[present]
    for i in range(len(picked)):
        low, high = min(low, levels[ranks[picked[i]]]), max(high, levels[ranks[picked[i]]])
    return np.float64(low) + (high - low) * share


@merged
def _try_levels(columns: Columns, f: int, rules: Rules, work: Work, index: int, lightest: float) -> bool:
    """Try a column through the bins, and return whether it varies within the node."""
    node, about, totals, ranks, rows = (
        work.nodes[index],
        columns.about[f],
        work.totals[index],
        columns.ranks[f],
        work.rows,
    )
    k = _pick(about, ranks, columns.uncommon, rows, node, index)
    if k < rules.min_leaf:  # one side of any split has only picked rows
        return k > 0
    levels, drawn = columns.levels[about.level : about.level + about.n_levels], 0.0
    if rules.random:
        present = about.commonest if u8(k) < node.end - node.start else u8(ranks[rows.picked[0]])
        share = work.draws.shares[(mixed(mixed(node.seed ^ ~f)) >> u8(32)) % u8(N_SHARES)]
        drawn = _drawn_threshold(levels, ranks, rows.picked[:k], present, share)
    _fill_bins(ranks, about.commonest, k, rows, work.bins, node, totals)
    return _sweep(levels, rules, work.bins, node, totals, lightest, drawn)


@merged
def _try_lane(columns: Columns, f: int, rules: Rules, work: Work, index: int, lightest: float) -> bool:
    """Likewise for a column that lies in a block, and so has one threshold."""
    node, totals, lane, draws, bins = (
        work.nodes[index],
        work.totals[index],
        columns.about[f].lane,
        work.draws,
        work.bins,
    )
    if not draws.measured[lane // LANES]:
        draws.measured[lane // LANES] = 1
        _measure_block(columns.blocks[lane // LANES], lane // LANES * LANES, rules.random, work.rows, draws, node)
    count, weight = np.int64(draws.sides[0, lane]), draws.sides[1, lane]
    smaller = min(count, np.int64(node.end - node.start) - count)
    if (smaller >= rules.min_leaf) & (weight >= lightest) & (weight <= node.weight - lightest):
        if len(totals) > 1:
            for c in range(len(totals)):
                bins.left[c] = draws.sides[2 + c, lane]
            gain = _class_gain(rules, bins.x_log_x, node.weight, totals, weight, bins.left)
        else:
            gain = _gain(rules, bins.x_log_x, node.weight, totals[0], weight, draws.sides[2, lane])
        if gain > node.gain:
            first, node.gain, node.smaller = columns.about[f].level, gain, smaller
            middle = columns.levels[first] / 2.0 + columns.levels[first + u8(not rules.newton)] / 2.0
            node.threshold = draws.thresholds[lane] if rules.random else middle
    return smaller > 0


@inlined
def find_split(columns: Columns, rules: Rules, work: Work, index: int) -> None:
    """Enter a node's best split among the columns that it draws. An exact tree draws on until one varies."""
    node, constant, order, swaps = work.nodes[index], work.constant[index], work.draws.order, work.draws.swaps
    state, n_drawn, any_varies, lightest = node.seed, 0, rules.newton, rules.min_weight_share * work.nodes[0].weight
    lightest = _LEAST_CURVATURE if rules.newton else lightest
    for block in range(len(columns.blocks)):
        work.draws.measured[block] = 0
    while n_drawn < len(order) and (n_drawn < rules.max_features or not any_varies):
        state, best = mixed(state), node.gain
        place = u8(n_drawn) + (((state >> u8(32)) * u8(len(order) - n_drawn)) >> u8(32))
        place = u8(n_drawn) if rules.newton and rules.max_features == len(order) else place  # the first wins a tie
        f = order[place]
        order[place], swaps[n_drawn], order[n_drawn] = order[n_drawn], place, f
        n_drawn += 1
        if columns.about[f].lane >= 0:
            any_varies |= _try_lane(columns, f, rules, work, index, lightest)
        elif not constant[f >> _WORD] >> (f & _IN_WORD) & _ONE:
            varies = _try_levels(columns, f, rules, work, index, lightest)
            any_varies |= varies
            constant[f >> _WORD] |= u8(not varies) << (f & _IN_WORD)
        node.column = f if node.gain > best else node.column
    for i in range(n_drawn - 1, -1, -1):  # so that a node's draws do not depend on which nodes came before it
        order[i], order[swaps[i]] = order[swaps[i]], order[i]
