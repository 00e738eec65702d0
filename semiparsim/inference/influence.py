"""Influence functions, and the estimates with a covariance that they turn into."""

from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray, IntArray

# Leverage corrections stop here, since a row that is fitted exactly would divide zero by zero.
MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Residuals:
    """A fit's residuals, with what the small-sample corrections need.

    Attributes
    ----------
    values : ndarray of shape (n,)
        Pearson residuals times the root of the sampling weights.
    leverage : ndarray of shape (n,)
        The diagonal of the fit's hat matrix, below 1.
    weights : ndarray of shape (n,)
        Sampling weights with mean 1.
    dispersion : float or None
        The family's fixed dispersion; None if it is estimated.
    hat_root : ndarray of shape (n, k) or None
        The hat matrix is ``hat_root @ hat_root.T``. Only clustered errors use it.
    """

    values: FloatArray
    leverage: FloatArray
    weights: FloatArray
    dispersion: float | None = None
    hat_root: FloatArray | None = None


@dataclass(frozen=True)
class Influence:
    """Each row's part in the errors of m estimates.

    Row i contributes ``instruments[i] * residual[i] + sampling[i]``. The first part is the noise in the
    outcome; the second is the error of averaging over the sampled regressors. A second part of low rank
    is given as ``sampling @ loadings``.
    """

    instruments: FloatArray  # (n, m)
    sampling: FloatArray | None = None  # (n, m), or (n, q) with `loadings`
    loadings: FloatArray | None = None  # (q, m)

    def add_sampling(self, terms: FloatArray) -> None:
        """Add the second part to the n by m `terms`, without a temporary of that size."""
        if self.sampling is None:
            return
        step = max(1, 2**20 // max(1, terms.shape[1]))
        for first in range(0, len(terms), step):
            part = self.sampling[first : first + step]
            terms[first : first + step] += part if self.loadings is None else part @ self.loadings


@dataclass(frozen=True)
class Estimate:
    """m jointly normal estimates whose covariance is ``root.T @ root``.

    `root` has at most min(n, m) rows, none of which belongs to an observation. A linear map of the
    estimates is the same map of its columns, and ``normal draws @ root`` is the multiplier bootstrap.
    An untestable estimate has NaN in its column of `root`.
    """

    values: FloatArray  # (m,)
    root: FloatArray  # (k, m)

    def take(self, positions: IntArray) -> "Estimate":
        """Some of the estimates."""
        return Estimate(self.values[positions], self.root[:, positions])

    @property
    def standard_errors(self) -> FloatArray:
        """The roots of the variances, safe where the variances themselves would overflow."""
        peak = np.abs(self.root).max(axis=0, initial=np.finfo(float).tiny)
        return peak * np.linalg.norm(self.root / peak, axis=0)
