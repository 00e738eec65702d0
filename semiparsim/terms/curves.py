"""Smooth terms, as further columns whose coefficients get a ridge penalty.

A curve is a natural cubic spline of one column less its straight part, in the basis where the integrated
squared curvature is the sum of the squared coefficients (Wood 2017, 5.4.2). A surface is the tensor product
of two such bases, each with its line. Beyond the data a basis stays level, so only lines extrapolate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.spline import Spline
from semiparsim.terms.scale import TAIL_SHARE

CURVE_KNOTS = 10
Reader = Callable[[int], FloatArray]  # from a column of the design to its values


@dataclass(frozen=True)
class Margin:
    """Splines of one column, smoothest first: a line, then curves that are orthogonal to it."""

    column: int
    knots: FloatArray
    limits: FloatArray  # the least and greatest value fitted
    values: FloatArray  # of each spline at the knots

    @classmethod
    def of(cls, column: int, x: FloatArray, most: int) -> Margin:
        """With at most `most` knots, between the quantiles of `x` and an even grid."""
        distinct = np.unique(x)
        knots = distinct
        if len(distinct) > most:
            even = np.linspace(0, 1, most)
            quantiles = np.quantile(x, TAIL_SHARE + (1 - 2 * TAIL_SHARE) * even)
            low, high = quantiles[[0, -1]] if quantiles[0] < quantiles[-1] else distinct[[0, -1]]
            knots = 0.7 * quantiles + 0.3 * (low + (high - low) * even)
        spline = Spline.through(knots, 0 * knots)
        basis = spline.basis(x)
        values = np.column_stack([spline.knots - spline.knots[0], np.linalg.pinv(spline.maps[1])])
        values -= basis.mean(axis=0) @ values
        gram = values.T @ (basis.T @ basis) @ values / len(x)
        line, slopes = values[:, :1] / np.sqrt(gram[0, 0]), gram[:1, 1:] / np.sqrt(gram[0, 0])
        variances, vectors = np.linalg.eigh(gram[1:, 1:] - slopes.T @ slopes)
        curves = (values[:, 1:] - line @ slopes) @ vectors[:, ::-1] / np.sqrt(variances.max(initial=1e-300))
        return cls(column, knots, distinct[[0, -1]], np.hstack([line, curves]))

    def __call__(self, x: FloatArray) -> FloatArray:
        return Spline.through(self.knots, 0 * self.knots).basis(x.clip(*self.limits)) @ self.values


@dataclass(frozen=True)
class Smooth:
    """A smooth term of one or two `columns`, on all rows or on one group's."""

    columns: IntArray
    line: IntArray  # the design's columns that give its straight part
    by: IntArray = field(default_factory=lambda: np.zeros(0, int))  # the group has these columns ...
    pattern: FloatArray = field(default_factory=lambda: np.zeros(0))  # ... at these values

    @property
    def key(self) -> tuple[float, ...]:
        """What tells it from other terms."""
        return (*self.columns, -1, *self.by, *self.pattern)

    def members(self, read: Reader) -> np.ndarray | bool:
        """Whether each row is in the group."""
        return reduce(
            np.logical_and, (read(j) == value for j, value in zip(self.by, self.pattern, strict=True)), True
        )


@dataclass(frozen=True)
class Curve:
    """The part of a `term` that has one penalty: a curve in one margin, or the interplay of two."""

    term: Smooth
    margins: Sequence[Margin]

    @property
    def size(self) -> int:
        """The number of its columns."""
        sizes = [margin.values.shape[1] for margin in self.margins]
        return sizes[0] - 1 if len(sizes) == 1 else sizes[0] * sizes[1]

    @property
    def sources(self) -> list[int]:
        """The columns of the design that it reads."""
        return [*(margin.column for margin in self.margins), *self.term.by.tolist()]

    def __call__(self, read: Reader) -> FloatArray:
        first, *second = (margin(read(margin.column)) for margin in self.margins)
        columns = products(first, second[0]) if second else first[:, 1:]
        return columns * np.reshape(self.term.members(read), (-1, 1)) if len(self.term.by) else columns


def products(first: FloatArray, second: FloatArray) -> FloatArray:
    """Each column of `first` times each of `second`."""
    return (first.T[:, None] * second.T).reshape(-1, len(first)).T


def curves_of(terms: Sequence[Smooth], exog: FloatArray) -> tuple[Curve, ...]:
    """The curves of `terms`. A surface includes those of its two columns, unless they have their own."""
    curves, alone = [], {int(term.columns[0]) for term in terms if len(term.columns) == 1}
    for term in terms:
        x = (
            exog[np.broadcast_to(term.members(lambda j: exog[:, j]), len(exog))][:, term.columns]
            if len(term.by)
            else exog[:, term.columns]
        )
        pairs = [(int(j), values) for j, values in zip(term.columns, x.T, strict=True) if np.ptp(values) > 0]
        own = [pair for pair in pairs if len(term.columns) == 1 or len(term.by) or pair[0] not in alone]
        curves += [Curve(term, [Margin.of(*pair, CURVE_KNOTS)]) for pair in own]
        alone |= set() if len(term.by) else {j for j, _ in own}
        if len(pairs) == 2:
            curves.append(Curve(term, [Margin.of(*pair, CURVE_KNOTS - 3) for pair in pairs]))
    return tuple(curve for curve in curves if curve.size)


def places(curves: Sequence[Curve], first: int) -> list[IntArray]:
    """The columns of each of `curves`, if they follow `first` others."""
    ends = first + np.cumsum([0, *(curve.size for curve in curves)])
    return [np.arange(*pair) for pair in zip(ends[:-1], ends[1:], strict=True)]  # noqa: RUF007
