"""Gaussian kernel smoothers on binned data, in O(n) time and memory."""

from functools import cached_property

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.stats.binning import Bins, bin_sorted

_STEPS = 8  # grid steps to a bandwidth
_REACH = 5 * _STEPS
_OFFSETS = np.arange(-_REACH, _REACH + 1) / _STEPS
_KERNEL = np.exp(-(_OFFSETS**2) / 2) / np.sqrt(2 * np.pi)
_SLOPE = -_OFFSETS * _KERNEL


def kernel_densities(
    samples: FloatArray, weights: FloatArray, bandwidths: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The density of each sorted row of `samples`, and its slope, at the row's own points.

    Each row of `weights` sums to 1.
    """
    bins = bin_sorted(samples, bandwidths / _STEPS, _REACH)
    counts = bins.totals(weights)
    density, slope = _spread(bins, counts, _KERNEL), _spread(bins, counts, _SLOPE)
    return density / bandwidths[:, None], slope / bandwidths[:, None] ** 2


class KernelSmoother:
    """Weighted kernel sums over the rows of `index`, at each of those rows."""

    def __init__(self, index: FloatArray, weights: FloatArray, bandwidth: float) -> None:
        self._index, self._weights, self._bandwidth = index, weights, bandwidth
        self._order = np.argsort(index)
        left, share, edges = bin_sorted(index[None, self._order], np.array([bandwidth / _STEPS]), _REACH)
        self._bins = Bins(np.empty_like(left[0]), np.empty_like(share[0]), edges)
        self._bins.left[self._order], self._bins.share[self._order] = left[0], share[0]

    @cached_property
    def own_weights(self) -> FloatArray:
        """What each row adds to its own sum, per unit of its value."""
        share, peak, beside = self._bins.share, _KERNEL[_REACH], _KERNEL[_REACH + 1]
        return self._weights * (peak - 2 * share * (1 - share) * (peak - beside))

    def sums(self, values: FloatArray | float = 1.0) -> FloatArray:
        """``sum_l w_l values_l K((u_l - u_i) / h)`` for each row i."""
        return _spread(self._bins, self._bins.totals(self._weights * values), _KERNEL)

    def other_sums(self, values: FloatArray | float = 1.0) -> FloatArray:
        """The `sums` that leave row i out."""
        return self.sums(values) - self.own_weights * values

    def slopes(self, values: FloatArray | float = 1.0) -> FloatArray:
        """The derivative of the `sums` in the point u_i. Row i adds nothing to it."""
        return _spread(self._bins, self._bins.totals(self._weights * values), _SLOPE) / self._bandwidth

    def means(self, values: FloatArray) -> FloatArray:
        """The local constant fit. A row without weight and out of reach takes it from its neighbours."""
        totals, sums = self.sums(), self.sums(values)
        reached = self._order[totals[self._order] > 0]
        return np.interp(self._index, self._index[reached], sums[reached] / totals[reached])


def _spread(bins: Bins, counts: FloatArray, kernel: FloatArray) -> FloatArray:
    return bins.read(np.convolve(counts, kernel)[_REACH:-_REACH])
