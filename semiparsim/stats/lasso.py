"""The lasso, solved exactly by following its piecewise linear path.

An exact solution does not depend on the order of the columns, which a loosely converged one does.
"""

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray

# A column this close to the span of the active ones would make their Gram matrix singular.
_COLLINEAR = 1e-9


class LassoProblem:
    """Lasso regressions on the columns of `x`: minimise ``|y - x w|^2 / 2n + penalty |w|_1``.

    Parameters
    ----------
    x : ndarray of shape (n, p)
        Columns on a common scale. Nothing is centred, and there is no intercept.
    precompute : bool
        Form the p by p Gram matrix, which pays when more than about p / 10 columns will enter in all.
        Otherwise a row of it is computed whenever a column enters.
    """

    def __init__(self, x: FloatArray, *, precompute: bool = False) -> None:
        self._n = len(x)
        self._precomputed = precompute
        self._matrix = x.T @ x if precompute else np.require(x.T, float, ["C", "W"])
        self._x = x

    @classmethod
    def from_gram(cls, gram: FloatArray) -> LassoProblem:
        """The problem for any `x` with ``x'x / n = gram``. Solve it with `path_from_products`."""
        problem = cls(np.zeros((1, 0)), precompute=True)
        problem._matrix = np.ascontiguousarray(gram)
        return problem

    def path_from_products(self, products: FloatArray, penalties: FloatArray, max_size: int) -> FloatArray:
        """`path` for the outcome with ``x'y / n = products``."""
        p = len(products)
        size = max(1, min(max_size, p))
        solutions = np.zeros((len(penalties), p))
        # Allocated here because each array constructor inside a kernel lengthens its compilation.
        buffers = np.empty((size, p)), np.empty((size, size)), np.zeros((4, size)), np.empty((2, p))
        flags = np.empty(size, dtype=np.int64), np.zeros(p, dtype=np.bool_)
        scaled = products * self._n, np.asarray(penalties, dtype=float) * self._n
        _follow_path(self._matrix, self._precomputed, *scaled, solutions, *buffers, *flags)
        return solutions

    def path(self, y: FloatArray, penalties: FloatArray, max_size: int) -> FloatArray:
        """One row of coefficients for each of the decreasing `penalties`.

        The path stops before it would pass `max_size` columns; later rows repeat that solution.
        """
        return self.path_from_products(y @ self._x / self._n, penalties, max_size)


@jit
def _follow_path(
    matrix: FloatArray,
    precomputed: bool,
    products: FloatArray,
    penalties: FloatArray,
    solutions: FloatArray,
    rows: FloatArray,
    inverse: FloatArray,
    per_active: FloatArray,
    per_column: FloatArray,
    active: IntArray,
    barred: np.ndarray,
) -> None:
    """Lower the penalty from kink to kink, keeping the inverse of the active columns' Gram matrix."""
    p, size = len(products), 0
    coef, sign, direction, scratch = per_active[0], per_active[1], per_active[2], per_active[3]
    gradient, rate = per_column[0], per_column[1]
    penalty = 0.0
    for j in range(p):
        gradient[j] = products[j]
        if abs(products[j]) > penalty:
            penalty = abs(products[j])
    done, just_left, full = 0, -1, False
    for _ in range(20 * len(active) + 20):
        for j in range(p):
            rate[j] = 0.0
        for a in range(size):
            total = 0.0
            for b in range(size):
                total += inverse[a, b] * sign[b]
            direction[a] = total
            for j in range(p):
                rate[j] += total * rows[a, j]

        step, entering, leaving = penalty, -1, -1
        for j in range(p):
            # Few columns can beat the best step so far, and testing that needs no division.
            ahead = gradient[j] - step * rate[j]
            if abs(ahead) > penalty - step and not barred[j]:
                side = 1.0 if ahead > 0 else -1.0
                closing = 1 - side * rate[j]
                if closing > 1e-12 and (j != just_left or side * gradient[j] < 0):
                    gap = penalty - side * gradient[j]
                    step, entering = (gap / closing if gap > 0 else 0.0), j
        for a in range(size):
            if direction[a] * sign[a] < 0 and -coef[a] / direction[a] < step:
                step, entering, leaving = -coef[a] / direction[a], -1, a

        full = entering >= 0 and size == len(active)
        while done < len(penalties) and penalty - penalties[done] <= step:
            for a in range(size):
                solutions[done, active[a]] = coef[a] + (penalty - penalties[done]) * direction[a]
            done += 1
        for a in range(size):
            coef[a] += step * direction[a]
        if done == len(penalties) or full or (entering < 0 and leaving < 0):
            break
        for j in range(p):
            gradient[j] -= step * rate[j]
        penalty -= step

        just_left = -1
        if leaving >= 0:
            just_left = active[leaving]
            barred[just_left] = False
            _drop(leaving, size, rows, inverse)
            size -= 1
            active[leaving], coef[leaving], sign[leaving] = active[size], coef[size], sign[size]
        else:
            barred[entering] = True
            active[size], coef[size], sign[size] = entering, 0.0, 1.0 if gradient[entering] > 0 else -1.0
            size += _add(matrix, precomputed, size, active, rows, inverse, scratch)
    for later in range(done, len(penalties)):
        for a in range(size):
            solutions[later, active[a]] = coef[a]


@jit
def _add(
    matrix: FloatArray,
    precomputed: bool,
    size: int,
    active: IntArray,
    rows: FloatArray,
    inverse: FloatArray,
    scratch: FloatArray,
) -> int:
    """Border `inverse` with column ``active[size]``. Returns 1, or 0 if that column is collinear."""
    new = active[size]
    if precomputed:
        for j in range(rows.shape[1]):
            rows[size, j] = matrix[new, j]
    else:
        for j in range(rows.shape[1]):
            total = 0.0
            for i in range(matrix.shape[1]):
                total += matrix[j, i] * matrix[new, i]
            rows[size, j] = total
    for a in range(size):
        inverse[size, a] = rows[size, active[a]]
    pivot = rows[size, new]
    for a in range(size):
        total = 0.0
        for b in range(size):
            total += inverse[a, b] * inverse[size, b]
        scratch[a] = total
        pivot -= total * inverse[size, a]
    if pivot <= _COLLINEAR * rows[size, new]:
        return 0
    for a in range(size):
        factor = scratch[a] / pivot
        for b in range(size):
            inverse[a, b] += factor * scratch[b]
        inverse[a, size] = inverse[size, a] = -factor
    inverse[size, size] = 1 / pivot
    return 1


@jit
def _drop(place: int, size: int, rows: FloatArray, inverse: FloatArray) -> None:
    """Remove one active column from `inverse` and `rows`, and move the last one into its place."""
    last = size - 1
    for a in range(size):
        if a != place:
            factor = inverse[a, place] / inverse[place, place]
            for b in range(size):
                inverse[a, b] -= factor * inverse[place, b]
    for a in range(size):
        inverse[place, a] = inverse[last, a]
    for a in range(size):
        inverse[a, place] = inverse[a, last]
    for j in range(rows.shape[1]):
        rows[place, j] = rows[last, j]
