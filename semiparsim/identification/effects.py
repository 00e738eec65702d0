"""The one place that decides which marginal effects have no estimate or no error. Arrays only.

On the rows fitted, each column that is left out equals a combination of others. An effect has an estimate
only if the rows at which it evaluates the model obey those equations too, and so lie in the data's row space.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.identification.coefficients import Evidence, leans_on_one
from semiparsim.identification.lone import MOST_HIDDEN, find_blind_spots
from semiparsim.identification.reasons import Cause, Reason
from semiparsim.scenario import Change, Scenario

_POINT_ERROR, _SLOPE_ERROR = 1e-9, 1e-5  # relative; slopes are numerical derivatives
_UNSPANNED = {
    Cause.SEPARATED: Reason(Cause.SEPARATED, "needs rows like those left out as perfectly predicted"),
    Cause.ALIASED: Reason(Cause.EMPTY_CELL, "needs a combination of values that the data do not have"),
}
_MOVES_SEPARATING = Reason(Cause.SEPARATES, "moves a column that predicts the outcome perfectly in some rows")
_MOVES_ABSORBED = Reason(Cause.ABSORBED, "moves a column that the fixed effects absorb")
# Contrasts of columns with these causes may be sound, so an effect is judged by itself.
_NOT_INHERITED = (Cause.UNANCHORED, Cause.LEANS)


def effect_reasons(
    evidence: Evidence,
    reasons: Mapping[int, Reason],
    scenarios: Iterable[Scenario],
    redundant: Collection[int],
) -> list[Reason | None]:
    """For each scenario, group and change, why its effect has no estimate or no error; None if it has both.

    Parameters
    ----------
    evidence : Evidence
    reasons : mapping
        What `coefficient_reasons` gave.
    scenarios : iterable of Scenario
    redundant : collection of int
        Aliased columns whose variables enter no estimable column. The model is read as if it lacked them.
    """
    known = evidence.identification
    left_out: dict[Cause, list[int]] = {cause: [] for cause in (*_UNSPANNED, Cause.ABSORBED)}
    for column in known.combinations.keys() - set(redundant):
        left_out[known.reasons[column].cause].append(column)
    absorbed = left_out.pop(Cause.ABSORBED)
    equations = {cause: _Equations(evidence, columns) for cause, columns in left_out.items() if columns}
    blind = [
        (leans_on_one(unit), spots)
        for unit, codes in evidence.units()
        for spots in find_blind_spots(evidence.exog, known.estimable, evidence.terms, codes)
    ]
    found: list[Reason | None] = []
    for scenario in scenarios:
        means = _group_means(scenario, evidence.weights)
        table = np.full((scenario.group_count, len(scenario.changes)), None)
        for k, change in enumerate(_from_the_rows(each, evidence.exog) for each in scenario.changes):
            for reason, spots in blind:
                table[spots.hidden_share(change.columns, _averaged(means, change.step)) > MOST_HIDDEN, k] = (
                    reason
                )
            for reason, groups in _inherited(change, means, reasons):
                table[groups, k] = reason
            if (lost := np.isin(change.columns, absorbed)).any():
                table[_averaged(means, np.abs(change.step[:, lost])).any(axis=1), k] = _MOVES_ABSORBED
        for cause, each in equations.items():
            for k, rows in enumerate(each.broken(scenario)):
                table[means @ rows > 0, k] = _UNSPANNED[cause]
        found += table.ravel().tolist()
    return found


def _from_the_rows(change: Change, exog: FloatArray) -> Change:
    """A prediction is as sound as the move to it from the rows fitted."""
    if (origin := change.origin) is None or not change.is_level:
        return change
    return Change(origin.columns, origin.values - exog[:, origin.columns])


def _group_means(scenario: Scenario, weights: FloatArray) -> sparse.csr_array:
    """The matrix that averages rows within each group."""
    codes = np.zeros(len(weights), dtype=np.intp) if scenario.groups is None else scenario.groups
    rows = np.flatnonzero(codes >= 0)
    shares = weights[rows] / np.bincount(codes[rows], weights[rows])[codes[rows]]
    return sparse.csr_array((shares, (codes[rows], rows)), shape=(scenario.group_count, len(weights)))


def _averaged(means: sparse.csr_array, values: FloatArray) -> FloatArray:
    return np.repeat(values, means.shape[0], axis=0) if len(values) == 1 else means @ values


def _inherited(
    change: Change, means: sparse.csr_array, reasons: Mapping[int, Reason]
) -> Iterator[tuple[Reason, BoolArray]]:
    """The groups in which `change` moves only columns without an error, or any that separates."""
    own = [reasons.get(column) for column in change.columns.tolist()]
    passed = {
        k: why
        for k, why in enumerate(own)
        if why and why.cause.has_estimate and why.cause not in _NOT_INHERITED
    }
    if not passed:
        return
    moves = _averaged(means, np.abs(change.step)) > 0
    sound = [k for k, why in enumerate(own) if why is None or why.cause in _NOT_INHERITED]
    moves_sound = moves[:, sound].any(axis=1)
    for k, why in reversed(passed.items()):
        if why.cause is Cause.SEPARATES:
            yield _MOVES_SEPARATING, moves[:, k]
        else:
            yield why, moves[:, k] & ~moves_sound


class _Equations:
    """What some columns that are left out equal on the rows fitted."""

    def __init__(self, evidence: Evidence, columns: Sequence[int]) -> None:
        self._observed = exog = evidence.exog
        matrix = sparse.lil_array((len(columns), exog.shape[1]))
        for row, column in enumerate(columns):
            combination = evidence.identification.combinations[column]
            matrix[row, np.append(combination.parents, column)] = np.append(-combination.weights, 1)
        self._matrix = sparse.csr_array(matrix.T)
        values = exog @ self._matrix
        self._constants = values[0].copy()
        sizes = np.maximum(exog.max(axis=0), -exog.min(axis=0))
        # An equation may hold only to single precision.
        self._slack = 4 * np.ptp(values, axis=0) + _POINT_ERROR * (sizes @ abs(self._matrix))

    def broken(self, scenario: Scenario) -> Iterator[BoolArray]:
        """For each change, the rows in which it leaves the data's row space."""
        exog = self._observed if scenario.exog is None else scenario.exog
        gaps = exog @ self._matrix - self._constants
        is_outside, origin = (np.abs(gaps) > self._slack).any(axis=1), None
        for change in scenario.changes:
            touched, weights = self._of(change.columns)
            if change.origin is None:
                slack = _SLOPE_ERROR * (np.abs(change.step) @ np.abs(weights)).max(axis=0)
                yield is_outside | (np.abs(change.step @ weights) > slack).any(axis=1)
                continue
            if change.origin is not origin:
                origin, start, starts_outside = change.origin, gaps, is_outside
                if len((reset := self._of(origin.columns))[0]):
                    start = gaps.copy()
                    start[:, reset[0]] += (origin.values - exog[:, origin.columns]) @ reset[1]
                    starts_outside = (np.abs(start) > self._slack).any(axis=1)
            end = start[:, touched] + change.step @ weights
            yield starts_outside | (np.abs(end) > self._slack[touched]).any(axis=1)

    def _of(self, columns: IntArray) -> tuple[IntArray, FloatArray]:
        """The equations that involve `columns`, and their weights in them."""
        part = self._matrix[columns]
        touched = np.unique(part.indices)
        return touched, part[:, touched].toarray()
