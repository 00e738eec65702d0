"""From any container and dtype to pandas and float64, or to an error that names the column."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.exceptions import listing
from semiparsim.frames.text import refuse_numbers_as_text
from semiparsim.limits import require_memory

BLOCK_CELLS = 2**21
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


class Columns(NamedTuple):
    """Numeric columns and their labels."""

    values: FloatArray  # (n, p) float64, NaN where missing; the caller's memory if it was float64 already
    labels: pd.Index
    index: pd.Index | None  # type: ignore[assignment]  # the row labels, if pandas came in


def is_table(data: Any) -> bool:
    """Whether `data` has named columns."""
    names = getattr(getattr(data, "dtype", None), "names", None)
    return isinstance(data, Mapping) or hasattr(data, "columns") or names is not None


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas, polars or Arrow table, a dict of columns, records, or one row as a dict or Series."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if isinstance(data, Mapping):
        is_row = not any(types.is_list_like(value) for value in data.values())
        return pd.DataFrame([dict(data)] if is_row else dict(data))
    if hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if hasattr(data, "to_pandas"):
        return data.to_pandas()
    if is_table(data) or (isinstance(data, list) and data and isinstance(data[0], Mapping)):
        return pd.DataFrame(data)
    raise TypeError(
        f"The data must have named columns, as a DataFrame or dict does; got {type(data).__name__}."
    )


def as_series(values: Any, what: str) -> pd.Series:
    """One value per row, of any dtype."""
    if hasattr(values, "to_frame") and not isinstance(values, pd.Series | pd.Index):  # a polars Series
        values = values.to_frame()
    if is_table(values):
        values = as_frame(values)
    elif isinstance(values, list | tuple) and not any(map(types.is_list_like, values[:1])):
        return pd.Series(values)
    elif not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray | np.ma.MaskedArray):
        values = np.asarray(values)
    if values.ndim == 2 and values.shape[1] == 1:
        return pd.DataFrame(values).iloc[:, 0].rename(getattr(values, "columns", [None])[0])
    if values.ndim != 1:
        raise ValueError(
            f"{what} must be one column, with a value for each row; its shape is {values.shape}."
        )
    return pd.Series(values, copy=False)


def plain_column(column: pd.Series) -> pd.Series:
    """The same values in few dtypes: float64, int64, bool, nullable if needed; category, object."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype in (np.float64, np.int64, np.bool_):
        return column
    if isinstance(dtype, pd.SparseDtype):
        return plain_column(column.sparse.to_dense())
    if dtype.kind in "mMc":
        return column
    if dtype.kind in "biuf":
        kind = {"b": "boolean", "f": "floating"}.get(dtype.kind, "integer")
    else:
        column = pd.Series(column.to_numpy(object, na_value=np.nan), column.index, object, column.name)
        kind = types.infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean") if column.hasnans else column.astype(bool)
    if kind == "integer" and not (column.astype("Float64").abs() >= 2.0**63).any():
        return column.astype("Int64") if column.hasnans else column.astype(np.int64)
    return as_floats(column) if kind in _NUMBERS else column


def as_floats(column: pd.Series) -> pd.Series:
    """A numeric or boolean column as float64, with NaN for every kind of missing value."""
    return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name, copy=False)


def numeric_column(column: pd.Series, name: str) -> FloatArray:
    """`column` as float64. Text, categories and dates are refused."""
    column = plain_column(column)
    if column.dtype.kind in "biuf":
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
    """Raise if `column` holds dates, durations or complex numbers."""
    kind = types.infer_dtype(column, skipna=True)
    if column.dtype.kind in "mMc" or kind in ("date", "datetime", "time", "timedelta", "period", "complex"):
        raise ValueError(
            f"Column {name!r} holds {kind} values. Convert it to real numbers, such as days since a date."
        )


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


def _from_polars(column: Any) -> Any:
    # Not through to_pandas, which needs pyarrow.
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list())
    if kind == "Categorical":
        return pd.Categorical(column.to_list())
    if column.dtype.is_integer() and column.null_count():
        return pd.array(column.to_list(), dtype="Int64")
    return column.to_numpy()
