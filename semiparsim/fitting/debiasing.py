"""Weights on the residuals that allow for the columns that selection left out, when those are too many."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.parallel import over_columns
from semiparsim.stats.absorption import Projector
from semiparsim.stats.blocks import RUN
from semiparsim.stats.projection import times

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
    shared: FloatArray  # scaled: the outcome scale's gradient, then the design's overlaps with `hat_root`
    scales: FloatArray  # one over their lengths beyond the fit; zero for those not to balance
    level: float
    gram: FloatArray | None  # of those parts, scaled; None if it costs more than computing rows as needed
    projector: Projector

    @classmethod
    def of(cls, fit: Linearization, scale_gradient: FloatArray, count: int) -> Balancer:
        """For `count` gradients, and the columns that the index of `fit` may use but does not."""
        x, factors, (n, p) = fit.problem.x, fit.root * fit.index.slope, fit.problem.x.shape
        omitted, scales = fit.problem.inside[fit.omits[fit.problem.inside]], np.zeros(p)
        scales[omitted] = np.nan_to_num(fit.additions.errors[omitted], posinf=0) / np.sqrt(fit.dispersion)
        shared = np.vstack([scale_gradient, fit.additions.overlaps]) * scales
        level = _level(x, factors, len(fit.problem.inside))
        lazy = cls(x, factors, fit.hat_root, shared, scales, level, None, fit.projector)
        return replace(lazy, gram=lazy._whole_gram()) if 10 * count > p and p < 100 * n else lazy

    def weights(self, task: tuple[FloatArray, Any, FloatArray]) -> FloatArray:
        """Weights that improve on ``hat_root @ loadings``, for each of some gradients; zeros if none can.

        A gradient has a row in each part of `task`: the loadings, its parts in the columns, and in the scale.
        """
        loadings, on_columns, on_scale = task
        gaps, entries = np.column_stack([on_scale, -loadings]) @ self.shared, sparse.coo_array(on_columns)
        np.add.at(gaps, entries.coords, entries.data * self.scales[entries.col])
        variances = np.square(loadings @ self.hat_root.T).sum(axis=1)
        picks = np.full((len(gaps), len(self.x) // 3), -1)
        amounts, p = np.zeros(picks.shape), len(self.scales)
        rows, places = (np.empty((0, p)), np.full(p, -1)) if self.gram is None else (self.gram, np.arange(p))
        active = np.arange(len(gaps))
        while len(active):
            _pursue(active, gaps, variances, self.level, rows, places, picks, amounts)
            is_wanted = (picks >= 0) & (places[picks] < 0)
            active, wanted = np.flatnonzero(is_wanted.any(axis=1)), np.unique(picks[is_wanted])
            if len(wanted):
                places[wanted] = len(rows) + np.arange(len(wanted))
                rows = np.vstack([rows, times(self._duals(wanted).T, self.x) * self.scales])
        is_lost, used = np.isnan(amounts.sum(axis=1)), picks >= 0
        starts = np.append(0, used.sum(axis=1).cumsum())
        scaled = np.nan_to_num(amounts[used]) * self.scales[picks[used]]
        taken = sparse.csr_array((scaled, picks[used], starts), gaps.shape)
        own = self.projector.project((taken @ self.x.T * self.factors).T).T
        return (own + (loadings - own @ self.hat_root) @ self.hat_root.T) * ~is_lost[:, None]

    def _duals(self, columns: IntArray | slice) -> FloatArray:
        """Vectors whose products with the scaled columns of x are these rows of the Gram matrix."""
        design = self.projector.project(self.x[:, columns] * self.factors[:, None] * self.scales[columns])
        return (design - self.hat_root @ self.shared[1:, columns]) * self.factors[:, None]

    def _whole_gram(self) -> FloatArray:
        """By strips of one triangle, which cores can share and Ctrl-C can stop."""
        p = len(self.scales)
        gram = np.empty((p, p))

        def fill(part: slice) -> None:
            strip = np.matmul(self._duals(part).T, self.x[:, part.start :], out=gram[part, part.start :])
            strip *= self.scales[part.start :]
            gram[part.stop :, part] = gram[part, part.stop :].T

        list(over_columns(fill, (max(self.x.shape), p)))
        return gram


@jit
def _pursue(
    active: IntArray,
    gaps: FloatArray,
    variances: FloatArray,
    level: float,
    rows: FloatArray,
    places: IntArray,
    picks: IntArray,
    amounts: FloatArray,
) -> None:
    """Extend the `picks` of each `active` gradient, and set their `amounts`: NaN if they are collinear.

    Column j's row of the Gram matrix is ``rows[places[j]]``. A pursuit pauses at a column that has none yet.
    The picked columns' Gram matrix is factored as they come, by Cholesky's method.
    """
    most = picks.shape[1]
    lower, moves, sources = np.empty((most, most)), np.empty(most), np.empty(most, np.int64)
    for target in active:
        picked, amount, variance = picks[target], amounts[target], variances[target]
        for k in range(most):
            if picked[k] < 0:
                picked[k] = _furthest(gaps[target], rows, sources[:k], amount, level**2 * variance)
            if picked[k] < 0 or places[picked[k]] < 0:
                break
            sources[k] = places[picked[k]]
            row, gap = rows[sources[k]], gaps[target, picked[k]]
            pivot = row[picked[k]]
            for i in range(k):
                product = row[picked[i]]
                for j in range(i):
                    product -= lower[i, j] * lower[k, j]
                lower[k, i] = product / lower[i, i]
                pivot -= lower[k, i] ** 2
                gap -= lower[k, i] * moves[i]
            if pivot < 1e-8:
                amount[k] = np.nan
                break
            lower[k, k] = np.sqrt(pivot)
            moves[k] = gap / lower[k, k]
            variance += moves[k] ** 2
            for i in range(k + 1):
                amount[i] = moves[i]
            for i in range(k, -1, -1):
                amount[i] /= lower[i, i]
                for j in range(i):
                    amount[j] -= lower[i, j] * amount[i]


@jit
def _furthest(
    gaps: FloatArray, rows: FloatArray, sources: IntArray, amounts: FloatArray, least: float
) -> int:
    """Where ``gaps - amounts @ rows[sources]`` has its largest square; -1 if none exceeds `least`."""
    worst, left = -1, np.empty(RUN)
    for first in range(0, len(gaps), RUN):
        run = gaps[first : first + RUN]
        for j in range(len(run)):
            left[j] = run[j]
        for i in range(len(sources)):
            row, amount = rows[sources[i], first:], amounts[i]
            for j in range(len(run)):
                left[j] -= amount * row[j]
        larger = 0
        for j in range(len(run)):  # unlike the search, this count is vectorised
            larger += left[j] ** 2 > least
        for j in range(len(run) if larger else 0):
            if left[j] ** 2 > least:
                worst, least = first + j, left[j] ** 2
    return worst


def _level(x: FloatArray, factors: FloatArray, count: int) -> float:
    """The correlation at which a column must be balanced.

    Rows of uneven size raise chance correlations. Each chance column widens the interval and lets in the
    next, so the level keeps their expected number to a small share of the rows.
    """
    sizes = (
        sum(over_columns(lambda part: np.einsum("ij,ij->i", x[:, part], x[:, part]), x.shape)) * factors**2
    )
    rows = sizes.sum() ** 2 / (sizes @ sizes)
    return float(-special.ndtri(min(_CHANCE_SHARE * rows / count, 1) / 2) / np.sqrt(rows))
