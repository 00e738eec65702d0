"""Fixed effects outside the link. They take no columns of the design: each fit profiles them out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.losses.loss import Loss
from semiparsim.stats.absorption import FactorProjector, Factors
from semiparsim.terms.index import Index
from semiparsim.terms.term import Term, Terms, total

_STEPS = 60
_LONGEST_MOVE = 3.0  # of a row's predictor in one step, since Newton's overshoots from below a large count
_TOLERANCE = 1e-14  # of a step's gain, as a share of the squared residuals


@dataclass(frozen=True)
class Absorbed(Term):
    """A value for each level of some factors. Each factor is centred, so the link has the outcome's level."""

    factors: Factors
    effects: FloatArray
    loss: Loss
    projector: FactorProjector  # under the working weights at which the effects were last fitted

    @classmethod
    def of(cls, factors: Factors, loss: Loss) -> Self:
        """Effects of zero."""
        return cls(
            factors, np.zeros(sum(factors.sizes)), loss, FactorProjector(factors, np.sqrt(loss.weights))
        )

    @cached_property
    def value(self) -> FloatArray:
        return self.factors.spread(self.effects)

    def profiled(self, terms: Terms) -> Terms:
        best, level = self.fitted(total(terms))
        return *(best if term is self else term for term in terms[:-1]), cast(Index, terms[-1]).raised(level)

    def fitted(self, predictor: FloatArray) -> tuple[Self, float]:
        """The best effects given the rest of `predictor`, and the level that centring takes from them."""
        (effects, projector), level = self._best(predictor), 0.0
        for codes, part in zip(self.factors.codes, self.factors.parts, strict=True):
            center = self.loss.center(effects[codes])
            effects[part] -= center
            level += center
        return replace(self, effects=effects, projector=projector), level

    def absorbing(self) -> FactorProjector:
        return self.projector

    def learnt(self) -> dict[str, Any]:
        return {"effects": self.effects * self.loss.scale}

    def _best(self, predictor: FloatArray) -> tuple[FloatArray, FactorProjector]:
        """Newton's steps in the effects alone, from those in `predictor`. Least squares needs only one."""
        loss, effects, projector = self.loss, self.effects.copy(), self.projector
        for _ in range(_STEPS):
            root, residuals = loss.working(predictor)
            if not (loss.family.is_linear or np.allclose(root, projector.root, rtol=1e-11, atol=0)):
                projector = FactorProjector(self.factors, root)
            step = projector.regress(residuals[:, None])[0]
            step[self.factors.parts[0]] += root @ residuals / (root @ root)
            if loss.family.is_linear:
                return effects + step, projector
            moves = self.factors.spread(step)
            if (root * residuals) @ moves <= _TOLERANCE * (residuals @ residuals):
                break
            now, size = loss.rows(predictor).sum(), min(1, _LONGEST_MOVE / np.abs(moves).max())
            while loss.rows(predictor + size * moves).sum() > now + 1e-12 * abs(now):
                size /= 2
            effects, predictor = effects + size * step, predictor + size * moves
        return effects, projector
