"""Kendall's rank correlation between all pairs of columns."""

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.limits import require_memory
from semiparsim.stats.inputs import finite_array

# Up to here, comparing all pairs of rows 64 at a time beats counting in O(n log n).
_MAX_ROWS_FOR_BITS = 2500
_TILE_BYTES = 2**17
_ROWS_PER_CALL = 2**24


def kendall_matrix(x: ArrayLike) -> FloatArray:
    """Kendall's tau-b between every two columns.

    Parameters
    ----------
    x : array_like of shape (n, p)
        Finite numbers. Ties are allowed.

    Returns
    -------
    ndarray of shape (p, p)
        Symmetric, with a unit diagonal. A constant column has NaN off the diagonal, as in pandas.

    Notes
    -----
    Time is O(p^2 n log n) for large n, and memory O(np + p^2).

    Examples
    --------
    >>> float(kendall_matrix([[1, 1], [2, 3], [3, 2], [4, 4], [5, 5]])[0, 1])
    0.8
    """
    columns = np.ascontiguousarray(finite_array(x, "x", [2]).T)
    p, n = columns.shape
    if n < 2:
        raise ValueError("Kendall's tau needs at least 2 rows.")
    orders, tied = _break_ties(columns)
    require_memory(32 * len(orders) ** 2, f"The Kendall matrix of {p:,} columns", "Screen the columns first.")
    discordant = _discordant_by_bits(orders) if n <= _MAX_ROWS_FOR_BITS else _discordant_by_tree(orders)
    net = n * (n - 1) / 2 - 2 * (discordant + discordant.T)
    # A tied pair counts +1 in one of a column's two orders and -1 in the other, so it averages out.
    net[tied] = (net[tied] + net[p:]) / 2
    net[:, tied] = (net[:, tied] + net[:, p:]) / 2
    untied = net.diagonal()[:p]
    with np.errstate(invalid="ignore"):
        tau = net[:p, :p] / np.sqrt(np.outer(untied, untied))
    np.fill_diagonal(tau, 1)
    return tau


def _break_ties(columns: FloatArray) -> tuple[IntArray, IntArray]:
    """Each column's rows in rising order, and the columns with ties.

    Those get a second order at the end, which breaks every tie the other way.
    """
    orders = np.argsort(columns, axis=1)
    ordered = np.sort(columns, axis=1)
    tied = np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))
    orders[tied] = np.argsort(columns[tied], axis=1, kind="stable")
    return np.vstack([orders, np.argsort(-columns[tied], axis=1, kind="stable")[:, ::-1]]), tied


def _discordant_by_bits(orders: IntArray) -> FloatArray:
    """The lower triangle of discordant pair counts: one bit per pair of rows, then XOR and popcount."""
    p, n = orders.shape
    counts = np.zeros((p, p))
    words = np.empty((p, n), dtype=np.uint64)
    for start in range(0, n, 64):
        length = min(start + 64, n)
        _pack_comparisons(orders, start, words)
        tile = _TILE_BYTES // (8 * length)
        for first in range(0, p, tile):
            _add_differences(words, length, first, min(first + tile, p), counts)
    return counts


def _discordant_by_tree(orders: IntArray) -> FloatArray:
    """The lower triangle of discordant pair counts, as inversions of one order within another."""
    p, n = orders.shape
    ranks = np.empty((p, n), dtype=np.uint32)
    np.put_along_axis(ranks, orders, np.arange(n, dtype=np.uint32), axis=1)
    levels = ((n - 1) // 64).bit_length()
    seen, tree = np.empty((2, 2**levels), dtype=np.uint64)
    counts, step = np.zeros((p, p)), max(1, _ROWS_PER_CALL // n)
    for j in range(1, p):
        for first in range(0, j, step):
            block = slice(first, min(first + step, j))
            _count_inversions(orders[j].view(np.uint64), ranks[block], levels, seen, tree, counts[j, block])
    return counts


@jit
def _popcount(word: np.uint64) -> np.uint64:
    """The number of set bits. The compiler knows this idiom, and emits the processor's instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@jit
def _pack_comparisons(orders: IntArray, start: int, words: IntArray) -> None:
    """Set bit b of ``words[j, i]`` if row ``start + b`` comes after row i and is smaller in column j."""
    for j in range(len(orders)):
        smaller = 0
        for t in range(orders.shape[1]):
            row = orders[j, t]
            bit = row - start
            if 0 <= bit < 64:
                words[j, row] = smaller & (-2 << bit)
                smaller |= 1 << bit
            else:
                words[j, row] = smaller


@jit
def _add_differences(words: IntArray, length: int, first: int, last: int, counts: FloatArray) -> None:
    """Compare the columns `first` to `last`, which stay in the cache, with every later one."""
    for j in range(first + 1, len(words)):
        for k in range(first, j if j < last else last):
            total = np.uint64(0)
            for i in range(length):
                total += _popcount(words[j, i] ^ words[k, i])
            counts[j, k] += total


@jit
def _count_inversions(
    order: IntArray, ranks: IntArray, levels: int, seen: IntArray, tree: IntArray, counts: FloatArray
) -> None:
    """Visit the rows in `order`, and count the larger ranks met so far.

    `seen` has a bit for each rank, and each node of the heap `tree` counts the ranks in its right half.
    """
    one = np.uint64(1)
    for k in range(len(ranks)):
        seen[:] = 0
        tree[:] = 0
        total = np.uint64(0)
        for row in order:
            rank = np.uint64(ranks[k, row])
            word, bit = rank >> np.uint64(6), rank & np.uint64(63)
            total += _popcount(seen[word] >> bit)
            seen[word] |= one << bit
            node = word + np.uint64(len(seen))
            for _ in range(levels):
                right = node & one  # arithmetic in place of a branch that could not be predicted
                node >>= one
                total += tree[node] & (right - one)
                tree[node] += right
        counts[k] = total
