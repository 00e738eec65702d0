"""Liu and Tao's pilot: a thresholded average derivative under a Gaussian copula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import check_choice
from semiparsim.pilots.copula_score import Score, estimate_score, has_heavy_ties
from semiparsim.pilots.horowitz_hardle import DiscretePart
from semiparsim.pilots.options import check_count, check_level
from semiparsim.pilots.threshold_plot import draw_threshold_path
from semiparsim.pilots.thresholds import (
    RULES,
    CrossValidation,
    Fold,
    ThresholdPath,
    adaptive_threshold,
    threshold,
)
from semiparsim.sample import Sample
from semiparsim.stats.inputs import finite_array
from semiparsim.stats.moments import standardize

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The default candidates, as shares of the level that would leave no coefficient.
_LEVEL_SHARES = np.append(np.geomspace(0.75, 0.02, 15), 0)
# With more rows, the folds take the correlation of all. It is most of the work, and never sees the outcome.
_SHARING_ROWS = 30_000


@dataclass(frozen=True)
class CopulaDetails:
    """The steps of `CopulaScore`. Get them as ``model.fit_pilot("copula").details``.

    Attributes
    ----------
    direction : ndarray of shape (p,)
        The pilot's answer, in the units of the columns.
    columns : ndarray of shape (q,)
        The positions of the columns that have a score: neither discrete, nor an interaction with such.
    score : ndarray of shape (n, q)
        The estimated gradient of their log density at each row, before trimming.
    bandwidths : ndarray of shape (q,)
        Of their marginal densities, in their units.
    correlation, precision : ndarray of shape (q, q)
        The copula's correlation matrix, and its inverse by CLIME.
    bounds : ndarray of shape (q,)
        The bound that each column of CLIME met: the one asked for, or the smallest feasible one.
    average_derivative : ndarray of shape (q,)
        Before thresholding, in units of the outcome per unit of the column.
    path : ThresholdPath
        The candidate `levels`, with their `coefficients` and cross-validated `risk`, and the chosen `level`.
    first_stage : ThresholdPath or None
        The lasso path behind the adaptive rule.
    """

    direction: FloatArray
    columns: IntArray
    score: FloatArray
    bandwidths: FloatArray
    correlation: FloatArray
    precision: FloatArray
    bounds: FloatArray
    average_derivative: FloatArray
    path: ThresholdPath
    first_stage: ThresholdPath | None

    def plot_path(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the coefficients and the cross-validated error against the threshold, on `ax` if given."""
        return draw_threshold_path(self.path, ax)


@dataclass(frozen=True)
class CopulaScore:
    """Liu and Tao's average derivative, with the regressors' score estimated under a Gaussian copula.

    Discrete columns, and their interactions with continuous ones, get Horowitz and Härdle's estimate.
    No tuning value depends on units: each applies to standardised columns and a standardised outcome.

    Parameters
    ----------
    threshold : {"lasso", "adaptive", "scad", "hard"}
        The rule that sets small average derivatives to zero.
    lam : float or sequence of float, optional
        Its level, or the candidates for cross-validation. By default there are 16 candidates.
    first_lam : float or sequence of float, optional
        The same for the lasso that is the first stage of "adaptive".
    trim : float
        The share of each column's values, at each end, whose score is not used.
    folds : int
        Of the cross-validation. Clusters stay whole.
    precision_lam : float, optional
        CLIME's bound. By default ``sqrt(log(p) / n)``.
    bandwidth : float or sequence of float, optional
        Of the marginal densities, for all columns or for each. By default Sheather and Jones's.
    link_bandwidth : float, optional
        Of the link, in standard deviations of the index. By default Ruppert, Sheather and Wand's.
    """

    threshold: str = "lasso"
    lam: float | Sequence[float] | None = None
    first_lam: float | Sequence[float] | None = None
    trim: float = 0.025
    folds: int = 5
    precision_lam: float | None = None
    bandwidth: float | Sequence[float] | None = None
    link_bandwidth: float | None = None

    def __post_init__(self) -> None:
        check_choice("threshold", self.threshold, RULES)
        if self.first_lam is not None and self.threshold != "adaptive":
            raise ValueError('first_lam is used only with threshold="adaptive".')
        if not 0 <= self.trim < 0.5:
            raise ValueError(f"trim must be at least 0 and below 0.5, not {self.trim}.")
        check_count("folds", self.folds, 2)
        check_level("precision_lam", self.precision_lam)
        for name in ("lam", "first_lam", "bandwidth", "link_bandwidth"):
            if getattr(self, name) is not None:
                values = finite_array(getattr(self, name), name, [0] if name == "link_bandwidth" else [0, 1])
                if values.min() < 0 or (values.min() == 0 and "bandwidth" in name):
                    raise ValueError(f"{name} cannot be {values.min():g}.")
                object.__setattr__(self, name, tuple(values.tolist()) if values.ndim else float(values))

    def estimate(self, sample: Sample) -> FloatArray:
        """The direction, in the units of ``sample.exog``."""
        return self.inspect(sample).direction

    def inspect(self, sample: Sample) -> CopulaDetails:
        """The direction, with the steps that lead to it."""
        discrete = DiscretePart.find(sample)
        details = self._continuous_part(discrete.adjusted(), sample, discrete.continuous)
        if not details.direction.any():
            raise ValueError(
                f"CopulaScore's threshold of {details.path.level:g} leaves no coefficient. Lower lam or trim."
            )
        return replace(details, direction=discrete.complete(details.direction, self.link_bandwidth))

    def start(self, sample: Sample) -> FloatArray:
        """A rough direction for the default method: zero at discrete columns, and maybe everywhere.

        Unless a tuning value was given, closed forms replace the searches: rule-of-thumb bandwidths, a ridge
        inverse of the normal scores' correlation, and a cut at ``sqrt(2 log p)`` standard errors.
        """
        direction = np.zeros(sample.exog.shape[1])
        columns = np.flatnonzero(~sample.discrete & (np.ptp(sample.exog, axis=0) > 0))
        if len(columns) == 0:
            return direction
        part = sample.take_columns(columns)
        if self != CopulaScore():
            return self._continuous_part(part, sample, columns).direction
        x, _, scale = standardize(part.exog, part.weights)
        y = standardize(part.endog[:, None], part.weights).values[:, 0]
        terms = estimate_score(x, part.weights, self.trim, rough=True).derivative_terms(y, part.weights)
        noise = np.sqrt(2 * np.log(len(columns)) * len(y)) * terms.std(axis=0)
        direction[columns] = threshold(terms.sum(axis=0), noise, "hard") / scale
        return direction

    def _continuous_part(self, part: Sample, sample: Sample, columns: IntArray) -> CopulaDetails:
        """Steps E1 and E2 on `part`, which stands for the `columns` of `sample`."""
        x, _, scale = standardize(part.exog, part.weights)
        outcome = standardize(part.endog[:, None], part.weights)
        y, weights = outcome.values[:, 0], part.weights
        bandwidths = self._bandwidths(sample.exog.shape[1], columns)
        coarse = has_heavy_ties(np.sort(sample.exog.T[columns], axis=1))

        def fit(rows: BoolArray, correlation: FloatArray | None = None) -> tuple[Score, FloatArray]:
            used = np.ptp(x[rows], axis=0) > 0  # a fold may leave a column constant
            widths = None if bandwidths is None else bandwidths[used]
            score = estimate_score(
                x[rows][:, used],
                weights[rows],
                self.trim,
                self.precision_lam,
                widths,
                coarse[used],
                correlation=None if correlation is None else correlation[used][:, used],
            )
            derivative = np.zeros(len(columns))
            derivative[used] = score.derivative_terms(y[rows], weights[rows]).sum(axis=0)
            return score, derivative

        score, derivative = fit(np.ones(len(y), dtype=bool))
        shared = score.correlation if len(y) > _SHARING_ROWS else None
        folds = [
            Fold(rows, fit(~rows, shared)[1] if np.ptp(x[~rows], axis=0).any() else 0 * derivative)
            for rows in self._held_out(sample)
        ]
        path, first_stage = self._paths(
            CrossValidation(x, y, weights, folds, self.link_bandwidth), derivative
        )
        direction = np.zeros(sample.exog.shape[1])
        direction[columns] = path.coefficients[path.best] / scale
        return CopulaDetails(
            direction=direction,
            columns=columns,
            score=score.values / scale,
            bandwidths=score.bandwidths * scale,
            correlation=score.correlation,
            precision=score.precision,
            bounds=score.bounds,
            average_derivative=derivative * outcome.scale / scale,
            path=path,
            first_stage=first_stage,
        )

    def _bandwidths(self, p: int, columns: IntArray) -> FloatArray | None:
        if self.bandwidth is None:
            return None
        if np.size(self.bandwidth) not in (1, p):
            raise ValueError(
                f"bandwidth has {np.size(self.bandwidth)} values, but the pilot sees {p} columns."
            )
        return np.broadcast_to(self.bandwidth, p)[columns]

    def _held_out(self, sample: Sample) -> list[BoolArray]:
        """The rows of each fold; none if no level is left to choose."""
        stages = [self.lam, self.first_lam] if self.threshold == "adaptive" else [self.lam]
        if all(isinstance(lam, float) for lam in stages):
            return []
        fold = sample.folds(self.folds)
        return [fold == label for label in np.unique(fold)]

    def _paths(
        self, validation: CrossValidation, derivative: FloatArray
    ) -> tuple[ThresholdPath, ThresholdPath | None]:
        """The rule's path, and that of its first stage if it has one."""
        usual = np.abs(derivative).max() * _LEVEL_SHARES
        if self.threshold != "adaptive":
            shrink = partial(threshold, rule=self.threshold)
            return validation.path(self.threshold, shrink, derivative, _levels(self.lam, usual)), None
        lasso = partial(threshold, rule="lasso")
        first = validation.path("lasso", lasso, derivative, _levels(self.first_lam, usual))

        def adaptive(values: FloatArray, levels: FloatArray) -> FloatArray:
            return adaptive_threshold(values, levels, lasso(values, first.level))

        usual = np.abs(derivative * first.coefficients[first.best]).max() * _LEVEL_SHARES**2
        return validation.path("adaptive", adaptive, derivative, _levels(self.lam, usual)), first


def _levels(given: float | Sequence[float] | None, usual: FloatArray) -> FloatArray:
    return usual if given is None else np.unique(given)[::-1]
