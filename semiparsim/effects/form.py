"""Score tests of the model's form: is the link needed, and is one index enough."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.selection import select
from semiparsim.fitting.smoothing import leading
from semiparsim.fitting.solver import fit_straight
from semiparsim.fitting.state import RowState
from semiparsim.inference.cluster_leverage import OwnBlocks
from semiparsim.inference.specification import TestResult, score_test
from semiparsim.stats.moments import standardize, weighted_quantiles
from semiparsim.stats.pooling import sum_by
from semiparsim.stats.spline import Spline

_KNOTS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])  # quantiles of the index
_LEAST_COLUMNS, _MOST_COLUMNS = 10, 20
_MOST_CELLS = 2**21  # of the products, so that on long data the test costs less than the fit


def linearity_test(state: RowState) -> TestResult:
    """Do three curves in the index explain the residuals of the generalised linear model?

    The index is that model's own, as in Ramsey's RESET, since one fitted under a curved link has turned
    towards whatever curve the noise offers. So has a selection of columns, which is therefore made again.
    Only a link that clearly turns brings its own index.
    """
    base, family = state.local.base, state.inputs.family
    straight, turns = fit_straight(base.problem, base.columns), base.index.shape.monotone is False
    if not (turns or state.local.is_whole) and len(columns := select(straight).columns):
        straight = straight if np.array_equal(columns, base.columns) else fit_straight(base.problem, columns)
    u = (base if turns else straight).index.u
    knots = np.unique(weighted_quantiles(u, state.inputs.weights, _KNOTS))
    curves, drift = straight.design[:, :0], None
    if len(knots) > 2:
        spline = Spline.through(knots, 0 * knots)
        curves = spline.basis(u)[:, 1:-1]  # the straight fit has the rest
        if not (turns or base.problem.loss.is_binary):  # a binary outcome's Pearson residuals are even
            drift = _drift(straight, spline.basis(u, 1)[:, 1:-1])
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


def _drift(fit: Linearization, slopes: FloatArray) -> FloatArray:
    """Each row's part in the mean score of curves with these `slopes` in the fitted index.

    The index responds to the errors by R Q', for a hat matrix Q Q'. With slopes S and the errors' covariance
    V, the mean score is the trace of ``(1 - Q Q') S R Q' V``. V is estimated by the products of left-out
    residuals within each row or cluster. An even variance adds nothing, so it is taken out.
    """
    hat, groups = fit.hat_root, fit.problem.covariance.groups
    if groups:
        errors = OwnBlocks.of(hat, groups[0]).enlarged(fit.remainders, 1)
        uneven = sum_by(groups[0], hat, errors)[groups[0]] * errors[:, None] - hat * np.mean(errors**2)
    else:
        squares = (fit.remainders / (1 - fit.leverage)) ** 2
        uneven = hat * (squares - squares.mean())[:, None]
    responses = (fit.index.x * fit.root[:, None]) @ fit.factor[fit.places(fit.columns)]
    scaled = (responses * slope[:, None] for slope in slopes.T)
    return np.transpose([np.einsum("ij,ij->i", each - hat @ (hat.T @ each), uneven) for each in scaled])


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
