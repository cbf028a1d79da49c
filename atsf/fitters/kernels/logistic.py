"""Logistic regression by L-BFGS, taking the steps that scikit-learn's solver takes through SciPy.

So it stops about where that does, even where that is short of the optimum. The line search is that of Moré and
Thuente (1994). Coefficients have a row for each output, which ends in the intercept.
"""

from typing import NamedTuple

import numpy as np

from atsf.fitters.columns import LANES
from atsf.fitters.kernels.compiling import compiled, helper, inlined
from atsf.fitters.kernels.lanes import load, plus, spread, store, times

MEMORY = 10  # pairs of steps and changes of the gradient
BLOCK = 4 * LANES  # rows at a time, which stay in the processor's cache between the two passes over them
_DECREASE, _CURVATURE = 1e-3, 0.9  # of the Wolfe conditions
_MOST_TRIES, _LEAST_GAIN = 50, 64 * np.finfo(float).eps


class Data(NamedTuple):
    """Training rows: dense, as blocks by columns by rows, or else sparse. Rows that fill up a block weigh nothing."""

    blocks: np.ndarray
    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # these add up to 1


class Work(NamedTuple):
    """The solver's memory."""

    lines: np.ndarray  # a block's margins for each output, after two more lines
    sums: np.ndarray  # outputs by dense columns by lanes: parts of the gradient
    inverses: np.ndarray  # of each remembered step times its change of the gradient
    parts: np.ndarray


def workspace(n_outputs: int, n_dense_columns: int) -> Work:
    """For one fit."""
    return Work(np.empty((2 + n_outputs, BLOCK)), np.zeros((n_outputs, n_dense_columns, LANES)), *np.empty((2, MEMORY)))


@inlined
def _exp(x: float) -> float:
    """For x up to 0. Unlike the library's, it can be vectorised."""
    x = max(x, -700.0)
    power = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - power * 0.6931471805599453
    p = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r / 479001600)))
    p = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * p)))
    return (1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * p)))) * np.int64((np.int64(np.int32(power)) + 1023) << 52).view(
        np.float64
    )


@inlined
def _log(x: float) -> float:
    """For x from 1 up, likewise."""
    power = (np.float64(x * 1.4142135623730951).view(np.int64) >> 52) - 1023
    x = np.int64(np.float64(x).view(np.int64) - (power << 52)).view(np.float64)
    s = (x - 1) / (x + 1)
    z = s * s
    p = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z / 19))))
    return np.int32(power) * 0.6931471805599453 + 2 * s * (1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * p))))


@helper
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def _combine(out: np.ndarray, a: np.ndarray, scale: float, b: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = a[i] + scale * b[i]


@helper
def _add(out: np.ndarray, scale: float, b: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += scale * b[i]


@helper
def _pulls(
    margins: np.ndarray, labels: np.ndarray, weights: np.ndarray, highest: np.ndarray, total: np.ndarray
) -> float:
    """Turn a block's margins into the loss's derivatives by them, and return the loss."""
    two, loss = len(margins) == 1, 0.0  # of two classes, the first has a margin of zero
    for i in range(BLOCK):
        highest[i] = 0.0 if two else margins[0, i]
    for line in margins:
        for i in range(BLOCK):
            highest[i] = max(highest[i], line[i])
    for i in range(BLOCK):
        total[i] = _exp(-highest[i]) if two else 0.0
    for c, line in enumerate(margins):
        for i in range(BLOCK):
            loss -= weights[i] * line[i] * (labels[i] == c + two)
            line[i] = _exp(line[i] - highest[i])
            total[i] += line[i]
    for i in range(BLOCK):
        loss += weights[i] * (highest[i] + _log(total[i]))
        total[i] = 1 / total[i]
    for c, line in enumerate(margins):
        for i in range(BLOCK):
            line[i] = weights[i] * (line[i] * total[i] - (labels[i] == c + two))
    return loss


@inlined
def _forward(block: np.ndarray, own: np.ndarray, line: np.ndarray) -> None:
    """Add a dense block times one output's coefficients to its margins."""
    a, b, c, d = load(line, 0), load(line, LANES), load(line, 2 * LANES), load(line, 3 * LANES)
    for j in range(len(block)):
        w, at = spread(own[j]), j * BLOCK
        a, b = plus(a, times(w, load(block, at))), plus(b, times(w, load(block, at + LANES)))
        c, d = plus(c, times(w, load(block, at + 2 * LANES))), plus(d, times(w, load(block, at + 3 * LANES)))
    store(line, 0, a)
    store(line, LANES, b)
    store(line, 2 * LANES, c)
    store(line, 3 * LANES, d)


@inlined
def _backward(block: np.ndarray, line: np.ndarray, sums: np.ndarray) -> None:
    """Add each column of a dense block times one output's derivatives to the column's lanes."""
    a, b, c, d = load(line, 0), load(line, LANES), load(line, 2 * LANES), load(line, 3 * LANES)
    for j in range(len(block)):
        at = j * BLOCK
        front = plus(times(a, load(block, at)), times(b, load(block, at + LANES)))
        back = plus(times(c, load(block, at + 2 * LANES)), times(d, load(block, at + 3 * LANES)))
        store(sums, j * LANES, plus(load(sums, j * LANES), plus(front, back)))


@helper
def _loss(data: Data, penalty: float, intercept: bool, w: np.ndarray, gradient: np.ndarray, work: Work) -> float:
    """The penalised mean loss. Fills in its gradient."""
    margins, dense = work.lines[2:], len(data.blocks) > 0
    width = len(w) // len(margins)
    for j in range(len(w)):
        gradient[j] = penalty * w[j]
    for c in range(len(margins)):
        gradient[c * width + width - 1] = 0
    loss = _dot(gradient, w) / 2
    for start in range(0, len(data.labels), BLOCK):
        for c in range(len(margins)):
            own, line = w[c * width :], margins[c]
            for i in range(BLOCK):
                line[i] = own[width - 1]
            if dense:
                _forward(data.blocks[start // BLOCK], own, line)
            for i in range(0 if dense else BLOCK):
                for k in range(data.starts[start + i], data.starts[start + i + 1]):
                    line[i] += data.values[k] * own[data.columns[k]]
        loss += _pulls(margins, data.labels[start:], data.weights[start:], work.lines[0], work.lines[1])
        for c in range(len(margins)):
            pull, line, total = gradient[c * width :], margins[c], 0.0
            if dense:
                _backward(data.blocks[start // BLOCK], line, work.sums[c])
            for i in range(0 if dense else BLOCK):
                for k in range(data.starts[start + i], data.starts[start + i + 1]):
                    pull[data.columns[k]] += data.values[k] * line[i]
            for i in range(BLOCK):
                total += line[i]
            pull[width - 1] += total * intercept
    for c in range(len(margins)):
        for j in range(work.sums.shape[1]):
            lanes, total = work.sums[c, j], 0.0
            for i in range(LANES):
                total, lanes[i] = total + lanes[i], 0
            gradient[c * width + j] += total
    return loss


Point = tuple[float, float, float]  # on the line: a step, the loss there, and its slope


@helper
def _cubic(a: Point, b: Point) -> float:
    """The step at the minimum of the cubic through two points, or ``a``'s own if there is none."""
    theta = 3 * (a[1] - b[1]) / (b[0] - a[0]) + a[2] + b[2]
    root = np.sqrt(max(theta * theta - a[2] * b[2], 0.0)) * (1 if b[0] > a[0] else -1)
    return a[0] + (b[0] - a[0]) * (root - a[2] + theta) / (2 * root - a[2] + b[2]) if root else a[0]


@helper
def _next_step(best: Point, other: Point, new: Point, bracketed: bool, furthest: float) -> float:
    """The four cases of Moré and Thuente's section 4."""
    step, span, cubic = new[0], new[0] - best[0], _cubic(new, best)
    if new[1] > best[1]:
        quadratic = best[0] + best[2] / ((best[1] - new[1]) / span + best[2]) / 2 * span
        return cubic if abs(cubic - best[0]) < abs(quadratic - best[0]) else (cubic + quadratic) / 2
    secant = step - new[2] / (new[2] - best[2]) * span
    if new[2] * best[2] < 0:
        return cubic if abs(cubic - step) > abs(secant - step) else secant
    if abs(new[2]) >= abs(best[2]):
        return _cubic(new, other) if bracketed else furthest
    if (cubic - step) * span <= 0:
        cubic = other[0] if bracketed else furthest
    if not bracketed:
        return max(
            min(cubic if abs(cubic - step) > abs(secant - step) else secant, furthest),
            step + 1.1 * span * (best[0] > 0),
        )
    nearer, limit = cubic if abs(cubic - step) < abs(secant - step) else secant, step + 0.66 * (other[0] - step)
    return min(nearer, limit) if span > 0 else max(nearer, limit)


_X, _N = np.empty(0), np.empty(0, np.uint32)


@compiled(
    Data(np.empty((2, 2, 2)), _X, _N, np.empty(0, np.uint64), _N, _X), 0.0, True, 0.0, 0, np.eye(2), workspace(1, 1)
)
def minimise(
    data: Data, penalty: float, intercept: bool, tol: float, max_iter: int, vectors: np.ndarray, work: Work
) -> int:
    """Descend from ``vectors[0]``, in place. Return the iterations taken, or -1 if a line search failed.

    ``vectors`` has 5 + 2 MEMORY rows.
    """
    w, gradient, origin, last_gradient, direction = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    steps, changes, inverses, parts = vectors[5:], vectors[5 + MEMORY :], work.inverses, work.parts
    loss, scale = _loss(data, penalty, intercept, w, gradient, work), 1.0
    for taken in range(max_iter):
        largest = 0.0
        for j in range(len(w)):
            largest, origin[j], last_gradient[j], direction[j] = (
                max(largest, abs(gradient[j])),
                w[j],
                gradient[j],
                -gradient[j],
            )
        if largest <= tol:
            return taken
        oldest = max(taken - MEMORY, 0)
        for k in range(taken - 1, oldest - 1, -1):
            parts[k % MEMORY] = inverses[k % MEMORY] * _dot(steps[k % MEMORY], direction)
            _add(direction, -parts[k % MEMORY], changes[k % MEMORY])
        for j in range(len(w)):
            direction[j] *= scale
        for k in range(oldest, taken):
            _add(
                direction,
                parts[k % MEMORY] - inverses[k % MEMORY] * _dot(changes[k % MEMORY], direction),
                steps[k % MEMORY],
            )
        start = best = other = (0.0, loss, _dot(gradient, direction))
        step, bracketed = 1.0 if taken else 1 / np.sqrt(-start[2]), False
        for tries in range(_MOST_TRIES + 1):
            if tries == _MOST_TRIES or not start[2] < 0:
                return -1
            _combine(w, origin, step, direction)
            loss = _loss(data, penalty, intercept, w, gradient, work)
            new = step, loss, _dot(gradient, direction)
            if loss <= start[1] + _DECREASE * step * start[2] and abs(new[2]) <= -_CURVATURE * start[2]:
                break
            step = _next_step(best, other, new, bracketed, step + 4 * (step - best[0]))
            bracketed |= loss > best[1] or new[2] * best[2] < 0
            best, other = (best, new) if loss > best[1] else (new, best if new[2] * best[2] < 0 else other)
        if start[1] - loss <= _LEAST_GAIN * max(start[1], 1.0):
            return taken
        step_taken, change = steps[taken % MEMORY], changes[taken % MEMORY]
        _combine(step_taken, w, -1.0, origin)
        _combine(change, gradient, -1.0, last_gradient)
        inverses[taken % MEMORY] = 1 / _dot(step_taken, change)
        scale = 1 / (inverses[taken % MEMORY] * _dot(change, change))
    return max_iter
