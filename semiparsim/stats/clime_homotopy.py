"""Follow one column of CLIME down from the bound 1, by the parametric dual simplex method.

The problem is ``min |w|_1`` subject to ``|e - A w| <= bound``. Its dual has multipliers v with
``|A'v| <= 1``. A basis is a set of non-zero entries of w (the support) and as many tight constraints;
`inverse` is that of the square block of A that they pick, indexed [support, tight].
"""

from contextlib import suppress
from typing import Any

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray

# Smaller pivots are rounding error: with an updated inverse, and with every basis solved afresh.
_TINY, _TINY_AFRESH = 1e-9, 1e-13


def follow_columns(
    matrix: FloatArray, lam: float, chosen: IntArray, *, afresh: bool = False
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Solutions and multipliers, one row for each `chosen` column's problem, and the bounds reached.

    The entries of `matrix` are of order 1. A bound is NaN where the path did not end. Solving every basis
    `afresh` is slower than updating its inverse, but keeps to the path among nearly collinear columns.
    """
    p, count = len(matrix), len(chosen)
    rows, columns = (np.require(array, float, ["C", "W"]) for array in (matrix, matrix.T))
    solutions, multipliers, bounds = np.zeros((count, p)), np.zeros((count, p)), np.full(count, np.nan)
    basis = np.empty((2, p + 1), dtype=np.int64)
    work: list[np.ndarray] = [np.empty((p + 1, p + 1)), *basis, *np.empty((9, p + 1))]
    for k, j in enumerate(chosen):
        with suppress(np.linalg.LinAlgError):
            bounds[k] = _follow(rows, columns, j, lam, afresh or None, solutions[k], multipliers[k], *work)
    return solutions, multipliers, bounds


@jit
def _follow(
    rows: FloatArray,
    columns: FloatArray,
    own: int,
    lam: float,
    afresh: bool | None,  # None spares numba from compiling the linear solver
    solution: FloatArray,
    multiplier: FloatArray,
    inverse: FloatArray,
    support: IntArray,
    tight: IntArray,
    sign: FloatArray,
    side: FloatArray,
    residual: FloatArray,
    gradient: FloatArray,
    rate: FloatArray,
    move: FloatArray,
    scratch: FloatArray,
    is_tight: FloatArray,
    in_support: FloatArray,
) -> float:
    size: Any = np.int64(0)  # a literal 0 would make numba compile `_combine` twice
    p, bound, tiny = len(rows), 1.0, _TINY if afresh is None else _TINY_AFRESH
    for i in range(p):
        residual[i] = gradient[i] = is_tight[i] = in_support[i] = 0.0
    residual[own] = 1.0
    for _ in range(50 * p + 50):
        # Lower the bound until a constraint turns tight or an entry of the solution reaches zero.
        for a in range(size):
            total = 0.0
            for b in range(size):
                total += inverse[a, b] * side[b]
            move[a] = total
        if afresh is not None:
            _solve_block(rows, tight, support, side, size, move)
        _combine(columns, support, move, size, rate)
        step, arriving, leaving = bound - lam, -1, -1
        for i in range(p):
            ahead = residual[i] - step * rate[i]
            if abs(ahead) > bound - step and is_tight[i] == 0:
                towards = 1.0 if ahead > 0 else -1.0
                closing = 1 - towards * rate[i]
                if closing > tiny:
                    gap = bound - towards * residual[i]
                    step, arriving, side[size] = (gap / closing if gap > 0 else 0.0), i, towards
        for a in range(size):
            if move[a] * sign[a] < -tiny and -solution[support[a]] / move[a] < step:
                step, arriving, leaving = -solution[support[a]] / move[a], -1, a
        for a in range(size):
            solution[support[a]] += step * move[a]
        if arriving < 0 and leaving < 0:
            return lam
        for i in range(p):
            residual[i] -= step * rate[i]
        bound -= step

        if arriving >= 0:  # its slack joins the basis, only to leave in the pivot below
            for b in range(size):
                inverse[size, b] = inverse[b, size] = 0.0
            for a in range(size):
                entry = rows[arriving, support[a]]
                for b in range(size):
                    inverse[size, b] -= entry * inverse[a, b]
            inverse[size, size], tight[size], is_tight[arriving] = 1.0, arriving, 1.0
            leaving, away = size, side[size]
            size += 1
        else:
            solution[support[leaving]] = in_support[support[leaving]] = 0.0
            away = -sign[leaving]

        # Move the multipliers until an entry may join the support or a constraint may go slack.
        for b in range(size):
            move[b] = away * inverse[leaving, b]
        if afresh is not None:
            for a in range(size - (arriving >= 0)):
                scratch[a] = -away * rows[arriving, support[a]] if arriving >= 0 else away * (a == leaving)
            _solve_block(columns, support, tight, scratch, size - (arriving >= 0), move)
        length = 0.0
        for b in range(size):
            length += abs(move[b])
        _combine(rows, tight, move, size, rate)
        step, entering, released = 1e300, -1, -1
        for i in range(p):
            if abs(gradient[i] + step * rate[i]) > 1 and in_support[i] == 0 and abs(rate[i]) > tiny * length:
                step, entering = ((1.0 if rate[i] > 0 else -1.0) - gradient[i]) / rate[i], i
        for b in range(size):
            if move[b] * side[b] < -tiny * length and -multiplier[tight[b]] / move[b] < step:
                step, released = -multiplier[tight[b]] / move[b], b
        if entering < 0 and released < 0:  # the dual is unbounded, so no smaller bound is feasible
            return bound
        for b in range(size):
            multiplier[tight[b]] += step * move[b]
        for i in range(p):
            gradient[i] += step * rate[i]

        if released >= 0:
            for a in range(size):
                scratch[a] = inverse[a, released]
        else:
            for b in range(size):
                move[b] = columns[entering, tight[b]]
            for a in range(size):
                total = 0.0
                for b in range(size):
                    total += inverse[a, b] * move[b]
                scratch[a] = total
        for b in range(size):
            move[b] = inverse[leaving, b] / scratch[leaving]
        for a in range(size):
            factor = scratch[a] - (a == leaving)
            for b in range(size):
                inverse[a, b] -= factor * move[b]

        if released >= 0:  # the basis shrinks; its last row and column fill the holes
            size -= 1
            multiplier[tight[released]] = is_tight[tight[released]] = 0.0
            for b in range(size + 1):
                inverse[leaving, b] = inverse[size, b]
            for a in range(size):
                inverse[a, released] = inverse[a, size]
            support[leaving], sign[leaving] = support[size], sign[size]
            tight[released], side[released] = tight[size], side[size]
        else:
            support[leaving], in_support[entering] = entering, 1.0
            sign[leaving] = 1.0 if rate[entering] > 0 else -1.0
    return np.nan


@jit
def _solve_block(
    matrix: FloatArray, rows: IntArray, columns: IntArray, target: FloatArray, size: int, out: FloatArray
) -> None:
    """Solve ``matrix[rows][:, columns] @ out = target`` over the first `size` entries."""
    block = np.empty((size, size))
    for a in range(size):
        for b in range(size):
            block[a, b] = matrix[rows[a], columns[b]]
    for a, value in enumerate(np.linalg.solve(block, target[:size])):
        out[a] = value


@jit
def _combine(matrix: FloatArray, chosen: IntArray, factors: FloatArray, size: int, out: FloatArray) -> None:
    """``out = factors @ matrix[chosen]`` over the first `size` entries, four rows to a pass."""
    p, whole = len(matrix), size - size % 4
    for i in range(p):
        out[i] = 0.0
    for k in range(0, whole, 4):
        a, b, c, d = chosen[k], chosen[k + 1], chosen[k + 2], chosen[k + 3]
        fa, fb, fc, fd = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for i in range(p):
            out[i] += fa * matrix[a, i] + fb * matrix[b, i] + fc * matrix[c, i] + fd * matrix[d, i]
    for k in range(whole, size):
        a, fa = chosen[k], factors[k]
        for i in range(p):
            out[i] += fa * matrix[a, i]
