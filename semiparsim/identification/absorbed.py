"""The rows and columns that fixed effects leave nothing of, and the effects that cannot be absorbed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.identification.aliasing import Combination, Span, find_span
from semiparsim.identification.separation import outcome_sides
from semiparsim.losses.family import Family
from semiparsim.stats.absorption import FactorProjector, Factors
from semiparsim.stats.moments import standardize

_LEAST_VARIANCE = 1e-12  # the share of a column's that must lie within the levels
# With this many rows a level, or this many times the number of levels, a logit's effects do no harm.
_LONG, _LONG_FOR_EACH_LEVEL = 100, 4


class Dropped(NamedTuple):
    """Rows that one factor fits perfectly."""

    factor: int
    outcome: float  # the 0 or 1 that all rows of their levels have; NaN for levels with a single row
    rows: IntArray


def is_short(family: Family, rows: int, levels: int) -> bool:
    """Whether estimating an effect for each level would bias the coefficients (Neyman and Scott 1948).

    With T rows in each of N levels, a logit's bias is of the order of 1 / T, or ``sqrt(N / T)`` errors.
    """
    return family.is_bounded and rows / levels < min(_LONG, _LONG_FOR_EACH_LEVEL * levels)


def informative_rows(
    endog: FloatArray, family: Family, factors: Factors, kept: BoolArray
) -> tuple[BoolArray, list[Dropped]]:
    """Leave out of `kept` the levels with one row, and those whose effect is infinite, until none is left."""
    kept, dropped, count = kept.copy(), list[Dropped](), -1
    sides = np.zeros(len(endog)) if family.is_linear else outcome_sides(endog, family.is_bounded)
    while count < (count := len(dropped)):
        for k, codes in enumerate(factors.codes):
            sizes, totals = np.bincount(codes, kept), np.bincount(codes, kept * sides)
            for outcome, levels in [(0.0, totals == -sizes), (1.0, totals == sizes), (np.nan, sizes == 1)]:
                if (levels & (sizes > 0)).any() and len(rows := np.flatnonzero(levels[codes] & kept)):
                    kept[rows] = False
                    dropped.append(Dropped(k, outcome, rows))
    return kept, dropped


def find_span_within(exog: FloatArray, among: IntArray, factors: Factors | None) -> Span:
    """`find_span`, for what `factors` leave of the columns. Its weights are then for standardised columns."""
    if factors is None:
        return find_span(exog, among)
    left = FactorProjector(factors, np.ones(len(exog))).project(standardize(exog).values)
    left[:, np.einsum("ij,ij->j", left, left) < _LEAST_VARIANCE * len(left)] = 0
    return find_span(left, among)


def absorbed_columns(exog: FloatArray, factors: Factors) -> dict[int, Combination]:
    """The columns that are aliased only because of `factors`."""
    columns = np.arange(exog.shape[1])
    found = find_span_within(exog, columns, factors).aliased
    anyway: Sequence[int] = list(find_span(exog, columns).aliased) if found else ()
    return {j: found[j] for j in sorted(found.keys() - set(anyway))}
