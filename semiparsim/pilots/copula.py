"""Liu and Tao's pilot: a thresholded average derivative under a Gaussian copula."""

from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.pilots.copula_score import estimate_score
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class CopulaScore:
    """The average derivative, with the regressors' score estimated under a Gaussian copula."""

    trim: float = 0.025

    def estimate(self, sample: Sample) -> FloatArray:
        """The direction, in the units of ``sample.exog``."""
        return self.start(sample)

    def start(self, sample: Sample) -> FloatArray:
        """A rough direction without cross-validation: zero at discrete columns, and maybe everywhere."""
        direction = np.zeros(sample.exog.shape[1])
        used = ~sample.discrete & (np.ptp(sample.exog, axis=0) > 0)
        if not used.any():
            return direction
        x, _, scale = standardize(sample.exog[:, used], sample.weights)
        y = standardize(sample.endog[:, None], sample.weights).values[:, 0]
        terms = estimate_score(x, sample.weights, self.trim, None, None).derivative_terms(y, sample.weights)
        raw = terms.sum(axis=0)
        noise = np.sqrt(2 * np.log(len(raw)) * len(y)) * terms.std(axis=0)
        direction[used] = np.where(np.abs(raw) > noise, raw, 0) / scale
        return direction
