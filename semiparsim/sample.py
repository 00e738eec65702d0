"""The checked arrays that every estimator and pilot works on."""

from dataclasses import dataclass, field, replace

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.stats.moments import standardize

LONG_ROWS = 100_000  # from here on, a fit searches on a random sample and then sums over blocks of rows


@dataclass(frozen=True)
class Sample:
    """What a pilot sees. The arrays are finite and read-only, and no column is constant.

    Attributes
    ----------
    endog : ndarray of shape (n,)
        The outcome, as float64.
    exog : ndarray of shape (n, p)
        The regressors in the user's units, as float64, without an intercept.
    weights : ndarray of shape (n,)
        Positive sampling weights with mean 1; all ones if the user gave none.
    groups : ndarray of shape (n,) or None
        Cluster codes 0, 1, ... of the rows. Folds must keep a cluster together.
    discrete : ndarray of shape (p,)
        True for the columns with at most five distinct values.
    rng : numpy.random.Generator
        The only source of randomness, seeded by ``random_state``.
    """

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray
    groups: IntArray | None
    discrete: BoolArray
    rng: np.random.Generator
    order: IntArray | None = field(default=None, repr=False)  # of long data's rows, by their values

    def take_columns(self, columns: IntArray | BoolArray) -> Sample:
        """The same rows with only the given columns."""
        return replace(self, exog=self.exog[:, columns], discrete=self.discrete[columns])

    def take_rows(self, rows: IntArray | BoolArray) -> Sample:
        """The given rows. A column may be constant on them."""
        weights = self.weights[rows]
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(
            self,
            endog=self.endog[rows],
            exog=self.exog[rows],
            weights=weights / weights.mean(),
            groups=groups,
            order=None,
        )

    def shuffled_rows(self) -> IntArray:
        """A random order of the rows that ignores their given order, the column order and all units."""
        size = np.zeros(len(self.endog))
        step = max(1, 2**22 // len(size))
        for first in range(0, self.exog.shape[1], step):
            block = standardize(self.exog[:, first : first + step], self.weights).values
            size += np.einsum("ij,ij->i", block, block)
        outcome = standardize(self.endog[:, None], self.weights).values[:, 0]
        # Single precision hides the rounding error that would otherwise break exact ties at random.
        keys = np.array([self.weights, np.abs(outcome), size], dtype=np.float32)
        return self.rng.permutation(np.lexsort(keys))

    def folds(self, count: int) -> IntArray:
        """The cross-validation fold of each row. Clusters stay whole, so there may be fewer than `count`."""
        place = np.argsort(self.shuffled_rows())
        if self.groups is None:
            return place % count
        first_place = np.full(self.groups.max() + 1, len(place))
        np.minimum.at(first_place, self.groups, place)
        return np.argsort(np.argsort(first_place))[self.groups] % count
