"""Columns that enter the predictor outside the link."""

from dataclasses import dataclass, replace
from typing import Self

from semiparsim._typing import FloatArray
from semiparsim.terms.term import Term


@dataclass(frozen=True)
class Linear(Term):
    """``z'a``."""

    z: FloatArray
    coefficients: FloatArray

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.coefficients)

    @property
    def value(self) -> FloatArray:
        return self.z @ self.coefficients

    def linearize(self, out: FloatArray) -> None:
        out[:] = self.z

    def moved(self, step: FloatArray) -> Self:
        return replace(self, coefficients=self.coefficients + step)
