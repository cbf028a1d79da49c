"""The dual of an RBF support vector machine, by sequential minimal optimisation.

The unknowns ``beta`` each lie between ``low`` and ``high``, and ``f = y - K @ beta``. A regressor also pays ``epsilon``
times their sizes. A pair violates optimality if one gains more by rising than the other loses by falling. Pairs are
chosen by the second-order rule of Fan, Chen and Lin (2005). Loops over the variables take sixteen at a time, and run
over the end into spare memory.

A *table* gives squared distances. It has a column for each row of the data, and holds either the distances themselves
from each training row, or each feature's values, from which they are worked out when they are needed.
"""

from typing import NamedTuple

import numpy as np

from atsf.fitters.columns import LANES
from atsf.fitters.distances import SPARE
from atsf.fitters.kernels.compiling import compiled, helper, inlined
from atsf.fitters.kernels.lanes import higher, largest, load, minus, over, plus, spread, store, tagged, times

MOST_ROWS = 2**17  # a row's index travels in the low bits of a float32, and must leave some for its value
FAILED = 1e30  # in place of an intercept
_OUT = np.float32(1e30)  # as a cost, it takes a variable at its bound out of the choice
_MOST_ROUNDS = 2000
_FIRST = np.int64(0)  # for a plain 0, Numba would compile a helper a second time
f32, i32 = np.float32, np.int32


class Table(NamedTuple):
    """A matrix, flat so that a smaller one can use the same memory."""

    cells: np.ndarray
    width: int
    n_features: int  # 0 if it holds distances


class Work(NamedTuple):
    """The solver's memory."""

    kernel: np.ndarray  # the rows of K that were needed last, as many as there is room for
    cells: np.ndarray  # for the table of one problem's rows, and of those among them that can still move
    rough: np.ndarray  # 5 by n, in float32
    fine: np.ndarray  # 7 by n
    places: np.ndarray  # 3 by n


def workspace(n: int, n_kernel: int, n_cells: int) -> Work:
    """For problems of up to ``n`` rows, test rows included."""
    return Work(
        np.empty(n_kernel, f32),
        np.zeros(n_cells + SPARE, f32),
        np.empty((5, n + SPARE), f32),
        np.empty((7, n)),
        np.empty((3, n), int),
    )


@helper
def _kernel_row(table: Table, i: int, start: int, gamma: float, scratch: np.ndarray, out: np.ndarray) -> None:
    """``exp(-gamma * distances)`` from row ``i`` to the rows from ``start`` on. The clamp keeps clear of denormals."""
    for at in range(0, len(out) if table.n_features else 0, 2 * LANES):
        first = second = spread(f32(0))
        for line in range(0, table.n_features * table.width, table.width):
            own = spread(table.cells[line + i])
            a, b = (
                minus(load(table.cells, line + start + at), own),
                minus(load(table.cells, line + start + at + LANES), own),
            )
            first, second = plus(first, times(a, a)), plus(second, times(b, b))
        store(scratch, at, first)
        store(scratch, at + LANES, second)
    distances = scratch if table.n_features else table.cells[i * table.width + start :]
    for k in range(len(out)):  # a power of two, times a polynomial
        x = max(-gamma * distances[k], f32(-60))
        power = i32(x * f32(1.442695041) - f32(0.5))
        r = x - f32(power) * f32(0.6931471806)
        p = f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040))
        p = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * p))))
        out[k] = p * i32(i32(power + i32(127)) << i32(23)).view(f32)


@helper
def _cached_row(
    table: Table, i: int, n: int, gamma: float, kernel: np.ndarray, slots: np.ndarray, scratch: np.ndarray
) -> int:
    """Where row ``i`` of K starts. A new row takes the place of the oldest.

    ``slots[k]`` counts the rows that had been worked out when row ``k`` last was, and ``slots[n]`` how many have been.
    The next oldest count as gone too, so that the two rows of a step never clash.
    """
    width = (n + LANES - 1) // LANES * LANES
    room = n + 3 if (n + 3) * width <= len(kernel) else len(kernel) // width
    fresh = slots[i] < 0 or slots[i] + room - 2 < slots[n]
    if fresh:
        slots[i] = slots[n]
        slots[n] += 1
    start = (slots[i] if slots[i] < room else slots[i] % room) * width
    if fresh:
        _kernel_row(table, i, _FIRST, gamma, scratch, kernel[start : start + width])
    return start


@helper
def _restrict(table: Table, rows: np.ndarray, cells: np.ndarray) -> None:
    for a in range(table.n_features or len(rows)):
        source, line = table.cells[(a if table.n_features else rows[a]) * table.width :], cells[a * len(rows) :]
        for b in range(len(rows)):
            line[b] = source[np.uint64(rows[b])]


@helper
def _costs(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    """What a variable pays for each unit that it rises, and for each that it falls."""
    rise = _OUT if beta >= high else epsilon if beta >= 0 else -epsilon
    return rise, _OUT if beta <= low else epsilon if beta <= 0 else -epsilon


@inlined
def _partner(top: float, Ki: np.ndarray, f: np.ndarray, fall: np.ndarray, mask: int) -> tuple[int, float]:
    """The variable that would gain most by falling as another rises, and the widest violation."""
    zero = best = widest = spread(f32(0))
    for k in range(0, len(f), LANES):
        gap = higher(minus(minus(spread(top), load(f, k)), load(fall, k)), zero)
        gain = over(times(gap, gap), higher(minus(spread(f32(1)), load(Ki, k)), spread(f32(1e-12))))
        best, widest = higher(best, tagged(gain, k, mask)), higher(widest, gap)
    return f32(largest(best)).view(i32) & mask, largest(widest)


@inlined
def _update(
    step: float, Ki: np.ndarray, Kj: np.ndarray, f: np.ndarray, rise: np.ndarray, origin: float, mask: int
) -> int:
    """Bring ``f`` up to date after a step, and return the variable that would gain most by rising."""
    zero = best = spread(f32(0))
    for k in range(0, len(f), LANES):
        new = minus(load(f, k), times(spread(step), minus(load(Ki, k), load(Kj, k))))
        store(f, k, new)
        best = higher(best, tagged(higher(minus(minus(new, load(rise, k)), spread(origin)), zero), k, mask))
    return f32(largest(best)).view(i32) & mask


@helper
def _descend(table: Table, n: int, gamma: float, epsilon: float, tol: float, limit: int, work: Work) -> None:
    """Take up to ``limit`` steps on ``n`` variables, in float32."""
    f, rise, fall, kernel, scratch = work.rough[0][:n], work.rough[1], work.rough[2], work.kernel, work.rough[4]
    beta, low, high, slots = work.fine[0], work.fine[1], work.fine[2], work.places[0]
    origin, top, i, mask = _OUT, -_OUT, _FIRST, LANES - 1
    for k in range(n):
        rise[k], fall[k] = _costs(beta[k], low[k], high[k], epsilon)
        origin = min(origin, f[k] + fall[k])
        if f[k] - rise[k] > top:
            top, i = f[k] - rise[k], k
    for k in range(n, n + LANES):
        work.rough[0, k], rise[k], fall[k] = 0, _OUT, _OUT
    while mask < n:
        mask = 2 * mask + 1
    for _ in range(limit):
        if i >= n:  # nothing stands above the origin
            return
        Ki, top = kernel[_cached_row(table, i, n, gamma, kernel, slots, scratch) :], f32(f[i] - rise[i])
        j, width = _partner(top, Ki, f, fall, mask)
        if width < tol:
            return
        Kj = kernel[_cached_row(table, j, n, gamma, kernel, slots, scratch) :]
        ceiling, floor = high[i] if beta[i] >= 0 else 0.0, low[j] if beta[j] <= 0 else 0.0  # the cost changes at zero
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        step = min((top - f[j] - fall[j]) / max(2.0 - 2.0 * Ki[j], 1e-12), min(room_i, room_j))
        beta[i] = ceiling if step == room_i else beta[i] + step
        beta[j] = floor if step == room_j else beta[j] - step
        rise[i], fall[i] = _costs(beta[i], low[i], high[i], epsilon)
        rise[j], fall[j] = _costs(beta[j], low[j], high[j], epsilon)
        i = _update(f32(step), Ki, Kj, f, rise, f32(top - width), mask)


@helper
def _solve(table: Table, n: int, gamma: float, epsilon: float, tol: float, work: Work, spare: np.ndarray) -> float:
    """Solve for ``beta``, and return the intercept.

    Between rounds of steps ``f`` is restored in float64, and a long solve narrows to the variables that can still move.
    """
    beta, low, high, f = work.fine[3], work.fine[4], work.fine[5], work.fine[6]
    slots, active, m, middle, stale = work.places[0], work.places[1], n, 0.0, True
    for _ in range(_MOST_ROUNDS):
        narrow = 2 * m <= n
        m = m if narrow else n
        for a in range(m):
            k = active[a] if narrow else a
            active[a] = k
            work.rough[0, a], work.fine[0, a], work.fine[1, a], work.fine[2, a] = (
                f[k] - middle,
                beta[k],
                low[k],
                high[k],
            )
            slots[a] = -1 if narrow or stale else slots[a]
        slots[m], stale = 0 if narrow or stale else slots[m], narrow
        if narrow:
            _restrict(table, active[:m], spare)
        part = Table(spare, m, table.n_features) if narrow else table
        _descend(part, m, gamma, epsilon, tol, 30 * m + n if narrow else 2 * n, work)
        for a in range(m):
            change = work.fine[0, a] - beta[active[a]]
            if change != 0:
                beta[active[a]], row = work.fine[0, a], work.rough[3][:n]
                if narrow:
                    _kernel_row(table, active[a], _FIRST, gamma, work.rough[4], row)
                else:
                    row = work.kernel[_cached_row(table, a, n, gamma, work.kernel, slots, work.rough[4]) :]
                for k in range(n):
                    f[k] -= change * row[k]
        top, bottom, total, free = -FAILED, FAILED, 0.0, 0
        for k in range(n):
            rise, fall = _costs(beta[k], low[k], high[k], epsilon)
            top, bottom = max(top, f[k] - rise), min(bottom, f[k] + fall)
            if low[k] < beta[k] < high[k] and beta[k] != 0:
                total, free = total + f[k] - rise, free + 1
        middle = total / free if free else (top + bottom) / 2
        if top - bottom < 1.1 * tol:
            return middle
        m = 0
        for k in range(n):
            rise, fall = _costs(beta[k], low[k], high[k], epsilon)
            active[m] = k
            m += f[k] - rise >= bottom or f[k] + fall <= top
    return FAILED


_TABLE, _N, _X = Table(np.empty(0, f32), 0, 0), np.empty(0, int), np.empty(0)


@compiled(_TABLE, _N, _X, _X, f32(0), 0.0, 0.0, workspace(2, 2, 2), np.empty((2, 2)), np.empty((2, 2)))
def margins(
    table: Table,
    labels: np.ndarray,
    y: np.ndarray,
    bounds: np.ndarray,
    gamma: float,
    epsilon: float,
    tol: float,
    work: Work,
    betas: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Solve for each pair of classes, as libsvm does, and give the test rows' margins. Return whether all converged.

    ``betas``, given as zeros, gets each row's coefficient against each other class. For a regressor, which has ``y``,
    it is as if all rows were in the first of two classes.
    """
    n, n_classes, rows, pair = len(labels), betas.shape[1], work.places[2], 0
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            m = 0
            for k in range(n):
                if labels[k] == first or labels[k] == second:
                    sign = 1.0 if labels[k] == first else -1.0
                    rows[m], work.fine[3, m], work.fine[6, m] = k, 0, y[k] if len(y) else sign
                    work.fine[4, m], work.fine[5, m] = -bounds[k] * (len(y) > 0 or sign < 0), bounds[k] * (sign > 0)
                    m += 1
            if m < n:
                _restrict(table, rows[:m], work.cells)
            part = Table(work.cells, m, table.n_features) if m < n else table
            spare = work.cells[(m < n) * m * (table.n_features or m) :]
            intercept = _solve(part, m, gamma, epsilon, tol, work, spare)
            if intercept == FAILED:
                return False
            for a in range(m):
                betas[rows[a], first + second - labels[rows[a]]] = work.fine[3, a]
            for k in range(out.shape[1]):
                out[pair, k] = intercept
            pair += 1
    kernel = work.rough[3][: out.shape[1]]
    for i in range(n):
        known = False
        for other in range(n_classes):
            beta = betas[i, other]
            if beta != 0:
                if not known:
                    _kernel_row(table, i, n, gamma, work.rough[4], kernel)
                known, lesser, greater = True, min(labels[i], other), max(labels[i], other)
                line = out[lesser * (2 * n_classes - lesser - 1) // 2 + greater - lesser - 1]
                for k in range(len(kernel)):
                    line[k] += beta * kernel[k]
    return True
