"""Squared partial correlations, the scores of SIS and ISIS."""

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.stats.moments import standardize

# A unit vector with no more than this squared length outside a span lies in it.
_IN_SPAN = 1e-10
_LEAST_PVALUE = 1e-100  # smaller ones would soon underflow
_PIECE_CELLS = 2**17


class PartialCorrelations:
    """Squared correlations with `outcome`, averaged over its columns, once `controls` are projected out.

    All columns are centred and have length 1 or 0, in any orthonormal coordinates of `nobs` rows.
    """

    def __init__(self, outcome: FloatArray, controls: FloatArray, nobs: int) -> None:
        self._basis = _span(controls)
        residuals = self._residuals(outcome)
        squares = (residuals**2).sum(axis=0)
        self._outcome = residuals / np.sqrt(np.where(squares > _IN_SPAN, squares, np.inf))
        self.df = nobs - 1 - self._basis.shape[1]

    def columns(self, x: FloatArray) -> FloatArray:
        """The score of each column."""
        left = 1 - ((self._basis.T @ x) ** 2).sum(axis=0)
        explained = ((self._outcome.T @ x) ** 2).mean(axis=0)
        return (explained / np.where(left > _IN_SPAN, left, np.inf)).clip(max=1)

    def group(self, x: FloatArray) -> float:
        """The score of a single column that would be as significant as the columns' R-squared.

        Under independence, the R-squared of r columns is Beta(r / 2, (df - r) / 2). For a mean over several
        outcomes both parameters grow by their effective number, tr(C)^2 / tr(C^2) for correlations C.
        """
        basis = _span(self._residuals(x))
        rank, correlations = basis.shape[1], self._outcome.T @ self._outcome
        if not 0 < rank < self.df or not correlations.any():
            return 0.0
        left = max(1 - ((basis.T @ self._outcome) ** 2).sum(axis=0).mean(), 0)
        half = correlations.trace() ** 2 / (correlations**2).sum() / 2
        own, single = (half * np.array([self.df - r, r]) for r in (rank, 1))
        # Past the least p-value, what the single column leaves unexplained shrinks in step with `left`.
        reached = max(left, special.betaincinv(*own, _LEAST_PVALUE), _IN_SPAN)
        return float(1 - special.betaincinv(*single, special.betainc(*own, reached)) * left / reached)

    def _residuals(self, x: FloatArray) -> FloatArray:
        return x - self._basis @ (self._basis.T @ x)


class LinearScorer:
    """`PartialCorrelations` for weighted columns in any units."""

    def __init__(self, outcome: FloatArray, weights: FloatArray, controls: FloatArray) -> None:
        self._weights = weights
        self._partial = PartialCorrelations(
            unit_columns(outcome, weights), unit_columns(controls, weights), len(weights)
        )
        self.width = max(8, _PIECE_CELLS // len(weights))

    def columns(self, x: FloatArray) -> FloatArray:
        """The score of each column."""
        return self._partial.columns(unit_columns(x, self._weights))

    def group(self, x: FloatArray) -> float:
        """The score of the columns together."""
        return self._partial.group(unit_columns(x, self._weights))


def unit_columns(x: FloatArray, weights: FloatArray) -> FloatArray:
    """Columns whose inner products are the weighted correlations of those of `x`."""
    values = standardize(x, weights).values
    values *= np.sqrt(weights / weights.sum())[:, None]
    return values


def _span(x: FloatArray) -> FloatArray:
    vectors, lengths, _ = np.linalg.svd(x, full_matrices=False)
    return vectors[:, lengths**2 > _IN_SPAN]
