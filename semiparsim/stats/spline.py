"""A fitted curve as a cubic spline with straight tails."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from semiparsim._jit import jit
from semiparsim._typing import FloatArray


@dataclass(frozen=True)
class Spline:
    """A natural cubic spline, linear beyond its outer knots."""

    knots: FloatArray  # at least two, increasing
    values: FloatArray  # at the knots
    curvatures: FloatArray  # second derivatives at the knots, zero at both ends
    unit: float = 1.0  # `knots` and `curvatures` are for the argument divided by this

    @classmethod
    def through(cls, knots: FloatArray, values: FloatArray, unit: float | None = None) -> "Spline":
        """The natural spline that interpolates `values`."""
        unit = unit or float(knots[-1] - knots[0])
        return cls(knots / unit, values, values, unit).with_values(values)

    def transformed(self, shift: float, scale: float) -> "Spline":
        """The curve ``shift + scale * self(u / scale)``, which has the same slopes."""
        return Spline(self.knots, shift + scale * self.values, scale * self.curvatures, scale * self.unit)

    def __call__(self, u: FloatArray, order: int = 0) -> FloatArray:
        """The curve, or its first or second derivative, at the points `u`."""
        return self._evaluated(self.values[None], self.curvatures[None], u, order, np.empty((len(u), 1)))[
            :, 0
        ]

    def basis(self, u: FloatArray, order: int = 0, out: FloatArray | None = None) -> FloatArray:
        """How the curve, or a derivative, at the points `u` moves with each of `values`."""
        out = np.empty((len(u), len(self.knots)), order="F") if out is None else out
        return self._evaluated(np.eye(len(self.knots)), self.maps[0].T, u, order, out)

    def _evaluated(
        self, values: FloatArray, curvatures: FloatArray, u: FloatArray, order: int, out: FloatArray
    ) -> FloatArray:
        """Fill each column of `out` with the spline that a row of `values` and `curvatures` gives."""
        values, curvatures = (np.divide(each, self.unit**order, order="C") for each in (values, curvatures))
        _evaluate(
            np.array(self.knots, float),
            values,
            curvatures,
            np.divide(u, self.unit, dtype=float),
            order,
            out.T,
        )
        return out

    @cached_property
    def maps(self) -> tuple[FloatArray, FloatArray]:
        """`curvature_map` of the knots."""
        return curvature_map(self.knots)

    def with_values(self, values: FloatArray, unit: float | None = None) -> "Spline":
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


@jit
def _evaluate(
    knots: FloatArray, values: FloatArray, curvatures: FloatArray, u: FloatArray, order: int, out: FloatArray
) -> None:
    last = len(knots) - 1
    for i in range(len(u)):
        k = 0
        for inner in range(1, last):
            k += u[i] >= knots[inner]
        inside = knots[0] if u[i] < knots[0] else knots[last] if u[i] > knots[last] else u[i]
        gap = knots[k + 1] - knots[k]
        right = (inside - knots[k]) / gap
        left = 1 - right
        # Weights on the two neighbouring values and curvatures; first those of the slope.
        a, b, c, d = -1 / gap, 1 / gap, (1 - 3 * left * left) * gap / 6, (3 * right * right - 1) * gap / 6
        if order == 0:
            beyond = u[i] - inside
            a, b = left + beyond * a, right + beyond * b
            c = (left * left - 1) * left * gap * gap / 6 + beyond * c
            d = (right * right - 1) * right * gap * gap / 6 + beyond * d
        elif order == 2:
            a, b, c, d = 0.0, 0.0, left, right
        for j in range(len(out)):
            straight = a * values[j, k] + b * values[j, k + 1]
            out[j, i] = straight + c * curvatures[j, k] + d * curvatures[j, k + 1]
