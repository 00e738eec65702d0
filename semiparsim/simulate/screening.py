"""Designs and measures for screening, after the supplement to Wen, Pan, Huang and Wang (2018)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from semiparsim._typing import FloatArray
from semiparsim.exceptions import check_choice
from semiparsim.parallel import Workers
from semiparsim.pilots.options import check_count
from semiparsim.screening import screen
from semiparsim.simulate.covariates import Covariates
from semiparsim.simulate.runner import replicate
from semiparsim.stats.screening.methods import METHODS, default_size

# What each model adds to 3 x1 + 1.5 x2, from x5 and the confounder.
_MODELS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "linear": lambda x5, z: 2 * x5 + 2 * z,
    "quadratic": lambda x5, z: 2 * x5**2 + 2 * z,
    "interaction": lambda x5, z: 4 * z * x5,
}


class ScreeningDraw(NamedTuple):
    """One data set, in the order that `semiparsim.screen` takes it."""

    endog: FloatArray
    exog: FloatArray
    given: FloatArray


@dataclass(frozen=True)
class ScreeningDesign:
    """Normal columns, of which x1, x2 and x5 matter, and an independent standard normal confounder z.

    The covariance patterns are the supplement's. The models are ours, since it does not state its own.

    Parameters
    ----------
    model : {"linear", "quadratic", "interaction"}
        ``y = 3 x1 + 1.5 x2 + e`` plus ``2 x5 + 2 z``, ``2 x5^2 + 2 z`` or ``4 z x5``, with standard normal e.
    correlation : float
        Of neighbouring columns. The supplement uses 0, 0.5 and 0.8.
    compound : bool
        Give every pair of columns that correlation. Otherwise it decays with distance, as in an AR(1).
    p, n : int
        The numbers of columns and rows. The supplement uses 1,000 and 5,000 columns.

    Attributes
    ----------
    active : tuple of int
        The positions of the columns that matter.
    """

    model: str = "interaction"
    correlation: float = 0.5
    compound: bool = False
    p: int = 1000
    n: int = 100
    active: ClassVar[tuple[int, ...]] = (0, 1, 4)

    def __post_init__(self) -> None:
        check_choice("model", self.model, _MODELS)
        check_count("p", self.p, 5)
        check_count("n", self.n, 4)
        Covariates(correlation=self.correlation)

    @property
    def name(self) -> str:
        """A label such as ``"interaction-ar0.5-1000-n100"``."""
        return f"{self.model}-{'cs' if self.compound else 'ar'}{self.correlation:g}-{self.p}-n{self.n}"

    def draw(self, rng: np.random.Generator | int = 0) -> ScreeningDraw:
        """Draw one data set, from a generator or a seed."""
        rng = np.random.default_rng(rng)
        x = Covariates(correlation=self.correlation, compound=self.compound).draw(self.n, self.p, rng)
        z, noise = rng.standard_normal((2, self.n))
        return ScreeningDraw(3 * x[:, 0] + 1.5 * x[:, 1] + _MODELS[self.model](x[:, 4], z) + noise, x, z)


def minimum_model_size(ranking: ArrayLike, active: Iterable[Any]) -> int:
    """How far down `ranking`, best first, one must go to include all the `active` names or positions."""
    ranked, wanted = np.asarray(ranking), list(active)
    if absent := [variable for variable in wanted if variable not in ranked]:
        raise ValueError(f"The ranking lacks the active variables {absent}.")
    return int(np.flatnonzero(np.isin(ranked, wanted)).max(initial=-1)) + 1


def inclusion_rates(sizes: ArrayLike, nobs: int, multiples: Sequence[float] = (1, 2, 3)) -> pd.Series:
    """The share of minimum model `sizes` that are within each of the `multiples` of ceil(nobs / log nobs)."""
    rates = [np.mean(np.asarray(sizes) <= multiple * default_size(nobs)) for multiple in multiples]
    return pd.Series(rates, pd.Index(multiples, name="multiple"), name="inclusion_rate")


def screening_study(
    designs: Any,
    methods: Sequence[str] = METHODS,
    *,
    replications: int = 100,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run screening methods on the same simulated data sets. Only "cdc" sees the confounder.

    Parameters
    ----------
    designs : design or list of designs
        A `ScreeningDesign`, or any object with ``name``, ``active`` and ``draw(rng)``.
    methods : sequence of str
        The methods of `semiparsim.screen`; by default all four.
    replications, random_state, n_jobs, progress
        As in `monte_carlo`.

    Returns
    -------
    DataFrame
        One row per ``design``, ``method`` and ``replication``, with the ``minimum_size`` and whether the
        default selection ``included`` every active column.
    """
    cases = [(design.name, design) for design in (designs if isinstance(designs, Iterable) else [designs])]
    trial = partial(_trial, [methods] if isinstance(methods, str) else list(methods))
    rows = replicate(trial, cases, replications, random_state, Workers(n_jobs, progress))
    return pd.DataFrame(rows, columns=["design", "method", "replication", "minimum_size", "included"])


def _trial(methods: list[str], design: Any, label: str, number: int, rng: Any) -> list[Any]:
    endog, exog, given = design.draw(rng)
    rows = []
    for method in methods:
        result = screen(endog, exog, given if method == "cdc" else None, method)
        size = minimum_model_size(result.ranking, design.active)
        rows.append((label, method, number, size, size <= result.size))
    return rows
