"""The values of a factor: a float matrix, or labels to be coded as dummies."""

import reprlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.formula.expression import Expression, Labels
from semiparsim.frames.convert import as_series, numeric_column, numeric_matrix, plain_column, refuse_unusable
from semiparsim.frames.table import Table
from semiparsim.frames.text import check_levels, check_spelling

Values = FloatArray | Labels  # an (n, k) matrix, or labels in a Series


def factor_values(expression: Expression, table: Table, learn_from: BoolArray | None = None) -> Values:
    """Evaluate `expression`, and tell numbers from labels by their dtype, as patsy does."""
    name, result = expression.factor.name, expression.evaluate(table, learn_from)
    raw = result.values if isinstance(result, Labels) else result
    if np.shape(raw)[:1] != (len(table),):
        raise ValueError(
            f"{name!r} in the formula must have one value per row; its shape is {np.shape(raw)}."
        )
    gaps = _hidden_gaps(expression, table)
    if np.ndim(raw) == 2 and np.shape(raw)[1] > 1 and not isinstance(result, Labels):
        return _with_gaps(numeric_matrix(raw).values, gaps)
    column = plain_column(_in_row_order(raw, table, name))
    if not isinstance(result, Labels):
        if column.dtype.kind in "iuf":
            return _with_gaps(numeric_column(column, name)[:, None], gaps)
        refuse_unusable(column, name)
        result = Labels(column, is_explicit=False)
    if gaps is not None:
        column = plain_column(column.astype(object).mask(gaps))
    return replace(result, values=column)


def is_missing(values: Values) -> BoolArray:
    """The rows in which the factor has no value."""
    return np.asarray(values.values.isna() if isinstance(values, Labels) else np.isnan(values).any(axis=1))


def take_rows(values: Values, mask: BoolArray) -> Values:
    """The factor on some rows."""
    if mask.all():
        return values
    return replace(values, values=values.values[mask]) if isinstance(values, Labels) else values[mask]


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
    check_spelling(name, levels)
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


def _in_row_order(raw: Any, table: Table, name: str) -> pd.Series:
    column = as_series(raw, repr(name))
    if not isinstance(raw, pd.Series) or raw.index.equals(pd.RangeIndex(len(raw))):
        return column
    labels = table.rows.labels
    # A sort or a groupby may return the rows in another order.
    is_permuted = not raw.index.equals(labels) and labels.is_unique and raw.index.isin(labels).all()
    return column.reindex(labels) if is_permuted else column


def _hidden_gaps(expression: Expression, table: Table) -> BoolArray | None:
    """The rows in which a comparison met a missing value, if any."""
    if not expression.hides_missing:
        return None
    operands = [table[name] for name in expression.variables.values()]
    gaps = np.any([operand.isna() for operand in operands if isinstance(operand, pd.Series)], axis=0)
    return gaps if gaps.any() else None


def _with_gaps(matrix: FloatArray, gaps: BoolArray | None) -> FloatArray:
    return matrix if gaps is None else np.where(gaps[:, None], np.nan, matrix)
