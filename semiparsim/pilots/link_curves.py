"""The link of a group of rows beside that of the others, and the shift between the two."""

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.binning import Bins, bin_evenly
from semiparsim.stats.moments import weighted_quantiles

_NODES = 256
_POINTS = 24
_CENTRAL = np.array([0.05, 0.95])


class LinkCurves:
    """Local linear fits of `y` on a standardised `index` that it rises with, for any group of rows."""

    def __init__(self, index: FloatArray, y: FloatArray, weights: FloatArray, bandwidth: float) -> None:
        self.weights, self._index, self._y, self._bandwidth = weights, index, y, bandwidth
        low, high = np.clip([index.min(), index.max()], -8, 8)
        self._nodes = np.linspace(low, high, _NODES)
        self._bins = bin_evenly(index, low, high, _NODES)
        self._totals = np.array([self._bins.count(weights), self._bins.count(weights * y)])
        self._trend = abs(np.average(index * y, weights=weights))

    def shift(self, rows: IntArray) -> float:
        """Remark 2.1's ``(J(1) - J(0)) / (c1 - c0)`` for `rows` against the rest; NaN without overlap."""
        bins = Bins(self._bins.left[rows], self._bins.share[rows], self._bins.edges)
        inside = np.array([bins.count(self.weights[rows]), bins.count(self.weights[rows] * self._y[rows])])
        sides = [inside, self._totals - inside]
        ranges = np.array([self._central_range(side[0]) for side in sides])
        low, high = ranges[:, 0].max(), ranges[:, 1].min()
        # A range can also span the other's without having any rows in it.
        near = np.abs(self._nodes - (low + high) / 2) <= (high - low) / 2 + self._bandwidth
        if low >= high or min(side[0, near].sum() / side[0].sum() for side in sides) < 0.01:
            return np.nan
        smaller = min(len(rows), len(self._y) - len(rows))
        bandwidth = self._bandwidth * (len(self._y) / smaller) ** 0.2
        points = low + (high - low) * (np.arange(_POINTS) + 0.5) / _POINTS
        curves = np.array([self._fit(side, points, bandwidth)[0] for side in sides])
        bottom, top = curves.mean(axis=0).min(), curves.mean(axis=0).max()
        integrals = curves.clip(bottom, top).mean(axis=1) * (high - low)
        # Where the link is flat the ratio is noise, and a floor on the band keeps the step short.
        return float((integrals[0] - integrals[1]) / max(top - bottom, self._trend * (high - low) / 2))

    def slopes(self) -> FloatArray:
        """The slope of the link of all rows, at each of them."""
        points = np.linspace(*weighted_quantiles(self._index, self.weights, np.array([0.01, 0.99])), _POINTS)
        return np.interp(self._index, points, self._fit(self._totals, points, self._bandwidth)[1])

    def _central_range(self, counts: FloatArray) -> FloatArray:
        return np.interp(_CENTRAL * counts.sum(), np.cumsum(counts) - counts / 2, self._nodes)

    def _fit(self, binned: FloatArray, points: FloatArray, bandwidth: float) -> tuple[FloatArray, FloatArray]:
        """The level and the slope at `points`, from the weights and the weighted outcomes at the nodes."""
        bandwidth = max(bandwidth, self._nodes[1] - self._nodes[0])
        offsets = (self._nodes - points[:, None]) / bandwidth
        # The faint floor bridges gaps in the data with a straight line.
        kernel = np.exp(-(offsets**2) / 2) + 1e-6
        (s0, y0), (s1, y1) = binned @ kernel.T, binned @ (kernel * offsets).T
        s2 = binned[0] @ (kernel * offsets**2).T
        slope = (s0 * y1 - s1 * y0) / (s0 * s2 - s1**2 + 1e-9 * s0**2)
        return (y0 - slope * s1) / s0, slope / bandwidth
