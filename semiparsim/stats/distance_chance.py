"""What chance alone gives a squared distance correlation R, so that kinds of variable can be compared.

Let k(x) be the R between x and a factor that gives each row its own level. If x and y are independent, R has
a mean of about k(x) k(y), and a spread in proportion to sqrt((1 - k(x)^2) (1 - k(y)^2)). A factor with L
levels has k^2 near (L - 1) / n, and a normal column 3.2 / n. So the raw R favours many levels over few.

Covariances are a quarter of the squared distance covariance, as in `distance_sorted`.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.stats.distance_dense import strips

_MAX_DISCRETE_VALUES = 5
_PROBED_ROWS = 16
# A normal variable's distance variance over its squared mean distance (Székely, Rizzo and Bakirov 2007).
_NORMAL_RATIO = 1 + np.pi / 3 - np.sqrt(3)
_LEAST_SPREAD = 1e-6  # a factor with a level for each row has none

# From weights of shape (neighbourhoods, rows) to covariances of shape (variables, neighbourhoods).
RowCovariances = Callable[[FloatArray], FloatArray]


def are_discrete(lines: FloatArray) -> BoolArray:
    """Which rows of `lines` have at most five distinct values."""
    few = np.ones(len(lines), dtype=bool)
    for part in (lines[:, :_PROBED_ROWS], lines):  # the first values rule out most continuous columns
        few[few] = np.count_nonzero(np.diff(np.sort(part[few])), axis=1) < _MAX_DISCRETE_VALUES
    return few


def scalars_with_rows(lines: FloatArray) -> RowCovariances:
    """The covariance of each row of `lines` with the factor of rows.

    A scalar's distance is a sum of those of the dummies for exceeding each of its values, times the step to
    the next value. A dummy d with weighted mean s has the covariance sum(w^2 (d - s)^2).
    """
    p, n = lines.shape
    order = np.argsort(lines)
    ordered = np.sort(lines)
    rises = np.diff(ordered, prepend=ordered[:, :1])
    codes = np.cumsum(rises > 0, axis=1)
    size = codes.max() + 1
    levels = (codes + size * np.arange(p)[:, None]).ravel()
    steps = np.bincount(levels, rises.ravel(), p * size).reshape(p, size, 1)[:, 1:]
    starts = np.searchsorted(levels, np.arange(p * size + 1))
    members = sparse.csr_array((np.ones(p * n), order.ravel(), starts), shape=(p * size, n))

    def sides(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        totals = (members @ weights.T).reshape(p, size, -1)
        return totals[:, :-1].cumsum(axis=1), totals[:, :0:-1].cumsum(axis=1)[:, ::-1]

    def covariances(weights: FloatArray) -> FloatArray:
        (below, above), (squares_below, squares_above) = sides(weights), sides(weights**2)
        return (steps * (squares_above * below**2 + squares_below * above**2)).sum(axis=1)

    return covariances


def vector_with_rows(x: FloatArray) -> RowCovariances:
    """The same for one vector: sum(w_k^2 (a_k - a / 2)), with a_k row k's mean distance and a their mean."""
    from scipy.spatial.distance import cdist

    def covariances(weights: FloatArray) -> FloatArray:
        means = np.hstack([weights @ cdist(x, x[strip]) for strip in strips(len(x), 1)])
        means -= (weights * means).sum(axis=1, keepdims=True) / 2
        return (weights**2 * means).sum(axis=1)[None]

    return covariances


def factor_variance(shares: FloatArray) -> FloatArray:
    """The sum of the squared covariances of all pairs of a factor's dummies, for each row of `shares`."""
    return (shares**2 * (_others(shares) ** 2 + _others(shares**2))).sum(axis=1)


def normal_overlap(weights: FloatArray, row_variance: FloatArray) -> FloatArray:
    """k of a normal column: 1 / sqrt(1 + 0.316 (m - 1)), where m is n - 1 under equal weights.

    In general m is (1 - sum(w^2))^2 over the variance of the factor of rows.
    """
    squared_trace = (weights * _others(weights)).sum(axis=1) ** 2
    freedom = np.divide(squared_trace, row_variance, out=np.ones(len(weights)), where=row_variance > 0)
    return 1 / np.sqrt(1 + _NORMAL_RATIO * np.maximum(freedom - 1, 0))


def chance_moments(x: FloatArray, y: FloatArray, mass: FloatArray) -> FloatArray:
    """The mean and the relative spread of R from k(x) and k(y), summed over neighbourhoods by `mass`."""
    return np.array([(x * y) @ mass, np.sqrt((1 - x**2) * (1 - y**2)) @ mass])


def on_normal_scale(scores: FloatArray, own: FloatArray, normal: FloatArray) -> FloatArray:
    """The scores of normal columns that lie as many spreads above their chance mean as `scores` do.

    `own` and `normal` are `chance_moments`. A variable that cannot vary with the outcome keeps its 0.
    """
    moved = normal[0] + (scores - own[0]) * normal[1] / np.maximum(own[1], _LEAST_SPREAD)
    return np.where(own[0] > 0, moved.clip(0, 1), 0)


def _others(shares: FloatArray) -> FloatArray:
    """The sum of each row's other entries. Subtracting from the total would fail where one is nearly all."""
    others = np.zeros_like(shares)
    others[:, 1:] += shares[:, :-1].cumsum(axis=1)
    others[:, :-1] += shares[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return others
