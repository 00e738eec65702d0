"""Intervals for the predictor: at given rows, and along the link."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.controls import Controls
from semiparsim.fitting.inputs import Inputs, MeanFunction
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.state import RowState
from semiparsim.stats.absorption import FactorProjector
from semiparsim.stats.blocks import blocks

_BAND_ROWS = 200  # that stand for all, in the direction's error


def predictor_estimates(
    state: RowState, exog: FloatArray, baseline: Baseline, controls: Controls | None = None
) -> tuple[FloatArray, FloatArray]:
    """The debiased predictor at the rows of `exog`, and its errors; that of the mean over any `controls`."""
    predictor = _Predictor(state.inputs, exog, baseline, controls)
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
    inputs: Inputs
    exog: FloatArray
    baseline: Baseline
    controls: Controls | None

    def values(self, local: LocalFit) -> FloatArray:
        return self.estimates(local)[0]

    def estimates(self, local: LocalFit) -> tuple[FloatArray, FloatArray]:
        mean, fit = local.mean, local.wider
        (index, values, errors), factors = np.empty((3, len(self.exog))), self.baseline.factors
        follows = None if factors is None else cast(FactorProjector, fit.projector).regress(fit.jacobian()).T
        for rows in blocks(len(self.exog), len(mean.center)):
            index[rows], values[rows], on_columns, on_link = self._averaged(mean, rows)
            steps, errors[rows] = _errors(
                local,
                on_columns,
                on_link,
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

    def _averaged(self, mean: MeanFunction, rows: slice) -> list[FloatArray]:
        """The index, the predictor, and its gradients in the coefficients and in the link."""
        exog, baseline, family = self.exog[rows], self.baseline.take(rows), mean.family
        if (controls := self.controls) is None:
            return self._at(mean, exog, baseline)
        sums: list[Any] = [0.0] * 4
        for share, values in zip(controls.shares, controls.values, strict=True):
            index, predictor, *gradients = self._at(mean, controls.placed(exog, values), baseline)
            level, slope, _ = family.derivatives(predictor)
            parts = index, level, *(each * slope[:, None] for each in gradients)
            sums = [total + share * part for total, part in zip(sums, parts, strict=True)]
        predictor = family.predictor(sums[1])
        slope = np.maximum(family.derivatives(predictor)[1], 1e-300)[:, None]
        return [sums[0], predictor, sums[2] / slope, sums[3] / slope]

    def _at(self, mean: MeanFunction, exog: FloatArray, baseline: Baseline) -> list[FloatArray]:
        exog = self.inputs.widened(exog)
        index = mean.index(exog)
        slopes = np.where(mean.linear, 1, mean.spline(index, 1)[:, None])
        return [
            index,
            mean.predictor(exog, baseline),
            (exog - mean.center) * slopes,
            mean.spline.basis(index),
        ]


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
