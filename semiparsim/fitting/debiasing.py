"""Weights on the residuals that allow for the columns that selection left out, when those are too many."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from semiparsim._typing import FloatArray, IntArray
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
    overlaps: FloatArray  # of the design's columns with those of `hat_root`
    scales: FloatArray  # one over their lengths beyond the fit; zero for those not to balance
    level: float
    gram: FloatArray | None  # of those parts, scaled; None if it costs more than computing rows as needed
    projector: Projector

    @classmethod
    def of(cls, fit: Linearization, count: int) -> "Balancer":
        """For `count` gradients, and the columns that the index of `fit` may use but does not."""
        x, factors, (n, p) = fit.problem.x, fit.root * fit.index.slope, fit.problem.x.shape
        omitted, scales = np.setdiff1d(fit.problem.inside, fit.columns), np.zeros(p)
        scales[omitted] = np.nan_to_num(additions(fit, x).errors[omitted], posinf=0) / np.sqrt(fit.dispersion)
        overlaps, gram = (fit.hat_root.T * factors) @ x * scales, None
        if 10 * count > p and p < 100 * n:
            design = fit.projector.project(x * factors[:, None] * scales)
            gram = design.T @ design - overlaps.T @ overlaps
        return cls(
            x,
            factors,
            fit.hat_root,
            overlaps,
            scales,
            _level(x, factors, len(fit.problem.inside)),
            gram,
            fit.projector,
        )

    def weights(self, loadings: FloatArray, gradients: FloatArray) -> FloatArray:
        """For each row of `gradients`, weights that improve on ``hat_root @ loadings``; zeros if none can.

        The picked columns' Gram matrix is factored as they come, by Cholesky's method.
        """
        count, most = len(gradients), len(self.x) // 3
        gaps = gradients * self.scales - loadings @ self.overlaps
        variances = np.square(loadings @ self.hat_root.T).sum(axis=1)
        active, factor, is_lost = (
            np.arange(count),
            np.empty((count, 0, len(self.scales))),
            np.zeros(count, bool),
        )
        steps: list[tuple[Any, ...]] = []
        while len(steps) < most:
            worst = np.abs(gaps).argmax(axis=1)
            gap = gaps[np.arange(len(gaps)), worst]
            if not (going := gap**2 > self.level**2 * variances[active]).all():
                active, worst, gap, gaps, factor = (
                    each[going] for each in (active, worst, gap, gaps, factor)
                )
            if len(active) == 0:
                break
            places = np.arange(len(active))
            earlier = factor[places, :, worst]
            fresh = self._gram_rows(worst) - (earlier[:, None] @ factor)[:, 0]
            is_lost[active] |= fresh[places, worst] < 1e-8
            pivot = np.sqrt(np.maximum(fresh[places, worst], 1e-8))
            fresh /= pivot[:, None]
            gaps -= fresh * (gap / pivot)[:, None]
            variances[active] += (gap / pivot) ** 2
            factor = np.concatenate([factor, fresh[:, None]], axis=1)
            steps.append((active, worst, gap / pivot, earlier, pivot))
        amounts, taken = np.zeros((count, len(self.scales))), np.zeros((count, len(steps)))
        for place, (active, worst, move, earlier, pivot) in reversed(list(enumerate(steps))):
            amount = (move - taken[active, place]) / pivot
            taken[active, :place] += amount[:, None] * earlier
            amounts[active, worst] += amount
        own = self.projector.project((sparse.csr_array(amounts * self.scales) @ self.x.T * self.factors).T).T
        return (own + (loadings - amounts @ self.overlaps.T) @ self.hat_root.T) * ~is_lost[:, None]

    def _gram_rows(self, columns: IntArray) -> FloatArray:
        if self.gram is not None:
            return self.gram[columns]
        picked = self.projector.project(self.x[:, columns] * self.factors[:, None] * self.scales[columns])
        rows = (picked.T * self.factors) @ self.x * self.scales
        return rows - self.overlaps.T[columns] @ self.overlaps


def _level(x: FloatArray, factors: FloatArray, count: int) -> float:
    """The correlation at which a column must be balanced.

    Rows of uneven size raise chance correlations. Each chance column widens the interval and lets in the
    next, so the level keeps their expected number to a small share of the rows.
    """
    sizes = np.einsum("ij,ij->i", x, x) * factors**2
    rows = sizes.sum() ** 2 / (sizes @ sizes)
    by_chance = -special.ndtri(min(_CHANCE_SHARE * rows / count, 1) / 2) / np.sqrt(rows)
    return max(_LEVEL * np.sqrt(np.log(count) / len(x)), by_chance)
