"""Distance covariances of scalar variables in O(n log n), by a sweep in x over a Fenwick tree in y.

Rows come in ascending order of y and weights sum to 1. Every result is a quarter of the squared
distance covariance, a factor that cancels in correlations.
"""

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray

# Neighbourhoods swept together, one to a vector lane.
LANES = 32
# Cells per kernel call: few enough to stay in the cache, and for Ctrl-C to act.
_PIECE = 2**16
# Rows next to each other in y that share a leaf of the lanes' tree, so that it stays in the cache.
_LEAF = 8
# Rows fetched from memory at once, before their turn.
_AHEAD = 16


def plain_covariances(x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """Covariances of each row of `x` with `y` and with itself, as an array of shape (2, len(x))."""
    y = y - weights @ y
    mean_gap = 2 * (y * (np.cumsum(weights) - 0.5) - np.cumsum(weights * y))
    rows = np.column_stack([weights, y, mean_gap])
    tree = np.empty((len(y) + 1, 2))
    result = np.empty((len(x), 2))
    step, mean = max(1, _PIECE // len(y)), float(weights @ mean_gap)
    for first in range(0, len(x), step):
        piece = np.array(x[first : first + step], order="C")
        _sweep(piece, np.argsort(piece), rows, mean, tree, result[first : first + step])
    return result.T


@jit
def _sweep(
    x: FloatArray, order: IntArray, rows: FloatArray, b: float, tree: FloatArray, result: FloatArray
) -> None:
    """`rows` holds each row's weight, centred y and mean distance in y; `b` is the mean of the last."""
    n = len(rows)
    for column in range(len(x)):
        mean = 0.0
        for k in range(n):
            mean += rows[k, 0] * x[column, k]
            tree[k + 1, 0] = tree[k + 1, 1] = 0.0
        seen = seen_x = seen_y = pairs = squares = a = aa = ab = 0.0
        for place in range(n):
            k = order[column, place]
            w, u, v, gap_y = rows[k, 0], x[column, k] - mean, rows[k, 1], rows[k, 2]
            below = below_y = 0.0
            node = k
            while node > 0:
                below += tree[np.uintp(node), 0]
                below_y += tree[np.uintp(node), 1]
                node &= node - 1
            node = k + 1
            while node <= n:
                tree[np.uintp(node), 0] += w
                tree[np.uintp(node), 1] += w * v
                node += node & -node
            # In the sum of |x_k - x_l| |y_k - y_l|, x_k is added for earlier rows l and subtracted for later.
            gap_to_earlier = v * (2 * below - seen) - 2 * below_y + seen_y
            pairs += w * u * (2 * gap_to_earlier - gap_y)
            gap_x = u * (2 * seen - 1) - 2 * seen_x
            squares += w * u * u
            a += w * gap_x
            aa += w * gap_x * gap_x
            ab += w * gap_x * gap_y
            seen += w
            seen_x += w * u
            seen_y += w * v
        result[column, 0] = (2 * pairs - 2 * ab + a * b) / 4
        result[column, 1] = (2 * squares - 2 * aa + a * a) / 4


def local_covariances(x: FloatArray, order: IntArray, weights: FloatArray, anchors: IntArray) -> FloatArray:
    """As `plain_covariances`, under each of up to `LANES` rows of `weights`: shape (2, len(x), len(anchors)).

    The last row of `x` is y, and `order` sorts each row.

    Each neighbourhood measures from its anchor, the row nearest to its centre: the distance |u_k - u_l|
    gives way to the overlap (|u_k| + |u_l| - |u_k - u_l|) / 2, which is the same after double centring.
    Rows tied with the anchor then add exact zeros, so no digits are lost when they hold nearly all of the
    weight, as around an outlier of the conditioning variable.
    """
    felt = np.flatnonzero(weights.any(axis=0))
    lanes, y = np.arange(LANES) % len(anchors), x[-1, felt]
    state = np.zeros((len(x), _SLOTS, LANES))
    state[:, _ANCHOR // LANES], state[:, _ANCHOR_Y // LANES] = x[:, anchors[lanes]], x[-1, anchors[lanes]]
    rows, overlap_y = _rows_with_overlaps(weights, lanes, felt, y, x[-1, anchors[lanes]])
    _sweep_columns(x, order, felt, y, rows.reshape(-1), state.reshape(len(x), -1))
    pairs, squares, shifted, aa, ab, shift = state[:, :6].swapaxes(0, 1)
    overlap_x = shifted + shift
    with_y = pairs - 2 * (ab - shifted * overlap_y) - overlap_x * overlap_y
    with_itself = squares - 2 * (aa - shifted**2) - overlap_x**2
    return np.array([with_y, with_itself])[..., : len(anchors)]


@jit
def _rows_with_overlaps(
    weights: FloatArray, lanes: IntArray, felt: IntArray, y: FloatArray, anchor: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each felt row's weights and mean overlaps in y, and the mean of those, from sums of positive terms."""
    rows, sums, mean = np.empty((len(y), 2, LANES)), np.zeros((2, LANES)), np.zeros(LANES)
    for k in range(len(felt)):
        for i in range(LANES):
            rows[k, 0, i] = weights[lanes[i], felt[k]]
        for i in range(LANES):
            w, v = rows[k, 0, i], y[k] - anchor[i]
            sums[0, i] += w * v if v > 0 else 0.0
            sums[1, i] += w
            rows[k, 1, i] = sums[0, i] if v > 0 else -v * sums[1, i]
    sums[:] = 0.0
    for k in range(len(felt) - 1, -1, -1):
        for i in range(LANES):
            w, v = rows[k, 0, i], y[k] - anchor[i]
            rows[k, 1, i] += v * sums[1, i] if v > 0 else sums[0, i]
            sums[0, i] -= w * v if v < 0 else 0.0
            sums[1, i] += w
            mean[i] += w * rows[k, 1, i]
    return rows, mean


# One flat array holds every running sum at a fixed offset, so the compiler sees that none overlap.
_SLOTS = 18
_PAIRS, _SQUARES, _A, _AA, _AB, _SHIFT, _ANCHOR, _ANCHOR_Y, _SEEN, _UNSEEN_ABOVE = range(0, 10 * LANES, LANES)
_SEEN_X, _SEEN_SQUARE, _SEEN_UNTIED, _SEEN_BELOW, _LOWER, _LOWER_Y, _NEW, _NEW_Y = range(
    10 * LANES, _SLOTS * LANES, LANES
)


@jit
def _sweep_columns(
    x: FloatArray, order: IntArray, felt: IntArray, y: FloatArray, rows: FloatArray, state: FloatArray
) -> None:
    """Sweep the `felt` rows of each column."""
    n = len(felt)
    place, visits, rank = np.full((3, x.shape[1] + 1), n)  # the other rows get a place past the end
    values, tree = np.empty(n), np.empty((n // _LEAF + 1) * 2 * LANES)
    for k in range(n):
        place[felt[k]] = k
    for column in range(len(x)):
        count = 0
        for row in order[column]:
            visits[count] = place[row]
            count += place[row] < n
        for k in range(n):
            values[k], rank[visits[k]] = x[column, felt[k]], k
        for node in range(len(tree)):
            tree[node] = 0.0
        _within_leaves(values, y, rank, rows, state[column])
        _sweep_lanes(values, y, visits[:n], rows, tree, state[column])


@jit
def _within_leaves(x: FloatArray, y: FloatArray, rank: IntArray, rows: FloatArray, s: FloatArray) -> None:
    """Add the pairs that the tree misses, since it takes the rows of a leaf to be level in y."""
    for k in range(len(y)):
        value, start = x[k], np.uintp(k * 2 * LANES)
        for other in range(k - k % _LEAF, k):
            height, its_start = y[other], np.uintp(other * 2 * LANES)
            gap = (height - y[k]) * (rank[other] < rank[k])
            for i in range(LANES):
                w = rows[its_start + np.uintp(i)]
                s[_LOWER + i] += gap * (w if height != s[_ANCHOR_Y + i] else 0.0)
        for i in range(LANES):
            w, u = rows[start + np.uintp(i)], value - s[_ANCHOR + i]
            s[_PAIRS + i] -= 2 * w * u * s[_LOWER + i]
            s[_LOWER + i] = 0.0
            # Summed on its own: it can be far below the rounding error of one minus the weight seen.
            s[_UNSEEN_ABOVE + i] += w if u > 0 else 0.0


@jit
def _sweep_lanes(
    x: FloatArray, y: FloatArray, order: IntArray, rows: FloatArray, tree: FloatArray, s: FloatArray
) -> None:
    """Add one column's sums to `s`. `rows` holds each row's weights and mean overlaps in y."""
    for visit in range(len(order)):
        if visit % _AHEAD == 0:
            touched = 0.0
            for k in order[visit : visit + _AHEAD]:
                for i in range(0, 2 * LANES, 8):
                    touched += rows[np.uintp(k * 2 * LANES + i)]
            tree[0] = touched  # no node is here; the store keeps the compiler from dropping the reads
        k = order[visit]
        node = k // _LEAF
        while node > 0:
            start = np.uintp(node * 2 * LANES)
            for i in range(2 * LANES):
                s[_LOWER + i] += tree[start + np.uintp(i)]
            node &= node - 1
        value, height, start = x[k], y[k], np.uintp(k * 2 * LANES)
        for i in range(LANES):
            w, overlap_y = rows[start + np.uintp(i)], rows[start + np.uintp(LANES + i)]
            u, v = value - s[_ANCHOR + i], height - s[_ANCHOR_Y + i]
            above, above_y = (u if u > 0 else 0.0), (v if v > 0 else 0.0)
            below, below_y = (-u if u < 0 else 0.0), (-v if v < 0 else 0.0)
            earlier = above_y * s[_SEEN_UNTIED + i] - v * s[_LOWER + i] + s[_LOWER_Y + i] + s[_SEEN_BELOW + i]
            own = w * abs(v)
            s[_PAIRS + i] += w * (below * (2 * earlier + own) + above * (2 * (overlap_y - earlier) - own))
            s[_SQUARES + i] += w * (w * u * u + 2 * (s[_SEEN_SQUARE + i] + below * below * s[_SEEN + i]))
            # This lacks the constant _SHIFT, which is known only at the end of the sweep.
            overlap_x = s[_SEEN_X + i] + above * s[_UNSEEN_ABOVE + i] + below * s[_SEEN + i]
            s[_A + i] += w * overlap_x
            s[_AA + i] += w * overlap_x * overlap_x
            s[_AB + i] += w * overlap_x * overlap_y
            s[_SHIFT + i] += w * below
            s[_SEEN + i] += w
            s[_UNSEEN_ABOVE + i] -= w if u > 0 else 0.0
            s[_SEEN_X + i] += w * u
            s[_SEEN_SQUARE + i] += w * above * above
            s[_NEW + i] = w if v != 0 else 0.0
            s[_NEW_Y + i] = w * v
            s[_SEEN_UNTIED + i] += s[_NEW + i]
            s[_SEEN_BELOW + i] += w * below_y
            s[_LOWER + i] = s[_LOWER_Y + i] = 0.0
        node = k // _LEAF + 1
        while node <= len(y) // _LEAF:
            start = np.uintp(node * 2 * LANES)
            for i in range(2 * LANES):
                tree[start + np.uintp(i)] += s[_NEW + i]
            node += node & -node
