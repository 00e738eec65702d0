"""From any dtype to a few plain ones and to float64, or to an error that names the column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.io.stata import StataMissingValue
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.exceptions import listing
from semiparsim.frames.containers import EXACT_FLOATS, Unreadable, as_frame, is_table
from semiparsim.frames.text import refuse_numbers_as_text
from semiparsim.limits import require_memory

BLOCK_CELLS = 2**21
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


class Columns(NamedTuple):
    """Numeric columns and their labels."""

    values: FloatArray  # (n, p) float64, NaN where missing; the caller's memory if it was float64 already
    labels: pd.Index
    index: pd.Index | None  # type: ignore[assignment]  # the row labels, if pandas came in


def plain_column(column: pd.Series) -> pd.Series:
    """The same values in few dtypes: float64, int64, bool, nullable if needed; category, object.

    Integers are never rounded: those beyond int64 are uint64, and those beyond that stay objects.
    """
    dtype = column.dtype
    if dtype in (np.float64, np.int64, np.bool_) or dtype.kind in "mMc":
        return column
    if isinstance(dtype, pd.CategoricalDtype):
        _refuse_stand_ins(dtype.categories, column.name)
        return column
    if isinstance(dtype, pd.SparseDtype):
        return plain_column(column.sparse.to_dense())
    if hasattr(getattr(dtype, "pyarrow_dtype", None), "ordered"):  # an Arrow dictionary
        return pd.Series(column.array.__arrow_array__().to_pandas().array, column.index, name=column.name)
    if dtype.kind in "biuf":
        kind = {"b": "boolean", "f": "floating"}.get(dtype.kind, "integer")
    else:
        column = pd.Series(column.to_numpy(object, na_value=np.nan), column.index, object, column.name)
        kind = types.infer_dtype(column, skipna=True)
        _refuse_stand_ins(column if kind.startswith(("mixed", "unknown")) else (), column.name)
    if kind == "boolean":
        return column.astype("boolean") if column.hasnans else column.astype(bool)
    if kind == "integer":
        return _as_integers(column)
    if kind not in _NUMBERS:
        return column
    floats = as_floats(column)
    if kind == "decimal" and (floats.abs() >= EXACT_FLOATS).any() and (floats.dropna() % 1 == 0).all():
        whole = [None if gap else int(value) for value, gap in zip(column, floats.isna(), strict=True)]
        return _as_integers(pd.Series(whole, column.index, object, column.name))  # ids from a database
    return floats


def as_floats(column: pd.Series) -> pd.Series:
    """A numeric or boolean column as float64, with NaN for every kind of missing value."""
    return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name, copy=False)


def numeric_column(column: pd.Series, name: str) -> FloatArray:
    """`column` as float64. Text, categories and dates are refused."""
    column = plain_column(column)
    if column.dtype.kind in "biuf" or types.infer_dtype(column, skipna=True) == "integer":
        return as_floats(column).to_numpy()
    refuse_unusable(column, name)
    levels = column.dropna().unique().tolist()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        refuse_numbers_as_text(name, levels)
    raise ValueError(
        f"Column {name!r} is not numeric: it holds the categories {listing(levels, 3)}. "
        "Use a formula, which codes categories as dummies, or convert the column to numbers."
    )


def refuse_unusable(column: pd.Series, name: str) -> None:
    """Raise if `column` holds dates, durations, complex numbers or several values in a row."""
    kind = types.infer_dtype(column, skipna=True)
    if column.dtype.kind in "mMc" or kind in ("date", "datetime", "time", "timedelta", "period", "complex"):
        raise ValueError(
            f"Column {name!r} holds {kind} values. Convert it to real numbers, such as days since a date."
        )
    if kind.startswith(("mixed", "unknown")) and not all(map(types.is_hashable, column)):
        raise ValueError(f"Column {name!r} has several values in a row. Give each its own column.")


def numeric_matrix(values: Any, prefix: str = "x") -> Columns:
    """Any array or table of numbers as float64. Unnamed columns are called x1, x2, ... after `prefix`."""
    index = values.index if isinstance(values, pd.Series | pd.DataFrame) else None
    if isinstance(values, pd.Series):
        values = values.to_frame(f"{prefix}1" if values.name is None else values.name)
    if not is_table(values):
        array = _as_matrix(values)
        labels = pd.Index([f"{prefix}{j + 1}" for j in range(array.shape[1])])
        if array.dtype.kind in "biuf":
            return Columns(np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan)), labels, None)
        values = pd.DataFrame(array, columns=labels)
    frame = as_frame(values)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes)):
        return Columns(frame.to_numpy(float), frame.columns, index)
    matrix = np.empty(frame.shape, order="F")
    for j, (label, column) in enumerate(frame.items()):
        matrix[:, j] = numeric_column(column, str(label))
    return Columns(matrix, frame.columns, index)


def complete_rows(values: FloatArray, names: Sequence[Any], missing: str) -> BoolArray:
    """The rows without NaN. An infinity in one is an error, and so is a NaN if `missing` is "raise"."""
    complete = np.ones(len(values), dtype=bool)
    with np.errstate(all="ignore"):
        suspects = np.flatnonzero(~np.isfinite(values.sum(axis=0))).tolist()
    gaps = [j for j in suspects if np.isnan(values[:, j]).any()]
    if gaps and missing == "raise":
        raise missing_error([names[j] for j in gaps])
    for j in gaps:
        complete &= ~np.isnan(values[:, j])
    if infinite := [names[j] for j in suspects if np.isinf(values[complete, j]).any()]:
        raise ValueError(
            f"Infinite values in {listing(infinite)}. Look for a logarithm of zero or a division by zero, "
            "or replace them by NaN to treat them as missing."
        )
    return complete


def missing_error(names: Sequence[Any]) -> ValueError:
    """The error for NaN under ``missing="raise"``."""
    return ValueError(
        f"Missing values (NaN) in {listing(names)}. Pass missing='drop' to leave those rows out."
    )


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written to. The caller's own array keeps its flags."""
    view = array.view()
    view.flags.writeable = False
    return view


def _as_matrix(values: Any) -> np.ndarray:
    if sparse.issparse(values):
        require_memory(8.0 * values.shape[0] * values.shape[1], "A dense copy of exog", "Pass fewer columns.")
        return values.toarray()
    array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.ndim not in (1, 2):
        raise ValueError(f"Expected an array of rows and columns; its shape is {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _as_integers(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "i" or (column.dtype.kind == "u" and column.dtype.itemsize < 8):
        return column.astype("Int64" if column.hasnans else np.int64)
    seen = column.dropna()
    low, high = (int(seen.min()), int(seen.max())) if len(seen) else (0, 0)
    for nullable, plain in [("Int64", np.int64), ("UInt64", np.uint64)]:
        if np.iinfo(plain).min <= low and high <= np.iinfo(plain).max:
            values = column.to_numpy(object if column.dtype.kind == "O" else plain, na_value=0).astype(plain)
            integers = pd.Series(values, column.index, name=column.name, copy=False)
            return integers.astype(nullable).mask(column.isna().to_numpy()) if column.hasnans else integers
    return column


def _refuse_stand_ins(values: Any, name: Any) -> None:
    for value in values:
        if isinstance(value, Unreadable):
            raise ValueError(f"Column {name!r} {value.cause}.")
        if isinstance(value, StataMissingValue):
            raise ValueError(
                f"Column {name!r} holds Stata's missing value {value.string!r} as an object. Read the file "
                "with convert_missing=False, which turns each into NaN."
            )
