"""The second stage, from its inputs with controls to a finished fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.fit import Fit, finished
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import Refined, refine, resumed, standard_problem
from semiparsim.fitting.regression import jacobian
from semiparsim.fitting.shrinkage import shrink
from semiparsim.fitting.smoothing import promising, refine_smoothly
from semiparsim.fitting.solver import solve
from semiparsim.fitting.state import Optimum, Resampling
from semiparsim.stages.first import FirstStage
from semiparsim.stages.moments import Moments, NoSolutionError, solve_moments
from semiparsim.stages.state import StagedState, instrument_basis, instrument_slopes, instrument_values
from semiparsim.terms.curves import Smooth, curves_of

_PRICE = 6.6  # of a further form of a control: the squared z that chance passes once in a hundred times


class Layout(NamedTuple):
    """For each control column: its stage, whether it is outside the link, and whether it has a curve."""

    sources: IntArray
    outside: BoolArray
    curved: BoolArray


@dataclass(frozen=True)
class SecondStage:
    """An optimum that has no errors yet."""

    state: StagedState
    refined: Refined
    converged: bool  # whether the moment conditions hold

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        pilot: FloatArray,
        settings: Settings,
        stages: Sequence[FirstStage],
        sources: IntArray,
        instruments: IntArray,
        discrete: dict[int, int],
        near: SecondStage | None = None,
    ) -> SecondStage:
        """Search for it. `discrete` has the column of each stage whose regressor gets no control.

        A fit that is `near`, and only lacks some controls, saves the search.
        """
        moments, converged, columns = None, True, np.array(list(discrete.values()), dtype=np.intp)
        if discrete:
            basis = instrument_basis(stages, instruments)
            slopes = instrument_slopes([stages[k] for k in discrete], basis)
            moments = Moments.of(inputs, columns, instrument_values(stages[0], basis) @ slopes)
        given = inputs if moments is None else moments.applied(inputs)
        wider, refined = (near and near._resumed(given, settings)) or refine_smoothly(given, pilot, settings)
        # A stand-in must stay straight, and a control must stay apart from the regressors.
        curves = [
            curve
            for curve in wider.curves
            if not np.isin(
                curve.sources, [*columns, *inputs.controls[: None if curve.sources[1:] else 0]]
            ).any()
        ]
        if len(curves) < len(wider.curves):
            refined = refine(given.with_curves(curves), pilot, settings)
        inputs = wider if moments is None and len(curves) == len(wider.curves) else inputs.with_curves(curves)
        if moments is not None:
            moments, local, converged = solve_moments(inputs, moments, refined.local, settings)
            if not converged and not inputs.family.is_linear:
                raise NoSolutionError
            is_shrunk = refined.predicting is not refined.local.base
            refined = Refined(local, shrink(local.base) if is_shrunk else local.base, refined.start)
        state = StagedState(
            inputs,
            settings,
            Optimum.of(refined.local),
            stages=stages,
            sources=sources,
            instruments=instruments,
            moments=moments,
        )
        return cls(state, refined, converged)

    def _resumed(self, inputs: Inputs, settings: Settings) -> tuple[Inputs, Refined] | None:
        """Columns and shapes that were chosen without the new controls must be chosen again."""
        local, old = self.refined.local, self.state.inputs
        shape, is_chosen = local.base.index.shape, settings.chooses_smooths or not local.is_whole
        if is_chosen or (shape.df, shape.monotone) != (settings.link_df, settings.monotone):
            return None
        coefficients = np.insert(local.mean.coefficients, old.width, np.zeros(inputs.width - old.width))
        inputs = inputs.with_curves(curves_of(settings.smooths, inputs.exog))
        problem, recoding = standard_problem(inputs, settings)
        terms = resumed(
            problem, recoding, replace(local.mean, coefficients=coefficients), problem.inside, shape
        )
        fit = solve(problem, terms, tolerance=0.01)
        return inputs, Refined(
            LocalFit.of(fit, recoding, settings.workers, sparse=False), fit, self.refined.start
        )

    def richer(self, layout: Layout) -> Layout | None:
        """`layout` with the forms of each control that the residuals clearly ask for; None if there are none.

        An omitted cause may act inside the link, or be added to it; and its mean need not be linear in the
        control. So a control may get a second column on the other side, and a curve outside.
        """
        inputs, fit, added = self.state.inputs, self.refined.local.base, []
        sources, outside, curved = (each.copy() for each in layout)
        for place, column in enumerate(inputs.controls):
            if np.count_nonzero(sources == sources[place]) > 1:
                continue
            x = inputs.exog[:, [column]] - inputs.exog[:, column].mean()
            other = jacobian(fit, x) if outside[place] else fit.projector.project(x * fit.root[:, None])
            left = other - fit.hat_root @ (fit.hat_root.T @ other)
            variance = max(fit.problem.variances(left, fit.remainders)[0], fit.dispersion * np.sum(left**2))
            is_needed = (
                np.sum(left**2) > 1e-6 * np.sum(other**2)
                and (fit.residuals @ left[:, 0]) ** 2 > _PRICE * variance
            )
            moved = replace(inputs, linear=inputs.linear | (np.arange(len(inputs.linear)) == column))
            curves = () if curved[place] else curves_of([Smooth(*[np.array([column])] * 2)], inputs.exog)
            bends = any(promising(fit, moved, curves, _PRICE))
            curved[place] |= bends and outside[place]
            if is_needed or (bends and not outside[place]):
                added.append((sources[place], not outside[place], bends and not outside[place]))
        if not added and (curved == layout.curved).all():
            return None
        return Layout(*map(np.array, zip(*zip(sources, outside, curved, strict=True), *added, strict=True)))

    def finished(self, resampling: Resampling | None) -> Fit:
        """With its estimates and errors."""
        state = replace(self.state, resampling=resampling)
        vars(state)["local"] = state.staged(self.refined.local)
        fit = finished(state, self.refined)
        if state.moments is not None:  # a straight index may hold stand-ins
            index = fit.mean.index(state.inputs.exog)
            fit = replace(fit, mean=replace(fit.mean, reach=(float(index.min()), float(index.max()))))
        converged = fit.diagnostics.converged and self.converged
        return replace(fit, diagnostics=replace(fit.diagnostics, converged=converged))
