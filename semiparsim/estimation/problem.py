"""The default method's inputs on a standard scale, so that nothing it does depends on units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family
from semiparsim.inference.covariance import Covariance
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class Response:
    """The outcome, of order 1, and how its rows are distributed.

    The user's predictor is ``shift + scale * predictor``.
    """

    y: FloatArray
    weights: FloatArray
    family: Family
    covariance: Covariance
    shift: float
    scale: float

    @classmethod
    def of(cls, endog: FloatArray, weights: FloatArray, family: Family, covariance: Covariance) -> "Response":
        """Standardise `endog` as far as the family allows."""
        if family.is_linear:
            values, center, scale = standardize(endog[:, None], weights)
            return cls(values[:, 0], weights, family, covariance, center[0], scale[0])
        size = np.average(np.abs(endog), weights=weights) if family.link == "log" else 1.0
        return cls(endog / size, weights, family, covariance, np.log(size), 1.0)

    @cached_property
    def is_binary(self) -> bool:
        """Whether the mean fixes the variance. Counts and fractions are rarely dispersed as assumed."""
        return self.family.name == "Binomial" and bool(((self.y == 0) | (self.y == 1)).all())

    @cached_property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return len(self.y) ** 2 / float(self.weights @ self.weights)


@dataclass(frozen=True)
class Problem:
    """A response and standardised columns."""

    response: Response
    x: FloatArray
    linear: BoolArray  # outside the link
    forced: BoolArray  # never dropped or shrunk
    discrete: BoolArray

    def take(self, columns: IntArray) -> FloatArray:
        """The given sorted columns, without a copy if they are all of them."""
        return self.x if len(columns) == self.x.shape[1] else self.x[:, columns]

    def combine(self, coefficients: FloatArray) -> FloatArray:
        """``x @ coefficients``, reading only the columns that count."""
        used = np.flatnonzero(coefficients)
        if 4 * len(used) > len(coefficients):
            return self.x @ coefficients
        return self.x[:, used] @ coefficients[used]
