"""Discrete endogenous regressors, whose coefficients make the instruments unrelated to the residuals.

A control function is not valid for them. With the regressors d outside the link and coefficients a, the
conditions are that instruments and exogenous terms are orthogonal to

- ``y - m - d'a`` under the identity link, which is nonlinear two-stage least squares (Amemiya 1974);
- ``y exp(-d'a) - exp(m)`` under the log link, where the omitted cause is a factor (Mullahy 1997);
- the family's score under the others.

Given a, the effect of d is taken out of the outcome, and that of the instruments' prediction of d is put back
in. The conditions hold if an ordinary fit to that outcome gives this stand-in the coefficients a again.
"""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import resumed, standard_problem
from semiparsim.fitting.solver import STEPS, advance

_FREE_STEPS = 3  # in which knots and penalties follow the fit
# Under a link other than the identity, the most that a step and that all steps may move a row's predictor.
_LONGEST, _FARTHEST = 1.0, 10.0


class NoSolutionError(ValueError):
    """No finite coefficients meet the moment conditions."""


@dataclass(frozen=True)
class Moments:
    """The `columns`, their `coefficients` so far, and the predictions that stand in for them."""

    columns: IntArray
    coefficients: FloatArray
    stand_ins: FloatArray  # (n, columns)

    @classmethod
    def of(cls, inputs: Inputs, columns: IntArray, predicted: FloatArray) -> Moments:
        """The start, from the part of the columns that is `predicted` by the instruments alone.

        The part that other regressors predict stays out. The link could not absorb it, and so it would
        identify the coefficients by the link's shape.
        """
        x, weights = inputs.exog[:, columns], inputs.weights
        stand_ins = x - inputs.baseline.within(x, weights) + predicted
        stand_ins += np.average(x - stand_ins, axis=0, weights=weights)  # as the solver centres an offset
        start: FloatArray = np.zeros(len(columns))
        if inputs.family.is_linear and not len(inputs.controls):
            start = np.linalg.solve((predicted.T * weights) @ x, (predicted.T * weights) @ inputs.endog)
        return cls(columns, start, stand_ins)

    def applied(self, inputs: Inputs) -> Inputs:
        """What the solver fits."""
        exog, link = inputs.exog.copy(order="F"), inputs.family.link
        exog[:, self.columns] = self.stand_ins
        gap = self.gaps(inputs) @ self.coefficients
        if link in ("identity", "log"):
            endog = inputs.endog * np.exp(-gap) if link == "log" else inputs.endog - gap
            return replace(inputs, exog=exog, endog=endog)
        offset = gap if inputs.baseline.offset is None else gap + inputs.baseline.offset
        return replace(inputs, exog=exog, baseline=replace(inputs.baseline, offset=offset))

    def gaps(self, inputs: Inputs) -> FloatArray:
        """The columns less their stand-ins."""
        return inputs.exog[:, self.columns] - self.stand_ins

    def feedback(self, inputs: Inputs, fit: Linearization) -> FloatArray:
        """Minus the derivatives of the residuals of `fit` in `coefficients`, by way of `applied`."""
        factors = fit.root + fit.residuals * (inputs.family.link == "log")
        return self.gaps(inputs) * factors[:, None] / fit.problem.loss.scale

    def size(self, inputs: Inputs, coefficients: FloatArray) -> float:
        """The most that `coefficients` set two rows' predictors apart; 0 where that does no harm."""
        spans = np.ptp(inputs.exog[:, self.columns], axis=0)
        return 0.0 if inputs.family.is_linear else float(np.abs(coefficients) @ spans)


def solve_moments(
    inputs: Inputs, moments: Moments, local: LocalFit, settings: Settings
) -> tuple[Moments, LocalFit, bool]:
    """Newton's method, from the `local` fit of `moments`. Also says whether the conditions then hold."""
    tolerance, is_sparse = 1e-14 if settings.link_df == 2 else 0.01, settings.assumes_sparsity(inputs)
    for done in range(STEPS):
        base, fit, mean = local.base, local.wider, local.mean
        picks = local.recoding.gradients(local.coefficients(moments.columns).on_columns)
        weights = fit.hat_root @ (local.in_parameters(picks, None) @ fit.factor).T * fit.problem.loss.scale
        miss = mean.coefficients[moments.columns] - moments.coefficients
        if (np.abs(miss) <= np.sqrt(tolerance * base.dispersion) * np.linalg.norm(weights, axis=0)).all():
            return moments, local, True
        if moments.size(inputs, moments.coefficients) > _FARTHEST * len(miss):
            break
        step = np.linalg.solve(np.eye(len(miss)) + weights.T @ moments.feedback(inputs, fit), miss)
        step /= max(moments.size(inputs, step) / _LONGEST, 1)
        moments = replace(moments, coefficients=moments.coefficients + step)
        problem, recoding = standard_problem(moments.applied(inputs), settings)
        coefficients = mean.coefficients.copy()
        coefficients[moments.columns] = moments.coefficients
        terms = resumed(
            problem, recoding, replace(mean, coefficients=coefficients), base.columns, base.index.shape
        )
        terms = tuple(term.adapted(is_settled=done >= _FREE_STEPS) for term in terms)
        base = advance(Linearization(problem, terms, base.levels if done >= _FREE_STEPS else None), tolerance)
        local = LocalFit.of(base, recoding, settings.workers, sparse=is_sparse)
    return moments, local, False
