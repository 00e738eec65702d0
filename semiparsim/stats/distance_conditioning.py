"""Which rows count as neighbours in the conditioning variables, and with what weight."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.stats.distance_quadrature import gauss_rule
from semiparsim.stats.moments import standardize, weighted_quantiles

# A row whose nearest neighbour is this many bandwidths away gives it about 1% of its own weight.
_OUT_OF_SIGHT = 3.0
# Weights below exp(-140) become zero, since their fourth powers would leave the range of float64.
_LEAST_LOG_WEIGHT = -140.0
_MAX_EXACT_CENTRES = 1000


@dataclass(frozen=True)
class Neighbourhoods:
    """The rows of one cell of the categorical variables, and a kernel at each continuous value in it."""

    rows: IntArray
    weights: FloatArray  # of `rows`, with sum 1
    position: FloatArray  # of `rows` in bandwidths; no columns if nothing is continuous
    centres: FloatArray  # of each neighbourhood's kernel
    anchors: IntArray  # for each neighbourhood, the place in `rows` of the row nearest to its centre
    mass: FloatArray  # for each neighbourhood, the share of the whole sample that it stands for
    checks: FloatArray  # those of the quadrature rule; no columns if every row has its own centre

    @classmethod
    def around(cls, rows: IntArray, weights: FloatArray, position: FloatArray) -> Neighbourhoods:
        """From the whole sample's `weights`, with sum 1, and `position`."""
        weights, position = weights[rows], position[rows]
        if position.shape[1] == 0:
            centres, anchors, mass = position[:1], np.zeros(1, dtype=np.intp), weights.sum(keepdims=True)
        else:
            centres, anchors, codes = np.unique(position, axis=0, return_index=True, return_inverse=True)
            mass = np.bincount(codes.ravel(), weights)
        return cls(rows, weights / weights.sum(), position, centres, anchors, mass, np.zeros((len(mass), 0)))

    def thinned(self) -> Neighbourhoods:
        """With centres at the nodes of a quadrature rule, if one continuous variable has very many values."""
        if self.position.shape[1] != 1 or len(self.centres) <= _MAX_EXACT_CENTRES:
            return self
        points = self.centres[:, 0]
        nodes, mass, checks = gauss_rule(points, self.mass)
        anchors = self.anchors[np.searchsorted((points[:-1] + points[1:]) / 2, nodes)]
        return replace(self, centres=nodes[:, None], anchors=anchors, mass=mass, checks=checks)

    def batches(self, size: int) -> Iterator[tuple[IntArray, FloatArray]]:
        """The anchors of `size` neighbourhoods at a time, and a row of weights with sum 1 for each."""
        for first in range(0, len(self.anchors), size):
            anchors, centres = self.anchors[first : first + size], self.centres[first : first + size]
            exponent = np.zeros((len(anchors), len(self.rows)))
            for column, centre in zip(self.position.T, centres.T, strict=True):
                exponent -= (column - centre[:, None]) ** 2 / 2
            kernel = np.exp(exponent, out=np.zeros_like(exponent), where=exponent > _LEAST_LOG_WEIGHT)
            kernel *= self.weights
            kernel /= kernel.sum(axis=1, keepdims=True)
            yield anchors, kernel


@dataclass(frozen=True)
class Conditioning:
    """Rows are neighbours if they share a cell, with a Gaussian weight in the distance of their positions."""

    cells: IntArray
    position: FloatArray  # the continuous columns, in bandwidths
    bandwidth: FloatArray  # one per column; 0 where rows must match exactly

    @classmethod
    def nothing(cls, n: int) -> Conditioning:
        """Every row is a neighbour of every other."""
        return cls(np.zeros(n, dtype=np.intp), np.empty((n, 0)), np.empty(0))

    @classmethod
    def on(
        cls,
        given: FloatArray,
        weights: FloatArray,
        bandwidth: ArrayLike | None = None,
        categorical: BoolArray | None = None,
    ) -> Conditioning:
        """Condition on the columns of `given`; the `categorical` ones hold codes."""
        exact = np.zeros(given.shape[1], dtype=bool) if categorical is None else categorical.copy()
        if bandwidth is None:
            exact |= ((given == given.min(axis=0)) | (given == given.max(axis=0))).all(axis=0)
        keys = np.c_[np.zeros(len(given)), given[:, exact]]
        cells = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        values, _, scale = standardize(given[:, ~exact], weights)
        widths = np.zeros(len(exact))
        if bandwidth is None:
            widths[~exact] = scale * _default_bandwidth(values, weights, cells)
        else:
            widths[~exact] = _checked_bandwidth(bandwidth, exact)
        position = values * (scale / widths[~exact])
        if np.median(_nearest_distances(position, cells)) > _OUT_OF_SIGHT:
            raise ValueError(_lonely_rows_message(cells))
        return cls(cells, position, widths)

    def neighbourhoods(self, weights: FloatArray) -> list[Neighbourhoods]:
        """One entry per cell."""
        rows = np.argsort(self.cells, kind="stable")
        share = weights / weights.sum()
        parts = np.split(rows, np.cumsum(np.bincount(self.cells))[:-1])
        return [Neighbourhoods.around(part, share, self.position) for part in parts]


def _default_bandwidth(values: FloatArray, weights: FloatArray, cells: IntArray) -> FloatArray:
    """Silverman's ``0.9 min(1, IQR / 1.34) m^(-1 / (d + 4))``, for d standardised columns and m rows a cell.

    It is widened until the median row has a neighbour within one bandwidth.
    """
    quartiles = [weighted_quantiles(column, weights, np.array([0.25, 0.75])) for column in values.T]
    spread = np.array([(high - low) / 1.34 or 1.0 for low, high in quartiles]).clip(max=1)
    rule = 0.9 * spread * (len(values) / (cells.max() + 1)) ** (-1 / (values.shape[1] + 4))
    nearest = np.median(_nearest_distances(values / rule, cells))
    return rule * nearest if 1 < nearest < np.inf else rule


def _checked_bandwidth(bandwidth: ArrayLike, exact: BoolArray) -> FloatArray:
    count = int((~exact).sum())
    if count == 0:
        raise ValueError("bandwidth has no use, since every column of given is categorical.")
    try:
        widths = np.atleast_1d(np.asarray(bandwidth, dtype=float))
    except TypeError, ValueError:
        raise ValueError(f"bandwidth must hold numbers, not {bandwidth!r}.") from None
    if widths.shape == exact.shape:
        widths = widths[~exact]
    if widths.shape not in [(1,), (count,)]:
        raise ValueError(f"bandwidth must be one number, or one per column of given ({len(exact)}).")
    if not np.all((widths > 0) & np.isfinite(widths)):
        raise ValueError(f"bandwidth must be positive and finite, not {bandwidth!r}.")
    return widths


def _nearest_distances(position: FloatArray, cells: IntArray) -> FloatArray:
    """Each row's distance to the nearest other row of its cell; infinite if it has none."""
    from scipy.spatial import KDTree

    if position.shape[1] == 0:
        return np.where(np.bincount(cells)[cells] > 1, 0, np.inf)
    reach = 1 + np.ptp(position, axis=0).sum()
    # Ties go in once, since a tree cannot split them.
    points, codes, counts = np.unique(
        np.c_[position, 2 * reach * cells], axis=0, return_inverse=True, return_counts=True
    )
    distances = KDTree(points).query(points, k=[2], distance_upper_bound=reach)[0][:, 0]
    return np.where(counts > 1, 0, distances)[codes.ravel()]


def _lonely_rows_message(cells: IntArray) -> str:
    if np.median(np.bincount(cells)[cells]) < 2:
        return (
            "Most rows are alone in their category of given, so nothing varies within one. "
            "Condition on fewer or coarser categories."
        )
    return (
        "The bandwidth is so small that most rows see only themselves. Use a larger one, or the default; "
        "it is the kernel's standard deviation, in the units of given."
    )
