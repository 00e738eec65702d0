"""Weighted centring, scaling and quantiles."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.parallel import over_columns


class Standardized(NamedTuple):
    """Columns with mean 0 and variance 1, and the `center` and `scale` that were removed."""

    values: FloatArray
    center: FloatArray
    scale: FloatArray


def standardize(x: FloatArray, weights: FloatArray | None = None) -> Standardized:
    """Standardise a copy of the matrix `x`, in column-major order. A constant column becomes zeros."""
    share = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    found = Standardized(np.empty(x.shape, order="F"), *np.empty((2, x.shape[1])))

    def fill(part: slice) -> None:
        values = found.values[:, part]
        values[:] = x[:, part]
        # Shifting and scaling by the range first keeps large offsets exact and squares within float64.
        low = values.min(axis=0)
        span = values.max(axis=0) - low
        span[span == 0] = 1
        values -= low
        values /= span
        mean = share @ values
        values -= mean
        spread = np.sqrt(sums_of_squares(values, share))
        spread[spread == 0] = 1
        values /= spread
        found.center[part], found.scale[part] = low + mean * span, spread * span

    list(over_columns(fill, x.shape))
    return found


def sums_of_squares(x: FloatArray, weights: FloatArray) -> FloatArray:
    """``weights @ x**2``, without a temporary of the size of `x`. Equal weights are several times quicker."""
    if (weights == weights[0]).all():
        return weights[0] * np.vecdot(x.T, x.T)
    return np.einsum("i,ij,ij->j", weights, x, x)


def weighted_quantiles(x: FloatArray, weights: FloatArray, levels: FloatArray) -> FloatArray:
    """Quantiles with each row at the middle of its weight, so that negating `x` mirrors them."""
    order = np.argsort(x)
    cumulative = np.cumsum(weights[order])
    return np.interp(levels * cumulative[-1], cumulative - weights[order] / 2, x[order])
