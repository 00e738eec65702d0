"""Influence functions, and the estimates with a covariance that they turn into."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from semiparsim._typing import FloatArray, IntArray

# Leverage corrections stop here, since a row that is fitted exactly would divide zero by zero.
MOST_LEVERAGE = 1 - 1e-6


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
    absorbed : tuple of pairs of ndarray
        For each fixed effect, its codes and its part of `leverage`, which `hat_root` lacks.
    """

    values: FloatArray
    leverage: FloatArray
    weights: FloatArray
    dispersion: float | None = None
    hat_root: FloatArray | None = None
    absorbed: tuple[tuple[IntArray, FloatArray], ...] = ()


@dataclass(frozen=True)
class Influence:
    """Each row's part in the errors of m estimates.

    Row i contributes ``residual[i] * responses[i] @ loadings + sampling[i] @ sampling_loadings``. The first
    part is the noise in the outcome; the second is the error of averaging over the sampled regressors.
    Loadings of None are the identity.
    """

    responses: FloatArray  # (n, q)
    loadings: FloatArray | None = None  # (q, m)
    sampling: FloatArray | sparse.csr_array | None = None  # (n, s)
    sampling_loadings: FloatArray | None = None  # (s, m)


@dataclass(frozen=True)
class Estimate:
    """m jointly normal estimates whose covariance is ``root.T @ root``.

    `root` has at most min(n, m) rows, none of which belongs to an observation. A linear map of the
    estimates is the same map of its columns, and ``normal draws @ root`` is the multiplier bootstrap.
    An untestable estimate has NaN in its column of `root`.
    """

    values: FloatArray  # (m,)
    root: FloatArray  # (k, m)
    df: FloatArray | float = np.inf  # of each one's t distribution

    def take(self, positions: IntArray) -> Estimate:
        """Some of the estimates."""
        return Estimate(self.values[positions], self.root[:, positions], self.dfs[positions])

    @staticmethod
    def root_of_draws(draws: FloatArray) -> FloatArray:
        """A root of the covariance of the rows of `draws`. A column's NaN entries do not count."""
        counts = np.isfinite(draws).sum(axis=0)
        deviations = np.nan_to_num(draws - np.nansum(draws, axis=0) / np.maximum(counts, 1))
        return deviations / np.sqrt(np.maximum(counts - 1, 1))

    @property
    def dfs(self) -> FloatArray:
        """`df`, with an entry for each estimate."""
        return np.broadcast_to(self.df, self.values.shape)

    @property
    def joint_df(self) -> float:
        """The degrees of freedom of a test of all: the harmonic mean of their own."""
        return float(len(self.values) / np.sum(1 / self.dfs)) if np.isfinite(self.dfs).any() else np.inf

    @property
    def standard_errors(self) -> FloatArray:
        """The roots of the variances, safe where the variances themselves would overflow."""
        errors = np.sqrt(np.einsum("ij,ij->j", self.root, self.root))
        if (unsafe := (errors < 1e-140) | (errors > 1e140)).any():
            errors[unsafe] = np.hypot.reduce(self.root[:, unsafe], axis=0, initial=0)
        return errors
