"""Long data with fixed effects. Those are profiled out before each pass, so its blocks come projected."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from semiparsim.fitting.long.blocks import Point
from semiparsim.fitting.long.source import Absorption, InMemory, Part, Sums
from semiparsim.stats import products
from semiparsim.stats.absorption import FactorProjector
from semiparsim.terms.absorbed import Absorbed


@dataclass(frozen=True)
class Absorbing(InMemory):
    """The rows, with the effects that are best at `point`. Only passes at that point are right."""

    point: Point
    term: Absorbed
    level: float = 0.0

    @classmethod
    def of(cls, rows: InMemory, point: Point) -> Self:
        """With effects of zero, which `at` has yet to fit."""
        inputs = rows.inputs
        assert inputs.baseline.factors is not None
        term = Absorbed.of(inputs.baseline.factors, point.loss_of(inputs.endog, inputs.weights))
        return cls(inputs, rows.workers, point, term)

    @property
    def projector(self) -> FactorProjector:
        return self.term.projector

    def at(self, point: Point) -> Self:
        predictor = np.concatenate(super().total(_predictor, point)["predictor"])
        term, level = self.term.fitted(predictor + self.term.value)
        return replace(self, point=point, term=term, level=level)

    def total(self, function: Callable[[Any, Part], Sums], shared: Any) -> Sums:
        leverage = np.broadcast_to(self.inputs.covariance.crossing(self.projector.parts), self.nobs)
        return self._total(function, shared, replace(self._absorption, leverage=leverage))

    @cached_property
    def _absorption(self) -> Absorption:
        """With the regression of the design on the levels, which takes a pass."""
        factors, values = self.term.factors, self.term.value + self.level
        raw = Absorption(factors.codes, values, np.broadcast_to(0.0, self.nobs))
        sums = self._total(_by_level, (self.point, sum(factors.sizes)), raw)["levels"]
        return replace(raw, slopes=np.ascontiguousarray(self.projector.solve(sums.T).T))


def _predictor(point: Point, part: Part) -> Sums:
    return {"predictor": [block.predictor for block in point.predicted(part)]}


def _by_level(shared: tuple[Point, int], part: Part) -> Sums:
    point, levels = shared
    sums = np.zeros((levels, point.size))
    for block in point.blocks(part):
        assert block.rows.absorption is not None
        for codes in block.rows.absorption.codes:
            products.add_by(codes, block.design, block.root, sums)
    return {"levels": sums}
