"""What an estimator is asked, and the mean function that it fits. A column is a position in the design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.recoding import Kin
from semiparsim.inference.covariance import Covariance
from semiparsim.losses.family import Family
from semiparsim.parallel import Workers
from semiparsim.stats.spline import Spline

MOST_COLUMNS = 0.75  # for each row, without assuming sparsity
_LEAST_UNITS = 30  # that a sample of whole units needs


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
    baseline: Baseline = Baseline()  # noqa: RUF009 (it is frozen)

    def units(self, size: int) -> IntArray:
        """Codes 0, 1, ... of what a sample of `size` rows should keep whole.

        Those are the levels of the finest fixed effect, or the clusters, if the sample would hold enough of
        them. Otherwise they are the rows.
        """
        factors, n = self.baseline.factors, len(self.endog)
        levels = (
            () if factors is None else (np.unique(factors.codes[factors.finest], return_inverse=True)[1],)
        )
        for codes in (*levels, *self.covariance.groups):
            if (codes.max() + 1) * size >= _LEAST_UNITS * n:
                return codes
        return np.arange(n)

    def some_rows(self, size: int) -> IntArray:
        """About `size` rows, in whole `units`."""
        units = self.units(size)
        order = np.random.default_rng(0).permutation(units.max() + 1)
        count = np.searchsorted(np.cumsum(np.bincount(units)[order]), size) + 1
        return np.flatnonzero(np.isin(units, order[:count]))

    def reweighted(self, weights: FloatArray) -> "Inputs":
        """The rows that have positive `weights`."""
        rows = np.flatnonzero(weights)
        return replace(
            self,
            endog=self.endog[rows],
            exog=self.exog[rows],
            weights=weights[rows] / weights[rows].mean(),
            covariance=self.covariance.take(rows),
            baseline=self.baseline.take(rows),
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
        is_wide = np.count_nonzero(inputs.usable) > MOST_COLUMNS * inputs.baseline.free_rows(
            len(inputs.endog)
        )
        return bool(is_wide) if self.select is None else self.select


@dataclass(frozen=True)
class MeanFunction:
    """The fitted ``E[y | x]``, on the outcome scale and in the user's units. It holds no row of the data."""

    coefficients: FloatArray  # zero off the support
    center: FloatArray
    linear: BoolArray  # the columns outside the link
    spline: Spline  # from the index to the predictor
    family: Family
    offset_center: float = 0.0  # the offset that `spline` includes
    effects: FloatArray = field(default_factory=lambda: np.zeros(0))  # of all absorbed levels, centred

    def index(self, exog: FloatArray) -> FloatArray:
        """``(x - center)'b`` over the columns inside the link."""
        return self._combine(exog, ~self.linear)

    def outside(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """The same over the columns outside it, plus the offset and the fixed effects."""
        values = self._combine(exog, self.linear)
        if baseline.offset is not None:
            values += baseline.offset - self.offset_center
        return values if baseline.factors is None else values + baseline.factors.spread(self.effects)

    def predictor(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """The link of the index plus all that is outside it."""
        return self.spline(self.index(exog)) + self.outside(exog, baseline)

    def predict(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """The mean of the outcome."""
        return self.family.mean(self.predictor(exog, baseline))

    def link(self, index: FloatArray) -> FloatArray:
        """The mean of the outcome at `index`, with all that is outside the link at its mean."""
        return self.family.mean(self.spline(index))

    def _combine(self, exog: FloatArray, among: BoolArray) -> FloatArray:
        used = np.flatnonzero(among & (self.coefficients != 0))
        centered = exog[:, used]
        centered -= self.center[used]
        return centered @ self.coefficients[used]
