"""What an estimator is asked, and what it returns. Columns are positions in ``Sample.exog``."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family
from semiparsim.identification.reasons import Reason
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Estimate
from semiparsim.parallel import Workers
from semiparsim.stats.spline import Spline

if TYPE_CHECKING:
    from semiparsim.estimation.debias import Linearization


@dataclass(frozen=True)
class Settings:
    """The checked options of one fit. The masks have one entry per column."""

    family: Family
    covariance: Covariance
    linear: BoolArray
    keep: BoolArray
    targets: BoolArray
    workers: Workers = field(default_factory=Workers)


@dataclass(frozen=True)
class MeanFunction:
    """The fitted ``E[y | x]``, on the outcome scale and in the user's units. It holds no row of the data."""

    coefficients: FloatArray  # (p,), zero off the support
    center: FloatArray  # (p,)
    linear: BoolArray  # (p,), the columns outside the link
    spline: Spline  # from the index to the predictor
    family: Family

    def index(self, exog: FloatArray) -> FloatArray:
        """``(x - center)'b`` over the columns inside the link."""
        return self._combine(exog, ~self.linear)

    def predictor(self, exog: FloatArray) -> FloatArray:
        """The link of the index plus the partially linear terms."""
        return self.spline(self.index(exog)) + self._combine(exog, self.linear)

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


@dataclass(frozen=True)
class Diagnostics:
    """What the summary says of how a fit went."""

    start: str  # the start that won: "pilot", "lasso", "second-order", "ranks" or "linear"
    converged: bool
    used_selection: bool  # False if every column was fitted
    found_signal: bool  # False if nothing predicts the outcome
    link_df: float  # effective degrees of freedom of the link, intercept included
    explained: IntArray  # the columns that the index and the other columns explain fully
    apart: IntArray  # the dummies whose groups do not overlap along the index


@dataclass(frozen=True)
class Fit:
    """The output of either method."""

    columns: IntArray  # the debiased columns, sorted: the targets and the support
    estimate: Estimate  # of those columns, on the outcome scale, in the user's units
    mean: MeanFunction
    unit_columns: IntArray  # the columns whose length "unit" sets to 1
    unit_sign: float  # what "unit" multiplies the outcome scale's sign by
    diagnostics: Diagnostics
    linearization: "Linearization | None"  # row-level state for effects, bands and tests; "refined" only
    reasons: dict[int, Reason] = field(default_factory=dict)  # by column of the design, not of the sample
