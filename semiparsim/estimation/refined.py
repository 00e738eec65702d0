"""The default method: pilot, refine, debias."""

from dataclasses import replace

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.estimation.debias import Linearization, debias
from semiparsim.estimation.fit import Diagnostics, Fit, MeanFunction, Settings
from semiparsim.estimation.identification import unidentified_columns
from semiparsim.estimation.problem import Problem, Response
from semiparsim.estimation.search import Found, search
from semiparsim.estimation.selection import advantage
from semiparsim.estimation.shrinkage import fit_shrunk, shrink
from semiparsim.inference.influence import Estimate
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize

_LEAST_EVIDENCE = np.log(4)
BASE = 0


def fit_refined(sample: Sample, pilot: FloatArray, settings: Settings) -> Fit:
    """Refine the `pilot` direction, then debias the targets and the support."""
    state, mean, units, diagnostics = _refine(sample, pilot, settings)
    support = mean.coefficients != 0
    columns = np.flatnonzero(settings.targets | support)
    estimate = settings.covariance.estimate(*debias(state, columns, settings.workers))
    reasons = dict.fromkeys(columns[~estimate.root.any(axis=0)].tolist(), "the other columns explain it fully")
    reasons |= {column: why for column, why in diagnostics.unidentified.items() if column in columns}
    estimate = Estimate(estimate.values * units[columns], estimate.root * units[columns])
    estimate.root[:, np.isin(columns, list(reasons))] = np.nan
    inside = np.flatnonzero(support & ~settings.linear)
    return Fit(columns, estimate, mean, inside, 1.0, replace(diagnostics, unidentified=reasons), state)


def _refine(
    sample: Sample, pilot: FloatArray, settings: Settings
) -> tuple[Linearization, MeanFunction, FloatArray, Diagnostics]:
    """Everything before debiasing, and each coefficient's factor from the standard scale to the user's."""
    response = Response.of(sample.endog, sample.weights, settings.family, settings.covariance)
    x, center, scale = standardize(sample.exog, sample.weights)
    problem = Problem(response, x, settings.linear, settings.keep | settings.linear, sample.discrete)
    found = search(problem, pilot * scale)
    refined = found.refit
    shrunk = shrink(problem, refined, sparse=found.used_selection)
    found_signal = shrunk.evidence > _LEAST_EVIDENCE or _is_clear(problem, found)
    if found_signal:
        sparse = fit_shrunk(problem, shrunk.coefficients, refined.fit)
    else:
        sparse = found.empty.fit
        refined = found.empty if found.used_selection else refined
    if BASE and found.used_selection:
        from semiparsim.estimation.link import fit_link
        refined = replace(refined, fit=fit_link(problem, sparse.coefficients, refined.fit.smoothness.reopened() if BASE == 1 else sparse.smoothness, refined.fit))

    units = response.scale / scale
    spline = sparse.spline.transformed(response.shift, response.scale)
    mean = MeanFunction(sparse.coefficients * units, center, settings.linear, spline, settings.family)
    state = Linearization(
        sample.endog,
        sample.exog,
        sample.weights,
        settings.linear,
        sample.discrete,
        settings.family,
        settings.covariance,
        refined.fit.coefficients,
        refined.columns,
        refined.fit.smoothness,
    )
    diagnostics = Diagnostics(
        start=found.start,
        converged=bool(refined.remaining < 1),
        used_selection=found.used_selection,
        found_signal=bool(found_signal or found.empty.columns.size),
        link_df=float(sparse.df),
        unidentified=unidentified_columns(problem, refined),
    )
    return state, mean, units, diagnostics


def _is_clear(problem: Problem, found: Found) -> bool:
    """Whether the refined fit beats the empty one by far, even if no single column can claim the credit."""
    if found.used_selection or problem.forced.all():
        return problem.forced.all() or advantage(problem, found.refit, found.empty) > 6
    added = len(found.refit.columns) - len(found.empty.columns)
    return found.refit.fit.gain_over(found.empty.fit) > added + 3 * np.sqrt(2 * added)
