"""What either method returns, and the default method from start to end."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.local import Local
from semiparsim.fitting.ordered import refine_any
from semiparsim.fitting.refined import Refined
from semiparsim.fitting.solver import has_converged
from semiparsim.fitting.state import Coefficients, Resampling, RowState
from semiparsim.identification.reasons import Reason
from semiparsim.inference.influence import Estimate
from semiparsim.losses.ordered import Ordered, loss_of
from semiparsim.terms.absorbed import Absorbed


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
    may_rest_on_one: bool = True  # False if it is known that no row or cluster decides an estimate alone


def fit_refined(inputs: Inputs, pilot: FloatArray, settings: Settings, resampling: Resampling | None) -> Fit:
    """Refine the `pilot` direction, then debias the targets and the support."""
    with settings.workers.sharing_columns(inputs.exog.shape):
        inputs, refined = refine_any(inputs, pilot, settings)
        return finished(RowState.of(refined.local, inputs, settings, resampling), refined)


def finished(state: RowState, refined: Refined) -> Fit:
    """The estimates and diagnostics of an optimum."""
    (local, predicting, start), inputs, settings = refined, state.inputs, state.settings
    base, mean = local.base, local.mean_of(predicting).of_design(inputs).averaging(inputs)
    turns = state.resampling is not None and base.index.shape.monotone is False
    predictor = mean.predictor_of_mean(inputs.exog, inputs.baseline)
    facts = goodness(inputs, predictor) | {
        "used_selection": not local.is_whole,
        "assumes_sparsity": not local.is_exact,
    }
    if predicting is not base:
        facts["link_df"] = max(base.link_df, 1 + (mean.coefficients * ~mean.linear).any())
    fit = assembled(
        local,
        mean,
        base.problem.loss.scale * predicting.index.u,
        settings,
        inputs.usable,
        lambda columns: state.estimate(Coefficients(columns, base.index.u if turns else None)),
        start=start,
        rsquared_within=rsquared_within(inputs, facts["rsquared"]),
        **facts,
    )
    return replace(fit, state=state)


def assembled(
    local: Local[Any],
    mean: MeanFunction,
    index: FloatArray,
    settings: Settings,
    usable: BoolArray,
    estimate_of: Callable[[IntArray], Estimate],
    **facts: Any,
) -> Fit:
    """A fit without a state, from the fitted `index` and those `Diagnostics` that `local` does not give."""
    # On the log scale a few far rows would get enormous predictions. A straight link is the GLM's own.
    levels_off = mean.family.link == "log" and settings.link_df != 2
    mean = replace(mean, reach=(float(index.min()), float(index.max())), levels_off=levels_off)
    columns = np.union1d(settings.targets[usable[settings.targets]], np.flatnonzero(mean.coefficients))
    estimate, inside = estimate_of(columns), np.flatnonzero(mean.coefficients * ~mean.linear)
    estimate.root[:, np.isin(columns, local.explained)] = 0
    diagnostics = Diagnostics(
        converged=has_converged(local.base),
        found_signal=len(inside) > 0,
        absorbed_df=local.base.projector.rank,
        **{"link_df": local.base.link_df} | facts,
    )
    return Fit(columns, estimate, mean, inside, 1.0, diagnostics, None)


def goodness(inputs: Inputs, predictor: FloatArray) -> dict[str, Any]:
    """R-squared and the deviance of the fitted `predictor`, as fields of `Diagnostics`."""
    y, weights, family, means = inputs.endog, inputs.weights, inputs.family, inputs.family.mean(predictor)
    with np.errstate(all="ignore"):  # a Gamma zero has an infinite deviance
        rows = family.misfit(y, predictor) if isinstance(family, Ordered) else family.deviance(y, means)
        return {"rsquared": 1 - _unexplained(inputs, means), "deviance": float(weights @ rows)}


def rsquared_within(inputs: Inputs, rsquared: float) -> float:
    """The share that a fit with this `rsquared` explains of the squared residuals of the baseline alone."""
    if inputs.baseline.factors is None:
        return np.nan
    loss = loss_of(inputs.endog, inputs.weights, inputs.family)
    terms = inputs.baseline.terms(loss)
    rest = loss.level + sum((term.value for term in terms[:-1]), np.zeros(len(loss.y)))
    effects, level = cast(Absorbed, terms[-1]).fitted(rest)
    alone = loss.shift + loss.scale * (rest + level + effects.value)
    return 1 - (1 - rsquared) / _unexplained(inputs, loss.family.mean(alone))


def _unexplained(inputs: Inputs, means: FloatArray) -> float:
    y, weights, unit = inputs.endog, inputs.weights, np.ptp(inputs.endog)
    left, whole = (weights @ ((y - each) / unit) ** 2 for each in (means, np.average(y, weights=weights)))
    return float(left / whole)
