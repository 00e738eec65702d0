"""A fitted curve as a cubic spline with straight tails."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.blocks import RUN


@dataclass(frozen=True)
class Spline:
    """A natural cubic spline, linear beyond its outer knots."""

    knots: FloatArray  # at least two, increasing
    values: FloatArray  # at the knots
    curvatures: FloatArray  # second derivatives at the knots, zero at both ends
    unit: float = 1.0  # `knots` and `curvatures` are for the argument divided by this

    @classmethod
    def through(cls, knots: FloatArray, values: FloatArray, unit: float | None = None) -> Spline:
        """The natural spline that interpolates `values`."""
        unit = unit or float(knots[-1] - knots[0])
        return cls(knots / unit, values, values, unit).with_values(values)

    def transformed(self, shift: float, scale: float) -> Spline:
        """The curve ``shift + scale * self(u / scale)``, which has the same slopes."""
        return Spline(self.knots, shift + scale * self.values, scale * self.curvatures, scale * self.unit)

    def __call__(self, u: FloatArray, order: int = 0) -> FloatArray:
        """The curve, or its first or second derivative, at the points `u`."""
        values, curvatures = np.array(self.values, float), np.array(self.curvatures, float)
        return _curve(np.array(self.knots, float), float(self.unit), _points(u), order, values, curvatures)

    def basis(
        self, u: FloatArray, order: int = 0, out: FloatArray | None = None, times: FloatArray | None = None
    ) -> FloatArray:
        """How the curve, or a derivative, at the points `u` moves with each of `values`; `times` a factor."""
        out = np.empty((len(u), len(self.knots)), order="F") if out is None else out
        factors = np.empty(0) if times is None else _points(times)
        _basis(np.array(self.knots, float), float(self.unit), _points(u), order, self.maps[0], factors, out.T)
        return out

    @cached_property
    def maps(self) -> tuple[FloatArray, FloatArray]:
        """`curvature_map` of the knots."""
        return curvature_map(self.knots)

    def with_values(self, values: FloatArray, unit: float | None = None) -> Spline:
        """Another curve on the same knots."""
        spline = Spline(self.knots, values, self.maps[0] @ values, self.unit if unit is None else unit)
        vars(spline)["maps"] = self.maps
        return spline


def curvature_map(knots: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Matrices that take a natural spline's values at `knots` to its curvatures, and to its roughness.

    The squared length of the second product is the integral of the squared second derivative (Green and
    Silverman 1994, theorem 2.1).
    """
    size, gaps = len(knots), knots[1:] - knots[:-1]
    if size == 2:
        return np.zeros((2, 2)), np.zeros((0, 2))
    inner = np.arange(size - 2)
    differences, overlaps = np.zeros((size - 2, size)), np.zeros((size - 2, size))
    differences[inner, inner] = 1 / gaps[:-1]
    differences[inner, inner + 1] = -1 / gaps[:-1] - 1 / gaps[1:]
    differences[inner, inner + 2] = 1 / gaps[1:]
    overlaps[inner, inner] = gaps[:-1] / 6
    overlaps[inner, inner + 1] = (gaps[:-1] + gaps[1:]) / 3
    overlaps[inner, inner + 2] = gaps[1:] / 6
    curvatures = np.zeros((size, size))
    factor = lapack.dpotrf(overlaps[:, 1:-1])[0]
    curvatures[1:-1] = lapack.dpotrs(factor, differences)[0]
    return curvatures, factor @ curvatures[1:-1]


def _points(u: FloatArray) -> FloatArray:
    """One type of array, so that each kernel is compiled once."""
    u = np.ascontiguousarray(u, dtype=float)
    return u if u.flags.writeable else u.copy()


@jit
def _locate(
    knots: FloatArray, unit: float, u: FloatArray, order: int, places: IntArray, weights: FloatArray
) -> None:
    """Each point's interval, and its weights on the values and the curvatures at both ends of that."""
    low, high, shrink = knots[0], knots[-1], 1 / unit**order
    a, b, c, d = weights[0], weights[1], weights[2], weights[3]
    for i in range(len(u)):
        a[i], places[i] = u[i] / unit, 0
    for knot in knots[1:-1]:
        for i in range(len(u)):
            places[i] += a[i] >= knot
    for i in range(len(u)):
        k = np.uintp(places[i])
        b[i], c[i] = knots[k], knots[k + np.uintp(1)]
    for i in range(len(u)):
        inside = low if a[i] < low else high if a[i] > high else a[i]
        beyond, gap = a[i] - inside, c[i] - b[i]
        rate, sixth = 1 / gap, gap * (1 / 6)
        right = (inside - b[i]) * rate
        left = 1 - right
        on_left, on_right = (1 - 3 * left * left) * sixth, (3 * right * right - 1) * sixth  # of the slope
        if order == 0:
            a[i], b[i] = left - beyond * rate, right + beyond * rate
            c[i] = (left * left - 1) * left * gap * sixth + beyond * on_left
            d[i] = (right * right - 1) * right * gap * sixth + beyond * on_right
        elif order == 1:
            a[i], b[i], c[i], d[i] = -rate * shrink, rate * shrink, on_left * shrink, on_right * shrink
        else:
            a[i], b[i], c[i], d[i] = 0.0, 0.0, left * shrink, right * shrink


@jit
def _curve(
    knots: FloatArray, unit: float, u: FloatArray, order: int, values: FloatArray, curvatures: FloatArray
) -> FloatArray:
    out, places, weights = np.empty(len(u)), np.empty(RUN, np.intp), np.empty((4, RUN))
    for first in range(0, len(u), RUN):
        own = out[first : first + RUN]
        _locate(knots, unit, u[first : first + RUN], order, places, weights)
        for i in range(len(own)):
            k, after = np.uintp(places[i]), np.uintp(places[i] + 1)
            straight = weights[0, i] * values[k] + weights[1, i] * values[after]
            own[i] = straight + weights[2, i] * curvatures[k] + weights[3, i] * curvatures[after]
    return out


@jit
def _basis(
    knots: FloatArray,
    unit: float,
    u: FloatArray,
    order: int,
    curvatures: FloatArray,
    factors: FloatArray,
    out: FloatArray,
) -> None:
    places, weights = np.empty(RUN, np.intp), np.empty((4, RUN))
    for first in range(0, len(u), RUN):
        count = min(RUN, len(u) - first)
        _locate(knots, unit, u[first : first + count], order, places, weights)
        if len(factors):
            for each in weights:
                for i in range(count):
                    each[i] *= factors[first + i]
        for j in range(len(knots)):
            own, left, right = out[j, first : first + count], curvatures[:, j], curvatures[1:, j]
            for i in range(count):
                k = np.uintp(places[i])
                own[i] = weights[2, i] * left[k] + weights[3, i] * right[k]
        for i in range(count):
            out[places[i], first + i] += weights[0, i]
            out[places[i] + 1, first + i] += weights[1, i]
