"""An order of the rows that follows from their values, so that a sample of them ignores the given order."""

from collections.abc import Sequence

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray


def standard_squares(x: FloatArray, columns: IntArray) -> FloatArray:
    """Each row's sum of squares over the standardised `columns`. It ignores their order and their units."""
    # Where a row's values are adjacent, a few rows at a time stay in the nearest cache.
    return _standard_squares(x.T, columns, 2**14 if x.flags.f_contiguous else 32)


@jit
def _standard_squares(table: FloatArray, columns: IntArray, step: int) -> FloatArray:
    n = table.shape[1]
    means, squares, out = np.zeros(len(columns)), np.zeros(len(columns)), np.zeros(n)
    for first in range(0, n, step):
        for k, j in enumerate(columns):
            run, origin, total, square = table[j, first : first + step], table[j, 0], 0.0, 0.0
            for i in range(len(run)):
                total += run[i] - origin
                square += (run[i] - origin) ** 2
            means[k] += total / n
            squares[k] += square / n
    for first in range(0, n, step):
        for k, j in enumerate(columns):
            run, own = table[j, first : first + step], out[first : first + step]
            center, variance = table[j, 0] + means[k], squares[k] - means[k] ** 2
            precision = 1 / variance if variance > 0 else 0.0
            for i in range(len(run)):
                own[i] += (run[i] - center) ** 2 * precision
    return out


def sorted_rows(keys: FloatArray, groups: Sequence[IntArray] = ()) -> IntArray:
    """The rows in the order of their `keys`, which are not negative, and then of their `groups`.

    Each row's number replaces the last bits of its key, since sorting values is several times quicker than
    `argsort`. A stable sort then has almost nothing to mend.
    """
    mask = (1 << len(keys).bit_length()) - 1
    order = np.sort(keys.view(np.int64) & ~mask | np.arange(len(keys))) & mask
    order = order.astype(np.min_scalar_type(mask))  # a fit keeps it
    keys = keys[order]
    has_ties = groups and (keys[1:] == keys[:-1]).any()
    return order[np.lexsort([*(codes[order] for codes in groups if has_ties), keys])]


def drawn(order: IntArray, size: int, rng: np.random.Generator) -> IntArray:
    """A random sample of the rows in `order`, in their given order."""
    return np.sort(order[rng.choice(len(order), size, replace=False)]).astype(np.intp)
