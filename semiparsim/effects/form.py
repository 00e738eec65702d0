"""Score tests of the model's form: is the link needed, and is one index enough."""

import numpy as np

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
    curves = Spline.through(knots, 0 * knots).basis(u) if len(knots) > 2 else np.zeros((len(u), 0))
    null = "the link is linear" if family.is_linear else f"the {family.link} link needs no curve"
    return score_test(
        null,
        curves * straight.root[:, None],
        straight.design,
        straight.residuals,
        state.inputs.covariance,
        straight.projector,
    )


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
