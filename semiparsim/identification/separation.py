"""Rows whose binary outcome, or count of zero, some columns predict perfectly. Arrays only."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.identification.aliasing import Span

_PROBE_ROWS = 128
_SLACK = 1e-7  # of a margin, when the largest is 1


@dataclass(frozen=True)
class Separation:
    """A weighted sum of columns, beyond whose bounds the outcome is certain."""

    columns: IntArray
    weights: FloatArray
    zero_below: float
    one_above: float

    def outcomes(self, exog: FloatArray) -> FloatArray:
        """0 or 1 where the outcome is certain, and NaN elsewhere."""
        values = exog[:, self.columns] @ self.weights
        return np.where(values < self.zero_below, 0.0, np.where(values > self.one_above, 1.0, np.nan))


def outcome_sides(endog: FloatArray, is_binomial: bool) -> FloatArray:
    """Where each row would send its predictor: -1 for a zero, 1 for a certain event, 0 for a finite value."""
    return 1.0 * (is_binomial & (endog == 1)) - (endog <= 0)


def separating_columns(exog: FloatArray, sides: FloatArray, among: IntArray) -> Iterator[Separation]:
    """The columns that separate by themselves."""
    upper, lower = np.flatnonzero(sides >= 0), np.flatnonzero(sides <= 0)
    few_upper, few_lower = (exog[side[:: max(1, len(side) // _PROBE_ROWS)]] for side in (upper, lower))
    for sign in (1.0, -1.0):
        is_suspect = (sign * few_lower).max(axis=0) <= (sign * few_upper).min(axis=0)
        for column in among[is_suspect[among]]:
            values = sign * exog[:, column]
            if (low := float(values[lower].max())) <= (high := float(values[upper].min())):
                yield Separation(
                    np.array([column]), np.array([sign]), high, low if sides.max() > 0 else np.inf
                )


def separating_combination(exog: FloatArray, sides: FloatArray, span: Span) -> Separation | None:
    """A linear rule that misjudges no row and is sure of some, if there is one.

    Let a_i be row i of an orthonormal basis, times its side; a row of side 0 has both signs. A rule is
    a vector g with every a_i'g >= 0. The shortest g = sum_i a_i + sum_i l_i a_i with l >= 0 is the projection
    of the first sum on the cone of rules, so it is zero if there is none, and otherwise at least 1 long.
    Non-negative least squares finds it. Rows join that problem only once g gets them wrong.
    """
    assert span.root is not None
    n, columns, weights = len(exog), span.columns, np.zeros(exog.shape[1])
    total = np.append(((sides - sides.mean()) @ exog)[columns] @ span.whitener, sides.sum() / np.sqrt(n))
    rule, held, rng = total, np.empty((0, len(total))), np.random.default_rng(0)
    while (length := np.linalg.norm(rule)) > 0.5:
        weights[columns] = span.whitener @ rule[:-1]
        level = span.center @ weights[columns] - rule[-1] / np.sqrt(n)
        margins = exog @ weights - level
        slack = _SLACK * np.abs(margins).max()
        errors = np.where(sides == 0, np.abs(margins), -sides * margins)
        if len(wrong := np.flatnonzero(errors > slack)):
            # A draw that favours large errors; the worst rows alone would all belong to a few dummies.
            rows = wrong[
                np.argsort(rng.exponential(size=len(wrong)) / errors[wrong] ** 2)[: 2 * len(rule) + 64]
            ]
            joining = span.orthonormal(exog, rows) * -np.sign(margins[rows, None])
            held = np.vstack([held, joining / np.linalg.norm(joining, axis=1, keepdims=True)])
            # The last equation keeps l from growing until it turns rounding error into overlap.
            system = np.vstack([held.T, np.full(len(held), _SLACK)])
            multiples = optimize.nnls(system, np.append(-total, 0), maxiter=30 * len(held))[0]
            rule, held = total + multiples @ held, held[multiples > 0]
            if np.linalg.norm(rule) < length * (1 - _SLACK**2):
                continue
        slack = max(slack, 10 * errors.max())
        used = columns[np.abs(weights[columns]) * np.linalg.norm(span.root, axis=0) > _SLACK**2 * length]
        level -= span.center @ np.where(np.isin(columns, used), 0, weights[columns])
        found = Separation(used, weights[used], level - slack, level + slack if sides.max() > 0 else np.inf)
        return None if np.isnan(found.outcomes(exog)).all() else found
    return None


def chance(sides: FloatArray, predicted: FloatArray) -> float:
    """How likely rows drawn at random from `sides` are to have just the `predicted` ones."""
    pools = np.array([np.sum(sides == -1), np.sum(sides == 1), len(sides)])
    drawn = np.array([np.sum(predicted == -1), np.sum(predicted == 1), len(predicted)])
    return float(np.exp((special.gammaln(pools + 1) - special.gammaln(pools - drawn + 1)) @ [1, 1, -1]))
