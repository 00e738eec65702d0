"""The average derivative when the regressors' density is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._typing import FloatArray
from semiparsim.pilots.options import check_level
from semiparsim.pilots.thresholds import threshold
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class KnownScore:
    """Yang, Balasubramanian and Liu's (2017) soft-thresholded average derivative, ``-mean(y score(x))``.

    The outcome is centred first, so its origin does not matter.

    Parameters
    ----------
    score : callable
        Takes ``sample.exog`` and returns, in the same shape, the gradient of the regressors' log
        density at each row. For independent standard normal columns it is ``lambda x: -x``.
    threshold : float, optional
        How far each average derivative shrinks towards zero, in its own units; half of the
        paper's penalty. By default it is ``sqrt(2 log p)`` standard errors.
    truncation : float, optional
        Limit the size of the centred outcome and of each score to this, against heavy tails.
    """

    score: Callable[[FloatArray], ArrayLike]
    threshold: float | None = None
    truncation: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.score):
            raise TypeError(f"score must be a function of exog, not of type {type(self.score).__name__}.")
        check_level("threshold", self.threshold)
        check_level("truncation", self.truncation)

    def estimate(self, sample: Sample) -> FloatArray:
        """The thresholded average derivatives."""
        score = np.asarray(self.score(sample.exog), dtype=float)
        if score.shape != sample.exog.shape or not np.isfinite(score).all():
            raise ValueError(
                f"The score of pilot KnownScore must return finite numbers of shape {sample.exog.shape}, "
                f"like sample.exog. It returned shape {score.shape}, with {np.sum(~np.isfinite(score))} "
                "not finite."
            )
        y = sample.endog - np.average(sample.endog, weights=sample.weights)
        if self.truncation is not None:
            y, score = (np.clip(values, -self.truncation, self.truncation) for values in (y, score))
        terms = -(sample.weights * y)[:, None] * score
        if self.threshold is None:
            return shrunken_means(terms)
        return threshold(terms.mean(axis=0), self.threshold, "lasso")


def shrunken_means(terms: FloatArray) -> FloatArray:
    """Column means, soft-thresholded at ``min(sqrt(2 log p), max |z| / 2)`` standard errors.

    The first is the largest z that p columns of noise would give. The second keeps one mean from zero.
    """
    n, p = terms.shape
    _, means, spread = standardize(terms)
    errors = spread / np.sqrt(n)
    z = means / errors
    return threshold(z, min(np.sqrt(2 * np.log(p)), np.abs(z).max() / 2), "lasso") * errors
