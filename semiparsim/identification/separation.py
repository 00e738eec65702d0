"""Columns that predict a binary outcome, or a count of zero, perfectly. Arrays only.

Such a coefficient is infinite. In that limit the predicted rows add nothing to the likelihood, so, as in
Stata, the column and those rows are left out, and the other coefficients are estimated from the rest.

With many columns some separate by chance, and dropping their rows would select on the outcome. There, a
column whose separation chance explains is left out, but its rows stay.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family

_ROWS_PER_COLUMN = 10  # with at least this many, chance separations are too few to matter
_CHANCE_LEVEL = 0.05
_PROBE_ROWS = 128
_SLACK = 1e-7  # the linear program's own tolerance


@dataclass(frozen=True)
class Separation:
    """A column, or the sum of a factor's dummies, beyond whose bounds the outcome is certain."""

    columns: IntArray
    sign: float  # 1 if the outcome rises with the column, else -1; the bounds are for the column times this
    zero_below: float
    one_above: float

    def outcomes(self, exog: FloatArray) -> FloatArray:
        """0 or 1 where the outcome is certain, and NaN elsewhere."""
        values = self.sign * exog[:, self.columns].sum(axis=1)
        return np.where(values < self.zero_below, 0.0, np.where(values > self.one_above, 1.0, np.nan))


@dataclass(frozen=True)
class Separated:
    """All that separation takes from a model."""

    rules: list[Separation]  # those whose rows are dropped, in the order found
    counts: dict[int, int]  # each separating column -> the rows that it predicts
    by_chance: set[int]  # those of them whose rows stay
    kept: BoolArray


def find_separation(
    endog: FloatArray, exog: FloatArray, family: Family, terms: Iterable[IntArray]
) -> Separated:
    """Look until no column separates: leaving rows out can make another one do so."""
    n, p = exog.shape
    found = Separated([], {}, set(), np.ones(n, dtype=bool))
    if family.name == "Gaussian" or not (_is_certain(endog, family)).any():
        return found
    factors = [columns for columns in terms if len(columns) > 1 and are_dummies(exog[:, columns])]
    while True:
        rows, dropped = np.flatnonzero(found.kept), np.zeros(n, dtype=bool)
        for rule in _separations(endog, exog, rows, family, factors):
            predicted = found.kept & ~np.isnan(rule.outcomes(exog))
            is_real = n >= _ROWS_PER_COLUMN * p or p * _chance(endog[rows], endog[predicted]) < _CHANCE_LEVEL
            if is_real:
                found.rules.append(rule)
                dropped |= predicted
            if len(rule.columns) == 1:
                found.counts[column := int(rule.columns[0])] = int(predicted.sum())
                (found.by_chance.discard if is_real else found.by_chance.add)(column)
        found.kept[dropped] = False
        if not dropped.any() or len(np.unique(endog[found.kept])) < 2:
            return found


def separating_combination(endog: FloatArray, exog: FloatArray) -> IntArray:
    """The columns of a linear rule that never misjudges a binary outcome and is sometimes sure of it, if any.

    The columns must be of similar size. Rows join the linear program only once a rule gets them wrong.
    """
    x = np.column_stack([exog, np.ones(len(exog))])
    margins = np.vstack([x[endog > 0], -x[endog < 1]])
    gain, rows = margins.mean(axis=0), np.arange(0)
    while True:
        rule = optimize.linprog(-gain, -margins[rows], np.zeros(len(rows)), bounds=(-1, 1)).x
        if rule is None or gain @ rule < _SLACK:
            return rows[:0]
        fits = margins @ rule
        if not len(wrong := np.setdiff1d(np.flatnonzero(fits < -_SLACK), rows)):
            return np.flatnonzero(np.abs(rule[:-1]) > _SLACK)
        rows = np.union1d(rows, wrong[np.argsort(fits[wrong])[: 5 * len(gain)]])


def _is_certain(endog: FloatArray, family: Family) -> BoolArray:
    return (endog == 0) | ((endog == 1) & (family.name == "Binomial"))


def are_dummies(block: FloatArray) -> bool:
    """Whether the columns mark distinct levels of one factor."""
    return bool(((block == 0) | (block == 1)).all() and block.sum(axis=1).max() == 1)


def _chance(endog: FloatArray, predicted: FloatArray) -> float:
    """How likely so many rows drawn at random are to have just these outcomes."""
    return float(np.prod([np.mean(endog == value) ** np.sum(predicted == value) for value in (0, 1)]))


def _separations(
    endog: FloatArray, exog: FloatArray, rows: IntArray, family: Family, factors: list[IntArray]
) -> Iterator[Separation]:
    # The rows that are not surely 0, and those not surely 1. Fractions, and positive counts, are in both.
    upper = rows[endog[rows] > 0]
    lower = rows[endog[rows] < 1] if family.name == "Binomial" else rows
    few_upper, few_lower = (exog[side[:: max(1, len(side) // _PROBE_ROWS)]] for side in (upper, lower))
    suspects = (few_lower.max(axis=0) <= few_upper.min(axis=0)) | (
        few_upper.max(axis=0) <= few_lower.min(axis=0)
    )
    for columns in [*np.flatnonzero(suspects)[:, None], *factors]:
        values = exog[:, columns].sum(axis=1)
        for sign in (1.0, -1.0):
            high, low = sign * values[upper], sign * values[lower]
            rule = Separation(columns, sign, high.min(), low.max() if family.name == "Binomial" else np.inf)
            # A factor's own dummies are examined one by one; its sum matters only for the reference level.
            predicted = values[rows][(sign * values[rows] < high.min()) | (sign * values[rows] > low.max())]
            if low.max() <= high.min() and len(predicted) and (len(columns) == 1 or predicted.min() == 0):
                yield rule
