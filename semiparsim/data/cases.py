"""Read `at` and `by`: the values at which effects are taken, and the groups that they are averaged in."""

import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray, IntArray
from semiparsim.data.model_data import ModelData
from semiparsim.exceptions import listing, suggestion
from semiparsim.stats.moments import weighted_quantiles

Setting = dict[str, Any]  # variable -> value
TYPICAL = ("mean", "median", "zero")
_MOST_FRACTIONS = 50  # distinct values of a column of `by` that are not all whole numbers
_DIGITS = 6  # of a fraction in a label, unless that makes two labels equal


def read_variable(key: Any, data: ModelData, option: str) -> str:
    """The name of one of the variables from which the columns are built."""
    if (name := str(key)) not in (known := data.regressors.variables):
        raise ValueError(
            f"{option} names {name!r}, which is not a variable of the model.{suggestion(name, known)}"
        )
    return name


def read_settings(at: Any, data: ModelData) -> list[Setting]:
    """Every combination of the values in `at`."""
    if at is None or (isinstance(at, str) and at in ("overall", *TYPICAL)):
        return [{}]
    if not isinstance(at, Mapping):
        raise ValueError(
            f"at must be {listing(TYPICAL)}, or a dict of variables and their values, such as "
            f"{{'age': [30, 50]}}; got {at!r}."
        )
    grid = {}
    for key, given in at.items():
        name = read_variable(key, data, "at")
        grid[name] = list(dict.fromkeys(given)) if pd.api.types.is_list_like(given) else [given]
        is_numeric = name not in data.observed.table or data.observed.table[name].dtype.kind in "biuf"
        if not grid[name] or not all(_is_value(value, is_numeric) for value in grid[name]):
            raise ValueError(
                f"at must give {name!r} {'finite numbers' if is_numeric else 'levels'}; got {given!r}."
            )
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _is_value(value: Any, is_numeric: bool) -> bool:
    if is_numeric:
        return isinstance(value, numbers.Real | np.bool_) and bool(np.isfinite(float(value)))
    return not pd.isna(value)


def read_groups(by: Any, data: ModelData) -> tuple[list[Setting], IntArray | None]:
    """Each combination of the values of `by`, and each row's code; -1 where a value is missing."""
    if by is None:
        return [{}], None
    specs = by if isinstance(by, list | tuple) and len(by) < data.nobs else [by]
    if isinstance(by, pd.DataFrame):
        specs = [column for _, column in by.items()]
    columns = [_grouping(spec, data).reset_index(drop=True) for spec in specs]
    names = [
        f"group{k or ''}" if column.name is None else str(column.name) for k, column in enumerate(columns)
    ]
    for name, column in zip(names, columns, strict=True):
        _refuse_continuous(name, column)
    frame = pd.DataFrame(dict(enumerate(columns)))
    if frame.dropna().empty:
        raise ValueError("by gives no group: it is empty, or all its values are missing.")
    found = frame.groupby(list(frame.columns), observed=True)
    keys = found.size().index.to_frame().itertuples(index=False)
    return [dict(zip(names, key, strict=True)) for key in keys], found.ngroup().fillna(-1).to_numpy(np.intp)


def _refuse_continuous(name: str, column: pd.Series) -> None:
    """Numbers are labels only if they repeat, and are whole or few."""
    if column.dtype.kind not in "iuf":
        return
    values = column.dropna().drop_duplicates().to_numpy(float)
    if 2 * len(values) > len(column) or (
        len(values) > _MOST_FRACTIONS and (values != np.round(values)).any()
    ):
        raise ValueError(
            f"by needs groups, but {name!r} looks continuous: it has {len(values):,} distinct values. "
            f"Group it, as in by=pd.qcut(data[{name!r}], 4), or set it with at={{{name!r}: [...]}}. "
            "If the values are labels, convert them with astype('category')."
        )


def _grouping(spec: Any, data: ModelData) -> pd.Series:
    if np.ndim(spec) == 0 and str(spec) not in data.observed.table and str(spec) in data.names:
        return pd.Series(data.observed.exog[:, data.names.index(str(spec))], name=spec)
    return data.observed.table.lookup(str(spec) if np.ndim(spec) == 0 else spec, "by")


def typical(values: FloatArray, weights: FloatArray, groups: IntArray | None, is_median: bool) -> FloatArray:
    """The mean or median of each column's finite values: one row, or with `groups` that of each row's."""
    if len(values) == 1:
        return values
    if groups is not None:
        members = pd.Series(groups).groupby(groups).indices.items()
        each = [typical(values[rows], weights[rows], None, is_median) for code, rows in members if code >= 0]
        return np.vstack(each)[groups]
    known, found = np.isfinite(values), np.full((1, values.shape[1]), np.nan)
    for j in np.flatnonzero(known.any(axis=0)):
        x, shares = values[known[:, j], j], weights[known[:, j]]
        found[:, j] = (
            weighted_quantiles(x, shares, np.array([0.5])) if is_median else np.average(x, None, shares)
        )
    return found


def case_labels(terms: Sequence[str], cases: Sequence[Setting]) -> tuple[pd.DataFrame, list[str]]:
    """For each case and term, a row with the term and the case's values; and its name."""
    names = ["term", *("term_" if name == "term" else name for name in cases[0])]
    labels = pd.DataFrame([(term, *case.values()) for case in cases for term in terms], columns=names)
    for digits in range(_DIGITS, 18):
        if len(set(texts := [case_text(case, digits) for case in cases])) == len(cases):
            break
    return labels, [f"{term} | {text}" if text else term for text in texts for term in terms]


def case_text(case: Setting, digits: int = _DIGITS) -> str:
    """Such as ``age=30, female=1``."""
    return ", ".join(
        f"{name}={value:.{15 if value.is_integer() else digits}g}"
        if isinstance(value, float)
        else f"{name}={value}"
        for name, value in case.items()
    )
