"""The weights that let one level's rows stand for a population, and how far they can."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semiparsim._typing import FloatArray, IntArray

# A chance below this share of the level's frequency is remote.
_REMOTE = 0.05


@dataclass(frozen=True)
class Reweighting:
    """The rows of one `level`, standing for the rows of the level `among`, or for all, in each group."""

    level: int
    among: int | None
    codes: IntArray
    chances: FloatArray  # (n, levels)
    weights: FloatArray  # (n, groups): the sampling weights, and zero outside the group

    @cached_property
    def target(self) -> FloatArray:
        """Each row's share of its group's population."""
        is_member = np.ones(len(self.codes)) if self.among is None else self.codes == self.among
        return _shares(self.weights * is_member[:, None])

    @cached_property
    def shares(self) -> FloatArray:
        """Inverse probability weights that sum to 1 in each group.

        Of m rows, none has more than the root of m times their mean (Ionides 2008). That bounds the
        variance, and the bias vanishes as m grows.
        """
        own = self.weights * (self.codes == self.level)[:, None]
        odds = (1 if self.among is None else self.chances[:, self.among]) / self.chances[:, self.level]
        return _shares(own * np.minimum(odds[:, None], np.sqrt(self.counts) * (odds @ _shares(own))))

    @property
    def counts(self) -> IntArray:
        """The level's rows in each group."""
        return np.count_nonzero(self.weights[self.codes == self.level], axis=0)

    @property
    def effective_counts(self) -> FloatArray:
        """Kish's number of equally weighted rows that would be as precise."""
        squares = np.square(self.shares).sum(axis=0)
        return np.divide(1, squares, out=0 * squares, where=squares > 0)

    @property
    def unsupported(self) -> FloatArray:
        """The share of each population that has no counterpart at the level.

        Those are the rows whose chances of it are remote, and add up to less than one expected row.
        """
        if self.among == self.level:
            return np.zeros(self.weights.shape[1])
        chances = self.chances[:, self.level]
        order = np.argsort(chances)
        order = order[chances[order] < _REMOTE * chances.mean()]
        expected = np.cumsum(chances[order, None] * (self.weights[order] > 0), axis=0)
        return (self.target[order] * (expected < 1)).sum(axis=0)


def _shares(weights: FloatArray) -> FloatArray:
    totals = weights.sum(axis=0)
    return weights / np.where(totals > 0, totals, 1)
