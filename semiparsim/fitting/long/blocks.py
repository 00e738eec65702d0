"""The predictor and its Jacobian on one block of rows at a time, in buffers that stay in cache."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.long.source import Part
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.recoding import Recoding
from semiparsim.losses.loss import Loss
from semiparsim.stats import products
from semiparsim.stats.spline import Spline
from semiparsim.terms.index import Index
from semiparsim.terms.linear import Linear
from semiparsim.terms.term import Terms

_BLOCK_ROWS = 8_200  # not a power of two, so that a block's columns do not compete for the same cache lines


@dataclass(frozen=True)
class Point:
    """The parameters of a fit, and how to standardise any rows as its sample was. It holds no row."""

    columns: IntArray  # those outside the link, then those of the index
    center: FloatArray
    scale: FloatArray
    mixing: FloatArray | None  # from the standardised columns to the recoded ones, as rows
    loss: Loss
    offset_center: float
    outside: FloatArray  # the coefficients there
    inside: FloatArray
    link: Spline

    @classmethod
    def of(cls, problem: Problem, recoding: Recoding, terms: Terms) -> Point:
        """At `terms`, which are of the sample's `problem`."""
        columns, loss, offset = (
            np.append(problem.outside, problem.inside),
            problem.loss,
            problem.baseline.offset,
        )
        mixing = None if recoding.mixing is None else recoding.mixing[columns][:, columns].T.toarray("C")
        bare = replace(loss, y=loss.y[:0].copy(), weights=loss.weights[:0].copy())
        center = 0.0 if offset is None else loss.center(offset)
        standard = columns, recoding.center[columns], recoding.scale[columns], mixing
        return cls(*standard, bare, center, *_parameters(terms))

    def at(self, terms: Terms) -> Point:
        """With the parameters of other `terms`."""
        outside, inside, link = _parameters(terms)
        return replace(self, outside=outside, inside=inside, link=link)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.columns) + len(self.link.knots)

    def loss_of(self, endog: FloatArray, weights: FloatArray) -> Loss:
        """Of other rows, on the sample's scale."""
        loss = self.loss
        y = endog / np.exp(loss.shift) if loss.family.link == "log" else (endog - loss.shift) / loss.scale
        return replace(loss, y=y, weights=weights)

    def blocks(self, part: Part, spare: int = 0) -> Iterator[Block]:
        """Runs of the rows of `part`. Each overwrites the last, and has `spare` more rows in its `table`."""
        return (block.linearized() for block in self.predicted(part, spare))

    def predicted(self, part: Part, spare: int = 0) -> Iterator[Block]:
        """`blocks` that have a predictor, but no residuals or design yet."""
        heights = np.array(
            [len(self.columns), len(self.columns) * (self.mixing is not None), self.size + spare]
        )
        buffers = [np.empty(height * min(_BLOCK_ROWS, len(part.endog))) for height in heights]
        for first in range(0, len(part.endog), _BLOCK_ROWS):
            rows = part[first : first + _BLOCK_ROWS]
            n = len(rows.endog)
            x, mixed, table = (each[: k * n].reshape(k, n) for each, k in zip(buffers, heights, strict=True))
            _standardize(rows.exog, self.columns, self.center, 1 / self.scale, x)
            yield Block(
                self, rows, x if self.mixing is None else products.mapped(self.mixing, x, mixed), table
            )


def _parameters(terms: Terms) -> tuple[FloatArray, FloatArray, Spline]:
    index = cast(Index, terms[-1])
    return cast(Linear, terms[0]).coefficients, index.coefficients, index.link


class Block:
    """What a `Linearization` has of some rows. Matrices are transposed: each column is a row of the data."""

    def __init__(self, point: Point, rows: Part, x: FloatArray, table: FloatArray) -> None:
        self.point, self.rows, self.x, self.table = point, rows, x, table
        loss, link, count = point.loss, point.link, len(point.outside)
        self.inside, self.design = x[count:], table[: point.size]
        self.u = _combined(point.inside, self.inside)
        self.value = link(self.u)
        self.predictor = self.value.copy()
        if count:
            self.predictor += _combined(point.outside, x[:count])
        if rows.offset is not None:
            self.predictor += (rows.offset - point.offset_center) / loss.scale
        if rows.absorption is not None:
            self.predictor += rows.absorption.values

    def linearized(self) -> Block:
        """Fill in the residuals and the design, less what any fixed effects explain of it."""
        x, link, count, absorption = self.x, self.point.link, len(self.point.outside), self.rows.absorption
        self.loss = self.point.loss_of(self.rows.endog, self.rows.weights)
        self.root, self.residuals = self.loss.working(self.predictor)
        np.multiply(x[:count], self.root, out=self.design[:count])
        link.basis(self.u, out=self.design[count : count + len(link.knots)].T, times=self.root)
        np.multiply(self.inside, self.root * link(self.u, 1), out=self.design[count + len(link.knots) :])
        if absorption is not None and absorption.slopes is not None:
            for codes in absorption.codes:
                products.subtract_by(codes, self.design, self.root, absorption.slopes)
        return self

    def leverage(self, triangle: FloatArray | None) -> FloatArray:
        """Each row's, if ``triangle.T @ triangle`` inverts the Gram matrix."""
        return 0 * self.u if triangle is None else products.squared_lengths(triangle, self.design)

    def bend(self) -> FloatArray:
        """These rows' part of `Linearization.bend`."""
        link, count, size = self.point.link, len(self.point.outside), self.point.size
        surprise = self.loss.surprise(self.predictor)
        bend = np.zeros((size, size)) if surprise is None else products.gram(self.design, surprise)
        if len(link.knots) > 2:
            scores, knots = self.root * self.residuals, slice(count, count + len(link.knots))
            across = products.cross(link.basis(self.u, 1, times=scores).T, self.inside)
            bend[knots, knots.stop :] += across
            bend[knots.stop :, knots] += across.T
            bend[knots.stop :, knots.stop :] += products.gram(self.inside, scores * link(self.u, 2))
        return bend


@jit
def _standardize(
    exog: FloatArray, columns: IntArray, center: FloatArray, factors: FloatArray, out: FloatArray
) -> None:
    step = 256 if exog.strides[0] > exog.strides[1] else len(exog)  # a row-major array is read in tiles
    for first in range(0, len(exog), step):
        for j in range(len(columns)):
            source, target = exog[first : first + step, columns[j]], out[j, first : first + step]
            for r in range(len(source)):
                target[r] = (source[r] - center[j]) * factors[j]


@jit
def _combined(coefficients: FloatArray, x: FloatArray) -> FloatArray:
    out = np.zeros(x.shape[1])
    for j in range(len(x)):
        row, coefficient = x[j], coefficients[j]
        for r in range(len(out)):
            out[r] += coefficient * row[r]
    return out
