"""The default method: pilot, refine, debias."""

from dataclasses import replace

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.estimation.debias import Linearization, debias
from semiparsim.estimation.fit import Diagnostics, Fit, MeanFunction, Settings
from semiparsim.estimation.overlap import NO_OVERLAP, guarded_columns, overlap
from semiparsim.estimation.problem import Problem, Response
from semiparsim.estimation.ranks import has_heavy_tails, on_ranks
from semiparsim.estimation.search import Found, search
from semiparsim.estimation.selection import advantage
from semiparsim.estimation.shrinkage import shrink
from semiparsim.inference.influence import Estimate
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize

_LEAST_EVIDENCE = np.log(2)  # a Bayes factor


def fit_refined(sample: Sample, pilot: FloatArray, settings: Settings) -> Fit:
    """Refine the `pilot` direction, then debias the targets and the support."""
    state, mean, units, diagnostics = _refine(sample, pilot, settings)
    support = mean.coefficients != 0
    columns = np.flatnonzero(settings.targets | support)
    estimate = settings.covariance.estimate(*debias(state, columns, settings.workers))
    explained = columns[~estimate.root.any(axis=0)]
    estimate = Estimate(estimate.values * units[columns], estimate.root * units[columns])
    inside = np.flatnonzero(support & ~settings.linear)
    return Fit(columns, estimate, mean, inside, 1.0, replace(diagnostics, explained=explained), state)


def _refine(
    sample: Sample, pilot: FloatArray, settings: Settings
) -> tuple[Linearization, MeanFunction, FloatArray, Diagnostics]:
    """Everything before debiasing, and each coefficient's factor from the standard scale to the user's."""
    response = Response.of(sample.endog, sample.weights, settings.family, settings.covariance)
    x, center, scale = standardize(sample.exog, sample.weights)
    problem = Problem(response, x, settings.linear, settings.keep | settings.linear, sample.discrete)
    problem, found = _search_with_ranks(problem, pilot * scale)
    refined = found.refit
    shrunk = shrink(problem, refined, sparse=found.used_selection)
    adds_signal = shrunk.evidence > _LEAST_EVIDENCE or _is_clear(problem, found)
    if adds_signal:
        sparse = shrunk.fit
    else:
        sparse = found.empty.fit
        refined = found.empty if found.used_selection else refined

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
    guarded = guarded_columns(problem, refined.columns)
    diagnostics = Diagnostics(
        start=found.start,
        converged=refined.converged,
        used_selection=found.used_selection,
        found_signal=bool(adds_signal or found.empty.columns.size),
        link_df=float(sparse.df),
        explained=guarded[:0],
        apart=guarded[overlap(problem, refined.fit, guarded) < NO_OVERLAP],
    )
    return state, mean, units, diagnostics


def _search_with_ranks(problem: Problem, pilot: FloatArray) -> tuple[Problem, Found]:
    """Search. Under heavy-tailed noise, search again and keep the columns that the ranks depend on."""
    found = search(problem, pilot)
    if not (found.used_selection and has_heavy_tails(found.refit.fit)):
        return problem, found
    ranked = search(on_ranks(problem), pilot).refit
    forced = problem.forced.copy()
    forced[ranked.columns] = True
    problem = replace(problem, forced=forced)
    if np.isin(ranked.columns, found.refit.columns).all():
        return problem, found
    return problem, replace(search(problem, ranked.fit.coefficients), start="ranks", used_selection=True)


def _is_clear(problem: Problem, found: Found) -> bool:
    """Whether the refined fit beats the empty one, even if no single column can claim the credit."""
    added = len(found.refit.columns) - len(found.empty.columns)
    if added == 0:
        return len(found.empty.columns) > 0
    if found.used_selection:
        return advantage(problem, found.refit, found.empty) > 6
    fit, empty = found.refit.fit, found.empty.fit
    line = 0 if empty.index.any() else 2  # the gain is net of a price for the link's slope
    return fit.gain_over(empty) + line > special.chdtri(added, 0.05)
