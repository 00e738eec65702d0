"""The index and its link: ``m(x'b)``, with m a penalised natural cubic spline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.losses.family import RESOLUTION
from semiparsim.losses.loss import Loss
from semiparsim.stats.spline import Spline
from semiparsim.terms.scale import TAIL_SHARE, Spreads
from semiparsim.terms.term import Block, Penalty, Term

MOST_KNOTS = 16
# On coefficients of standardised columns, where a free fit can run off: a prior deviation of about 3.
RIDGE = 0.1
# The link's roughness has a prior deviation of at least this many times the link's own spread.
_LEAST_ROUGHNESS = 3.5
# And at most this on a logit or log scale, where a tail of all zeros or ones rewards ever steeper bends.
_MOST_ROUGHNESS = 100.0


@dataclass(frozen=True)
class Shape:
    """What the link may look like."""

    df: float | None = None  # with the intercept; None lets the data choose, and 2 is a line
    monotone: bool | None = None  # None: monotone, until a turn is clearly better
    ridge: float = 0.0  # on the coefficients, which keeps them finite if they separate the outcome


@dataclass(frozen=True)
class Index(Term):
    """Its parameters are the link's values at the knots, then the coefficients.

    `adapted` puts the coefficients on the outcome scale. A straight link has two knots and a slope of 1.
    """

    x: FloatArray
    columns: IntArray  # where those of x are among all columns
    discrete: BoolArray
    coefficients: FloatArray
    link: Spline
    shape: Shape
    loss: Loss
    is_held: bool = False  # whether the direction is given, so that only the link has parameters
    blocks: Sequence[Block] = ()  # among all columns
    nobs: int | None = None  # if each row of x is the mean of several, how many there are in all

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.link.knots) + self._free.shape[1]

    @property
    def _free(self) -> FloatArray:
        return self.x[:, :0] if self.is_held else self.x

    @property
    def unpenalized(self) -> int:
        """The number of coefficients that are in no block."""
        return len(self.coefficients) - sum(len(own) for own, _ in self.blocks)

    @property
    def is_straight(self) -> bool:
        """Whether the link has no curves at all."""
        return len(self.link.knots) == 2

    @cached_property
    def u(self) -> FloatArray:
        """The index of each row."""
        return self.x @ self.coefficients

    @cached_property
    def value(self) -> FloatArray:
        return self.link(self.u)

    @cached_property
    def slope(self) -> FloatArray:
        """The link's derivative at each row."""
        return self.link(self.u, 1)

    def linearize(self, out: FloatArray) -> None:
        knots = len(self.link.knots)
        self.link.basis(self.u, out=out[:, :knots])
        np.multiply(self._free, self.slope[:, None], out=out[:, knots:])

    def moved(self, step: FloatArray) -> Self:
        knots = len(self.link.knots)
        link = self.link.with_values(self.link.values + step[:knots])
        return replace(
            self, link=link, coefficients=self.coefficients + (0 if self.is_held else step[knots:])
        )

    def raised(self, level: float) -> Self:
        """The same index, with `level` added to its link."""
        moved = replace(self, link=self.link.with_values(self.link.values + level))
        kept = vars(self).keys() & {"u", "inner_range", "_distribution"}
        vars(moved).update({name: vars(self)[name] for name in kept}, value=self.value + level)
        return moved

    def adapted(self, *, is_settled: bool = False) -> Self:
        """Place the knots anew, unless `is_settled`, and rescale the index to the outcome scale."""
        if is_settled and not self.is_straight:
            return self._rescaled(self.link)
        knots = self._placed_knots()
        if knots is None:  # the link's secant
            low, high = self.link.knots[[0, -1]] * self.link.unit
            slope = (self.link.values[-1] - self.link.values[0]) / (high - low)
            line = straight_link(self.link.values[0] - slope * low)
            return replace(self, coefficients=self.coefficients * slope, link=line)
        span = self.inner_range[1] - self.inner_range[0]
        return self._rescaled(Spline.through(knots, self.link(knots), span))

    def _rescaled(self, link: Spline) -> Self:
        spreads = self._spreads(link)
        ratio = spreads.ratio
        link = link.with_values(link.values, link.unit * ratio)
        moved = replace(self, coefficients=self.coefficients * ratio, link=link)
        vars(moved).update(
            u=self.u * ratio, inner_range=np.sort(self.inner_range * ratio), spreads=spreads.stretched(ratio)
        )
        return moved

    def penalties(self) -> list[Penalty]:
        found = (
            []
            if self.is_held
            else [self._on_coefficients(np.isin(self.columns, own), factors) for own, factors in self.blocks]
        )
        if not self.is_straight:
            roughness = self.link.maps[1]
            matrix = np.zeros((len(roughness), self.size))
            matrix[:, : roughness.shape[1]] = roughness
            df = None if self.shape.df is None else self.shape.df - 2
            # A direction with many free columns turns towards any wiggle that the link is allowed.
            caution = 1.5 + self.unpenalized / 20
            most = np.inf if self.loss.family.is_linear else _MOST_ROUGHNESS
            found.append(
                Penalty(matrix, roughness @ self.link.values, None, df, self._most_level, most, caution)
            )
        if self.shape.ridge:
            everything = np.ones(len(self.columns), dtype=bool)
            found.append(
                replace(self._on_coefficients(everything, np.ones(len(self.columns))), level=self.shape.ridge)
            )
        return found

    def _on_coefficients(self, chosen: BoolArray, factors: FloatArray) -> Penalty:
        """A ridge on the `chosen` coefficients, on the outcome scale, so that the link cannot undo it."""
        values = self.coefficients[chosen] * factors
        matrix = np.outer(values, self._own_scale_gradient)
        if not self.is_held:
            matrix[np.arange(len(values)), len(self.link.knots) + np.flatnonzero(chosen)] += factors
        return Penalty(matrix, values)

    @cached_property
    def _own_scale_gradient(self) -> FloatArray:
        return np.concatenate(self.scale_gradient(self._free))

    def gauge(self) -> FloatArray | None:
        """A line keeps its slope. Otherwise the index keeps its spread, which the link could undo."""
        if self.is_held:
            return None
        if self.is_straight:
            return np.concatenate([[-1.0, 1.0], np.zeros(len(self.coefficients))])
        return np.concatenate([np.zeros(len(self.link.knots)), self._scale_gradients[0] @ self.x])

    @cached_property
    def bounds(self) -> tuple[FloatArray, FloatArray] | None:
        """The Bernstein coefficients of the link's derivative, between which the derivative lies."""
        if self.shape.monotone is False or self.is_straight:
            return None
        link, count = self.link, len(self.link.knots)
        matrix, reach = np.zeros((2 * count - 1, self.size)), (link.knots[1:] - link.knots[:-1]) / 2
        matrix[:count, :count] = slopes = link.basis(link.knots * link.unit, 1)
        matrix[count:, :count] = slopes[:-1] + reach[:, None] / link.unit * link.maps[0][:-1]
        return matrix, matrix[:, :count] @ link.values

    def bend(self, scores: FloatArray) -> FloatArray | None:
        if self.is_straight or self.is_held:
            return None
        across = (self.link.basis(self.u, 1) * scores[:, None]).T @ self.x
        within = (self.x * (scores * self.link(self.u, 2))[:, None]).T @ self.x
        return np.block([[np.zeros((len(across),) * 2), across], [across.T, within]])

    def scale_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The gradient of the log of the outcome scale in the link's values, and in coefficients of `x`."""
        if self.is_straight:
            return np.array([-0.5, 0.5]), np.zeros(x.shape[1])
        on_index, on_link = self._scale_gradients
        return on_link @ self.link.basis(self.u), (on_link * self.slope - on_index) @ x

    @cached_property
    def spreads(self) -> Spreads:
        """Of the index and the link."""
        return self._spreads(self.link)

    @cached_property
    def inner_range(self) -> FloatArray:
        """The least and greatest index of the rows that are not in a tail; of all rows if those are equal."""
        ordered, levels = self._distribution
        inner = ordered[np.abs(levels - 0.5) < 0.5 - TAIL_SHARE + 1e-9]
        is_wide = len(inner) and inner[-1] - inner[0] > 1e-6 * (ordered[-1] - ordered[0])
        return (inner if is_wide else ordered)[[0, -1]]

    @cached_property
    def _distribution(self) -> tuple[FloatArray, FloatArray]:
        """The sorted index, with each row at the middle of its weight, so that negating it mirrors both."""
        weights = self.loss.weights
        if weights.min() == weights.max():
            return np.sort(self.u), (np.arange(len(weights)) + 0.5) / len(weights)
        order = np.argsort(self.u)
        cumulative = np.cumsum(weights[order])
        return self.u[order], (cumulative - weights[order] / 2) / cumulative[-1]

    @cached_property
    def _scale_gradients(self) -> FloatArray:
        return self.spreads.gradients()

    def _spreads(self, link: Spline) -> Spreads:
        low, high = self.inner_range
        clipped = self.u.clip(low, high)
        inner = np.abs(clipped - self.u) <= 1e-9 * (high - low)
        return Spreads(np.array([clipped, link(clipped)]), self.loss.weights, inner, self.loss.family)

    def _most_level(self, noise: float) -> float:
        """The penalty under which curves are likely in proportion to the signal, net of what noise gives.

        A faint curve is thus partly fitted and not tested away, while pure noise keeps a straight link.
        """
        signal = (self.spreads.squares[1] - self.unpenalized * noise) / self.spreads.masses.sum()
        return noise / (_LEAST_ROUGHNESS**2 * signal) if signal > 0 else np.inf

    def _placed_knots(self) -> FloatArray | None:
        """Knots between the quantiles and an even grid, which keeps ties apart. None for a line.

        Each tail gets three more, so that a few far rows bend the link only where they are.
        """
        if self.shape.df == 2 or not self.coefficients.any():
            return None
        n, sizes = self.nobs or len(self.x), np.abs(self.coefficients)
        used = sizes > RESOLUTION * sizes.max()
        ordered, levels = self._distribution
        count = min(MOST_KNOTS, n // 16 + 4, (n - min(used.sum(), self.unpenalized)) // 5)
        if self.discrete[used].all():  # its few values must pin down both the direction and the link
            cells = 1 + np.count_nonzero(np.diff(ordered) > 1e-9 * (ordered[-1] - ordered[0]))
            count = min(count, int(cells if used.sum() == 1 else (cells - used.sum()) // 2))
        if count < 3:
            return None
        count = max(count, int(self.shape.df or 0) + 2)
        even, (low, high) = np.arange(count) / (count - 1), self.inner_range
        quantiles = np.interp(TAIL_SHARE + (1 - 2 * TAIL_SHARE) * even, levels, ordered).clip(low, high)
        knots = 0.7 * quantiles + 0.3 * (low + (high - low) * even)
        below, above = (
            np.arange(1, 4) / 3 * reach if reach > TAIL_SHARE * (high - low) else np.zeros(0)
            for reach in (knots[0] - ordered[0], ordered[-1] - knots[-1])
        )
        return np.concatenate([knots[0] - below[::-1], knots, knots[-1] + above])


def straight_link(level: float) -> Spline:
    """The line of slope 1 with this value at zero."""
    return Spline(np.array([-1.0, 1.0]), level + np.array([-1.0, 1.0]), np.zeros(2))
