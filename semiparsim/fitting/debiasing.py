"""Weights on the residuals that allow for the columns that selection left out, when those are too many."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.regression import additions
from semiparsim.stats.absorption import Projector

_LEVEL = 1.15  # times sqrt(log p / n): a little below the largest chance correlation
_CHANCE_SHARE = 0.01


@dataclass(frozen=True)
class Balancer:
    """Finds weights v whose products with the omitted columns of the design are close to a gradient.

    The estimate ``f + v'r`` is then nearly free of those columns' coefficients, if few of them matter
    (Javanmard and Montanari 2014). The column that is furthest from balance is balanced exactly, until what
    is left is no more than a chance correlation with v. For one coefficient, this is double selection by
    orthogonal matching pursuit.
    """

    x: FloatArray
    factors: FloatArray  # from x to the design, for each row
    hat_root: FloatArray
    lengths: FloatArray  # of the design's columns beyond the fit; infinite for those not to balance
    level: float
    projector: Projector

    @classmethod
    def of(cls, fit: Linearization) -> "Balancer":
        """For the columns that the index of `fit` may use, but does not."""
        x, factors = fit.problem.x, fit.root * fit.index.slope
        omitted = np.setdiff1d(fit.problem.inside, fit.columns)
        lengths = np.full(x.shape[1], np.inf)
        errors = additions(fit, x).errors[omitted]
        lengths[omitted] = np.where(np.isfinite(errors), np.sqrt(fit.dispersion) / errors, np.inf)
        return cls(
            x, factors, fit.hat_root, lengths, _level(x, factors, len(fit.problem.inside)), fit.projector
        )

    def balanced(self, weights: FloatArray, gradients: FloatArray) -> FloatArray:
        """Improve each row of `weights` in place for its gradient. NaN where that is impossible."""
        n, active, history = len(self.x), np.arange(len(weights)), np.empty((len(weights), 0, len(self.x)))
        for _ in range(n // 3):
            gaps = (gradients[active] - (weights[active] * self.factors) @ self.x) / self.lengths
            worst = np.abs(gaps).argmax(axis=1)
            gaps = gaps[np.arange(len(active)), worst]
            going = np.abs(gaps) > self.level * np.linalg.norm(weights[active], axis=1)
            if not going.any():
                break
            active, worst, gaps, history = active[going], worst[going], gaps[going], history[going]
            columns = self.projector.project(self.x[:, worst] * self.factors[:, None] / self.lengths[worst]).T
            fresh = columns - columns @ self.hat_root @ self.hat_root.T
            fresh -= ((history @ fresh[:, :, None]).transpose(0, 2, 1) @ history)[:, 0]
            strength = np.einsum("ij,ij->i", fresh, columns)
            weights[active] += fresh * (gaps / np.where(strength > 1e-8, strength, np.nan))[:, None]
            fresh /= np.linalg.norm(fresh, axis=1, keepdims=True) + 1e-300
            history = np.concatenate([history, fresh[:, None]], axis=1)
        return weights


def _level(x: FloatArray, factors: FloatArray, count: int) -> float:
    """The correlation at which a column must be balanced.

    Rows of uneven size raise chance correlations. Each chance column widens the interval and lets in the
    next, so the level keeps their expected number to a small share of the rows.
    """
    sizes = np.einsum("ij,ij->i", x, x) * factors**2
    rows = sizes.sum() ** 2 / (sizes @ sizes)
    by_chance = -special.ndtri(min(_CHANCE_SHARE * rows / count, 1) / 2) / np.sqrt(rows)
    return max(_LEVEL * np.sqrt(np.log(count) / len(x)), by_chance)
