"""Doubly robust effects of a treatment. Arrays only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.effects.correction import Polynomial
from semiparsim.effects.overlap import Reweighting
from semiparsim.effects.propensity import Propensity
from semiparsim.effects.smooth import through_curves
from semiparsim.fitting.inputs import Inputs
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.inference.influence import Estimate, Influence
from semiparsim.scenario import Change, Origin, Scenario, Treatment
from semiparsim.stages.first import responses


def doubly_robust(
    local: LocalFit,
    inputs: Inputs,
    treatment: Treatment,
    propensity: Propensity,
    pairs: Sequence[tuple[Reweighting, Reweighting]],
) -> Estimate:
    """The difference of each pair's two mean outcomes, ordered by group and then by pair.

    With population shares t, inverse probability weights g and fitted means m at a level, that level's mean
    is ``t'm + g'(y - m)`` (Robins, Rotnitzky and Zhao 1994). It is consistent if either m or g is right.
    Here m is the model's, plus a ridge regression of the level's own residuals on the leading covariates and
    their products, which takes up much of what both indexes miss.

    The result is a weighted sum of residuals plus a function of the fit, so its errors include the fit's.
    They also include the bias that the ridge's prior expects (Nychka 1988).
    """
    changes = through_curves(Scenario([Change.level(level) for level in treatment.levels]), inputs).changes
    treatment = replace(treatment, levels=[cast(Origin, change.origin) for change in changes])
    arms = [
        _Arm(local, inputs, treatment, level, propensity.polynomial) for level in range(len(treatment.levels))
    ]
    parts = [(arms[high.level].mean(high), arms[low.level].mean(low)) for high, low in pairs]

    def contrast(name: str) -> Any:
        gaps = np.stack([getattr(high, name) - getattr(low, name) for high, low in parts], axis=-1)
        return gaps.reshape(*gaps.shape[:-2], gaps.shape[-2] * len(parts))

    functions = Functions(contrast("values"), contrast("on_columns").T, contrast("on_link").T)
    values, influence, units, _ = local.debiased(functions)
    residuals = local.residuals.values.copy()
    for arm in arms:
        residuals[arm.rows] = arm.residuals
    estimate = inputs.covariance.estimate(
        values,
        Influence(responses(influence, units) + contrast("responses"), sampling=contrast("sampling")),
        replace(local.residuals, values=residuals),
    )
    return replace(estimate, root=np.vstack([estimate.root, contrast("bias")]))


@dataclass(frozen=True)
class _Mean:
    """A level's mean outcome in each group. The last axis of each array is the group."""

    values: FloatArray
    on_columns: FloatArray
    on_link: FloatArray
    responses: FloatArray  # the weights on Pearson's residuals
    sampling: FloatArray
    bias: FloatArray  # a root of the squared bias, with rows of its own for each level


class _Arm:
    """The outcome's model, with every row at one level of the treatment."""

    def __init__(
        self, local: LocalFit, inputs: Inputs, treatment: Treatment, level: int, polynomial: Polynomial
    ) -> None:
        mean, loss, held = local.mean, local.base.problem.loss, treatment.levels[level]
        self.rows = rows = np.flatnonzero(treatment.codes == level)
        self._inputs, self._fit, self._held = inputs, mean, held
        self._place = np.eye(len(treatment.levels))[:, level, None]
        self._shift = held.values - inputs.exog[:, held.columns]
        moves = self._shift * mean.coefficients[held.columns]
        self._index = mean.index(inputs.exog) + moves @ ~mean.linear[held.columns]
        outside = mean.outside(inputs.exog, inputs.baseline) + moves @ mean.linear[held.columns]
        self._means, self._slopes, _ = mean.family.derivatives(mean.spline(self._index) + outside)
        root = local.base.root[rows]
        self._units = loss.scale * self._slopes[rows] / root  # of the outcome, for one of Pearson's residuals
        self._x, self._scale, before = polynomial.x, loss.scale, local.residuals.values[rows]
        best, self._factor, design, self._bias_root = polynomial.ridge(rows, root, before, loss.is_binary)
        self._hat_root = (self._factor.T @ design.T).T
        self._correction = loss.scale * self._slopes * (self._x @ best)
        self._left = before - self._hat_root @ (before @ self._hat_root)
        self.residuals = inputs.covariance.take(rows).restored(self._left, self._hat_root)

    def mean(self, weighting: Reweighting) -> _Mean:
        """The ridge turns what the weights leave unbalanced into further weights on the residuals."""
        fit, rows, exog = self._fit, self.rows, self._inputs.exog
        target, shares = weighting.target, weighting.shares[rows]
        imbalance = self._x.T @ ((target - weighting.shares) * (self._scale * self._slopes)[:, None])
        further = self._hat_root @ (self._factor.T @ imbalance)
        weights = shares + further / np.maximum(self._units, 1e-300)[:, None]
        net = target.copy()
        net[rows] -= weights
        values = self._means @ net + self._inputs.endog[rows] @ weights

        outside = net * self._slopes[:, None]
        inside = outside * fit.spline(self._index, 1)[:, None]
        on_inside, on_outside = (
            exog.T @ each - np.outer(fit.center, each.sum(axis=0)) for each in (inside, outside)
        )
        on_inside[self._held.columns] += self._shift.T @ inside
        on_outside[self._held.columns] += self._shift.T @ outside

        # A weighted mean absorbs each row's own share of its residual.
        enlarged = shares / np.sqrt(np.maximum(1 - shares, 1e-6))
        fitted, responses = self._means + self._correction, np.zeros_like(target)
        responses[rows] = enlarged * self._units[:, None] + further
        sampling = target * (fitted[:, None] - fitted @ target)
        sampling[rows] -= enlarged * ((self._left * self._units) @ shares)
        return _Mean(
            values,
            np.where(fit.linear[:, None], on_outside, on_inside),
            fit.spline.basis(self._index).T @ outside,
            responses,
            sampling,
            np.kron(self._place, self._bias_root @ imbalance),
        )
