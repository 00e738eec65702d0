"""Ordered outcomes: ``P(y > k) = F(predictor - threshold_k)``, with F logistic or normal (McCullagh 1980).

The K categories are coded evenly from 0 to 1, so the outcome has the bounds of a Binomial one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.losses.family import Family
from semiparsim.losses.loss import Loss

_TINY = 1e-300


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

    def moved(self, step: FloatArray) -> Self:
        """With `step` added to the thresholds."""
        return replace(self, thresholds=tuple((self.thresholds + step).tolist()))

    def codes(self, y: FloatArray) -> IntArray:
        """The categories 0, 1, ... of the coded outcome `y`."""
        return np.rint(y * len(self.thresholds)).astype(np.intp)

    def chances(self, predictor: FloatArray) -> FloatArray:
        """Each category's probability, in a last axis."""
        gaps = np.subtract.outer(predictor, [-np.inf, *self.thresholds, np.inf])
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

    def densities(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
        """F' and F'' at each threshold, between two columns of zeros for the ends."""
        gaps = np.subtract.outer(predictor, self.thresholds)
        _, slope, curvature = self.binary.derivatives(-np.abs(gaps))
        return np.pad(slope, [(0, 0), (1, 1)]), np.pad(-np.sign(gaps) * curvature, [(0, 0), (1, 1)])

    def information(self, predictor: FloatArray) -> FloatArray:
        predictor = self.bounded(predictor)
        return (np.diff(self.densities(predictor)[0]) ** 2 / (self.chances(predictor) + _TINY)).sum(axis=1)

    def misfit(self, y: FloatArray, predictor: FloatArray) -> FloatArray:
        """Minus twice each row's log likelihood."""
        cuts, codes = np.array([-np.inf, *self.thresholds, np.inf]), self.codes(y)
        return -2 * np.log(
            np.maximum(self.between(predictor - cuts[codes], predictor - cuts[codes + 1]), _TINY)
        )


class Curvature(NamedTuple):
    """Each row's weighted score in the thresholds, and its information matrix, which has three diagonals."""

    scores: FloatArray
    diagonal: FloatArray
    beside: FloatArray

    @property
    def row_sums(self) -> FloatArray:
        """Minus the information between each threshold and the predictor, which moves against them all."""
        return self.diagonal + np.pad(self.beside, [(0, 0), (1, 0)]) + np.pad(self.beside, [(0, 0), (0, 1)])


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
        curvature = self.curvature(predictor)
        root = np.sqrt(np.maximum(curvature.row_sums.sum(axis=1), _TINY))
        return root, -curvature.scores.sum(axis=1) / root

    def surprise(self, predictor: FloatArray) -> None:
        return None

    def curvature(self, predictor: FloatArray) -> Curvature:
        """A category with probability p has the scores ``F' / p`` above it and ``-F' / p`` below it."""
        family, weights = self.family, self.weights[:, None]
        predictor = family.bounded(predictor)
        chances, (slopes, bends) = family.chances(predictor) + _TINY, family.densities(predictor)
        seen = weights * (family.codes(self.y)[:, None] == np.arange(chances.shape[1]))
        below, above = slopes[:, :-1] / chances, slopes[:, 1:] / chances
        masses = seen if family.is_observed else weights * chances
        diagonal = (masses * above * above)[:, :-1] + (masses * below * below)[:, 1:]
        if family.is_observed:
            diagonal -= bends[:, 1:-1] * np.diff(seen / chances)
        scores = (seen * above)[:, :-1] - (seen * below)[:, 1:]
        return Curvature(scores, diagonal, -(masses * below * above)[:, 1:-1])


def loss_of(endog: FloatArray, weights: FloatArray, family: Family) -> Loss:
    """The loss of any family."""
    kind = OrderedLoss if isinstance(family, Ordered) else Loss
    return kind.of(endog, weights, family)
