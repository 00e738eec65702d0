"""The error of the outcome scale, which all coefficients inside the link share.

The scale is the ratio of two spreads, the predictor's and the index's. The Newton step corrects it to first
order; this module adds what a spread needs beyond that.
"""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.estimation.link import LinkFit
from semiparsim.estimation.ranks import has_heavy_tails
from semiparsim.inference.influence import MOST_LEVERAGE, Residuals

_MOST_SKEWNESS = 0.5
# Doubt about the scale is no doubt that a column matters, so alone it cannot bring |z| below 5.
_MOST_ERROR = 0.2
_WIDENING = 1.2  # of the error, per squared skewness


def scale_error(fit: LinkFit, residuals: Residuals, *, straight: bool) -> tuple[float, FloatArray]:
    """A relative correction to the scale, and each row's part in its error beyond the Newton step's.

    A link that was found `straight` is left as it is, unless heavy tails could hide a curve.
    """
    if not fit.index.any() or (straight and not has_heavy_tails(fit)):
        return 0.0, np.zeros(len(fit.index))
    curve = fit.working.centered(fit.working.predictor - fit.offset)
    index, spread = fit.working.centered(fit.index), float(curve @ curve)
    # Leaving each row out, since the few rows in the tails carry much of both spreads.
    shares = np.minimum(np.array([curve, index]) ** 2 / spread, MOST_LEVERAGE)
    terms = (np.log1p(-shares[1]) - np.log1p(-shares[0])) / 2
    errors, correction = residuals.values / (1 - residuals.leverage), 0.0
    if fit.response.family.is_linear:  # under another family a missed curve also moves the working weights
        missed, gradient = _missed_spread(fit, residuals)
        correction = np.sqrt(1 + max(missed / spread, -0.5)) - 1
        terms += gradient * errors / (spread + max(missed, 0))

    # A sample that misses the tails gets both a wrong spread and too small an error for it, which moves
    # the mean of the t statistic by half its skewness.
    whole = terms + curve * errors / spread
    error = np.linalg.norm(whole)
    skewness = np.clip(np.sum((whole / (error or 1)) ** 3), -_MOST_SKEWNESS, _MOST_SKEWNESS)
    terms += _WIDENING * skewness**2 * whole
    terms /= max(np.linalg.norm(terms) / _MOST_ERROR, 1)
    return correction + min(error, 2 * _MOST_ERROR) * skewness / 2, terms


def _missed_spread(fit: LinkFit, residuals: Residuals) -> tuple[float, FloatArray]:
    """The squared length of the curves that smoothing removed, net of noise; and half its gradient."""
    smoother = fit.smoother
    curved = slice(len(smoother.shrinkage) - len(smoother.stiffness), None)
    basis, kept, lighter = smoother.basis[:, curved], smoother.shrinkage[curved], smoother.lightened[curved]
    left = residuals.values @ basis
    errors = residuals.values / np.sqrt(1 - residuals.leverage)
    pooled = fit.response.covariance.pool(basis * errors[:, None])
    noise = (1 - (1 - lighter) * (1 - kept) ** 2) @ np.einsum("ij,ij->j", pooled, pooled)
    return float(lighter @ left**2 - noise), basis @ (lighter * left)
