"""The default method: pilot, refine, debias."""

from dataclasses import replace

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.estimation.debias import Linearization, debias
from semiparsim.estimation.fit import Diagnostics, Fit, MeanFunction, Settings
from semiparsim.estimation.problem import Problem, Response
from semiparsim.estimation.search import search
from semiparsim.inference.influence import Estimate
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize


def fit_refined(sample: Sample, pilot: FloatArray, settings: Settings) -> Fit:
    """Refine the `pilot` direction, then debias the targets and the support."""
    response = Response.of(sample.endog, sample.weights, settings.family, settings.covariance)
    state, mean, units, diagnostics = _refine(sample, response, pilot, settings)
    support = mean.coefficients != 0
    columns = np.flatnonzero(settings.targets | support)
    estimate = settings.covariance.estimate(*debias(state, columns, settings.workers))
    estimate = Estimate(estimate.values * units[columns], estimate.root * units[columns])
    return Fit(columns, estimate, mean, np.flatnonzero(support & ~settings.linear), 1.0, diagnostics, state)


def _refine(
    sample: Sample, response: Response, pilot: FloatArray, settings: Settings
) -> tuple[Linearization, MeanFunction, FloatArray, Diagnostics]:
    x, center, scale = standardize(sample.exog, sample.weights)
    problem = Problem(response, x, settings.linear, settings.keep | settings.linear, sample.discrete)
    found = search(problem, pilot * scale)
    fit, units = found.refit.fit, response.scale / scale
    spline = replace(
        fit.spline,
        values=response.shift + response.scale * fit.spline.values,
        curvatures=response.scale * fit.spline.curvatures,
        unit=response.scale * fit.spline.unit,
    )
    mean = MeanFunction(fit.coefficients * units, center, settings.linear, spline, settings.family)
    state = Linearization(
        sample.endog, sample.exog, sample.weights, settings.linear, sample.discrete, settings.family,
        settings.covariance, fit.coefficients, found.refit.columns, fit.smoothness,
    )  # fmt: skip
    diagnostics = Diagnostics(
        found.start, found.refit.remaining < 1, found.used_selection, bool(fit.index.any()), fit.df, {}
    )
    return state, mean, units, diagnostics
