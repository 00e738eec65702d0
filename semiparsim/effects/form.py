"""Score tests of the model's form: is the link needed, and is one index enough."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.smoothing import leading
from semiparsim.fitting.solver import fit_straight
from semiparsim.fitting.state import RowState
from semiparsim.inference.specification import TestResult, score_test
from semiparsim.stats.moments import standardize, weighted_quantiles
from semiparsim.stats.spline import Spline

_KNOTS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])  # quantiles of the index
_LEAST_COLUMNS, _MOST_COLUMNS = 10, 20
_MOST_CELLS = 2**21  # of the products, so that on long data the test costs less than the fit


def linearity_test(state: RowState) -> TestResult:
    """Do three curves in the index explain the residuals of the generalised linear model?

    The index is that model's own, as in Ramsey's RESET, since one fitted under a curved link has turned
    towards whatever curve the noise offers. Only a link that clearly turns brings its own index.
    """
    base, family = state.local.base, state.inputs.family
    straight = fit_straight(base.problem, base.columns)
    u = (base if base.index.shape.monotone is False else straight).index.u
    knots = np.unique(weighted_quantiles(u, state.inputs.weights, _KNOTS))
    curves, drift = straight.design[:, :0], None
    if len(knots) > 2:
        spline = Spline.through(knots, 0 * knots)
        curves = spline.basis(u)
        if u is straight.index.u and not base.problem.loss.is_binary:  # its Pearson residuals are even
            drift = _own_covariances(straight) @ spline.basis(u, 1)
    null = "the link is linear" if family.is_linear else f"the {family.link} link needs no curve"
    return score_test(
        null,
        curves * straight.root[:, None],
        straight.design,
        straight.residuals,
        state.inputs.covariance,
        straight.projector,
        drift,
    )


def _own_covariances(fit: Linearization) -> FloatArray:
    """The covariance of each row's fitted index with its own residual.

    If the index responds to the residuals by R Q', for a hat matrix Q Q' and variances V, it is the diagonal
    of ``R Q' V (1 - Q Q')``. It vanishes if V is even, and otherwise grows with the columns.
    """
    variances, hat = (fit.remainders / (1 - fit.leverage)) ** 2, fit.hat_root
    responses = (fit.index.x * fit.root[:, None]) @ fit.factor[fit.places(fit.columns)]
    return np.einsum("ij,ij->i", responses, hat * variances[:, None] - hat @ ((hat.T * variances) @ hat))


def specification_test(state: RowState) -> TestResult:
    """Do squares and products of the leading columns explain the residuals of the single-index model?"""
    base, inputs = state.local.base, state.inputs
    n, columns = len(inputs.endog), np.flatnonzero(inputs.usable[: inputs.width])
    most = int(min(np.clip(np.sqrt(2 * _MOST_CELLS / n), _LEAST_COLUMNS, _MOST_COLUMNS), np.sqrt(n / 2)))
    if len(columns) > most:
        columns = leading(state.local, inputs, most).astype(np.intp).ravel()
    x = standardize(inputs.exog[:, state.testable(columns)], inputs.weights).values
    first, second = np.triu_indices(x.shape[1])
    products = x[:, first] * x[:, second] * base.root[:, None]
    fit = state.local.wider if len(columns) == np.count_nonzero(inputs.usable[: inputs.width]) else base
    return score_test(
        "one index is enough", products, fit.design, fit.residuals, inputs.covariance, fit.projector
    )
