"""Rules that set small coefficients to zero, and the cross-validation of their level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.stats.regression_bandwidth import link_bandwidth
from semiparsim.stats.smoothing import KernelSmoother

RULES = ("lasso", "adaptive", "scad", "hard")
_SCAD_END = 3.7  # Fan and Li's constant


def threshold(values: FloatArray, level: float | FloatArray, rule: str) -> FloatArray:
    """Apply the "lasso", "scad" or "hard" rule at `level`, which broadcasts."""
    size = np.abs(values)
    shrunk = np.maximum(size - level, 0)
    if rule == "scad":
        shrunk = np.clip(((_SCAD_END - 1) * size - _SCAD_END * level) / (_SCAD_END - 2), shrunk, size)
    elif rule == "hard":
        shrunk = size * (shrunk > 0)
    return np.sign(values) * shrunk


def adaptive_threshold(values: FloatArray, level: float | FloatArray, first_stage: FloatArray) -> FloatArray:
    """The lasso rule at ``level / |first_stage|``. A zero of the first stage stays zero."""
    alive = first_stage != 0
    return alive * threshold(values, level / np.where(alive, np.abs(first_stage), 1), "lasso")


@dataclass(frozen=True)
class ThresholdPath:
    """The thresholded average derivative at each of k candidate levels.

    Attributes
    ----------
    rule : str
        "lasso", "adaptive", "scad" or "hard".
    levels : ndarray of shape (k,)
        The candidates, in falling order.
    coefficients : ndarray of shape (k, q)
        For standardised columns and a standardised outcome.
    risk : ndarray of shape (k,)
        Cross-validated squared error as a share of the outcome's variance. NaN if there was no choice.
    best : int
        The position of the chosen level.
    """

    rule: str
    levels: FloatArray
    coefficients: FloatArray
    risk: FloatArray
    best: int

    @property
    def level(self) -> float:
        """The chosen level."""
        return float(self.levels[self.best])


class Fold(NamedTuple):
    """The rows that are `held_out`, and the average `derivative` from the others."""

    held_out: BoolArray
    derivative: FloatArray


@dataclass(frozen=True)
class CrossValidation:
    """Appendix D of Liu and Tao: judge a level by how well a local constant link predicts unseen rows."""

    x: FloatArray
    y: FloatArray
    weights: FloatArray
    folds: Sequence[Fold]
    bandwidth: float | None  # in standard deviations of the index; None for Ruppert, Sheather and Wand's

    def path(
        self,
        rule: str,
        shrink: Callable[[FloatArray, FloatArray], FloatArray],
        derivative: FloatArray,
        levels: FloatArray,
    ) -> ThresholdPath:
        """Apply ``shrink(derivative, levels)``, and pick the best level that leaves a coefficient."""
        coefficients = shrink(derivative, levels[:, None])
        if len(levels) == 1:
            return ThresholdPath(rule, levels, coefficients, np.array([np.nan]), 0)
        risk = np.zeros(len(levels))
        for held_out, fold_derivative in self.folds:
            indexes = shrink(fold_derivative, levels[:, None]) @ self.x.T
            risk += [self._squared_error(index, held_out) for index in indexes]
        risk /= self.weights.sum()
        # Levels that give the same index tie up to rounding error; the sparsest of them wins.
        usable = np.where(coefficients.any(axis=1), risk, np.inf)
        return ThresholdPath(rule, levels, coefficients, risk, int(np.argmax(usable <= usable.min() + 1e-9)))

    def _squared_error(self, index: FloatArray, held_out: BoolArray) -> float:
        seen = ~held_out
        spread = index[seen].std()
        if spread <= 1e-12 * np.abs(index).max():
            predicted = np.full(len(index), np.average(self.y, weights=self.weights * seen))
        else:
            index = index / spread
            bandwidth = self.bandwidth or link_bandwidth(index[seen], self.y[seen], nodes=101)
            predicted = KernelSmoother(index, self.weights * seen, bandwidth).means(self.y)
        return float((self.weights * held_out) @ (self.y - predicted) ** 2)
