"""The dual of an RBF support vector classifier, by sequential minimal optimisation.

The unknowns are ``beta = y * alpha``, each between ``low`` and ``high``, and ``f = y - K @ beta``. A pair violates
optimality if one that can rise has a larger ``f`` than one that can fall. Pairs are chosen by the second-order rule
of Fan, Chen and Lin (2005). The inner loops have no branches, so that LLVM vectorises them.

Importing this module compiles it, or loads the cached code.
"""

from __future__ import annotations

import numpy as np

from atsf.fitters.kernels import compiled

MOST_ROWS = 2**13  # a row's index travels in the low bits of a float32
_INDEX = np.int32(MOST_ROWS - 1)
_RANK = np.int32(-MOST_ROWS)
_OUT = np.float32(1e30)  # added to f, it takes a variable at its bound out of the choice
f32, i32 = np.float32, np.int32


@compiled("void(f4[::1], f4, f4[::1])")
def _kernel_row(distances: np.ndarray, gamma: float, out: np.ndarray) -> None:
    """``exp(-gamma * distances)`` as a power of two times a polynomial. The clamp keeps clear of denormals."""
    for k in range(len(out)):
        x = max(-gamma * distances[k], f32(-60))
        power = i32(x * f32(1.442695041) - f32(0.5))
        r = x - f32(power) * f32(0.6931471806)
        p = f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040))
        p = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * p))))
        out[k] = p * i32(i32(power + i32(127)) << i32(23)).view(f32)


@compiled("i8(f4[:, ::1], f4, f4[:, ::1], b1[::1], f4[::1], f8[::1], f8[::1], f8[::1], f8, i8)")
def _descend(
    D: np.ndarray,
    gamma: float,
    K: np.ndarray,
    known: np.ndarray,
    f: np.ndarray,
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tol: float,
    limit: int,
) -> int:
    """Take up to ``limit`` steps, filling rows of ``K`` as they are needed. Return the number taken."""
    n = len(f)
    cannot_rise, cannot_fall = np.empty(n, f32), np.empty(n, f32)
    origin, top, i = _OUT, -_OUT, i32(0)
    for k in range(n):
        cannot_rise[k] = 0 if beta[k] < high[k] else _OUT
        cannot_fall[k] = 0 if beta[k] > low[k] else _OUT
        origin = min(origin, f[k] + cannot_fall[k])
        if f[k] - cannot_rise[k] > top:
            top, i = f[k], i32(k)
    for taken in range(limit):
        if not known[i]:
            _kernel_row(D[i], gamma, K[i])
            known[i] = True
        Ki, top = K[i], f32(f[i] - cannot_rise[i])
        # Floats from 0 up sort as their bits do, so one integer maximum finds both the value and its index.
        best, widest = i32(0), i32(0)
        for k in range(n):
            gap = max(top - f[k] - cannot_fall[k], f32(0))
            gain = f32(gap * gap / max(f32(1) - Ki[k], f32(1e-12)))
            best = max(best, i32((gain.view(i32) & _RANK) | i32(k)))
            widest = max(widest, f32(gap).view(i32))
        width = i32(widest).view(f32)
        if width < tol:
            return taken
        j, origin = best & _INDEX, f32(top - width)
        if not known[j]:
            _kernel_row(D[j], gamma, K[j])
            known[j] = True
        Kj = K[j]
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        step = min((top - f[j]) / max(2.0 - 2.0 * Ki[j], 1e-12), min(room_i, room_j))
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        for moved in (i, j):
            cannot_rise[moved] = 0 if beta[moved] < high[moved] else _OUT
            cannot_fall[moved] = 0 if beta[moved] > low[moved] else _OUT
        best, change = i32(0), f32(step)
        for k in range(n):
            f[k] -= change * (Ki[k] - Kj[k])
            height = f32(max(f[k] - cannot_rise[k] - origin, f32(0)))
            best = max(best, i32((height.view(i32) & _RANK) | i32(k)))
        i = best & _INDEX
    return limit


@compiled("f8(f4[:, ::1], f4, f4[:, ::1], f8[::1], f8[::1], f8[::1], f8, f8[::1])")
def solve(
    D: np.ndarray,
    gamma: float,
    K: np.ndarray,
    y: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tol: float,
    beta: np.ndarray,
) -> float:
    """Solve for ``beta`` (given as zeros) from squared distances, with ``K`` as scratch space.

    Return the intercept, or 1e30 if the solver did not converge. Rounds of steps run in float32; between them ``f``
    is restored in float64, and a long solve narrows to the variables that can still move.
    """
    n = len(y)
    known, active = np.zeros(n, np.bool_), np.empty(n, np.int64)
    f, before, rough = np.empty(n), np.zeros(n), np.empty(n, f32)
    for k in range(n):
        f[k] = y[k]
    m = n
    for _ in range(2000):
        if 2 * m > n:
            for k in range(n):
                rough[k] = f[k]
            _descend(D, gamma, K, known, rough, beta, low, high, tol, 2 * n)
        else:
            near, part = np.empty((m, m), f32), np.empty((3, m))
            for a in range(m):
                k = active[a]
                rough[a], part[0, a], part[1, a], part[2, a] = f[k], beta[k], low[k], high[k]
                for b in range(m):
                    near[a, b] = D[k, active[b]]
            _descend(near, gamma, near, np.zeros(m, np.bool_), rough[:m], part[0], part[1], part[2], tol, 30 * m + n)
            for a in range(m):
                beta[active[a]] = part[0, a]
        for i in range(n):
            change, before[i] = beta[i] - before[i], beta[i]
            if change != 0:
                if not known[i]:
                    _kernel_row(D[i], gamma, K[i])
                    known[i] = True
                for k in range(n):
                    f[k] -= change * K[i, k]
        top, bottom, total, free = -1e30, 1e30, 0.0, 0
        for k in range(n):
            top = max(top, f[k]) if beta[k] < high[k] else top
            bottom = min(bottom, f[k]) if beta[k] > low[k] else bottom
            if low[k] < beta[k] < high[k]:
                total, free = total + f[k], free + 1
        if top - bottom < 1.1 * tol:
            return total / free if free else (top + bottom) / 2
        m = 0
        for k in range(n):
            if (beta[k] < high[k] and f[k] >= bottom) or (beta[k] > low[k] and f[k] <= top):
                active[m] = k
                m += 1
    return 1e30


@compiled("void(f4[:, ::1], i8[::1], f4, f8[::1], f8[::1])")
def add_kernel_sum(D: np.ndarray, rows: np.ndarray, gamma: float, beta: np.ndarray, out: np.ndarray) -> None:
    """Add ``beta @ exp(-gamma * D[rows])`` to ``out``."""
    kernel = np.empty(len(out), f32)
    for i in range(len(beta)):
        if beta[i] != 0:
            _kernel_row(D[rows[i]], gamma, kernel)
            for k in range(len(out)):
                out[k] += beta[i] * kernel[k]
