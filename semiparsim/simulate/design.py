"""A data-generating process, built from parts."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.pilots.options import check_count
from semiparsim.simulate.covariates import COVARIATES, Covariates
from semiparsim.simulate.parts import COEFFICIENTS, ERRORS, LINKS, OUTCOMES, Link, Outcome
from semiparsim.simulate.truth import Truth, population_truth, working_covariance

_DEFAULT_ROWS = 500

PAPER_DESIGNS = tuple(f"{link}-{kind}-five-200" for link in ("I", "II") for kind in ("normal", "t5", "ar"))


@dataclass(frozen=True)
class Draw:
    """One simulated data set.

    Attributes
    ----------
    endog, exog : ndarray
        The outcome and the regressors.
    mean : ndarray
        The true ``E[y | x]`` of each row.
    family : statsmodels family or None
        The family to fit.
    weights, groups : ndarray or None
        Sampling weights and cluster codes, if the design has them.
    """

    endog: FloatArray
    exog: FloatArray
    mean: FloatArray
    family: Any = None
    weights: FloatArray | None = None
    groups: IntArray | None = None


@dataclass(frozen=True)
class Design:
    """A single-index model to draw data from. :doc:`/simulate` lists the named parts.

    Parameters
    ----------
    link : str or callable
        From the index to the predictor: the mean, its logit or its logarithm, according to `outcome`.
    covariates : str or Covariates
        The regressors' distribution.
    coefficients : str or sequence of float
        The leading coefficients. They are padded with zeros and scaled to unit length.
    p, n : int
        The numbers of columns and rows.
    errors : str or callable, optional
        For a continuous outcome. A function takes a standard normal, the index and the mean.
    outcome : {"continuous", "binary", "count", "gamma", "spending"}, optional
        The outcome's distribution. Like `errors`, its default depends on the link's name.
    clusters : int, optional
        Put the rows in this many clusters, within which regressors and errors have correlation 0.5.
    weighted : bool
        Sample rows with a chance that depends on their error and first column, and give the weights.
    """

    link: str | Callable[[FloatArray], FloatArray] = "II"
    covariates: str | Covariates = "normal"
    coefficients: str | Sequence[float] = "five"
    p: int = 200
    n: int = _DEFAULT_ROWS
    errors: str | Callable[[FloatArray, FloatArray, FloatArray], FloatArray] | None = None
    outcome: str | None = None
    clusters: int | None = None
    weighted: bool = False

    def __post_init__(self) -> None:
        check_count("p", self.p, 1)
        check_count("n", self.n, 2)
        if self.clusters is not None:
            check_count("clusters", self.clusters, 2)
        if self.errors is not None and self._outcome.quantile is not None:
            raise ValueError("Only a continuous outcome takes errors.")
        _ = self.distribution, self._errors, self._unit  # an unknown part is refused here, not in a worker

    @classmethod
    def from_name(cls, name: str) -> Design:
        """Read ``link-covariates-coefficients-p``, such as ``"II-ar-five-200"``.

        Further parts may follow in any order: ``n100``, errors, an outcome, ``clusters50``, ``weighted``.
        """
        match = re.fullmatch(r"(\w+)-(\w+)-(\w+)-(\d+)((?:-\w+)*)", name)
        if match is None:
            raise ValueError(f"A design's name starts link-covariates-coefficients-p, unlike {name!r}.")
        link, covariates, coefficients, p, further = match.groups()
        options: dict[str, Any] = dict(map(_read_option, further.split("-")[1:]))
        return cls(link, covariates, coefficients, int(p), **options)

    @property
    def name(self) -> str:
        """The name that `from_name` reads. A part that has no name appears as "custom"."""
        parts: list[object] = [self.link, self.covariates, self.coefficients, str(self.p)]
        parts += [f"n{self.n}"] * (self.n != _DEFAULT_ROWS)
        parts += [part for part in (self.errors, self.outcome) if part is not None]
        parts += [f"clusters{self.clusters}"] * (self.clusters is not None) + ["weighted"] * self.weighted
        return "-".join(part if isinstance(part, str) else "custom" for part in parts)

    @property
    def distribution(self) -> Covariates:
        """The regressors' distribution."""
        return _look_up("covariates", self.covariates, COVARIATES)

    @cached_property
    def truth(self) -> Truth:
        """The population's coefficients and average marginal effects."""
        return population_truth(self.distribution, self._unit, self._link.function, self._outcome.family)

    def draw(self, rng: np.random.Generator | int = 0) -> Draw:
        """Draw one data set, from a generator or a seed."""
        scores, shocks, groups, weights = self._sample_rows(np.random.default_rng(rng))
        x = self.distribution.transform(scores, np.arange(self.p))
        u = x @ self._unit
        mean = self._outcome.family.mean(self._link.function(u))
        if self._outcome.quantile is None:
            return Draw(mean + self._errors(shocks, u, mean), x, mean, None, weights, groups)
        y = self._outcome.quantile(special.ndtr(shocks), mean)
        return Draw(y, x, mean, self._outcome.statsmodels_family(), weights, groups)

    def _sample_rows(
        self, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray, IntArray | None, FloatArray | None]:
        """The normal scores of the regressors and of the errors, the clusters and the weights."""
        if not self.weighted:
            return *self._population_rows(self.n, rng), None
        while True:
            scores, shocks, groups = self._population_rows(2 * self.n + 50, rng)
            chance = 0.2 + 0.8 * special.expit(shocks * (1 + 2 * scores[:, 0]))
            rows = np.flatnonzero(rng.random(len(chance)) < chance)[: self.n]
            if len(rows) == self.n:
                return scores[rows], shocks[rows], None if groups is None else groups[rows], 1 / chance[rows]

    def _population_rows(
        self, n: int, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray, IntArray | None]:
        scores, shocks = self.distribution.normal_scores(n, self.p, rng), rng.standard_normal(n)
        if self.clusters is None:
            return scores, shocks, None
        groups = np.arange(n) % self.clusters
        scores += self.distribution.normal_scores(self.clusters, self.p, rng)[groups]
        shocks += rng.standard_normal(self.clusters)[groups]
        return scores / np.sqrt(2), shocks / np.sqrt(2), groups

    @property
    def _link(self) -> Link:
        return Link(self.link) if callable(self.link) else _look_up("link", self.link, LINKS)

    @property
    def _errors(self) -> Callable[[FloatArray, FloatArray, FloatArray], FloatArray]:
        return _look_up("errors", self.errors or self._link.errors, ERRORS)

    @property
    def _outcome(self) -> Outcome:
        return _look_up("outcome", self.outcome or self._link.outcome, OUTCOMES)

    @cached_property
    def _unit(self) -> FloatArray:
        if isinstance(self.coefficients, str):
            values = _look_up("coefficients", self.coefficients, COEFFICIENTS)(
                self.p, self._detection_limit()
            )
        else:
            values = np.asarray(self.coefficients, dtype=float)
        if values.ndim != 1 or len(values) > self.p or not np.isfinite(values).all() or not values.any():
            raise ValueError(f"coefficients must be at most p = {self.p} finite numbers, not all zero.")
        return np.pad(values, (0, self.p - len(values))) / np.linalg.norm(values)

    def _detection_limit(self) -> float:
        """Roughly the coefficient whose z statistic is ``sqrt(2 log p)``, were the index standard normal."""
        u = special.ndtri(np.linspace(0.001, 0.999, 500))
        covariance, weight = working_covariance(u, self._link.function(u), self._outcome.family)
        information = self.n * weight * covariance[1, 1] / covariance[0, 0]
        return min(np.sqrt(2 * np.log(max(self.p, 2)) / max(information, 1)), 0.4)


def _look_up[Part](what: str, part: Any, table: Mapping[str, Part]) -> Part:
    if not isinstance(part, str):
        return part
    if part not in table:
        raise ValueError(f"Unknown {what} {part!r}. Use one of {', '.join(map(repr, table))}.")
    return table[part]


def _read_option(word: str) -> tuple[str, Any]:
    if match := re.fullmatch(r"(n|clusters)(\d+)", word):
        return match[1], int(match[2])
    options = {name: ("errors", name) for name in ERRORS} | {name: ("outcome", name) for name in OUTCOMES}
    return _look_up("part", word, {**options, "weighted": ("weighted", True)})
