"""The link of a group of rows beside that of the others, and the shift between the two."""

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.binning import Bins, bin_evenly

_NODES = 256
_POINTS = 24
_CENTRAL = np.array([0.05, 0.95])
_LEAST_SHARED = 0.03  # of the rows of one side or the other, within the central ranges of both


class LinkCurves:
    """Local linear fits of `y` on a standardised `index` that it rises with, for any group of rows."""

    def __init__(self, index: FloatArray, y: FloatArray, weights: FloatArray, bandwidth: float) -> None:
        self.weights, self._y, self._bandwidth = weights, y, bandwidth
        low, high = np.clip([index.min(), index.max()], -8, 8)
        self._nodes = np.linspace(low, high, _NODES)
        self._bins = bin_evenly(index, low, high, _NODES)
        self._totals = np.array([self._bins.totals(weights), self._bins.totals(weights * y)])
        self._trend = abs(np.average(index * y, weights=weights))

    def shift(self, rows: IntArray) -> float:
        """How far the link of `rows` is shifted along the index from the rest's; NaN without overlap.

        It is ``(J(1) - J(0)) / (c1 - c0)``, as in Liu and Tao's remark 2.1. J is the integral of a side's
        curve, clipped to [c0, c1], over the range of the index that both sides cover.
        """
        bins = Bins(self._bins.left[rows], self._bins.share[rows], self._bins.edges)
        inside = np.array([bins.totals(self.weights[rows]), bins.totals(self.weights[rows] * self._y[rows])])
        sides = [inside, self._totals - inside]
        levels = [(np.cumsum(side[0]) - side[0] / 2) / side[0].sum() for side in sides]
        ranges = np.array([np.interp(_CENTRAL, level, self._nodes) for level in levels])
        low, high = ranges[:, 0].max(), ranges[:, 1].min()
        shared = max(np.diff(np.interp([low, high], self._nodes, level))[0] for level in levels)
        # A range can also span the other's without having any rows in it.
        near = np.abs(self._nodes - (low + high) / 2) <= (high - low) / 2 + self._bandwidth
        if shared < _LEAST_SHARED or min(side[0, near].sum() / side[0].sum() for side in sides) < 0.01:
            return np.nan
        smaller = min(len(rows), len(self._y) - len(rows))
        bandwidth = self._bandwidth * (len(self._y) / smaller) ** 0.2
        points = low + (high - low) * (np.arange(_POINTS) + 0.5) / _POINTS
        curves = np.array([self._fit(side, points, bandwidth) for side in sides])
        bottom, top = curves.mean(axis=0).min(), curves.mean(axis=0).max()
        integrals = curves.clip(bottom, top).mean(axis=1) * (high - low)
        # c1 - c0 is at least half of the linear trend's rise, since a flat link would divide by noise.
        return float((integrals[0] - integrals[1]) / max(top - bottom, self._trend * (high - low) / 2))

    def _fit(self, binned: FloatArray, points: FloatArray, bandwidth: float) -> FloatArray:
        """The curve at `points`, from the weights and the weighted outcomes at the nodes."""
        bandwidth = max(bandwidth, self._nodes[1] - self._nodes[0])
        offsets = (self._nodes - points[:, None]) / bandwidth
        # The 1e-6 gives all rows a little weight, so the fit is a straight line where there are none.
        kernel = np.exp(-(offsets**2) / 2) + 1e-6
        (s0, y0), (s1, y1) = binned @ kernel.T, binned @ (kernel * offsets).T
        s2 = binned[0] @ (kernel * offsets**2).T
        slope = (s0 * y1 - s1 * y0) / (s0 * s2 - s1**2 + 1e-9 * s0**2)
        return (y0 - slope * s1) / s0
