"""Weighted centring, scaling and quantiles."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray


class Standardized(NamedTuple):
    """Columns with mean 0 and variance 1, and the `center` and `scale` that were removed."""

    values: FloatArray
    center: FloatArray
    scale: FloatArray


def standardize(x: FloatArray, weights: FloatArray | None = None) -> Standardized:
    """Standardise a copy of the matrix `x`, in column-major order. A constant column becomes zeros."""
    share = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    # Shifting and scaling by the range first keeps large offsets exact and squares within float64.
    low = x.min(axis=0)
    span = x.max(axis=0) - low
    span[span == 0] = 1
    values = np.subtract(x, low, order="F")
    values /= span
    mean = share @ values
    values -= mean
    spread = np.sqrt(np.einsum("i,ij,ij->j", share, values, values))
    spread[spread == 0] = 1
    values /= spread
    return Standardized(values, low + mean * span, spread * span)


def weighted_quantiles(x: FloatArray, weights: FloatArray, levels: FloatArray) -> FloatArray:
    """Quantiles with each row at the middle of its weight, so that negating `x` mirrors them."""
    order = np.argsort(x)
    cumulative = np.cumsum(weights[order])
    return np.interp(levels * cumulative[-1], cumulative - weights[order] / 2, x[order])
