"""Linear binning, which makes kernel sums cost O(n)."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray


class Bins(NamedTuple):
    """Points on a grid with unit steps, each shared between the node to its `left` and the next one."""

    left: IntArray  # (k, n) for k samples, or (n,)
    share: FloatArray  # the part that goes to the next node
    edges: IntArray  # (k + 1,), where each sample's stretch of the grid starts

    def totals(self, weights: FloatArray | float = 1.0) -> FloatArray:
        """The weight at each node."""
        left, size, moved = self.left.ravel(), self.edges[-1], self.share * weights
        counts: np.ndarray = np.bincount(left, (weights - moved).ravel(), size)
        counts[1:] += np.bincount(left, moved.ravel(), size)[:-1]
        return counts

    def read(self, at_nodes: FloatArray) -> FloatArray:
        """Interpolate values at the nodes back to the points."""
        return at_nodes[self.left] + self.share * np.diff(at_nodes)[self.left]


def bin_evenly(x: FloatArray, low: float, high: float, nodes: int) -> Bins:
    """One sample on `nodes` even nodes from `low` to `high`. Points outside move to the ends."""
    places = ((x - low) * ((nodes - 1) / (high - low))).clip(0, nodes - 1)
    left = np.minimum(places.astype(np.int64), nodes - 2)
    return Bins(left, places - left, np.array([0, nodes]))


def bin_sorted(samples: FloatArray, steps: FloatArray, reach: int) -> Bins:
    """Lay the sorted rows of `samples` end to end on one grid, each with its own step.

    No kernel sees further than `reach` steps, so wider gaps are closed up and outliers cost nothing.
    Each row is centred on a node, so that negating it mirrors the result.
    """
    clear = reach + 2
    places = np.zeros(samples.shape)
    np.cumsum(np.minimum(np.diff(samples, axis=1) / steps[:, None], clear), axis=1, out=places[:, 1:])
    middles = places[:, -1:] / 2
    halves = middles.astype(np.int64) + clear // 2 + 2
    edges = np.append(0, np.cumsum(2 * halves))
    places += halves - middles
    left = places.astype(np.int64)
    return Bins(left + edges[:-1, None], places - left, edges)
