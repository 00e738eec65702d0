"""Horowitz and Härdle's (1996) coefficients for discrete columns, which have no average derivative.

A dummy shifts its group's link along the index, and the shift is an integral between two curves. The
original compares one cell for each combination of values. Here each group is compared with all other
rows, on an index that holds the current coefficients, until no shift is left.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import ColumnError
from semiparsim.pilots.link_curves import LinkCurves
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize
from semiparsim.stats.regression_bandwidth import link_bandwidth

_MIN_GROUP = 20  # fewer rows give no curve
_MAX_PASSES = 25
_SETTLED = 1e-3  # a change in the index, in its standard deviations
_ADVICE = 'Use the default method, or pilot="lasso".'


class Interaction(NamedTuple):
    """A continuous `column` that varies only on the `active` rows of some discrete column.

    There it is a linear function of the column `parent`, if it has one.
    """

    column: int
    active: BoolArray
    parent: int | None


@dataclass(frozen=True)
class DiscretePart:
    """The columns of a sample that have no score, and the `continuous` ones that do."""

    sample: Sample
    x: FloatArray  # standardised
    y: FloatArray
    scale: FloatArray
    continuous: IntArray
    discrete: IntArray
    interactions: list[Interaction]

    @classmethod
    def find(cls, sample: Sample) -> DiscretePart:
        """Sort the columns of `sample` by their values alone."""
        x, _, scale = standardize(sample.exog, sample.weights)
        y = standardize(sample.endog[:, None], sample.weights).values[:, 0]
        discrete = np.flatnonzero(sample.discrete)
        interactions = _find_interactions(x, discrete, np.flatnonzero(~sample.discrete))
        continuous = np.setdiff1d(np.flatnonzero(~sample.discrete), [each.column for each in interactions])
        if len(continuous) == 0:
            reason = "the copula pilot needs a continuous column, with more than five values"
            raise ColumnError(discrete, f"discrete, and {reason}. {_ADVICE}")
        if len(discrete) + len(interactions) > len(y) / 2:
            raise ColumnError(discrete, f"too many discrete columns for {len(y)} rows. {_ADVICE}")
        return cls(sample, x, y, scale, continuous, discrete, interactions)

    def adjusted(self) -> Sample:
        """The continuous columns and the outcome, less the group means that the discrete columns give.

        Their average derivative pools those within the groups, as in the paper's remark 2.1.
        """
        part = self.sample.take_columns(self.continuous)
        if len(self.discrete) == 0:
            return part
        both = np.column_stack([self.y, self.x[:, self.continuous]])
        # One dummy for each value, less the first, so that the coding of a column cannot matter.
        groups = [column == value for column in self.x.T[self.discrete] for value in np.unique(column)[1:]]
        dummies = standardize(np.array(groups, dtype=float).T, part.weights).values
        both -= dummies @ self._regress(dummies, both)
        explained = np.abs(both).max(axis=0) < 1e-8
        if explained[0]:
            raise ColumnError(self.discrete, f"discrete, and the outcome varies with nothing else. {_ADVICE}")
        if explained.any():
            raise ColumnError(
                self.continuous[explained[1:]], f"a function of the discrete columns. {_ADVICE}"
            )
        unit = standardize(part.endog[:, None], part.weights).scale
        return replace(part, endog=both[:, 0] * unit, exog=both[:, 1:] * self.scale[self.continuous])

    def complete(self, direction: FloatArray, bandwidth: float | None) -> FloatArray:
        """Fill in the coefficients that the average derivative `direction` leaves at zero.

        The average derivative of an interaction's parent mixes the slopes of all groups, so it moves too.
        """
        if len(self.discrete) == 0:
            return direction
        weights, everywhere = self.sample.weights, np.ones(len(self.y), dtype=bool)
        parents = sorted({each.parent for each in self.interactions if each.parent is not None})
        sloped = {each.column: each.active for each in self.interactions} | dict.fromkeys(parents, everywhere)
        columns = np.array([*self.discrete, *sloped], dtype=int)
        groups = [_groups(self.x[:, j]) for j in self.discrete]
        groups += [_halves(self.x[:, j], active, weights) for j, active in sloped.items()]
        shifters = self.x[:, columns]
        gram = (shifters.T * weights) @ shifters / weights.sum()
        gram_inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)

        coefficients = self._linear_start(direction * self.scale, columns)
        for _ in range(_MAX_PASSES):
            index = self.x @ coefficients
            spread = np.sqrt(np.average(index**2, weights=weights))
            bandwidth = bandwidth or link_bandwidth(index / spread, self.y)
            curves = LinkCurves(index / spread, self.y, weights, bandwidth)
            covariances = [_shift_covariance(curves, *pair) for pair in zip(shifters.T, groups, strict=True)]
            step = gram_inverse @ np.nan_to_num(covariances)
            coefficients[columns] += spread * step
            if np.abs(step).max() < _SETTLED:
                break
        apart = np.isnan(covariances) & ~np.isin(columns, parents)
        if apart.any():
            raise ColumnError(
                columns[apart],
                "the groups do not overlap in the index, so Horowitz and Härdle's method cannot compare "
                "their links. Drop the column, or pass it in linear= under the default method.",
            )
        return coefficients / self.scale

    def _linear_start(self, derivative: FloatArray, columns: IntArray) -> FloatArray:
        """The derivative and the effects of `columns`, scaled together as if the link were straight."""
        derivative = derivative / np.abs(derivative).max()
        design = np.column_stack([self.x @ derivative, self.x[:, columns]])
        solution = self._regress(design, self.y[:, None])[:, 0]
        return solution[0] * derivative + np.bincount(columns, solution[1:], len(derivative))

    def _regress(self, design: FloatArray, targets: FloatArray) -> FloatArray:
        root = np.sqrt(self.sample.weights)[:, None]
        return np.linalg.lstsq(design * root, targets * root, rcond=1e-10)[0]


def _shift_covariance(curves: LinkCurves, column: FloatArray, groups: list[IntArray]) -> float:
    """The covariance of `column` with the shifts still left in its groups. NaN if none overlaps the rest."""
    total, compared = 0.0, []
    for rows in groups:
        if _MIN_GROUP <= len(rows) <= len(column) - _MIN_GROUP:
            share = curves.weights[rows] / curves.weights.sum()
            compared.append(curves.shift(rows))
            total += float((share @ column[rows]) * (1 - share.sum()) * np.nan_to_num(compared[-1]))
    return np.nan if compared and np.isnan(compared).all() else total


def _groups(column: FloatArray) -> list[IntArray]:
    return [np.flatnonzero(column == value) for value in np.unique(column)]


def _halves(column: FloatArray, active: BoolArray, weights: FloatArray) -> list[IntArray]:
    """Three groups: the inactive rows, and the active ones below and above their mean of `column`."""
    side = np.sign((column - np.average(column, weights=weights * active)).round(9))
    return _groups(np.where(active, side, 2))


def _find_interactions(x: FloatArray, discrete: IntArray, continuous: IntArray) -> list[Interaction]:
    """The columns that are constant on a group of a discrete column.

    For m rows that share a value with frequency f, the chance of that, f^(m - 1), must be below 1e-6.
    """
    groups = sorted((rows for j in discrete for rows in _groups(x[:, j])), key=len, reverse=True)
    active = {}
    for j in continuous:
        column = x[:, j]
        for rows in groups:
            value = column[rows[0]]
            constant = value == column[rows[-1]] and (column[rows] == value).all()
            if constant and np.mean(column == value) ** (len(rows) - 1) < 1e-6:
                active[int(j)] = ~np.isin(np.arange(len(x)), rows)
                break
    parents = np.setdiff1d(continuous, list(active))
    return [Interaction(j, rows, _parent(x, j, rows, parents)) for j, rows in active.items() if len(parents)]


def _parent(x: FloatArray, column: int, active: BoolArray, candidates: IntArray) -> int | None:
    values = standardize(x[np.ix_(active, np.append(column, candidates))]).values
    correlations = np.abs(values[:, 0] @ values[:, 1:]) / len(values)
    return int(candidates[correlations.argmax()]) if correlations.max() > 1 - 1e-9 else None
