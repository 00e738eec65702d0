"""Sums over rows that depend on each other: those of a cluster, or neighbours in time."""

from typing import Any

import numpy as np
from scipy import sparse

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.products import add_by


def sum_by(codes: IntArray, terms: Any, factors: FloatArray | None = None) -> Any:
    """The sum of the rows of the matrix `terms` that have each code, each row times its factor."""
    factors = np.ones(len(codes)) if factors is None else factors
    if sparse.issparse(terms):
        return sparse.csc_array((factors, codes, np.arange(len(codes) + 1))) @ terms
    sums = np.zeros((codes.max(initial=-1) + 1, terms.shape[1]))
    add_by(codes, terms.T, factors, sums)
    return sums


def moving_sums(terms: FloatArray, width: int) -> FloatArray:
    """The sum of each run of `width` rows, and of the shorter runs at both ends."""
    sums = np.empty((terms.shape[1], len(terms) + width - 1))
    _slide(np.ascontiguousarray(terms.T), width, sums)
    return sums.T


@jit
def _slide(columns: FloatArray, width: int, sums: FloatArray) -> None:
    for j in range(len(columns)):
        column, running = columns[j], 0.0
        for i in range(sums.shape[1]):
            running += (column[i] if i < len(column) else 0.0) - (column[i - width] if i >= width else 0.0)
            sums[j, i] = running
