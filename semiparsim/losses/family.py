"""The outcome's distribution, reduced to what fitting needs."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray

# In an outcome of order 1, differences below this are taken for rounding error.
RESOLUTION = 1e-11


@dataclass(frozen=True)
class Family:
    """A variance function and an outer link.

    Attributes
    ----------
    name : str
        As statsmodels names it: "Gaussian", "Binomial", "Poisson", "Gamma" or "Tweedie".
    link : str
        "identity" or "log" if Gaussian; "logit", "probit" or "cloglog" if Binomial; otherwise "log".
    power : float
        The variance is proportional to the mean to this power. Not used by Binomial.
    """

    name: str = "Gaussian"
    link: str = "identity"
    power: float = 0.0

    @property
    def is_linear(self) -> bool:
        """Whether the mean is the predictor itself, so that least squares needs no iteration."""
        return self.link == "identity"

    @property
    def is_bounded(self) -> bool:
        """Whether the outcome lies between 0 and 1."""
        return self.name in ("Binomial", "Ordered")

    @property
    def is_canonical(self) -> bool:
        """Whether the mean's slope equals the variance function."""
        return self.link in ("identity", "logit") or self.power == 1

    def predictor(self, mean: FloatArray) -> FloatArray:
        """The outer link."""
        if self.link == "cloglog":
            return np.log(-np.log1p(-mean))
        links = {"identity": np.positive, "log": np.log, "logit": special.logit, "probit": special.ndtri}
        return links[self.link](mean)

    def mean(self, predictor: FloatArray) -> FloatArray:
        """The inverse of the outer link."""
        if self.link == "cloglog":
            return -np.expm1(-np.exp(np.minimum(predictor, 10)))
        if self.link == "log":
            return np.exp(np.minimum(predictor, 700))
        inverses = {"identity": np.positive, "logit": special.expit, "probit": special.ndtr}
        return inverses[self.link](predictor)

    def bounded(self, predictor: FloatArray) -> FloatArray:
        """`predictor`, kept where the mean has a positive variance. For an outcome of order 1."""
        return predictor if self.is_linear else np.clip(predictor, *_limits(self.link))

    def derivatives(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The mean, and its first two derivatives in the predictor."""
        mean = self.mean(predictor)
        if self.link == "identity":
            return mean, np.ones_like(mean), np.zeros_like(mean)
        if self.link == "log":
            return mean, mean, mean
        if self.link == "logit":
            slope = mean * (1 - mean)
            return mean, slope, slope * (1 - 2 * mean)
        if self.link == "probit":
            slope = np.exp(-(predictor**2) / 2) / np.sqrt(2 * np.pi)
            return mean, slope, -predictor * slope
        hazard = np.exp(np.minimum(predictor, 10))
        slope = hazard * np.exp(-hazard)
        return mean, slope, slope * (1 - hazard)

    def variance(self, mean: FloatArray) -> FloatArray:
        """The variance function."""
        return mean * (1 - mean) if self.name == "Binomial" else mean**self.power

    def information(self, predictor: FloatArray) -> FloatArray:
        """The working weight: the mean's squared slope over its variance."""
        mean, slope, _ = self.derivatives(self.bounded(predictor))
        return slope**2 / self.variance(mean)

    def deviance(self, y: FloatArray, mean: FloatArray) -> FloatArray:
        """Each row's deviance."""
        if self.name == "Binomial":
            return 2 * (special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean))
        return self.loss(y, mean) - np.where(
            (y == 0) & (0 < self.power < 2), -2 / (2 - self.power or 1), self.loss(y, y)
        )

    def loss(self, y: FloatArray, mean: FloatArray) -> FloatArray:
        """Each row's deviance, up to a term in `y` alone, which would be infinite for a Gamma zero."""
        if self.name == "Binomial":
            return -2 * (y * np.log(mean) + (1 - y) * np.log1p(-mean))
        if self.power == 0:
            return (y - mean) ** 2
        if self.power == 1:  # the limit of the general form, which is several times slower
            return 2 * (mean - 1 - special.xlogy(y, mean))
        return 2 * (special.boxcox(mean, 2 - self.power) - y * special.boxcox(mean, 1 - self.power))


@cache
def _limits(link: str) -> tuple[float, float]:
    """The predictors of the most extreme means. A positive mean needs more room, as offsets spread it."""
    edges = [RESOLUTION**2, RESOLUTION**-2] if link == "log" else [RESOLUTION, 1 - RESOLUTION]
    low, high = Family(link=link).predictor(np.array(edges)).tolist()
    return low, high
