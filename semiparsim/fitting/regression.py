"""A fit as a linear regression on the index's columns, with the link held."""

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization


def jacobian(fit: Linearization, x: FloatArray) -> FloatArray:
    """The columns that `x` would add to the fit's design, were they in the index."""
    return fit.projector.project(x * (fit.root * fit.index.slope)[:, None])


def given_other_terms(fit: Linearization, x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The `jacobian` of `x` and the residuals, after regression on a constant and the other terms."""
    others, design = fit.beside, jacobian(fit, x)
    design -= ((design.T @ others) @ others.T).T
    return design, fit.residuals - others @ (fit.residuals @ others)


def understatement(fit: Linearization, index: FloatArray) -> float:
    """The index's likelihood ratio statistic over Wald's, if that is above 1. `index` is its Jacobian's part.

    Near separation, the curvature at a fit understates the cost of losing it (Hauck and Donner 1977).
    """
    is_plain = fit.problem.loss.family.is_linear or not index.any()
    return 1.0 if is_plain else max(fit.gain / float(index @ index), 1)
