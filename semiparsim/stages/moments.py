"""Discrete endogenous regressors, whose coefficients make the instruments unrelated to the residuals.

A control function is not valid for them. With the regressors d outside the link and coefficients a, the
conditions are that instruments and exogenous terms are orthogonal to

- ``y - m - d'a`` under the identity link, which is nonlinear two-stage least squares (Amemiya 1974);
- ``y exp(-d'a) - exp(m)`` under the log link, where the omitted cause is a factor (Mullahy 1997);
- the family's score under the others.

Newton's step for those equations is an ordinary fit in which predictions of d stand in for d, once the effect
of the difference is taken out of the outcome. So the usual solver and errors serve.
"""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import resumed, standard_problem
from semiparsim.fitting.solver import STEPS, advance
from semiparsim.stats.projection import inverse_gram, orthonormal

_FREE_STEPS = 3  # in which knots and penalties follow the fit
_LONGEST = 1.0  # change in any row's predictor in one step, where the mean is not linear in it


@dataclass(frozen=True)
class Moments:
    """The `columns`, their `coefficients` so far, and the predictions that stand in for them."""

    columns: IntArray
    coefficients: FloatArray
    stand_ins: FloatArray  # (n, columns)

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

    def slopes(self, inputs: Inputs, fit: Linearization) -> FloatArray:
        """Minus the derivatives of the working residuals of `fit` in the coefficients."""
        factors = fit.root + fit.residuals * (inputs.family.link == "log")
        return self.stand_ins * fit.root[:, None] + self.gaps(inputs) * factors[:, None]

    def following(self, inputs: Inputs, local: LocalFit, instruments: FloatArray) -> "Moments":
        """The coefficients of `local`, and the projection of `slopes` on all that is exogenous."""
        fit, step = local.wider, local.mean.coefficients[self.columns] - self.coefficients
        if not inputs.family.is_linear:
            step /= max(np.abs(step) @ np.ptp(inputs.exog[:, self.columns], axis=0) / _LONGEST, 1)
        own = orthonormal(fit.factor[fit.places(self.columns)].T)

        def left(columns: FloatArray) -> FloatArray:  # by the other terms, under their penalties
            along = fit.hat_root.T @ columns
            return columns - fit.hat_root @ (along - own @ (own.T @ along))

        slopes = self.slopes(inputs, fit)
        within, instruments = map(fit.projector.project, (slopes.copy(), instruments * fit.root[:, None]))
        partial = left(instruments)
        within = left(within) - partial @ (inverse_gram(partial.T @ instruments) @ (partial.T @ within))
        stand_ins = (slopes - within) / fit.root[:, None]
        # The solver centres an offset, which must not move the link of a model without this one.
        stand_ins += np.average(inputs.exog[:, self.columns] - stand_ins, axis=0, weights=inputs.weights)
        return Moments(self.columns, self.coefficients + step, stand_ins)


def solve_moments(
    inputs: Inputs, moments: Moments, local: LocalFit, instruments: FloatArray, settings: Settings
) -> tuple[Moments, LocalFit, bool]:
    """Go on from the `local` fit of `moments` until the conditions hold. Also says whether they do."""
    tolerance, is_sparse = 1e-14 if settings.link_df == 2 else 0.01, settings.assumes_sparsity(inputs)
    for done in range(STEPS):
        moments, base, mean = moments.following(inputs, local, instruments), local.base, local.mean
        problem, recoding = standard_problem(moments.applied(inputs), settings)
        coefficients = mean.coefficients.copy()
        coefficients[moments.columns] = moments.coefficients
        shift = float((recoding.center - mean.center) @ coefficients)
        mean = replace(mean, coefficients=coefficients, spline=mean.spline.transformed(shift, 1.0))
        terms = resumed(problem, recoding, mean, base.columns, base.index.shape)
        terms = tuple(term.adapted(is_settled=done >= _FREE_STEPS) for term in terms)
        base = advance(Linearization(problem, terms, base.levels if done >= _FREE_STEPS else None), tolerance)
        local = LocalFit.of(base, recoding, settings.workers, sparse=is_sparse)
        left = moments.gaps(inputs) @ (local.mean.coefficients[moments.columns] - moments.coefficients)
        if np.sum((left * base.root / problem.loss.scale) ** 2) <= tolerance * base.dispersion:
            return moments, local, True
    return moments, local, False
