"""The values of a factor: a float matrix, or labels to be coded as dummies."""

import itertools
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.formula.comparisons import Comparisons
from semiparsim.formula.expression import Expression, Labels
from semiparsim.frames.containers import as_series
from semiparsim.frames.convert import numeric_column, numeric_matrix, plain_column, refuse_unusable
from semiparsim.frames.table import Table
from semiparsim.frames.text import check_levels, check_spelling

Values = FloatArray | Labels  # an (n, k) matrix, or labels in a Series
_MOST_GUESSED = 6  # each undecided comparison doubles the runs


def factor_values(expression: Expression, table: Table, learn_from: BoolArray | None = None) -> Values:
    """Evaluate `expression`. A row has no value if that hangs on a comparison with a missing value.

    It does if some guess at the answers of such comparisons changes it. So ``x > 0`` is missing with ``x``,
    but ``(x > 0) | (z > 0)`` is not where ``z`` is positive, nor is a branch that is not taken.
    """
    seen = Comparisons()
    values = _run(expression, table, seen, learn_from)
    if not seen.undecided:
        return values
    doubtful = np.zeros(len(table), dtype=bool)
    for rows in seen.undecided.values():
        doubtful |= rows if np.shape(rows) == doubtful.shape else _incomplete(expression, table)
    gaps = doubtful & (is_missing(values) | (len(seen.undecided) > _MOST_GUESSED))
    for answers in itertools.product((True, False), repeat=len(seen.undecided)):
        if np.array_equal(gaps, doubtful):
            break
        try:
            guessed = _run(expression, table, Comparisons(dict(zip(seen.undecided, answers, strict=True))))
            gaps |= doubtful & differences(values, guessed)
        except ValueError:  # such as a guess beyond a spline's knots
            gaps = doubtful
    if isinstance(values, Labels):
        column = values.values.astype(object) if values.values.dtype.kind in "biu" else values.values
        return replace(values, values=plain_column(column.mask(gaps)))
    return np.where(gaps[:, None], np.nan, values)


def _run(
    expression: Expression, table: Table, comparisons: Comparisons, learn_from: BoolArray | None = None
) -> Values:
    """Run the code once, and tell numbers from labels by their dtype, as patsy does."""
    name, result = expression.factor.name, expression.evaluate(table, comparisons, learn_from)
    raw = result.values if isinstance(result, Labels) else result
    if len(table) == 1 and np.ndim(raw) == 0:  # squeeze() leaves a scalar of one row
        raw = np.atleast_1d(raw)
    if np.shape(raw)[:1] != (len(table),):
        raise ValueError(
            f"{name!r} in the formula must have one value per row; its shape is {np.shape(raw)}."
        )
    raw = _in_row_order(raw, table, name)
    if np.ndim(raw) == 2 and np.shape(raw)[1] > 1 and not isinstance(result, Labels):
        return numeric_matrix(raw).values
    column = plain_column(as_series(raw, repr(name)))
    if isinstance(result, Labels):
        return replace(result, values=column)
    if column.dtype.kind in "iuf":
        return numeric_column(column, name)[:, None]
    refuse_unusable(column, name)
    return Labels(column, is_explicit=False)


def differences(one: Values, other: Values, rows: IntArray | None = None) -> BoolArray:
    """Where a run of a factor on `rows` of `one` disagrees with it, beyond rounding in single precision."""
    some = one if rows is None else take_rows(one, rows)
    a, b = (
        each.values.to_numpy(object, na_value=None)[:, None] if isinstance(each, Labels) else each
        for each in (some, other)
    )
    if a.shape != b.shape:
        return np.ones(len(a), dtype=bool)
    if isinstance(one, Labels) or isinstance(other, Labels):
        return np.asarray(np.any(a != b, axis=1))
    # A value near zero may be a difference of large ones, so its own size says little of its rounding.
    size = np.abs(np.nan_to_num(one[:: 1 + len(one) // 1000], posinf=0, neginf=0)).mean()
    return np.asarray(~np.isclose(a, b, rtol=1e-6, atol=1e-6 * size, equal_nan=True).all(axis=1))


def is_missing(values: Values) -> BoolArray:
    """The rows in which the factor has no value."""
    return np.asarray(values.values.isna() if isinstance(values, Labels) else np.isnan(values).any(axis=1))


def take_rows(values: Values, rows: BoolArray | IntArray) -> Values:
    """The factor on some rows, given by a mask or by positions."""
    if rows.dtype.kind == "b" and rows.all():
        return values
    return replace(values, values=values.values.iloc[rows]) if isinstance(values, Labels) else values[rows]


def find_levels(labels: Labels, name: str) -> list[Any]:
    """The levels in use, in a category's own order or else sorted. The first is the default reference."""
    column = labels.values
    if labels.levels is not None:
        return list(labels.levels)
    if column.dtype.kind == "b":
        return [False, True]
    levels = pd.factorize(column, sort=True)[1].tolist()
    if not labels.is_explicit:
        check_levels(name, levels, len(column), is_category=isinstance(column.dtype, pd.CategoricalDtype))
    check_spelling(name, levels, insists=labels.is_explicit)
    return levels


def level_codes(values: Values, levels: Sequence[Any], name: str) -> IntArray:
    """Each row's position in `levels`. Equal numbers match whatever their type."""
    codes, seen = pd.factorize(values.values if isinstance(values, Labels) else values[:, 0])
    position = {level: k for k, level in enumerate(levels)}
    if unseen := [level for level in seen.tolist() if level not in position]:
        raise ValueError(
            f"{name!r} has the level {', '.join(map(repr, unseen[:5]))}, "
            f"which is not among the levels of the fit: {reprlib.repr(list(levels))}."
        )
    return np.array([position[level] for level in seen.tolist()], dtype=np.intp)[codes]


def as_numbers(values: Values, name: str) -> FloatArray:
    """A factor that was numeric in the fit. New data may give it as booleans, but not as text."""
    return numeric_column(values.values, name)[:, None] if isinstance(values, Labels) else values


def as_variable(values: Values, table: Table) -> pd.Series | pd.DataFrame:
    """The factor's values on the rows of `table`, in a form that the table can hold."""
    pandas = values.values if isinstance(values, Labels) else pd.DataFrame(values)
    return pandas.set_axis(table.rows.labels)


def _in_row_order(raw: Any, table: Table, name: str) -> Any:
    """A sort or a groupby may return the rows in another order, and with the groups as outer labels."""
    if not isinstance(raw, pd.Series | pd.DataFrame) or raw.index.equals(pd.RangeIndex(len(raw))):
        return raw
    labels = table.rows.labels
    raw = raw.droplevel(list(range(raw.index.nlevels - labels.nlevels)))
    if raw.index.equals(labels) or not raw.index.isin(labels).all():
        return raw
    if not labels.is_unique:
        raise ValueError(
            f"{name!r} in the formula reorders the rows, and the data's index repeats labels, so they cannot "
            "be matched. Call reset_index() on the data first."
        )
    return raw.reindex(labels)


def _incomplete(expression: Expression, table: Table) -> BoolArray:
    """The rows that lack one of the factor's variables."""
    gaps = [
        np.asarray(pd.isna(table[name])).reshape(len(table), -1) for name in expression.variables.values()
    ]
    return np.any([gap.any(axis=1) for gap in gaps], axis=0)
