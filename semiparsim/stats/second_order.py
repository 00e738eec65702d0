"""A sparse direction along which the outcome curves, for links that no average derivative sees."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.moments import standardize

_SEEDS = 12  # columns from which a search starts
_SEARCH_SIZE = 5  # columns that a search keeps
_PROPOSED = 4  # columns offered in each round of polishing
_MAX_SIZE = 12
_ROUNDS = 6
_BLOCK = 2**17  # entries of a temporary array


class _Parabolas(NamedTuple):
    """Fits ``slope u + bend (u^2 - 1)``, one for each standardised index u."""

    slope: FloatArray
    bend: FloatArray
    explained: FloatArray


def second_order_direction(x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """Find a sparse index of which `y` is roughly a parabola, in O(np) time.

    Truncated power iterations on the second moments ``E[y x x']`` start from the columns on which `y`
    curves most. Gauss-Newton steps polish the best of them, which allows for correlated and skewed columns.

    Parameters
    ----------
    x : ndarray of shape (n, p)
        Columns with weighted mean 0 and variance 1, or all zeros.
    y, weights : ndarray of shape (n,)
        The outcome and the rows' positive weights.

    Returns
    -------
    ndarray of shape (p,)
        Coefficients of `x`, at no particular scale.
    """
    share = weights / weights.sum()
    outcome = np.clip(standardize(y[:, None], weights).values[:, 0], -3, 3)  # outliers would steer the search
    outcome -= share @ outcome
    if not outcome.any():
        return np.zeros(x.shape[1])
    columns, coefficients = _search(x, outcome, share)
    for _ in range(_ROUNDS):
        columns, coefficients = _polish(x, outcome, share, columns, coefficients)
    rising = (share * outcome) @ x[:, columns] @ coefficients >= 0
    return np.bincount(columns, coefficients if rising else -coefficients, x.shape[1]).astype(float)


def _fit_parabolas(u: FloatArray, y: FloatArray, share: FloatArray) -> _Parabolas:
    """Regress the centred `y` on each standardised column of `u` and its square."""
    square = u * u
    skewness = np.einsum("i,ij,ij->j", share, square, u)
    spread = np.einsum("i,ij,ij->j", share, square, square) - 1 - skewness**2
    linear = (share * y) @ u
    curved = (share * y) @ square - skewness * linear
    bend = curved / np.where(spread > 1e-8, spread, np.inf)  # a dummy's square adds nothing
    return _Parabolas(linear - bend * skewness, bend, linear**2 + bend * curved)


def _search(x: FloatArray, y: FloatArray, share: FloatArray) -> tuple[IntArray, FloatArray]:
    """The columns and coefficients of the best of several truncated power iterations."""
    n, p = x.shape
    step = max(1, _BLOCK // n)
    marginal = [_fit_parabolas(x[:, first : first + step], y, share).explained for first in range(0, p, step)]
    indices = x[:, _largest(np.concatenate(marginal), _SEEDS)]
    for _ in range(3):
        # The first moments compete too, for a link whose trend outweighs its curve.
        moments = (np.vstack([np.ones(n), indices.T]) * (share * y)) @ x
        supports = [_largest(np.abs(row), _SEARCH_SIZE) for row in moments]
        combined = [x[:, support] @ row[support] for support, row in zip(supports, moments, strict=True)]
        indices = standardize(np.transpose(combined), share).values
    best = _fit_parabolas(indices, y, share).explained.argmax()
    return supports[best], moments[best, supports[best]]


def _polish(
    x: FloatArray, y: FloatArray, share: FloatArray, columns: IntArray, coefficients: FloatArray
) -> tuple[IntArray, FloatArray]:
    """One Gauss-Newton step that may add columns, and drops those that explain little."""
    index = standardize((x[:, columns] @ coefficients)[:, None], share).values
    slope, bend, _ = _fit_parabolas(index, y, share)
    u = index[:, 0]
    derivative = slope + 2 * bend * u
    residual = y - slope * u - bend * (u * u - 1)
    gain = np.abs((share * derivative * residual) @ x)
    gain[columns] = -1
    columns = np.union1d(columns, _largest(gain, _PROPOSED))

    jacobian = derivative[:, None] * x[:, columns]
    jacobian -= share @ jacobian
    target = residual + derivative * u
    target -= share @ target
    gram, products = (jacobian.T * share) @ jacobian, (share * target) @ jacobian
    gram += (1e-8 * gram.trace() + 1e-100) * np.eye(len(columns))  # columns may be collinear
    inverse = np.linalg.inv(gram)
    importance = (inverse @ products) ** 2 / inverse.diagonal()
    noise = (share @ residual**2) * (share @ share)
    kept = _largest(importance, int(np.clip(np.sum(importance > 4 * noise), 1, _MAX_SIZE)))
    return columns[kept], np.linalg.solve(gram[np.ix_(kept, kept)], products[kept])


def _largest(values: FloatArray, count: int) -> IntArray:
    return np.argpartition(-values, min(count, len(values)) - 1)[:count]
