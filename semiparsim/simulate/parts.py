"""The named links, coefficients, errors and outcomes from which designs are built."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.losses.family import Family
from semiparsim.simulate.covariates import student

_ZERO_SHARE = 0.25  # of a spending outcome


class Link(NamedTuple):
    """From the index to the predictor, with the errors and outcome that it has unless others are given."""

    function: Callable[[FloatArray], FloatArray]
    errors: str = "normal"
    outcome: str = "continuous"


def _model_one(u: FloatArray) -> FloatArray:
    return 3 * u + 10 * np.sin(u)


LINKS = {
    "I": Link(_model_one),
    "II": Link(lambda u: u + 4 * np.sqrt(np.abs(u + 1))),
    "linear": Link(lambda u: u),
    "tanh": Link(lambda u: 1.5 * np.tanh(u)),
    "cubic": Link(lambda u: u + u**3 / 4),
    "exp": Link(lambda u: np.exp(1.5 * u)),
    "square": Link(lambda u: u**2),
    "abs": Link(lambda u: 2 * np.abs(u)),
    "kink": Link(lambda u: 2 * np.maximum(u, 0)),
    "flat": Link(lambda u: 3 * (u - np.clip(u, -0.7, 0.7))),
    "noise": Link(lambda u: 0 * u),
    "hetero": Link(_model_one, errors="hetero"),
    "spend": Link(lambda u: np.exp(0.7 * u), errors="multiplicative"),
    "binary": Link(lambda u: 3 * np.tanh(u), outcome="binary"),
    "count": Link(lambda u: np.log(4) + special.log_expit(2 * u), outcome="count"),
}


def _padded(values: list[float], p: int) -> FloatArray:
    return np.pad(values[:p], (0, max(p - len(values), 0)))


# Functions of p and of the size of a coefficient that can just be detected.
COEFFICIENTS: dict[str, Callable[[int, float], FloatArray]] = {
    "five": lambda p, _: _padded([1, 1, 2, -1, -1], p),
    "ten": lambda p, _: _padded([1, 1, 1, -1, -1] * 2, p),
    "decay": lambda p, _: 1 / np.arange(1.0, p + 1) ** 2,
    "weak": lambda p, limit: _padded([np.sqrt(1 - 4 * limit**2), limit, limit, -limit, -limit], p),
    "dense": lambda p, _: np.resize([1.0, 0.5, -1.0, 0.75, -0.5], p),
}

# Functions of a standard normal, the index and the mean. All have mean 0.
ERRORS: dict[str, Callable[[FloatArray, FloatArray, FloatArray], FloatArray]] = {
    "normal": lambda z, u, mean: z,
    "hetero": lambda z, u, mean: (0.5 + np.abs(u)) * z,
    "t3": lambda z, u, mean: student(z, 3) / np.sqrt(3),
    "lognormal": lambda z, u, mean: (np.exp(z) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
    "multiplicative": lambda z, u, mean: mean * np.expm1(z - 0.5),
}


class Outcome(NamedTuple):
    """The family to fit, and the quantile function that takes a level and a mean to an outcome."""

    family: Family
    quantile: Callable[[FloatArray, FloatArray], FloatArray] | None  # None: the mean plus an error

    def statsmodels_family(self) -> Any:
        """The value for the model's `family` argument."""
        from statsmodels.genmod import families

        options = {"link": families.links.Log()} if self.family.link == "log" else {}
        if self.family.name == "Tweedie":
            options["var_power"] = self.family.power
        return getattr(families, self.family.name)(**options)


def _count(level: FloatArray, mean: FloatArray) -> FloatArray:
    from scipy.stats import poisson

    return poisson.ppf(level, mean)


def _gamma(level: FloatArray, mean: FloatArray) -> FloatArray:
    return mean * special.gammaincinv(2, level) / 2


def _spending(level: FloatArray, mean: FloatArray) -> FloatArray:
    """Zero, or log-normal."""
    among_spenders = np.maximum(level - _ZERO_SHARE, 0) / (1 - _ZERO_SHARE)
    return mean * np.exp(special.ndtri(among_spenders) - 0.5) / (1 - _ZERO_SHARE)


OUTCOMES = {
    "continuous": Outcome(Family(), None),
    "binary": Outcome(Family("Binomial", "logit"), lambda level, mean: 1.0 * (level > 1 - mean)),
    "count": Outcome(Family("Poisson", "log", 1.0), _count),
    "gamma": Outcome(Family("Gamma", "log", 2.0), _gamma),
    "spending": Outcome(Family("Tweedie", "log", 1.5), _spending),
}
