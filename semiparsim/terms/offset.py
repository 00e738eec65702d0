"""A known part of the predictor, such as the logarithm of an exposure."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from semiparsim._typing import FloatArray
from semiparsim.losses.loss import Loss
from semiparsim.terms.term import Term


@dataclass(frozen=True)
class Offset(Term):
    """It is centred, so that the link has the outcome's level."""

    given: FloatArray  # in the user's units
    loss: Loss

    @cached_property
    def center(self) -> float:
        """The offset of a typical row, in the user's units."""
        return self.loss.center(self.given)

    @cached_property
    def value(self) -> FloatArray:
        return (self.given - self.center) / self.loss.scale

    def learnt(self) -> dict[str, Any]:
        return {"offset_center": self.center}
