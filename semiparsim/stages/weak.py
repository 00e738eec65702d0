"""Tests and intervals that stay valid when instruments are weak."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from semiparsim._typing import FloatArray
from semiparsim.inference.influence import Estimate

# From this first-stage F on, the usual 95% interval is valid (Lee, McCrary, Moreira and Porter 2022).
STRONG = 104.7


@dataclass(frozen=True)
class Strength:
    """How well the instruments move each endogenous regressor, given the others."""

    statistics: FloatArray  # the robust F
    effective: FloatArray  # the least of that and Montiel Olea and Pflueger's (2013)
    correlations: FloatArray  # of the errors of its coefficient and of its first stage

    @property
    def is_weak(self) -> bool:
        """Whether intervals must allow for it."""
        return bool((self.effective < STRONG).any())

    def chosen(self, count: int, among: int) -> Strength:
        """Less the F that the best `count` of `among` useless instruments would have by chance."""
        return replace(self, effective=np.maximum(self.effective - 2 * np.log(among / count), 0))

    def bends(self, estimate: Estimate, coefficients: Estimate) -> FloatArray:
        """Rows (a, b), such that t errors from an estimate, its variance is ``1 + 2 a t + b t^2`` as large.

        An endogenous coefficient is a ratio whose denominator is the first stage. Fieller's (1954) argument
        gives ``a = correlation / sqrt(F)`` and ``b = 1 / F``, which with one instrument is Anderson and
        Rubin's test. Any other estimate shares in that by its correlation with those `coefficients`, whose
        root has the same rows; the one that makes b largest counts.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            own, theirs = (
                np.nan_to_num(each.root / each.standard_errors) for each in (estimate, coefficients)
            )
        shares = own.T @ theirs / np.sqrt(np.maximum(self.effective, 1e-12))
        worst = np.abs(shares).argmax(axis=1)
        shares = shares[np.arange(len(shares)), worst]
        return np.array([shares * self.correlations[worst], shares**2])


def bent_statistics(statistics: FloatArray, bends: FloatArray) -> FloatArray:
    """t statistics, with the variance that holds under the hypothesis."""
    return statistics / np.sqrt(np.maximum(1 + statistics * (2 * bends[0] + bends[1] * statistics), 1e-300))


def bent_intervals(estimate: Estimate, bends: FloatArray, alpha: float) -> FloatArray:
    """The values that `bent_statistics` accept; the whole line if those are unbounded."""
    critical = stats.t.isf(alpha / 2, estimate.dfs)
    lead, tilt = 1 - critical**2 * bends[1], critical**2 * bends[0]
    with np.errstate(invalid="ignore", divide="ignore"):
        reach = np.sqrt(tilt**2 + lead * critical**2)
        distances = np.where(lead > 0, [(tilt + reach) / lead, (tilt - reach) / lead], [[np.inf], [-np.inf]])
        return np.column_stack(list(estimate.values - distances * estimate.standard_errors))
