"""Columns that enter the predictor outside the link."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.terms.term import Block, Penalty, Term


@dataclass(frozen=True)
class Linear(Term):
    """``z'a``."""

    z: FloatArray
    coefficients: FloatArray
    blocks: Sequence[Block] = ()  # among the columns of z

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.coefficients)

    @property
    def value(self) -> FloatArray:
        return self.z @ self.coefficients

    def linearize(self, out: FloatArray) -> None:
        out[:] = self.z

    def penalties(self) -> list[Penalty]:
        matrices = [np.eye(self.size)[own] * factors[:, None] for own, factors in self.blocks]
        return [Penalty(matrix, matrix @ self.coefficients) for matrix in matrices]

    def moved(self, step: FloatArray) -> Self:
        return replace(self, coefficients=self.coefficients + step)
