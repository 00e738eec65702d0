"""Take pandas objects apart, and put them together, through pandas' public interface alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def split(value: Any) -> tuple[Any, ...] | None:
    """A tag of `BUILDERS` and its arguments; None if `value` is not from pandas."""
    if isinstance(value, pd.DataFrame):
        return "frame", value.index, value.columns, [_values(column) for _, column in value.items()]
    if isinstance(value, pd.Series):
        return "series", _values(value), value.index, value.name
    if isinstance(value, pd.RangeIndex):
        return "range index", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.MultiIndex):
        return "multi-index", list(value.levels), list(value.codes), list(value.names)
    if isinstance(value, pd.Index):
        return "index", _values(value), value.name
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _split_extension(value)
    return _split_scalar(value)


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _split_extension(array: Any) -> tuple[Any, ...]:
    if isinstance(array, pd.Categorical):
        return "categorical", array.codes, array.categories, array.ordered
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        return "zoned times", array.tz_convert(None).to_numpy(), array.tz
    return "extension", array.to_numpy(dtype=object), str(array.dtype)


def _split_scalar(value: Any) -> tuple[Any, ...] | None:
    if value is pd.NA or value is pd.NaT:
        return ("NA" if value is pd.NA else "NaT",)
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    if isinstance(value, pd.Timestamp):
        return "timestamp", value.to_datetime64(), value.tzinfo
    if isinstance(value, pd.Timedelta):
        return "timedelta", value.to_timedelta64()
    if isinstance(value, pd.Period):
        return "period", value.ordinal, value.freqstr
    return None


def _frame(index: pd.Index, names: pd.Index, columns: list[Any]) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_series, columns))), index=range(len(index)))
    return frame.set_axis(index).set_axis(names, axis=1)


def _series(values: Any, index: pd.Index | None = None, name: Any = None) -> pd.Series:
    return pd.Series(values, index, values.dtype, name)


def _extension(items: np.ndarray, dtype: Any) -> Any:
    try:
        return pd.array(items, dtype=dtype)
    except TypeError, ImportError, NotImplementedError:  # an Arrow or third-party type that is not here
        return _values(pd.Series(items).convert_dtypes())


def _timestamp(moment: np.datetime64, zone: Any) -> pd.Timestamp:
    return pd.Timestamp(moment) if zone is None else pd.Timestamp(moment).tz_localize("UTC").tz_convert(zone)


BUILDERS: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "series": _series,
    "range index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multi-index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    "categorical": pd.Categorical.from_codes,
    "zoned times": lambda times, zone: pd.DatetimeIndex(times).tz_localize("UTC").tz_convert(zone).array,
    "extension": _extension,
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "interval": pd.Interval,
    "timestamp": _timestamp,
    "timedelta": pd.Timedelta,
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
}
