"""The one rule that says whether a fit is better than another."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.problem import Problem

_LARGE_GAIN = 4.0  # times the noise's variance


def column_price(problem: Problem) -> float:
    """What a column must gain to be selected: between BIC's price and the largest gain of p useless ones."""
    return 0.5 * np.log(len(problem.x)) + 1.5 * np.log(len(problem.inside))


def is_better(challenger: Linearization, holder: Linearization, price: float, errors: float = 2) -> bool:
    """Whether `challenger` has the lower loss on left-out rows, by so many standard `errors` and by `price`.

    The price is in units of the noise's variance, and pays for any search that leaving out rows does not
    repeat. A row's gain counts only by its logarithm once it is large, so that a few outliers can neither
    win nor veto. The standard error allows for clusters.
    """
    gains = (left_out_losses(holder) - left_out_losses(challenger)) / min(
        challenger.dispersion, holder.dispersion
    )
    gains = _LARGE_GAIN * np.arcsinh(gains / _LARGE_GAIN)
    error = np.linalg.norm(holder.problem.covariance.pool((gains - gains.mean())[:, None]))
    return bool(gains.sum() > errors * error + price)


def left_out_losses(fit: Linearization) -> FloatArray:
    """Each row's loss after one Newton step without it (Rad and Maleki 2020).

    With leverage h and working residual e after the step, leaving the row out moves its predictor by
    ``-e h / (1 - h)``.
    """
    left_out = (fit.residuals - fit.design @ fit.allowed_step[0]) / (1 - fit.leverage)
    return fit.problem.loss.rows(fit.predictor + (fit.residuals - left_out) / fit.root)
