"""What an estimator hands to the Monte Carlo runner, and the estimators that come with it."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.exceptions import ExtrapolationWarning
from semiparsim.pilots.lasso import Lasso
from semiparsim.sample import Sample
from semiparsim.simulate.design import Draw


@dataclass(frozen=True)
class Intervals:
    """Inference on one quantity per column.

    Attributes
    ----------
    limits : ndarray of shape (k, 2)
        The 95% intervals.
    pvalues : ndarray of shape (k,)
        Of the hypotheses that the quantities are zero.
    columns : sequence of int, optional
        The k columns, if not all.
    """

    limits: FloatArray
    pvalues: FloatArray
    columns: Sequence[int] | None = None

    @classmethod
    def of(cls, results: Any, columns: Sequence[int] | None = None) -> Intervals:
        """From any results that have ``conf_int()`` and ``pvalues``."""
        return cls(np.asarray(results.conf_int()), np.asarray(results.pvalues), columns)


@dataclass(frozen=True)
class Answer:
    """An estimator's output on one data set. What it leaves out is not measured.

    Attributes
    ----------
    direction : ndarray of shape (p,)
        The estimated coefficients, at any scale.
    predict : callable, optional
        From new regressors to the outcome's mean.
    coefficients : Intervals, optional
        For the coefficients, on `scale`.
    scale : {"outcome", "unit"}
        Which true coefficients those intervals aim at.
    effects : Intervals, optional
        For the average marginal effects.
    """

    direction: FloatArray
    predict: Callable[[FloatArray], FloatArray] | None = None
    coefficients: Intervals | None = None
    scale: str = "outcome"
    effects: Intervals | None = None

    def __post_init__(self) -> None:
        if self.scale not in ("outcome", "unit"):
            raise ValueError(
                f"A design knows its truth on the scales 'outcome' and 'unit', not {self.scale!r}."
            )


class SingleIndex:
    """The package's own fit, with the design's family, weights and clusters.

    Parameters
    ----------
    columns : sequence of int, optional
        Fit only these columns, as a fit that is told the support does.
    effects : bool
        Also measure the average marginal effects.
    **options
        For ``SingleIndexModel.fit``. Give `targets` as increasing positions.
    """

    def __init__(
        self, *, columns: Sequence[int] | None = None, effects: bool = False, **options: Any
    ) -> None:
        self.columns, self.effects, self.options = columns, effects, options

    def __call__(self, data: Draw) -> Answer:
        from semiparsim.model import SingleIndexModel

        p = data.exog.shape[1]
        used: Any = slice(None) if self.columns is None else list(self.columns)
        model = SingleIndexModel(data.endog, data.exog[:, used], family=data.family, weights=data.weights)
        options = self._defaults(data) | self.options
        results = model.fit(**options)
        positions, direction = np.arange(p)[used], np.zeros(p)
        direction[positions] = np.nan_to_num(results.sparse_params)
        reported = positions[list(options.get("targets", range(len(positions))))].tolist()

        def predict(exog: FloatArray) -> FloatArray:
            with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
                return results.predict(exog[:, used])

        return Answer(
            direction,
            predict,
            Intervals.of(results, reported),
            options["normalize"],
            Intervals.of(results.get_margeff(), reported) if self.effects else None,
        )

    def _defaults(self, data: Draw) -> dict[str, Any]:
        scale = {"normalize": "unit" if self.options.get("method") == "liu-tao" else "outcome"}
        if data.groups is None or "cov_type" in self.options:
            return scale
        return {**scale, "cov_type": "cluster", "cov_kwds": {"groups": data.groups}}


def cross_validated_lasso(data: Draw) -> Answer:
    """A linear lasso with its penalty chosen by five-fold cross-validation."""
    n, p = data.exog.shape
    weights = np.ones(n) if data.weights is None else data.weights / data.weights.mean()
    sample = Sample(data.endog, data.exog, weights, data.groups, np.zeros(p, bool), np.random.default_rng(0))
    slopes = Lasso().estimate(sample)
    intercept = weights @ (data.endog - data.exog @ slopes) / n
    return Answer(slopes, lambda exog: intercept + exog @ slopes)
