"""Gaussian kernel smoothers on binned data, in O(n) time and memory."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.stats.binning import bin_sorted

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
    counts = np.pad(bins.count(weights), _REACH)
    density, slope = (bins.read(np.convolve(counts, kernel, "valid")) for kernel in (_KERNEL, _SLOPE))
    return density / bandwidths[:, None], slope / bandwidths[:, None] ** 2
