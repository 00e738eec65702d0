"""Read the caller's arrays and tables as numbers and category codes."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import listing
from semiparsim.frames.containers import as_frame, as_series, is_table
from semiparsim.frames.convert import as_floats, numeric_matrix, plain_column, refuse_unusable
from semiparsim.frames.table import suggestion
from semiparsim.frames.text import check_levels, check_spelling
from semiparsim.limits import require_memory
from semiparsim.stats.screening.candidates import shifted_floats


@dataclass(frozen=True)
class LabelledColumns:
    """Labelled columns of real numbers, with NaN where missing; the `categorical` ones hold codes."""

    values: Any  # the caller's own array, in memory or not, if it needs no conversion
    categorical: BoolArray
    labels: pd.Index
    index: pd.Index | None  # the row labels, if pandas came in
    named: bool  # whether `labels` came from the caller

    @classmethod
    def read(cls, data: Any, what: str, prefix: str) -> LabelledColumns:
        """Read any array or table. Columns without names are called x1, x2, ... after `prefix`."""
        index = data.index if isinstance(data, pd.Series | pd.DataFrame) else None
        named = is_table(data) or index is not None
        data = as_frame(data) if is_table(data) else _as_matrix(data, what)
        if np.isnan(data.shape).any():
            raise ValueError(f"{what} has chunks of unknown size. Call its compute_chunk_sizes() first.")
        if 0 in data.shape:
            raise ValueError(f"{what} is empty: its shape is {data.shape}.")
        if named and data.columns[0] is not None:
            labels = data.columns
        else:
            p = data.shape[1]
            labels = pd.Index(
                [prefix] if p == 1 and prefix != "x" else [f"{prefix}{j + 1}" for j in range(p)]
            )
        if isinstance(data, pd.DataFrame):
            return cls(*_encode_frame(data, labels), labels, index, named)
        return cls(data, np.zeros(len(labels), dtype=bool), labels, index, named)

    def take(self, positions: IntArray) -> LabelledColumns:
        """The columns at `positions`."""
        parts = self.values[:, positions], self.categorical[positions], self.labels[positions]
        return LabelledColumns(*parts, self.index, self.named)

    def find(self, keys: Iterable[Hashable], option: str) -> IntArray:
        """The positions of columns given by label, or else by position."""
        found = []
        for key in keys:
            if key in self.labels:
                found += np.atleast_1d(np.arange(len(self.labels))[self.labels.get_loc(key)]).tolist()
            elif isinstance(key, Integral) and 0 <= int(key) < len(self.labels):
                found.append(int(key))
            else:
                hint = suggestion(key, map(str, self.labels))
                raise ValueError(f"{option} names {key!r}, which is not a column of exog.{hint}")
        return np.array(found, dtype=np.intp)

    def group_labels(self, groups: Any) -> pd.Index:
        """For each column, the name of its group, or else its own."""
        if not isinstance(groups, Mapping):
            if isinstance(groups, pd.Series) and self.labels.isin(groups.index).all():
                groups = groups[self.labels]
            if np.ndim(groups) != 1 or len(groups) != len(self.labels) or pd.Index(groups).hasnans:
                raise ValueError(
                    "groups must map each group's name to its columns, or hold a name for each of the "
                    f"{len(self.labels):,} columns."
                )
            return pd.Index(groups)
        labels = self.labels.tolist()
        grouped = np.zeros(len(labels), dtype=bool)
        for name, keys in groups.items():
            members = self.find(keys if pd.api.types.is_list_like(keys) else [keys], f"groups[{name!r}]")
            if grouped[members].any():
                raise ValueError(f"groups lists {listing(self.labels[members[grouped[members]]])} twice.")
            grouped[members] = True
            for j in members:
                labels[j] = name
        if clashes := self.labels[~grouped].intersection(list(groups)).tolist():
            raise ValueError(f"The group {listing(clashes)} has the name of a column outside it. Rename it.")
        return pd.Index(labels, tupleize_cols=False)


def _as_matrix(data: Any, what: str) -> Any:
    """A real matrix as it is, without loading it, and anything else as a DataFrame."""
    if hasattr(data, "toarray"):
        return numeric_matrix(data).values
    if not isinstance(data, np.ndarray) and not hasattr(data, "chunksize"):
        if np.ndim(data) == 1:
            series = as_series(data, what)
            return series.to_frame(series.name)
        data = np.asarray(data)
    if data.ndim not in (1, 2):
        raise ValueError(f"{what} must have rows and columns; its shape is {data.shape}.")
    matrix = data[:, None] if data.ndim == 1 else data
    return matrix if matrix.dtype.kind in "biuf" and not np.ma.isMaskedArray(matrix) else pd.DataFrame(matrix)


def _encode_frame(frame: pd.DataFrame, labels: pd.Index) -> tuple[Any, BoolArray]:
    categorical = np.zeros(len(labels), dtype=bool)
    places: dict[Any, list[int]] = {}
    for j, dtype in enumerate(frame.dtypes):
        places.setdefault(
            dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else "other", []
        ).append(j)
    others = places.pop("other", [])
    if not others and len(places) == 1:
        return frame.to_numpy(), categorical
    require_memory(8.0 * frame.size, "A float copy of the table", "Give all its columns one numeric dtype.")
    values = np.empty(frame.shape, order="F")
    for positions in places.values():
        values[:, positions] = shifted_floats(frame.iloc[:, positions].to_numpy())
    for j in others:
        values[:, j], categorical[j] = _encode_column(plain_column(frame.iloc[:, j]), str(labels[j]))
    return values, categorical


def _encode_column(column: pd.Series, name: str) -> tuple[FloatArray, bool]:
    if column.dtype.kind in "biuf":
        return as_floats(column - column.min() if column.dtype.kind == "i" else column).to_numpy(), False
    refuse_unusable(column, name)
    codes, levels = pd.factorize(column)
    check_levels(
        name, levels.tolist(), len(column), is_category=isinstance(column.dtype, pd.CategoricalDtype)
    )
    check_spelling(name, levels.tolist())
    return np.where(codes < 0, np.nan, codes), True
