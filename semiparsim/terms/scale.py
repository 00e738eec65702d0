"""The outcome scale, on which an index has the spread of its link.

Both spreads are standard deviations over the inner 98% of the index, weighted by the sampling weights
times the family's working weights. Their ratio is 1 under a straight link, so the coefficients are then
those of OLS or the GLM. Trimming keeps a few far rows from deciding it under a steep link.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.losses.family import Family

TAIL_SHARE = 0.01


@dataclass(frozen=True)
class Spreads:
    """The spreads of an index u and of its link m(u). Arrays with two rows hold them in that order."""

    values: FloatArray  # (2, n), with u clipped to its inner range
    weights: FloatArray  # the sampling weights
    inner: np.ndarray  # the rows that clipping left alone
    family: Family

    @cached_property
    def information(self) -> FloatArray | float:
        """Each row's working weight."""
        return 1.0 if self.family.is_linear else self.family.information(self.values[1])

    @cached_property
    def masses(self) -> FloatArray:
        """Each row's weight in the spreads."""
        return self.weights * self.inner * self.information

    @cached_property
    def deviations(self) -> FloatArray:
        """`values` less their means."""
        return self.values - (self.values @ self.masses / self.masses.sum())[:, None]

    @cached_property
    def squares(self) -> FloatArray:
        """The two weighted sums of squares."""
        return self.deviations**2 @ self.masses + np.finfo(float).tiny

    @property
    def ratio(self) -> float:
        """The factor that puts the index on the outcome scale, on which the link rises with it."""
        trend = self.deviations.prod(axis=0) @ self.masses
        return float(np.copysign(max(np.sqrt(self.squares[1] / self.squares[0]), 1e-8), trend))

    def stretched(self, factor: float) -> Spreads:
        """Those of the index times `factor`, under a link that undoes that."""
        factors = np.array([[factor], [1.0]])
        moved = replace(self, values=self.values * factors)
        vars(moved).update(
            information=self.information, masses=self.masses, deviations=self.deviations * factors
        )
        return moved

    def gradients(self) -> FloatArray:
        """The derivatives of the log of the link's spread in each m(u), and of the index's in each u.

        The first includes the move of both spreads' working weights.
        """
        on_index, on_link = self.masses * self.deviations / self.squares[:, None]
        if not self.family.is_linear:
            up, down = (self.family.information(self.values[1] + shift) for shift in (1e-4, -1e-4))
            on_link = on_link + self.weights * self.inner * (up - down) / 2e-4 * self._contrast
        return np.array([on_index, on_link])

    def sampling(self) -> FloatArray:
        """Each row's part in the error of the log of `ratio` that comes from drawing the index.

        The influence function of a trimmed mean is that of the clipped values (Huber 1981, 3.3). The
        terms are enlarged so that two errors reach as far up as they would on the log scale.
        """
        terms = self.weights * self.influence
        return terms * enlargement(float(np.linalg.norm(terms)))

    @property
    def influence(self) -> FloatArray:
        """`sampling` for each unit of a row's weight, and not enlarged."""
        terms = self.information * self._contrast
        return terms - np.average(terms, weights=self.weights)

    @property
    def _contrast(self) -> FloatArray:
        return np.array([-0.5, 0.5]) / self.squares @ self.deviations**2


def enlargement(error: float) -> float:
    """The factor by which two such errors of a logarithm reach further up on the plain scale."""
    return float(special.exprel(2 * min(error, 1)))
