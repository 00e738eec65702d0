"""A sparse index under a monotone link."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.pilots.options import check_count
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize

_MAX_STEPS = 100
_STEP_SIZES = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 64)
_TOLERANCE = 1e-4  # the relative fall in the loss at which descent stops
_PATIENCE = 2  # sizes tried beyond the best


@dataclass(frozen=True)
class Monotone:
    """Dai, Song, Barber and Raskutti's (2021) sparse orthogonal descent. Its name is ``"monotone"``.

    It alternates an isotonic regression on the index with a gradient step at right angles to the
    direction, of which it keeps the largest standardised coefficients. It assumes no distribution
    for the regressors, but the link must only rise or only fall.

    Parameters
    ----------
    sparsity : int, optional
        The number of non-zero coefficients. By default it grows while an extended BIC falls.
    """

    sparsity: int | None = None

    def __post_init__(self) -> None:
        if self.sparsity is not None:
            check_count("sparsity", self.sparsity, 1)

    def estimate(self, sample: Sample) -> FloatArray:
        """The direction in which the outcome rises, in the units of ``sample.exog``."""
        x, _, scale = standardize(sample.exog, sample.weights)
        y = standardize(sample.endog[:, None], sample.weights).values[:, 0]
        descent = _Descent(x, y, sample.weights / sample.weights.sum())
        first = (descent.share * y) @ x
        if not first.any():
            return first
        fit = descent.choose_size(first) if self.sparsity is None else descent.run(first, self.sparsity)
        return fit.direction / scale


class _Isotonic(NamedTuple):
    direction: FloatArray
    residual: FloatArray
    loss: float
    slope: float  # a typical slope of the link


@dataclass(frozen=True)
class _Descent:
    x: FloatArray
    y: FloatArray
    share: FloatArray

    def choose_size(self, direction: FloatArray) -> _Isotonic:
        """The size k with the least extended BIC, ``n log(loss) + k log(n p)``; each starts from the last."""
        p = len(direction)
        rows = 1 / float(self.share @ self.share)
        price = np.log(rows) + np.log(p)
        sizes = np.unique(np.geomspace(1, max(1, min(p, rows // 4)), 30).round().astype(int))
        fits, criteria = [], []
        for size in sizes:
            fits.append(self.run(direction, size))
            direction = fits[-1].direction
            criteria.append(rows * np.log(fits[-1].loss + 1e-12) + price * np.count_nonzero(direction))
            if len(fits) > np.argmin(criteria) + _PATIENCE:
                break
        return fits[np.argmin(criteria)]

    def run(self, direction: FloatArray, size: int) -> _Isotonic:
        """Descend while the loss falls, with at most `size` columns."""
        fit = self._project(direction, size)
        for _ in range(_MAX_STEPS):
            gradient = (self.share * fit.residual) @ self.x
            step = (gradient - (gradient @ fit.direction) * fit.direction) / fit.slope
            trials = (self._project(fit.direction + length * step, size) for length in _STEP_SIZES)
            goal = (1 - _TOLERANCE) * fit.loss - 1e-12
            better = next((trial for trial in trials if trial.loss < goal), None)
            if better is None:
                break
            fit = better
        return fit

    def _project(self, direction: FloatArray, size: int) -> _Isotonic:
        """Keep the largest coefficients, at unit length, and fit the link to them."""
        from scipy.optimize import isotonic_regression

        kept = np.argsort(-np.abs(direction))[:size]
        coefficients = direction[kept] / np.linalg.norm(direction[kept])
        index = self.x[:, kept] @ coefficients
        # Rows that tie must share a fitted value, whatever their order and rounding error.
        _, codes = np.unique(index.round(10), return_inverse=True)
        mass = np.bincount(codes, self.share)
        fitted = isotonic_regression(np.bincount(codes, self.share * self.y) / mass, weights=mass).x[codes]
        residual = self.y - fitted
        slope = np.sqrt((self.share @ fitted**2 + 1e-12) / (self.share @ index**2 + 1e-12))
        unit = np.zeros(len(direction))
        unit[kept] = coefficients
        return _Isotonic(unit, residual, float(self.share @ residual**2), float(slope))
