"""A design's population values, by quasi-Monte Carlo integration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.losses.family import Family
from semiparsim.simulate.covariates import DUMMIES, MARGINALS, NORMAL_GRID, Covariates
from semiparsim.terms.scale import TAIL_SHARE

_POINTS_LOG2 = 18
_EXACT_COLUMNS = 24  # beyond these, columns that are not normal enter the index as one normal term
_STEP = 0.01  # of the numerical derivative
_CLEAR_TREND = 0.3  # the correlation of index and predictor above which a sample shows the index's sign

_Function = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class Truth:
    """What estimates from a design are compared with.

    Attributes
    ----------
    unit : ndarray of shape (p,)
        The coefficients at unit length, with a positive first entry.
    outcome : ndarray of shape (p,)
        The coefficients on the outcome scale; zeros if nothing predicts the outcome.
    effects : ndarray of shape (p,)
        The average marginal effects. For a dummy, that of moving between its two values.
    signed : bool
        False if the link has no clear trend, so that the outcome scale's sign is arbitrary.
    """

    unit: FloatArray
    outcome: FloatArray
    effects: FloatArray
    signed: bool = True


def population_truth(covariates: Covariates, unit: FloatArray, link: _Function, family: Family) -> Truth:
    """The truth when the predictor is ``link(x @ unit)``."""
    columns, x, u = _integration_points(covariates, unit)
    low, high = np.quantile(u, [TAIL_SHARE, 1 - TAIL_SHARE])
    inner = u[(low <= u) & (u <= high)]
    (of_index, product), (_, of_predictor) = working_covariance(inner, link(inner), family)[0]
    scale = np.copysign(np.sqrt(of_predictor / of_index), product)

    def mean(index: FloatArray) -> float:
        return float(family.mean(link(index)).mean())

    effects = unit * (mean(u + _STEP) - mean(u - _STEP)) / (2 * _STEP)
    names = covariates.marginals_of(np.arange(len(unit)))
    for name in DUMMIES:
        low, high = MARGINALS[name](NORMAL_GRID[[0, -1]])
        effects[names == name] *= high - low
        for place in np.flatnonzero(names[columns] == name):
            j, value = columns[place], x[:, place]
            effects[j] = mean(u + unit[j] * (high - value)) - mean(u + unit[j] * (low - value))
    signed = abs(product) > _CLEAR_TREND * np.sqrt(of_index * of_predictor)
    return Truth(unit, scale * unit, effects, bool(signed))


def working_covariance(u: FloatArray, predictor: FloatArray, family: Family) -> tuple[FloatArray, float]:
    """The covariance matrix of index and predictor under the family's working weights, and their mean."""
    weights = family.information(predictor)
    # The shift gives a constant predictor a variance of exactly zero.
    return np.cov(u, predictor - predictor[0], aweights=weights, ddof=0), float(weights.mean())


def _integration_points(covariates: Covariates, unit: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    """The columns that are integrated exactly, their values at evenly spread points, and the index there."""
    from scipy.stats import qmc

    everywhere = np.arange(len(unit))
    size = np.abs(unit) * (covariates.marginals_of(everywhere) != "normal")
    columns = np.argsort(-size, kind="stable")[: min(np.count_nonzero(size), _EXACT_COLUMNS)]
    rest = np.where(np.isin(everywhere, columns), 0, unit)
    means, slopes, leftovers = _linear_parts(covariates, len(unit))

    with_rest = linalg.matmul_toeplitz(covariates.correlations(everywhere), rest * slopes)
    covariance = np.empty((len(columns) + 1, len(columns) + 1))
    covariance[:-1, :-1] = covariates.correlations(columns[:, None] - columns)
    covariance[-1, :-1] = covariance[:-1, -1] = with_rest[columns]
    covariance[-1, -1] = (rest * slopes) @ with_rest + rest**2 @ leftovers + 1e-14

    levels = qmc.Sobol(len(covariance), seed=0).random_base2(_POINTS_LOG2)
    scores = special.ndtri(levels + 2.0**-31) @ np.linalg.cholesky(covariance).T  # a level may be 0
    x = covariates.transform(scores[:, :-1], columns)
    return columns, x, x @ unit[columns] + scores[:, -1] + rest @ means


def _linear_parts(covariates: Covariates, p: int) -> FloatArray:
    """Each column's mean, its slope on its normal score, and the variance that this line leaves."""
    density = special.softmax(-(NORMAL_GRID**2) / 2)
    values = np.array([MARGINALS[name](NORMAL_GRID) for name in covariates.marginals])
    means, slopes = values @ density, values @ (density * NORMAL_GRID)
    parts = np.array([means, slopes, np.maximum(values**2 @ density - means**2 - slopes**2, 0)])
    return parts[:, np.arange(p) % len(values)]
