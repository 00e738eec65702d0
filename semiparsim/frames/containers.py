"""From any table or vector to pandas. No column raises an error here: it may be one that nothing uses."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

EXACT_FLOATS = 2**53  # from here on, float64 skips integers
_NAME = re.compile(r"`([^`]+)`|'([^']+)'|\"([^\"]+)\"|(\w+)")


@dataclass(frozen=True)
class Unreadable:
    """Fills a column that cannot be converted. Reading the column raises an error that gives the cause."""

    cause: str

    def column(self, n: int) -> pd.Categorical:
        """`n` rows of it."""
        return pd.Categorical.from_codes(np.zeros(n, dtype=np.int8), [self])


def is_table(data: Any) -> bool:
    """Whether `data` has named columns."""
    if isinstance(data, Mapping) or hasattr(type(data), "columns"):
        return True
    return getattr(getattr(data, "dtype", None), "names", None) is not None


def as_frame(data: Any, formula: str = "") -> pd.DataFrame:
    """A pandas, polars or Arrow table, a dict of columns, records, or one row as a dict or Series.

    In a dict, the first entry that `formula` names sets the rows.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if isinstance(data, Mapping):
        return _from_mapping(data, ["".join(match) for match in _NAME.findall(str(formula))])
    if hasattr(data, "lazy"):  # polars
        columns = data.lazy().collect().get_columns()
        return pd.DataFrame({column.name: _from_polars(column) for column in columns})
    if hasattr(data, "column_names") and hasattr(data, "schema"):
        return _from_arrow(data)
    if hasattr(data, "to_pandas"):
        return data.to_pandas()
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        return pd.DataFrame({name: _from_list([row.get(name) for row in data]) for name in names})
    if is_table(data):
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
    elif hasattr(values, "null_count"):  # an Arrow array
        values = pd.arrays.ArrowExtensionArray(values)
    elif isinstance(values, list | tuple) and not any(map(types.is_list_like, values[:1])):
        return _from_list(values)
    elif not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray | np.ma.MaskedArray):
        values = np.asarray(values)
    if values.ndim == 2 and values.shape[1] == 1:
        return pd.DataFrame(values).iloc[:, 0].rename(getattr(values, "columns", [None])[0])
    if values.ndim != 1:
        raise ValueError(
            f"{what} must be one column, with a value for each row; its shape is {values.shape}."
        )
    return pd.Series(values, copy=False)


def detached(value: Any) -> Any:
    """`value`, safe from the caller's later changes if it is a container. Anything else is shared."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.copy(deep=False)  # pandas copies on write
    if type(value) is dict:
        return {key: detached(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(item if np.isscalar(item) else detached(item) for item in value)
    is_container = isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray | dict | set)
    return copy.copy(value) if is_container else value


def _from_list(values: list | tuple) -> pd.Series:
    series = pd.Series(values)
    is_rounded = series.dtype.kind == "f" and (series.abs() >= EXACT_FLOATS).any()
    return pd.Series(values, dtype=object) if is_rounded else series


def _from_mapping(data: Mapping[Any, Any], used: list[str]) -> pd.DataFrame:
    data = {name: pd.Series(value) if isinstance(value, dict) else value for name, value in data.items()}
    leading = [data[name] for name in used if name in data] or list(data.values())
    if not any(map(types.is_list_like, leading)):
        return pd.DataFrame([data])
    first = next(filter(types.is_list_like, leading))
    n = len(first) if isinstance(first, list | tuple) else np.shape(first)[0]
    labelled = (each for each in (*leading, *data.values()) if isinstance(each, pd.Series) and len(each) == n)
    index = next((each.index for each in labelled), pd.RangeIndex(n))
    return pd.DataFrame({name: _entry(value, index) for name, value in data.items()}, index)


def _entry(value: Any, index: pd.Index) -> Any:
    """An entry of a dict as a column with this `index`. A single value fills every row."""
    if isinstance(value, np.ndarray) and value.shape == index.shape and value.dtype.kind in "biuf":
        return value  # a Series for each of thousands of columns is slow
    try:
        if not types.is_list_like(value):
            return _from_list([value]).repeat(len(index)).set_axis(index)
        column = as_series(value, "It")
        if not isinstance(value, pd.Series):
            return column.set_axis(index)
        return column if column.index.equals(index) else column.reindex(index)
    except TypeError, ValueError:
        return Unreadable(f"does not have one value for each of the {len(index):,} rows").column(len(index))


def _from_arrow(table: Any) -> pd.DataFrame:
    # Arrow's own conversion is quick for numbers, but it fails on some other types.
    frame = table.to_pandas(types_mapper=lambda kind: None if _is_arrow_number(kind) else pd.ArrowDtype(kind))
    for name, column in zip(table.column_names, table.columns, strict=True):
        may_be_rounded = column.null_count and str(column.type).endswith("int64")
        if may_be_rounded and name in frame and np.any(frame[name].abs() >= EXACT_FLOATS):
            frame[name] = pd.arrays.ArrowExtensionArray(column)
    if isinstance(frame.index.dtype, pd.ArrowDtype):
        frame.index = pd.Index(frame.index.tolist(), name=frame.index.name)
    return frame


def _is_arrow_number(kind: Any) -> bool:
    from pyarrow import types as arrow

    return arrow.is_integer(kind) or arrow.is_floating(kind) or arrow.is_boolean(kind)


def _from_polars(column: Any) -> Any:
    # Not through to_pandas, which needs pyarrow.
    kind = type(column.dtype).__name__
    if column.dtype.is_nested():
        return Unreadable(f"has the type {kind}, with several values in a row").column(len(column))
    if kind == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list())
    if kind == "Categorical":
        return pd.Categorical(column.to_list())
    if column.dtype.is_integer() and (column.null_count() or kind.endswith("128")):
        return _from_list(column.to_list())
    return column.to_numpy()
