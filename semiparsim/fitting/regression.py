"""A fit as a linear regression on the index's columns, with the link held."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.stats.projection import orthonormal, partial_out


def jacobian(fit: Linearization, x: FloatArray) -> FloatArray:
    """The columns that `x` would add to the fit's design, were they in the index."""
    return fit.projector.project(x * (fit.root * fit.index.slope)[:, None])


def given_other_terms(fit: Linearization, columns: IntArray) -> tuple[FloatArray, FloatArray]:
    """The `jacobian` of `columns` and the residuals, after regression on a constant and the other terms."""
    both = np.column_stack([jacobian(fit, fit.problem.take(columns)), fit.residuals])
    partial_out(orthonormal(np.column_stack([fit.root, fit.design[:, : fit.parts[-1].start]])), both)
    return both[:, :-1], both[:, -1]


def understatement(fit: Linearization, index: FloatArray) -> float:
    """The index's likelihood ratio statistic over Wald's, if that is above 1. `index` is its Jacobian's part.

    Near separation, the curvature at a fit understates the cost of losing it (Hauck and Donner 1977).
    """
    is_plain = fit.problem.loss.family.is_linear or not index.any()
    return 1.0 if is_plain else max(fit.gain / float(index @ index), 1)


class Additions(NamedTuple):
    """What each of some columns would bring to a fit, if it were added alone."""

    scores: FloatArray  # its t statistic
    errors: FloatArray  # of its coefficient; infinite if the fit explains the column
    shares: FloatArray  # the part of its length that the fit leaves


def additions(fit: Linearization, x: FloatArray) -> Additions:
    """Score the columns `x`, without a temporary of their size."""
    factors = fit.root * fit.index.slope
    whole = np.einsum("i,ij,ij->j", factors**2, x, x)
    products = (np.column_stack([fit.remainders, fit.hat_root]).T * factors) @ x
    left = whole - np.einsum("ij,ij->j", products[1:], products[1:]) - fit.projector.explained(x, factors)
    left[left < 1e-9 * whole] = 0
    with np.errstate(divide="ignore"):
        errors = np.sqrt(fit.dispersion / left)
    scores = products[0] * np.where(left > 0, errors, 0) / fit.dispersion
    return Additions(scores, errors, np.sqrt(left / np.maximum(whole, 1e-300)))
