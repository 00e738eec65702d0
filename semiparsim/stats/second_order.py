"""A sparse direction along which the outcome curves, for links that no average derivative sees."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.parallel import over_columns
from semiparsim.stats.moments import standardize
from semiparsim.stats.projection import times

MOST_COLUMNS = 12  # of a start; so many columns also seed a search each
_SEARCH_SIZE = 5  # columns that a search keeps, and that each round of polishing is offered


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
    direction = np.zeros(x.shape[1])
    for _ in range(MOST_COLUMNS // 2):
        columns, coefficients = _polish(x, outcome, share, columns, coefficients)
        former, direction = direction, np.bincount(columns, coefficients, x.shape[1]).astype(float)
        if np.abs(direction - former).max() < 0.03 * np.abs(direction).max():
            break
    rising = (share * outcome) @ x[:, columns] @ coefficients >= 0
    return direction if rising else -direction


def _fit_parabolas(u: FloatArray, y: FloatArray, share: FloatArray) -> _Parabolas:
    """Regress the centred `y` on each standardised column of `u` and its square."""
    square = u * u
    powers = square * u
    skewness = share @ powers
    powers *= u
    spread = share @ powers - 1 - skewness**2
    linear = (share * y) @ u
    curved = (share * y) @ square - skewness * linear
    bend = curved / np.where(spread > 1e-8, spread, np.inf)  # a dummy's square adds nothing
    return _Parabolas(linear - bend * skewness, bend, linear**2 + bend * curved)


def _search(x: FloatArray, y: FloatArray, share: FloatArray) -> tuple[IntArray, FloatArray]:
    """The columns and coefficients of the best of several truncated power iterations."""
    marginal = list(over_columns(lambda part: _fit_parabolas(x[:, part], y, share).explained, x.shape))
    indices = x[:, _largest(np.concatenate(marginal), MOST_COLUMNS)]
    for _ in range(3):
        # The first moments compete too, for a link whose trend outweighs its curve.
        moments = times(np.concatenate([np.ones((1, len(x))), indices.T]) * (share * y), x)
        supports = [_largest(np.abs(row), _SEARCH_SIZE) for row in moments]
        combined = [x[:, support] @ row[support] for support, row in zip(supports, moments, strict=True)]
        indices = _unit_variance(np.transpose(combined), share)
    best = _fit_parabolas(indices, y, share).explained.argmax()
    return supports[best], moments[best, supports[best]]


def _polish(
    x: FloatArray, y: FloatArray, share: FloatArray, columns: IntArray, coefficients: FloatArray
) -> tuple[IntArray, FloatArray]:
    """One Gauss-Newton step that may add columns, and drops those that explain little."""
    index = _unit_variance((x[:, columns] @ coefficients)[:, None], share)
    slope, bend, _ = _fit_parabolas(index, y, share)
    u = index[:, 0]
    derivative = slope + 2 * bend * u
    residual = y - slope * u - bend * (u * u - 1)
    gain = np.abs(times(share * derivative * residual, x))
    gain[columns] = -1
    columns = np.union1d(columns, _largest(gain, _SEARCH_SIZE))

    jacobian = derivative[:, None] * x[:, columns]
    jacobian -= share @ jacobian
    target = residual + derivative * u
    target -= share @ target
    gram, products = (jacobian.T * share) @ jacobian, (share * target) @ jacobian
    gram += (1e-8 * gram.trace() + 1e-100) * np.eye(len(columns))  # columns may be collinear
    inverse = np.linalg.inv(gram)
    importance = (inverse @ products) ** 2 / inverse.diagonal()
    noise = (share @ residual**2) * (share @ share)
    kept = _largest(importance, min(int(np.sum(importance > 4 * noise)), MOST_COLUMNS) or 1)
    return columns[kept], np.linalg.solve(gram[np.ix_(kept, kept)], products[kept])


def _unit_variance(centered: FloatArray, share: FloatArray) -> FloatArray:
    return centered / np.sqrt(share @ centered**2 + 1e-300)


def _largest(values: FloatArray, count: int) -> IntArray:
    return (-values).argpartition(min(count, len(values)) - 1)[:count]
