"""Distributions of the regressors. Each column is a function of one of p correlated standard normals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray

NORMAL_GRID = np.linspace(-8, 8, 4001)
_DEGREES = 5
_GAMMA_SHAPE = 2


def student(z: FloatArray, degrees: int) -> FloatArray:
    """The values of Student's t that have the same ranks as the standard normal `z`."""
    return np.interp(z, NORMAL_GRID, _student_table(degrees))


@cache
def _student_table(degrees: int) -> FloatArray:
    return -np.sign(NORMAL_GRID) * special.stdtrit(degrees, special.ndtr(-np.abs(NORMAL_GRID)))


@cache
def _gamma_table() -> FloatArray:
    return (special.gammainccinv(_GAMMA_SHAPE, special.ndtr(-NORMAL_GRID)) - _GAMMA_SHAPE) / _GAMMA_SHAPE**0.5


MARGINALS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "normal": lambda z: z,
    "t5": lambda z: student(z, _DEGREES),
    "skew": lambda z: np.interp(z, NORMAL_GRID, _gamma_table()),
    "lognormal": lambda z: (np.exp(z) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
    "scaled-dummy": lambda z: np.where(z > 0.5, 1.497, -0.668),  # mean 0 and variance 1
    "dummy": lambda z: 1.0 * (z > 0.5),
    "rare": lambda z: 1.0 * (z > special.ndtri(0.97)),
}
DUMMIES = ("scaled-dummy", "dummy", "rare")


@dataclass(frozen=True)
class Covariates:
    """A distribution for the regressors: a Gaussian copula and a pattern of marginals.

    Parameters
    ----------
    marginals : tuple of str
        Repeated along the columns. "normal", "skew" (gamma), "lognormal" and "scaled-dummy" have mean 0
        and variance 1; "t5" is Student's t; "dummy" and "rare" are 1 in 31% and 3% of the rows, else 0.
    correlation : float
        Of neighbouring columns' normal scores, from 0 to below 1.
    compound : bool
        Give every pair of columns that correlation. Otherwise it decays with distance, as in an AR(1).
    """

    marginals: tuple[str, ...] = ("normal",)
    correlation: float = 0.0
    compound: bool = False

    def __post_init__(self) -> None:
        if not self.marginals or not set(self.marginals) <= MARGINALS.keys():
            raise ValueError(f"marginals must be a tuple of {list(MARGINALS)}, not {self.marginals!r}.")
        if not 0 <= self.correlation < 1:
            raise ValueError(f"correlation must be from 0 to below 1, not {self.correlation!r}.")

    def draw(self, n: int, p: int, rng: np.random.Generator) -> FloatArray:
        """Draw `n` independent rows of `p` columns."""
        return self.transform(self.normal_scores(n, p, rng), np.arange(p))

    def normal_scores(self, n: int, p: int, rng: np.random.Generator) -> FloatArray:
        """Draw the correlated standard normals behind the columns."""
        rho, columns = self.correlation, rng.standard_normal((p, n))
        if self.compound:
            columns *= np.sqrt(1 - rho)
            columns += np.sqrt(rho) * rng.standard_normal(n)
        elif rho:
            columns[1:] *= np.sqrt(1 - rho**2)
            for j in range(1, p):
                columns[j] += rho * columns[j - 1]
        return columns.T

    def transform(self, scores: FloatArray, columns: IntArray) -> FloatArray:
        """Overwrite the normal `scores` of the given `columns` with their values."""
        names = self.marginals_of(columns)
        for name in set(self.marginals) - {"normal"}:
            scores[:, names == name] = MARGINALS[name](scores[:, names == name])
        return scores

    def marginals_of(self, columns: IntArray) -> np.ndarray:
        """The name of each column's marginal."""
        return np.array(self.marginals)[columns % len(self.marginals)]

    def correlations(self, lags: IntArray) -> FloatArray:
        """The correlation of normal scores that are `lags` columns apart."""
        return self.correlation ** (lags != 0 if self.compound else np.abs(lags)).astype(float)

    def score(self, x: FloatArray) -> FloatArray:
        """The gradient of the log density at each row. For normal or independent t columns only."""
        if self.marginals == ("t5",) and not self.correlation:
            return -(_DEGREES + 1) * x / (_DEGREES + x**2)
        if self.marginals != ("normal",):
            raise ValueError("The score is available for normal and for independent t5 covariates only.")
        columns = np.arange(x.shape[1])
        return -np.linalg.solve(self.correlations(columns[:, None] - columns), x.T).T


COVARIATES = {
    "normal": Covariates(),
    "t5": Covariates(("t5",)),
    "ar": Covariates(correlation=0.5),
    "ar8": Covariates(correlation=0.8),
    "ar9": Covariates(correlation=0.9),
    "cs": Covariates(correlation=0.5, compound=True),
    "cs8": Covariates(correlation=0.8, compound=True),
    "cs9": Covariates(correlation=0.9, compound=True),
    "skew": Covariates(("skew",), 0.5),
    "lognormal": Covariates(("lognormal",), 0.5),
    "heavy": Covariates(("t5",), 0.5),
    "dummy": Covariates(("normal", "scaled-dummy"), 0.5),
    "dummies": Covariates(("normal", "dummy", "dummy", "dummy", "dummy"), 0.5),
    "rare": Covariates(("normal", "rare"), 0.5),
}
