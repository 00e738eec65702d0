"""Selection by the outcome's ranks, which sees columns that heavy-tailed noise hides from least squares.

The ranks only name columns. Estimating from them would change what is estimated whenever one index is only
an approximation.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.estimation.family import Family
from semiparsim.estimation.link import LinkFit
from semiparsim.estimation.problem import Problem, Response

_HEAVY_KURTOSIS = 7


def has_heavy_tails(fit: LinkFit) -> bool:
    """Whether a few residuals carry much of the noise."""
    squares = fit.working.residuals**2 / fit.response.weights
    return not fit.response.is_binary and np.mean(squares**2) > _HEAVY_KURTOSIS * np.mean(squares) ** 2


def on_ranks(problem: Problem) -> Problem:
    """The same columns, with the outcome's normal scores."""
    response = problem.response
    scores = _normal_scores(response.y, response.weights)
    return replace(problem, response=Response.of(scores, response.weights, Family(), response.covariance))


def _normal_scores(y: FloatArray, weights: FloatArray) -> FloatArray:
    codes = np.unique(y, return_inverse=True)[1]
    shares = np.bincount(codes, weights) / weights.sum()
    return special.ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-9, 1 - 1e-9))[codes]
