"""The loss of a generalised linear model, which is all that the solver knows of the outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.losses.family import Family
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class Loss:
    """A family's weighted deviance, for an outcome of order 1.

    The predictor in the user's units is ``shift + scale * predictor``.
    """

    y: FloatArray
    weights: FloatArray
    family: Family
    shift: float
    scale: float

    @classmethod
    def of(cls, endog: FloatArray, weights: FloatArray, family: Family) -> Loss:
        """Standardise `endog` as far as the family allows."""
        if family.is_linear:
            values, center, scale = standardize(endog[:, None], weights)
            return cls(values[:, 0], weights, family, center[0], scale[0])
        size = np.average(np.abs(endog), weights=weights) if family.link == "log" else 1.0
        return cls(endog / size, weights, family, np.log(size), 1.0)

    @cached_property
    def is_binary(self) -> bool:
        """Whether the mean fixes the variance. Counts and fractions are rarely dispersed as assumed."""
        return self.family.name == "Binomial" and bool(((self.y == 0) | (self.y == 1)).all())

    @property
    def level(self) -> float:
        """The best constant predictor."""
        return float(self.family.predictor(np.average(self.y, weights=self.weights, keepdims=True))[0])

    def center(self, summand: FloatArray) -> float:
        """The mean of a summand of the predictor; under the log link, that of the factor it stands for."""
        if self.family.link == "log":
            return float(special.logsumexp(summand, b=self.weights / self.weights.sum()))
        return float(self.weights @ summand / self.weights.sum())

    def rows(self, predictor: FloatArray) -> FloatArray:
        """Each row's weighted deviance."""
        return self.weights * self.family.loss(self.y, self.family.mean(self.family.bounded(predictor)))

    def working(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The roots of the working weights, and Pearson's residuals (McCullagh and Nelder 1989, 2.5).

        With mean mu, variance V and sampling weight w they are ``mu' sqrt(w / V)`` and
        ``(y - mu) sqrt(w / V)``. Their product is minus half the loss's first derivative, and the square of
        the first is half its expected second derivative.
        """
        if self.family.is_linear:
            root = np.sqrt(self.weights)
            return root, root * (self.y - predictor)
        mean, slope, _ = self.family.derivatives(self.family.bounded(predictor))
        precision = np.sqrt(self.weights / self.family.variance(mean))
        return slope * precision, (self.y - mean) * precision

    def surprise(self, predictor: FloatArray) -> FloatArray | None:
        """One less the observed over the expected second derivative; None where they agree.

        It is ``(y - mu) (mu'' / mu'^2 - V' / V)``, which vanishes under a canonical link.
        """
        family = self.family
        if family.is_canonical:
            return None
        mean, slope, curvature = family.derivatives(family.bounded(predictor))
        growth = (1 - 2 * mean) / family.variance(mean) if family.name == "Binomial" else family.power / mean
        return (self.y - mean) * (curvature / slope**2 - growth)
