"""The average derivative for independent normal regressors."""

from dataclasses import dataclass

from semiparsim._typing import FloatArray
from semiparsim.pilots.known_score import shrunken_means
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class PlanVershynin:
    """Plan and Vershynin's (2016) ``mean(x y)`` on standardised columns. Its name is ``"gaussian"``.

    Each mean is soft-thresholded at ``sqrt(2 log p)`` standard errors. The result points along the index
    when the columns are independent and normal; for correlated ones, use `Lasso`.
    """

    def estimate(self, sample: Sample) -> FloatArray:
        """The direction, in the units of ``sample.exog``."""
        terms, _, scale = standardize(sample.exog, sample.weights)
        terms *= sample.weights[:, None] * standardize(sample.endog[:, None], sample.weights).values
        return shrunken_means(terms) / scale
