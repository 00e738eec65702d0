"""Distance covariances of vectors, from their Euclidean distance matrices, a strip of rows at a time.

Results are a quarter of the squared distance covariance, as in `distance_sorted`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray

_STRIP_CELLS = 2**16
_LEAST_STRIP_ROWS = 64
# A variance this small beside the terms that it came from has lost four digits, and is redone.
_CANCELLED = 1e-4


def dense_covariances(
    xs: Sequence[FloatArray], y: FloatArray, weights: FloatArray, anchors: IntArray
) -> FloatArray:
    """The covariances xy, xx and yy of each matrix in `xs` under each row of `weights`.

    The result has shape (3, len(xs), len(anchors)).
    """
    from scipy.spatial.distance import cdist

    pairs, a, aa, ab = np.zeros((4, len(xs), len(anchors)))
    b, bb = np.zeros((2, len(anchors)))
    for strip in strips(len(y), _LEAST_STRIP_ROWS):
        share = weights[:, strip]
        gaps_y = cdist(y[strip], y)
        mean_y = weights @ gaps_y.T
        weighted_y = share * mean_y
        b += weighted_y.sum(axis=1)
        bb += _row_products(weighted_y, mean_y)
        for j, x in enumerate(xs):
            gaps = cdist(x[strip], x)
            mean = weights @ gaps.T
            weighted = share * mean
            a[j] += weighted.sum(axis=1)
            aa[j] += _row_products(weighted, mean)
            ab[j] += _row_products(weighted, mean_y)
            gaps *= gaps_y
            pairs[j] += _row_products(share, weights @ gaps.T)
    squares = np.array([_mean_square_gap(x, weights, anchors) for x in xs])
    squares_y = _mean_square_gap(y, weights, anchors)
    xy, xx, yy = pairs - 2 * ab + a * b, squares - 2 * aa + a * a, squares_y - 2 * bb + b * b
    result = np.stack(np.broadcast_arrays(xy, xx, yy)) / 4
    for j, i in np.argwhere((xx < _CANCELLED * squares) | (yy < _CANCELLED * squares_y)):
        result[:, j, i] = _anchored_covariances(xs[j], y, weights[i], anchors[i])
    return result


def scalar_vector_covariances(
    lines: FloatArray, y: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The covariance of each row of `lines` with the vector `y`, and of `y` with itself."""
    from scipy.spatial.distance import cdist

    pieces = list(strips(len(y), 1))
    mean = np.concatenate([cdist(y[strip], y) @ weights for strip in pieces])
    mean -= weights @ mean / 2
    xy, yy = np.zeros(len(lines)), np.zeros(1)
    for strip in pieces:
        centred = cdist(y[strip], y) - mean - mean[strip, None]
        weighted = centred * weights * weights[strip, None]
        yy += np.vdot(centred, weighted)
        _add_weighted_gaps(lines, strip.start, weighted, xy)
    return xy / 4, yy / 4


@jit
def _add_weighted_gaps(lines: FloatArray, first: int, strip: FloatArray, totals: FloatArray) -> None:
    for j in range(len(lines)):
        total = 0.0
        for k in range(len(strip)):
            value = lines[j, first + k]
            for other in range(strip.shape[1]):
                total += abs(value - lines[j, other]) * strip[k, other]
        totals[j] += total


def strips(n: int, least: int) -> Iterator[slice]:
    """Runs of at least `least` rows of an n by n matrix, each small enough for the cache."""
    step = max(least, _STRIP_CELLS // n)
    return (slice(first, first + step) for first in range(0, n, step))


def _row_products(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->i", left, right)


def _mean_square_gap(x: FloatArray, weights: FloatArray, anchors: IntArray) -> FloatArray:
    total = np.zeros(len(anchors))
    for column in x.T:
        offset = column - column[anchors, None]
        weighted = weights * offset
        total += 2 * (_row_products(weighted, offset) - weighted.sum(axis=1) ** 2)
    return total


def _anchored_covariances(x: FloatArray, y: FloatArray, weights: FloatArray, anchor: int) -> FloatArray:
    """xy, xx and yy from overlaps, as in `local_covariances`: slower, but free of cancellation."""
    from scipy.spatial.distance import cdist

    reach = np.array([cdist(v[[anchor]], v)[0] for v in (x, y)])
    pull = reach * weights
    felt = (pull > 1e-18 * pull.max(axis=1, keepdims=True)).any(axis=0)
    x, y, reach, weights = x[felt], y[felt], reach[:, felt], weights[felt]
    moments, means = np.zeros((2, 2)), np.empty_like(reach)
    for strip in strips(len(x), 1):
        gaps = np.array([cdist(v[strip], v) for v in (x, y)])
        overlaps = (reach[:, strip, None] + reach[:, None] - gaps) / 2
        means[:, strip] = overlaps @ weights
        moments += np.tensordot(overlaps * np.outer(weights[strip], weights), overlaps, ((1, 2), (1, 2)))
    moments += np.outer(means @ weights, means @ weights) - 2 * (means * weights) @ means.T
    return moments[[0, 0, 1], [1, 0, 1]]
