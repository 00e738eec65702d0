"""What a fit with first stages keeps of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import refine
from semiparsim.fitting.state import Resample, RowState
from semiparsim.stages.first import FirstStage
from semiparsim.stages.local import StagedFit
from semiparsim.stages.moments import Moments, solve_moments
from semiparsim.stats.projection import orthonormal, partial_out


@dataclass(frozen=True, kw_only=True)
class StagedState(RowState):
    """Its inputs hold the control functions, and the endogenous regressors as they were observed."""

    stages: Sequence[FirstStage]
    sources: IntArray  # the stage of each control
    instruments: IntArray  # the columns of the first stages that are in use as such
    moments: Moments | None = None

    @cached_property
    def local(self) -> StagedFit:
        inputs = self.inputs if self.moments is None else self.moments.applied(self.inputs)
        return self.staged(RowState(inputs, self.settings, self.optimum).local)

    def staged(self, local: LocalFit) -> StagedFit:
        """`local`, with errors that include the first stages'."""
        return StagedFit.around(
            local, inputs=self.inputs, stages=self.stages, sources=self.sources, moments=self.moments
        )

    @cached_property
    def basis(self) -> FloatArray:
        """See `instrument_basis`."""
        return instrument_basis(self.stages, self.instruments)

    def testable(self, columns: IntArray) -> IntArray:
        """A control is no variable, and a regressor without one is related to the residuals anyway."""
        barred = [*self.inputs.controls, *(() if self.moments is None else self.moments.columns)]
        return columns[~np.isin(columns, barred)]

    def draw(self, rng: np.random.Generator) -> FloatArray:
        """The counts of the second stage's rows, then those of the first's. Selection is drawn anew too."""
        first, own = self.stages[0], super().draw(rng)
        if first.state.inputs.family.is_linear:
            return np.concatenate([own, first.scattered(own)])
        while True:
            counts = first.state.draw(rng)
            own = np.where(first.rows < 0, own, first.gathered(counts))
            if own.any() and np.ptp(self.inputs.endog[own > 0]) > 0:
                return np.concatenate([own, counts])

    def refitted(self, counts: FloatArray) -> Resample:
        inputs, (own, first) = self.inputs, np.split(counts, [len(self.inputs.endog)])
        exog = inputs.exog[:, : inputs.width].copy(order="F")
        for source in np.unique(self.sources).tolist():
            stage = self.stages[source]
            control = stage.control(stage.state.refitted(first).local)
            exog[:, inputs.controls[self.sources == source]] = control[:, None]
        state = replace(self, inputs=replace(inputs, exog=inputs.widened(exog)))
        return RowState.refitted(state, own)

    def _refined(self, drawn: Inputs, rows: IntArray, settings: Settings) -> LocalFit:
        if self.moments is None:
            return super()._refined(drawn, rows, settings)
        moments = replace(self.moments, stand_ins=self.moments.stand_ins[rows])
        local = refine(moments.applied(drawn), self.optimum.mean.coefficients * ~drawn.linear, settings).local
        moments, local, _ = solve_moments(drawn, moments, local, settings)
        return StagedFit.around(local, inputs=drawn, stages=(), sources=self.sources[:0], moments=moments)


def instrument_basis(stages: Sequence[FirstStage], instruments: IntArray) -> FloatArray:
    """An orthonormal basis of what `instruments` add to the first stages' other columns, in weighted rows."""
    local, exog = stages[0].state.local, stages[0].state.inputs.exog
    fit, columns = local.wider, np.concatenate([stage.state.local.wider.columns for stage in stages])
    center, scale = local.recoding.center, local.recoding.scale
    others, own = (
        fit.projector.project((exog[:, each] - center[each]) / scale[each] * fit.root[:, None])
        for each in (np.setdiff1d(columns, instruments), instruments)
    )
    partial_out(orthonormal(np.column_stack([fit.root, others])), own)
    return orthonormal(own)


def instrument_values(stage: FirstStage, basis: FloatArray) -> FloatArray:
    """The instruments of this `basis`, unweighted and on the rows of the second stage."""
    return stage.gathered(basis / stage.state.local.wider.root[:, None])


def instrument_slopes(stages: Sequence[FirstStage], basis: FloatArray) -> FloatArray:
    """The coefficients of those instruments, with a column for each of `stages`."""
    losses = [stage.state.local.base.problem.loss for stage in stages]
    return np.column_stack([loss.y * np.sqrt(loss.weights) @ basis * loss.scale for loss in losses])
