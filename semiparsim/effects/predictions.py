"""Intervals for the predictor: at given rows, and along the link."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.state import RowState
from semiparsim.stats.absorption import FactorProjector
from semiparsim.stats.blocks import blocks

_BAND_ROWS = 200  # that stand for all, in the direction's error


def predictor_estimates(
    state: RowState, exog: FloatArray, baseline: Baseline
) -> tuple[FloatArray, FloatArray]:
    """The debiased predictor at the rows of `exog`, and its standard errors."""
    predictor = _Predictor(state.inputs.widened(exog), baseline)
    values, errors = predictor.estimates(state.local)
    # A unit is whole in a resample or absent from it, so no resample shows the error of its effect.
    if state.resampling is not None and baseline.factors is None:
        errors = np.nanstd(state.replicates(lambda local, *_: predictor.values(local)), axis=0, ddof=1)
    return values, errors


def link_errors(state: RowState, index: FloatArray) -> FloatArray:
    """The standard error of the predictor for a typical row with each `index`.

    Its square is that for the average row with this index, plus the squared slope times the mean variance of
    the rest of a row's index. So it includes the direction's error.
    """
    local, exog = state.local, state.inputs.exog
    mean, rows = local.mean, exog[:: max(1, len(exog) // _BAND_ROWS)]
    u = mean.index(rows)
    centered = (rows - mean.center) * ~mean.linear
    along = (u / (u @ u or 1)) @ centered
    across = np.mean(np.square(_errors(local, centered - np.outer(u, along))[1]))
    errors = predictor_estimates(state, mean.center + np.outer(index, along), Baseline())[1]
    return np.hypot(errors, mean.spline(index, 1) * np.sqrt(across))


@dataclass(frozen=True)
class _Predictor:
    exog: FloatArray
    baseline: Baseline

    def values(self, local: LocalFit) -> FloatArray:
        return self.estimates(local)[0]

    def estimates(self, local: LocalFit) -> tuple[FloatArray, FloatArray]:
        mean, fit = local.mean, local.wider
        index, values = mean.index(self.exog), mean.predictor(self.exog, self.baseline)
        errors, factors = np.empty(len(values)), self.baseline.factors
        follows = None if factors is None else cast(FactorProjector, fit.projector).regress(fit.jacobian()).T
        for rows in blocks(*self.exog.shape):
            slopes = np.where(mean.linear, 1, mean.spline(index[rows], 1)[:, None])
            steps, errors[rows] = _errors(
                local,
                (self.exog[rows] - mean.center) * slopes,
                mean.spline.basis(index[rows]),
                0.0 if factors is None or follows is None else factors.take(rows).spread(follows),
            )
            values[rows] += steps
        if factors is not None:
            errors = np.hypot(
                errors, np.sqrt(factors.spread(_level_variances(local))) * fit.problem.loss.scale
            )
        if fit.index.is_straight:
            return values, errors
        # Under the prior that the penalty stands for, the link's slope is a Brownian motion (Wahba 1978).
        position, knots = index / mean.spline.unit, mean.spline.knots
        # It starts at the last knot but one, since the last stretch is already made to straighten.
        reach = [
            np.abs(at - at.clip(knots[1], knots[-2])) ** 3
            for at in (position, position.clip(*knots[[0, -1]]))
        ]
        spread = np.sqrt(fit.dispersion / fit.levels[fit.link_penalty] * (reach[0] - reach[1]) / 3)
        return values, np.hypot(errors, fit.problem.loss.scale * spread)


def _level_variances(local: LocalFit) -> FloatArray:
    """Of each fixed effect as a mean of its own rows, less that of the constant, under the model's noise."""
    fit = local.wider
    projector, squares = cast(FactorProjector, fit.projector), fit.root**2
    noise = fit.dispersion * fit.problem.loss.weights
    own = projector.factors.sums(noise[:, None], squares)[0] * projector.inverses**2
    return np.maximum(own - noise @ squares / squares.sum() ** 2, 0)


def _errors(
    local: LocalFit,
    on_columns: FloatArray,
    on_link: FloatArray | None = None,
    absorbed: FloatArray | float = 0.0,
) -> tuple[FloatArray, FloatArray]:
    """The corrections of functions with these gradients, and errors that allow for bias.

    The fixed effects undo the `absorbed` part of each gradient in the parameters.
    """
    recoded = local.recoding.gradients(on_columns)
    gradients = local.in_parameters(recoded, on_link) - absorbed
    variances = np.square(gradients @ local.prediction_root.T).sum(axis=1)
    if not local.is_exact:
        variances += np.square(recoded) @ local.omitted_squares
    scale = local.base.problem.loss.scale
    return scale * (gradients @ local.step), scale * np.sqrt(variances)
