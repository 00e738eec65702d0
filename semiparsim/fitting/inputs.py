"""What an estimator is asked, and the mean function that it fits. A column is a position in the design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.recoding import Kin
from semiparsim.inference.covariance import Covariance
from semiparsim.losses.family import Family
from semiparsim.parallel import Workers
from semiparsim.stats.spline import Spline

MOST_COLUMNS = 0.75  # for each row, without assuming sparsity


@dataclass(frozen=True)
class Inputs:
    """The rows to fit. The masks have one entry per column."""

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray
    family: Family
    covariance: Covariance
    usable: BoolArray  # the others are left out
    linear: BoolArray  # outside the link
    discrete: BoolArray
    terms: Sequence[Kin] = ()
    may_separate: bool = False  # whether a free fit can run off to predict some rows perfectly

    def reweighted(self, weights: FloatArray) -> "Inputs":
        """The rows that have positive `weights`."""
        rows = np.flatnonzero(weights)
        groups = tuple(np.unique(codes[rows], return_inverse=True)[1] for codes in self.covariance.groups)
        return replace(
            self,
            endog=self.endog[rows],
            exog=self.exog[rows],
            weights=weights[rows] / weights[rows].mean(),
            covariance=replace(self.covariance, groups=groups),
        )


@dataclass(frozen=True)
class Settings:
    """The checked options of one fit."""

    targets: IntArray
    keep: IntArray
    select: bool | None = None
    link_df: float | None = None
    monotone: bool | None = None
    workers: Workers = field(default_factory=Workers)

    def assumes_sparsity(self, inputs: Inputs) -> bool:
        """Whether the errors take it that few columns matter: if asked to, or if rows are too few."""
        is_wide = np.count_nonzero(inputs.usable) > MOST_COLUMNS * len(inputs.endog)
        return bool(is_wide) if self.select is None else self.select


@dataclass(frozen=True)
class MeanFunction:
    """The fitted ``E[y | x]``, on the outcome scale and in the user's units. It holds no row of the data."""

    coefficients: FloatArray  # zero off the support
    center: FloatArray
    linear: BoolArray  # the columns outside the link
    spline: Spline  # from the index to the predictor
    family: Family

    def index(self, exog: FloatArray) -> FloatArray:
        """``(x - center)'b`` over the columns inside the link."""
        return self._combine(exog, ~self.linear)

    def outside(self, exog: FloatArray) -> FloatArray:
        """The same over the columns outside it."""
        return self._combine(exog, self.linear)

    def predictor(self, exog: FloatArray) -> FloatArray:
        """The link of the index plus the partially linear terms."""
        return self.spline(self.index(exog)) + self.outside(exog)

    def predict(self, exog: FloatArray) -> FloatArray:
        """The mean of the outcome."""
        return self.family.mean(self.predictor(exog))

    def link(self, index: FloatArray) -> FloatArray:
        """The mean of the outcome at `index`, with the partially linear terms at their means."""
        return self.family.mean(self.spline(index))

    def _combine(self, exog: FloatArray, among: BoolArray) -> FloatArray:
        used = np.flatnonzero(among & (self.coefficients != 0))
        centered = exog[:, used]
        centered -= self.center[used]
        return centered @ self.coefficients[used]
