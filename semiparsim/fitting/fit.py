"""What either method returns, and the default method from start to end."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.ordered import refine_any
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.refined import Refined
from semiparsim.fitting.solver import has_converged
from semiparsim.fitting.state import Coefficients, Resampling, RowState
from semiparsim.identification.reasons import Reason
from semiparsim.inference.influence import Estimate
from semiparsim.losses.ordered import Ordered, loss_of
from semiparsim.terms.term import profiled, total


@dataclass(frozen=True)
class Diagnostics:
    """What the summary says of how a fit went."""

    start: str  # the start that won: "linear", "lasso", "pilot", "second-order" or "ranks"
    converged: bool
    used_selection: bool  # whether predictions come from selected columns, and not from the table
    assumes_sparsity: bool  # whether the errors take it that few columns matter
    found_signal: bool  # whether the mean function depends on the index
    link_df: float  # effective degrees of freedom of the link, intercept included
    absorbed_df: int = 0  # of the fixed effects, beyond the intercept
    rsquared_within: float = np.nan  # if there are fixed effects
    rsquared: float = np.nan  # the share of the outcome's weighted variance that the fitted means explain
    deviance: float = np.nan  # the family's, with weights of mean 1


@dataclass(frozen=True)
class Fit:
    """The output of either method."""

    columns: IntArray  # the debiased columns, sorted: the targets and the support
    estimate: Estimate  # of those columns, on the outcome scale, in the user's units
    mean: MeanFunction
    unit_columns: IntArray  # the columns whose length "unit" sets to 1
    unit_sign: float  # what "unit" multiplies the outcome scale's sign by
    diagnostics: Diagnostics
    state: RowState | None  # for effects, bands and tests; "refined" only
    reasons: dict[int, Reason] = field(default_factory=dict)  # why columns have no estimate or no error


def fit_refined(inputs: Inputs, pilot: FloatArray, settings: Settings, resampling: Resampling | None) -> Fit:
    """Refine the `pilot` direction, then debias the targets and the support."""
    with settings.workers.sharing_columns(inputs.exog.shape):
        inputs, refined = refine_any(inputs, pilot, settings)
        return finished(RowState.of(refined.local, inputs, settings, resampling), refined)


def finished(state: RowState, refined: Refined) -> Fit:
    """The estimates and diagnostics of an optimum."""
    (local, predicting, start), inputs, settings = refined, state.inputs, state.settings
    mean = local.mean_of(predicting).of_design(inputs).averaging(inputs)
    reach = local.base.problem.loss.scale * np.array([predicting.index.u.min(), predicting.index.u.max()])
    # On the log scale a few far rows would get enormous predictions. A straight link is the GLM's own.
    mean = replace(
        mean, reach=tuple(reach.tolist()), levels_off=inputs.family.link == "log" and settings.link_df != 2
    )
    columns = np.union1d(settings.targets[inputs.usable[settings.targets]], np.flatnonzero(mean.coefficients))
    turns = state.resampling is not None and local.base.index.shape.monotone is False
    estimate = state.estimate(Coefficients(columns, local.base.index.u if turns else None))
    estimate.root[:, np.isin(columns, local.explained)] = 0
    inside = np.flatnonzero(mean.coefficients * ~mean.linear)
    predictor = mean.predictor_of_mean(inputs.exog, inputs.baseline)
    diagnostics = Diagnostics(
        start,
        converged=has_converged(local.base),
        used_selection=not local.is_whole,
        assumes_sparsity=not local.is_exact,
        found_signal=len(inside) > 0,
        link_df=predicting.link_df
        if predicting is local.base
        else max(local.base.link_df, 1 + (len(inside) > 0)),
        absorbed_df=predicting.projector.rank,
        rsquared_within=_rsquared_within(predicting.problem, inputs, predictor),
        **goodness(inputs, predictor),
    )
    return Fit(columns, estimate, mean, inside, 1.0, diagnostics, state)


def goodness(inputs: Inputs, predictor: FloatArray) -> dict[str, Any]:
    """R-squared and the deviance of the fitted `predictor`, as fields of `Diagnostics`."""
    y, weights, unit = inputs.endog, inputs.weights, np.ptp(inputs.endog)
    family, means = inputs.family, inputs.family.mean(predictor)
    left, whole = (weights @ ((y - each) / unit) ** 2 for each in (means, np.average(y, weights=weights)))
    with np.errstate(all="ignore"):  # a Gamma zero has an infinite deviance
        rows = family.misfit(y, predictor) if isinstance(family, Ordered) else family.deviance(y, means)
        return {"rsquared": float(1 - left / whole), "deviance": float(weights @ rows)}


def _rsquared_within(problem: Problem, inputs: Inputs, predictor: FloatArray) -> float:
    """The share that `predictor` explains of the squared residuals that the baseline alone would leave."""
    if inputs.baseline.factors is None:
        return np.nan
    loss, unit = loss_of(inputs.endog, inputs.weights, inputs.family), np.ptp(inputs.endog)
    alone = total(profiled(replace(problem, loss=loss, baseline=inputs.baseline).constant()))
    means = map(loss.family.mean, (predictor, loss.shift + loss.scale * alone))
    left, whole = (loss.weights @ ((inputs.endog - each) / unit) ** 2 for each in means)
    return float(1 - left / whole)
