"""Turn what a caller passes to a public building block into finite floats."""

from collections.abc import Container

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._typing import FloatArray


def finite_array(values: ArrayLike, name: str, ndim: Container[int]) -> FloatArray:
    """`values` as float64 with one of the allowed numbers of dimensions, or an error that names `name`."""
    array = np.asarray(values)
    if array.ndim not in ndim or array.size == 0:
        raise ValueError(f"{name} cannot have the shape {array.shape}.")
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.dtype == object:
        array = np.where(np.isin(array.astype(str), ("None", "<NA>")), np.nan, array)
    try:
        array = array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}.") from None
    bad = ~np.isfinite(array) | np.ma.getmask(values if np.ma.isMaskedArray(values) else array)
    if bad.any():
        if array.ndim == 2:
            column = int(bad.any(axis=0).argmax())
            name = f"Column {list(getattr(values, 'columns', range(array.shape[1])))[column]!r} of {name}"
        raise ValueError(f"{name} has missing (NaN) or infinite values. Drop or fill them first.")
    return array
