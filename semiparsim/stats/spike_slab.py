"""The posterior mean of a linear model under a spike-and-slab prior, by expectation propagation.

Coefficients are in units of the noise, for columns of length 1. A coefficient is zero or Cauchy; the
share of zeros and the Cauchy's scale are learnt from all columns together. All updates are parallel, so
nothing depends on the order of the columns.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from semiparsim._typing import BoolArray, FloatArray

_SMALLEST_SCALE = 1.0
_CLEAR, _BEYOND_DOUBT = 3.5, 6.5  # standard errors
_DAMPING = 0.6
_ROUNDS = 12


class Posterior(NamedTuple):
    """What the data say of the coefficients."""

    means: FloatArray
    weak_signal: float  # the expected sum of squared t-statistics of those that are not beyond doubt
    clear: float  # how many stand out from the noise
    df: float  # the means' effective degrees of freedom


class Observed(NamedTuple):
    """Independent normal estimates of some coefficients."""

    means: FloatArray
    variances: FloatArray


def posterior_mean(
    gram: FloatArray,
    products: FloatArray,
    inflation: FloatArray,
    flat: BoolArray,
    likely: BoolArray,
    others: Observed,
) -> Posterior:
    """Average the regression over its supports.

    Parameters
    ----------
    gram, products : ndarray
        ``x'x`` and ``x'y`` for the candidate columns.
    inflation : ndarray
        For each candidate, the ratio of its robust to its usual variance.
    flat : ndarray of bool
        Candidates that are not shrunk.
    likely : ndarray of bool
        The support from which the iteration starts.
    others : Observed
        Columns that are held at zero. They still tell how rare large coefficients are.
    """
    shrunk = ~flat
    precisions, shifts = np.where(likely | flat, 1e-8, 10.0), np.zeros(len(gram))
    prior, former = None, np.full(len(gram), np.inf)
    for round_ in range(_ROUNDS + 1):
        covariance = np.linalg.inv(gram + np.diag(precisions))
        means, variances = covariance @ (products + shifts), np.diagonal(covariance)
        if round_ == _ROUNDS or np.max((means - former) ** 2 / variances) < 0.03**2:
            break
        former = means
        # What the data and all other coefficients' priors say of each coefficient.
        information = np.maximum(1 / variances - precisions, 1e-8)[shrunk]
        location = (means / variances - shifts)[shrunk] / information
        observed = Observed(location, inflation[shrunk] / information)
        prior = prior or _Prior(observed, others)
        mean, variance = prior.update(observed)
        precision = np.clip(inflation[shrunk] / variance - information, 1e-8, 1e4)
        shift = mean * (precision + information) - location * information
        # Damping the variances, not the precisions, lets a coefficient leave zero as fast as it gets there.
        weight = _DAMPING / (precision + information)
        old = (1 - _DAMPING) / (precisions[shrunk] + information)
        precisions[shrunk] = (weight * precision + old * precisions[shrunk]) / (weight + old)
        shifts[shrunk] = (weight * shift + old * shifts[shrunk]) / (weight + old)
    statistics = np.abs(location) / np.sqrt(observed.variances)
    return Posterior(
        means,
        weak_signal=np.clip(_BEYOND_DOUBT - statistics, 0, 1) @ ((mean**2 + variance) / observed.variances),
        clear=np.clip(statistics - _CLEAR, 0, 1).sum(),
        df=flat.sum() + (variance / observed.variances).sum(),  # Tweedie's formula
    )


class _Prior:
    """A grid of spike-and-Cauchy priors, each written as a mixture of the same normals."""

    def __init__(self, observed: Observed, others: Observed) -> None:
        reach = max(np.abs(observed.means).max(), 4.0)
        deviations = np.geomspace(_SMALLEST_SCALE / 2, 8 * reach, 12)
        scales = np.geomspace(_SMALLEST_SCALE, reach, 8)
        edges = np.concatenate([[1e-6], np.sqrt(deviations[1:] * deviations[:-1]), [np.inf]])
        # A Cauchy is a normal whose deviation is its scale over the size of another normal.
        slabs = -np.diff(special.erf(scales[:, None] / edges / np.sqrt(2)))
        count = len(observed.means) + len(others.means)
        shares = special.expit(np.linspace(-np.log(count), np.log(count), 15))[:, None, None]
        spikes = np.broadcast_to(1 - shares, (len(shares), len(scales), 1))
        self._mixtures = np.concatenate([spikes, shares * slabs], axis=2).reshape(-1, len(deviations) + 1)
        self._variances = np.concatenate([[0], deviations**2])
        plausibility = np.repeat(1 - shares.ravel() / 2, len(scales))
        self._log_prior = np.log(plausibility / plausibility.sum())
        for first in range(0, len(others.means), 4096):
            part = Observed(*(values[first : first + 4096] for values in others))
            self._log_prior = self._log_prior + self._likelihoods(part)[1]

    def _likelihoods(self, observed: Observed) -> tuple[FloatArray, FloatArray]:
        """Each estimate's density under each normal, and each prior's log likelihood ratio against zeros."""
        total = observed.variances[:, None] + self._variances
        logs = -(observed.means[:, None] ** 2 / total + np.log(total)) / 2
        peak = logs.max(axis=1)
        densities = np.exp(logs - peak[:, None])
        return densities, np.log(densities @ self._mixtures.T).sum(axis=0) + (peak - logs[:, 0]).sum()

    def update(self, observed: Observed) -> tuple[FloatArray, FloatArray]:
        """Posterior means and variances."""
        densities, ratios = self._likelihoods(observed)
        belief = special.softmax(self._log_prior + ratios)
        densities *= belief @ self._mixtures
        densities /= densities.sum(axis=1, keepdims=True)
        kept = self._variances / (observed.variances[:, None] + self._variances)
        share = (densities * kept).sum(axis=1)
        spread = (densities * (kept - share[:, None]) ** 2).sum(axis=1)
        variances = share * observed.variances + spread * observed.means**2
        return share * observed.means, np.maximum(variances, 1e-12)
