"""The score of the regressors' density under a Gaussian copula, and the average derivative it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.stats.bandwidth import normal_reference, robust_scales, sheather_jones_sorted
from semiparsim.stats.clime import solve_clime
from semiparsim.stats.kendall import kendall_matrix
from semiparsim.stats.moments import standardize
from semiparsim.stats.screening.linear import unit_columns
from semiparsim.stats.smoothing import kernel_densities

_ROUNDING = 1e-9
_HEAVY_TIES = 0.1  # the share of rows that repeat a value


@dataclass(frozen=True)
class Score:
    """The gradient of the log density of continuous columns, and its parts; see `CopulaDetails`."""

    values: FloatArray  # (n, q), in the inverse units of the columns
    kept: BoolArray  # (n, q), False where a value is trimmed
    bandwidths: FloatArray
    correlation: FloatArray
    precision: FloatArray
    bounds: FloatArray

    def derivative_terms(self, y: FloatArray, weights: FloatArray) -> FloatArray:
        """Each row's term in the average derivative, ``-mean((y - mean(y)) score)``, less trimmed values."""
        share = weights / weights.sum()
        return (share * (share @ y - y))[:, None] * (self.values * self.kept)


def estimate_score(
    x: FloatArray,
    weights: FloatArray,
    trim: float,
    lam: float | None = None,
    bandwidths: FloatArray | None = None,
    coarse: BoolArray | None = None,
    *,
    rough: bool = False,
    correlation: FloatArray | None = None,
) -> Score:
    """Liu and Tao's equation (2.1) on columns that are not constant.

    With marginal densities f, normal scores z and the copula's precision matrix P, the score of column j is
    ``f_j' / f_j + (z - P z)_j f_j / phi(z_j)``.

    `lam` and `bandwidths`, in standard deviations, default to the paper's. `coarse` marks the columns
    that had heavy ties before an adjustment hid them. A `rough` score needs no compiled kernel: it
    takes rule-of-thumb bandwidths, the correlation of normal scores, and a ridge in place of CLIME.
    The copula's `correlation` is estimated unless it is given.
    """
    n, q = x.shape
    standard, _, scale = standardize(x, weights)
    order = np.argsort(np.ascontiguousarray(x.T), axis=1)
    cells = order + n * np.arange(q)[:, None]
    ordered, share = standard.T.ravel()[cells], (weights / weights.sum())[order]
    repeats = np.diff(ordered, axis=1) == 0
    if bandwidths is None:
        # Ties would shrink Sheather and Jones's bandwidth to nothing; the normal reference bridges them.
        floor = normal_reference(n) * (has_heavy_ties(ordered) if coarse is None else coarse)
        chosen = normal_reference(n) * robust_scales(ordered) if rough else sheather_jones_sorted(ordered)
        bandwidths = np.maximum(chosen, floor)
    density, slope = kernel_densities(ordered, share, bandwidths)
    levels = _mid_levels(share, repeats)

    def by_row(sorted_values: np.ndarray) -> np.ndarray:
        out = np.empty(q * n, dtype=sorted_values.dtype)
        out[cells] = sorted_values
        return out.reshape(q, n).T

    normal = by_row(special.ndtri(levels))
    # Counts of pairs take no weights; the normal scores estimate the same matrix.
    if correlation is None and not rough and np.ptp(weights) < _ROUNDING * weights.max():
        correlation = np.sin(np.pi / 2 * kendall_matrix(standard))
    elif correlation is None:
        unit = unit_columns(normal, weights)
        correlation = unit.T @ unit
    lam = np.sqrt(np.log(q) / n) if lam is None else lam
    solve = partial(_ridge_inverse, n=n) if rough else partial(solve_clime, lam=lam)
    precision, bounds, twins = _invert(correlation, solve)
    stretch = by_row(density) * np.sqrt(2 * np.pi) * np.exp(normal**2 / 2)
    values = (by_row(slope / density) + normal * stretch) / twins - (precision @ normal.T).T * stretch
    kept = by_row(np.abs(levels - 0.5) < 0.5 - trim + _ROUNDING)
    return Score(values / scale, kept, bandwidths * scale, correlation, precision, bounds)


def has_heavy_ties(ordered: FloatArray) -> BoolArray:
    """Whether each sorted row repeats many of its values."""
    return (ordered[:, 1:] == ordered[:, :-1]).mean(axis=1) > _HEAVY_TIES


def _mid_levels(share: FloatArray, repeats: BoolArray) -> FloatArray:
    """The distribution function of sorted rows, with each value in the middle of its jump."""
    upper = np.cumsum(share, axis=1)
    lower = upper - share
    tied = repeats.any(axis=1)
    lower[:, 1:][repeats], upper[:, :-1][repeats] = 0, 1
    lower[tied] = np.maximum.accumulate(lower[tied], axis=1)
    upper[tied] = np.minimum.accumulate(upper[tied, ::-1], axis=1)[:, ::-1]
    return np.clip((lower + upper) / 2, _ROUNDING, 1 - _ROUNDING)


def _ridge_inverse(correlation: FloatArray, n: int) -> tuple[FloatArray, FloatArray]:
    """The inverse after shrinking towards the identity, and each column's largest residual."""
    identity, share = np.eye(len(correlation)), len(correlation) / (len(correlation) + n)
    inverse = np.linalg.inv((1 - share) * correlation + share * identity)
    return inverse, np.abs(correlation @ inverse - identity).max(axis=0)


def _invert(
    correlation: FloatArray, solve: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
) -> tuple[FloatArray, FloatArray, IntArray]:
    """The precision matrix and bounds from `solve`, and how many columns have each column's ranks.

    Columns with equal ranks, like age and its square, would make the matrix singular. They enter it once,
    and share that variable's score equally.
    """
    same = np.abs(correlation) > 1 - 1e-13
    first, twins = same.argmax(axis=1), same.sum(axis=1)
    distinct, place = np.unique(first, return_inverse=True)
    inverse, bounds = solve(correlation[distinct][:, distinct])
    part = np.sign(correlation[np.arange(len(first)), first]) / twins
    return inverse[place][:, place] * np.outer(part, part), bounds[place], twins
