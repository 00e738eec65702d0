"""Where the link's knots go, and how much it is smoothed."""

from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.stats.moments import weighted_quantiles

TAIL_SHARE = 0.025
_MOST_KNOTS = 16
_TAIL_KNOTS = np.array([1 / 3, 2 / 3, 1])
_PENALTIES = np.geomspace(1e-4, 1e7, 56)[:, None]


@dataclass(frozen=True)
class Smoothness:
    """The link's flexibility."""

    penalty: float | None = None  # on roughness; None lets the data choose, infinity gives a line
    curved_tails: bool = False  # whether the knots reach beyond the inner 95% of the index
    straight: bool = False  # a line, without even a basis for curves

    def reopened(self) -> "Smoothness":
        """The same basis, with the penalty left to the data again."""
        return self if self.straight else Smoothness(curved_tails=self.curved_tails)


STRAIGHT = Smoothness(penalty=np.inf, straight=True)


def place_knots(
    index: FloatArray, weights: FloatArray, most: int, curved_tails: bool
) -> tuple[FloatArray, float]:
    """At most `most` knots, mostly at quantiles, for an index with variance 1; and the inner ones' span."""
    count = min(most, _MOST_KNOTS, len(index) // 16 + 4, len(index) // 5)
    low, high = index.min(), index.max()
    if count < 3:
        return np.array([low, high]), 0.0
    even = np.arange(count) / (count - 1)
    quantiles = weighted_quantiles(index, weights, TAIL_SHARE + (1 - 2 * TAIL_SHARE) * even)
    span = quantiles[-1] - quantiles[0]
    if span < 1e-3:
        return np.array([low, high]), span
    # Mixing in even spacing keeps the knots apart when the index has ties.
    knots = 0.7 * quantiles + 0.3 * (quantiles[0] + span * even)
    if not curved_tails:
        return knots, span
    below, above = (
        _TAIL_KNOTS * reach if reach > 0.03 * span else np.zeros(0)
        for reach in (knots[0] - low, high - knots[-1])
    )
    return np.concatenate([knots[0] - below[::-1], knots, knots[-1] + above]), span


def curve_prices(count: int, rows: int, columns: int) -> FloatArray:
    """What each of `count` curves, smoothest first, must gain for each degree of freedom.

    The first two pay Akaike's price. Wiggles pay more, since a direction with many free `columns` turns
    towards whatever wiggles the link allows, and then each feeds the other.
    """
    extra = max(np.log(rows) - 5, 0) + columns / 5
    return 2 + extra * np.clip((np.arange(count) - 1) / 2, 0, 1)


def choose_penalty(
    roughness: FloatArray, effects: FloatArray, covariance: FloatArray, prices: FloatArray
) -> float:
    """REML, then as much smoother as the estimated prediction error allows within one standard error.

    `effects` are the outcome's coordinates in an orthonormal basis of curves with the given `roughness`.
    Their robust `covariance` stands in for leaving out rows or clusters.
    """
    variances = np.diagonal(covariance)
    removed = 1 - 1 / (1 + _PENALTIES * roughness)
    reml = np.argmin(removed @ (effects**2 / variances) - np.log(removed).sum(axis=1))
    removed = np.vstack([removed, np.ones_like(roughness)])
    risk = removed**2 @ effects**2 - removed @ (prices * variances)
    best = np.argmin(risk)
    contrast = (removed**2 - removed[best] ** 2) * effects
    error = 2 * np.sqrt(np.abs(((contrast @ covariance) * contrast).sum(axis=1)))
    chosen = max(reml, np.flatnonzero(risk - risk[best] <= error)[-1])
    return float(_PENALTIES[chosen, 0]) if chosen < len(_PENALTIES) else np.inf
