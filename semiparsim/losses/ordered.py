"""Ordered outcomes: ``P(y > k) = F(predictor - threshold_k)``, with F logistic or normal (McCullagh 1980).

The K categories are coded evenly from 0 to 1, so the outcome has the bounds of a Binomial one.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.losses.family import Family
from semiparsim.losses.loss import Loss

_TINY = 1e-300
_GRID = 4096  # intervals, on which the information of many rows is interpolated


@dataclass(frozen=True)
class Ordered(Family):
    """Its mean is that of the coded outcome."""

    thresholds: tuple[float, ...] = ()
    is_observed: bool = False  # whether rows are weighted by their observed information, not the expected

    @classmethod
    def of(cls, endog: FloatArray, weights: FloatArray, link: str) -> Self:
        """With the thresholds that are best for a predictor of zero."""
        shares = np.bincount(np.unique(endog, return_inverse=True)[1], weights) / weights.sum()
        thresholds = Family("Binomial", link).predictor(np.cumsum(shares)[:-1])
        return cls("Ordered", link, thresholds=tuple(thresholds.tolist()))

    @property
    def binary(self) -> Family:
        """The family of being above one threshold."""
        return Family("Binomial", self.link)

    @property
    def cuts(self) -> FloatArray:
        """The thresholds, between minus and plus infinity."""
        return np.array([-np.inf, *self.thresholds, np.inf])

    def moved(self, step: FloatArray) -> Self:
        """With `step` added to the thresholds."""
        return replace(self, thresholds=tuple((self.thresholds + step).tolist()))

    def codes(self, y: FloatArray) -> IntArray:
        """The categories 0, 1, ... of the coded outcome `y`."""
        return np.rint(y * len(self.thresholds)).astype(np.intp)

    def chances(self, predictor: FloatArray) -> FloatArray:
        """Each category's probability, in a last axis."""
        gaps = np.subtract.outer(predictor, self.cuts)
        return self.between(gaps[..., :-1], gaps[..., 1:])

    def between(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """``F(first) - F(second)``, taken in the tail where it is accurate."""
        sign = np.where(second > 0, -1.0, 1.0)
        return sign * (self.binary.mean(sign * first) - self.binary.mean(sign * second))

    def mean(self, predictor: FloatArray) -> FloatArray:
        return self.binary.mean(np.subtract.outer(predictor, self.thresholds)).mean(axis=-1)

    def derivatives(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        mean, slope, curvature = self.binary.derivatives(np.subtract.outer(predictor, self.thresholds))
        return mean.mean(axis=-1), slope.mean(axis=-1), curvature.mean(axis=-1)

    def bounded(self, predictor: FloatArray) -> FloatArray:
        inside = np.clip(predictor, self.thresholds[0], self.thresholds[-1])
        return inside + self.binary.bounded(predictor - inside)

    def density(self, gaps: FloatArray) -> tuple[FloatArray, FloatArray]:
        """F' and F'' at `gaps`, which may be infinite."""
        _, slope, curvature = self.binary.derivatives(-np.minimum(np.abs(gaps), 1e9))
        return slope, -np.sign(gaps) * curvature

    def information(self, predictor: FloatArray) -> FloatArray:
        if len(predictor) > 8 * _GRID and (span := np.ptp(predictor := self.bounded(predictor))) > 0:
            places = (predictor - (low := predictor.min())) * (_GRID / span)
            table, left = (
                self.information(low + np.arange(_GRID + 2) * (span / _GRID)),
                places.astype(np.intp),
            )
            return table[left] + np.diff(table)[left] * (places - left)
        ones = np.ones(len(predictor))
        return self.scored(predictor, np.zeros(len(ones), np.intp), ones, is_observed=False)[1][:, 0]

    def scored(
        self,
        predictor: FloatArray,
        codes: IntArray,
        weights: FloatArray,
        *,
        is_observed: bool,
        width: int = 1,
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """`OrderedLoss.curvature`. With a `width` of 1 its two first parts are summed over the thresholds."""
        rows, own = np.empty((2, width, len(codes))), np.zeros((len(self.thresholds) + 2,) * 2)
        given = np.array(self.thresholds), self.bounded(predictor), codes, np.array(weights)
        _score(self.link == "logit", is_observed, *given, rows, own)
        return rows[0].T, rows[1].T, own[1:-1, 1:-1]

    def misfit(self, y: FloatArray, predictor: FloatArray) -> FloatArray:
        """Minus twice each row's log likelihood."""
        cuts, codes = self.cuts, self.codes(y)
        return -2 * np.log(
            np.maximum(self.between(predictor - cuts[codes], predictor - cuts[codes + 1]), _TINY)
        )


@dataclass(frozen=True)
class OrderedLoss(Loss):
    """The likelihood at the family's thresholds."""

    family: Ordered

    @property
    def is_binary(self) -> bool:
        return True  # the probabilities fix the variance

    @property
    def level(self) -> float:
        return 0.0

    def rows(self, predictor: FloatArray) -> FloatArray:
        return self.weights * self.family.misfit(self.y, self.family.bounded(predictor))

    def working(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
        scores, information, _ = self.curvature(predictor, 1)
        root = np.sqrt(np.maximum(information[:, 0], _TINY))
        return root, -scores[:, 0] / root

    def surprise(self, predictor: FloatArray) -> None:
        return None

    def curvature(self, predictor: FloatArray, width: int = 0) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The rows' scores in the thresholds, the row sums of each one's information, and the sum of those.

        The predictor moves against all thresholds, so a row sum is minus its information with one of them.
        """
        family, width = self.family, width or len(self.family.thresholds)
        codes = family.codes(self.y)
        return family.scored(predictor, codes, self.weights, is_observed=family.is_observed, width=width)


@jit
def _score(
    is_logit: bool,
    is_observed: bool,
    thresholds: FloatArray,
    predictor: FloatArray,
    codes: IntArray,
    weights: FloatArray,
    rows: FloatArray,
    own: FloatArray,
) -> None:
    """A category with probability p has the scores ``F' / p`` above it and ``-F' / p`` below it.

    Only the smaller tail of F is computed, so that p is accurate far out.
    """
    count, is_wide = len(thresholds), rows.shape[1] > 1
    tails, slopes, bends = np.zeros(count + 2), np.zeros(count + 2), np.zeros(count + 2)
    scores, sums = np.zeros(count + 2), np.zeros(count + 2)
    for i in range(len(predictor)):
        middle = 0  # the category that holds the predictor
        for k in range(1, count + 1):
            gap = predictor[i] - thresholds[k - 1]
            if is_logit:
                odds = math.exp(-abs(gap))
                tail = odds / (1 + odds)
                slope, rate = tail * (1 - tail), math.copysign(1 - 2 * tail, gap)
            else:
                tail = math.erfc(abs(gap) / math.sqrt(2)) / 2
                slope, rate = math.exp(-gap * gap / 2) / math.sqrt(2 * math.pi), gap
            tails[k], slopes[k], bends[k] = -tail if gap > 0 else tail, slope, -rate * slope
            middle += gap > 0
        scores[0] = sums[0] = 0
        for k in range(count + 1):
            inverse = 1 / max(tails[k] - tails[k + 1] + (k == middle), _TINY)
            below, above, seen = slopes[k] * inverse, slopes[k + 1] * inverse, weights[i] * (k == codes[i])
            if is_observed:
                low, high = seen * (below**2 - bends[k] * inverse), seen * (above**2 + bends[k + 1] * inverse)
                across = seen * below * above
            else:
                low, high = weights[i] * below * slopes[k], weights[i] * above * slopes[k + 1]
                across = weights[i] * below * slopes[k + 1]
            scores[k], scores[k + 1] = scores[k] - seen * below, seen * above
            sums[k], sums[k + 1] = sums[k] + low - across, high - across
            if is_wide:
                own[k, k] += low
                own[k + 1, k + 1] += high
                own[k, k + 1] = own[k + 1, k] = own[k, k + 1] - across
        for k in range(count):
            if is_wide or k == 0:
                rows[0, k, i], rows[1, k, i] = scores[k + 1], sums[k + 1]
            else:
                rows[0, 0, i] += scores[k + 1]
                rows[1, 0, i] += sums[k + 1]


def loss_of(endog: FloatArray, weights: FloatArray, family: Family) -> Loss:
    """The loss of any family."""
    kind = OrderedLoss if isinstance(family, Ordered) else Loss
    return kind.of(endog, weights, family)
