"""What a fit keeps of its rows, so that any function of it can be given errors later."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.fitting.refined import refine, resumed, standard_problem
from semiparsim.identification.absorbed import find_span_within
from semiparsim.identification.design import undetermined
from semiparsim.inference.influence import Estimate
from semiparsim.terms.index import Shape

# From a resample's local fit, its weights on all rows, and the columns that it leaves undetermined.
Statistic = Callable[[LocalFit, Inputs, IntArray], FloatArray]


class Quantities(Protocol):
    """Smooth functions of a fit."""

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        """Their values and gradients at ``local.mean``."""

    def touching(self, columns: IntArray) -> BoolArray:
        """Which of them need one of `columns`."""


@dataclass(frozen=True)
class Coefficients:
    """Those of `columns`, on the outcome scale."""

    columns: IntArray
    signed_as: FloatArray | None = None  # where a turn leaves the sign to chance, an index to agree with

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        is_flipped = self.signed_as is not None and self.signed_as @ local.mean.index(inputs.exog) < 0
        return local.coefficients(self.columns, -1.0 if is_flipped else 1.0)

    def touching(self, columns: IntArray) -> BoolArray:
        return np.isin(self.columns, columns)


@dataclass(frozen=True)
class Optimum:
    """The fit from which the Newton step starts, in the user's units."""

    mean: MeanFunction
    columns: IntArray  # those of the index
    shape: Shape
    levels: tuple[float, ...]  # of the penalties; none lets the data choose them again

    @classmethod
    def of(cls, local: LocalFit) -> Optimum:
        """That of a fresh fit."""
        return cls(local.mean, local.base.columns, local.base.index.shape, tuple(local.base.levels))


class Resample(NamedTuple):
    """The arguments of a `Statistic`."""

    local: LocalFit
    inputs: Inputs
    lost: IntArray


@dataclass(frozen=True)
class Resampling:
    """The bootstrap's options."""

    draws: int
    seed: int


@dataclass(frozen=True)
class RowState:
    """The rows, the options and the optimum. All else follows from them."""

    inputs: Inputs
    settings: Settings
    optimum: Optimum
    resampling: Resampling | None = None

    @classmethod
    def of(
        cls, local: LocalFit, inputs: Inputs, settings: Settings, resampling: Resampling | None
    ) -> RowState:
        """The state of a fresh fit, whose local fit is at hand."""
        state = cls(inputs, settings, Optimum.of(local), resampling)
        vars(state)["local"] = local
        return state

    @cached_property
    def local(self) -> LocalFit:
        """The local fit; for results that were saved, it is built again from the optimum."""
        mean, columns, shape = self.optimum.mean, self.optimum.columns, self.optimum.shape
        problem, recoding = standard_problem(self.inputs, self.settings)
        terms = resumed(problem, recoding, mean, columns, shape)
        base = Linearization(problem, terms, self.optimum.levels)
        return LocalFit.of(
            base, recoding, self.settings.workers, sparse=self.settings.assumes_sparsity(self.inputs)
        )

    def estimate(self, quantities: Quantities) -> Estimate:
        """The debiased `quantities`, with errors from their influence functions or from the bootstrap."""
        estimate = self.local.estimate(quantities(self.local, self.inputs))
        if self.resampling is None:
            return estimate
        draws = self.replicates(
            lambda local, inputs, lost: np.where(
                quantities.touching(lost), np.nan, local.debiased(quantities(local, inputs))[0]
            )
        )
        return replace(estimate, root=Estimate.root_of_draws(draws))

    def replicates(self, statistic: Statistic) -> FloatArray:
        """`statistic` of a whole new fit to each resample of the rows or clusters (Efron 1979)."""
        assert self.resampling is not None
        seeds = np.random.SeedSequence(self.resampling.seed).spawn(self.resampling.draws)
        shared = replace(self), statistic  # a copy, without the local fit
        return np.array(
            self.settings.workers.map(_replicate, shared, seeds, label="bootstrap", prefer="processes")
        )

    def testable(self, columns: IntArray) -> IntArray:
        """Those of `columns` whose curves and products a test of the model's form may try."""
        return columns

    def draw(self, rng: np.random.Generator) -> FloatArray:
        """How often each row is in a resample."""
        inputs = self.inputs
        units = inputs.covariance.groups[0] if inputs.covariance.groups else inputs.units(len(inputs.endog))
        count = units.max() + 1
        while True:  # until the outcome varies
            counts = np.bincount(rng.integers(count, size=count), minlength=count)[units]
            if np.ptp(inputs.endog[counts > 0]) > 0:
                return counts.astype(float)

    def refitted(self, counts: FloatArray) -> Resample:
        """A row drawn twice gets twice its weight, so that leaving it out leaves out both copies."""
        inputs, weights = self.inputs, self.inputs.weights * counts
        drawn, own = inputs.reweighted(weights), np.flatnonzero(inputs.usable[: inputs.width])
        # A control on both sides of the link has two equal columns.
        span = find_span_within(drawn.exog, np.setdiff1d(own, inputs.controls), drawn.baseline.factors)
        usable = np.concatenate([span.columns, inputs.controls, *inputs.blocks])
        drawn = replace(
            drawn,
            usable=np.isin(np.arange(len(inputs.usable)), usable),
            may_separate=not inputs.family.is_linear,
        )
        settings = replace(
            self.settings, select=self.settings.assumes_sparsity(inputs) or self.settings.select
        )
        local = self._refined(drawn, np.flatnonzero(weights), settings)
        return Resample(local, replace(inputs, weights=weights), np.array(undetermined(span), dtype=int))

    def _refined(self, drawn: Inputs, rows: IntArray, settings: Settings) -> LocalFit:
        return refine(drawn, self.optimum.mean.coefficients * ~drawn.linear, settings).local


def _replicate(shared: tuple[RowState, Statistic], seed: np.random.SeedSequence) -> FloatArray:
    state, statistic = shared
    return statistic(*state.refitted(state.draw(np.random.default_rng(seed))))
