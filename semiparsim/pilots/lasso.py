"""The linear lasso as a pilot."""

from dataclasses import dataclass

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.pilots.options import check_count, check_level
from semiparsim.sample import Sample
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.moments import standardize

# Shares of the penalty at which the first column enters. Leaving 1 out ensures a direction.
_GRID = np.geomspace(1, 1e-3, 101)[1:]
_FIRST_SIZE = 60


@dataclass(frozen=True)
class Lasso:
    """A lasso of the outcome on standardised columns. Its name is ``"lasso"``.

    It ignores the link, yet finds the direction when the link has a trend and the regressors are
    roughly elliptical.

    Parameters
    ----------
    penalty : float, optional
        For the standardised outcome and columns. By default it is cross-validated, or
        ``sqrt(log p / n)`` as a start for the default method.
    folds : int
        The number of cross-validation folds.
    """

    penalty: float | None = None
    folds: int = 5

    def __post_init__(self) -> None:
        check_level("penalty", self.penalty)
        check_count("folds", self.folds, 2)

    def estimate(self, sample: Sample) -> FloatArray:
        """The lasso's coefficients, in the units of the data."""
        x, _, x_scale = standardize(sample.exog, sample.weights)
        outcome, _, y_scale = standardize(sample.endog[:, None], sample.weights)
        y, weights = outcome[:, 0], sample.weights
        if self.penalty is None:
            penalty, size = _cross_validate(x, y, weights, sample.folds(self.folds))
        else:
            penalty, size = self.penalty, min(x.shape)
        return _path(x, y, weights, np.array([penalty]), size)[0] * y_scale / x_scale

    def start(self, sample: Sample) -> FloatArray:
        """The coefficients without cross-validation. All may be zero."""
        n, p = sample.exog.shape
        return Lasso(np.sqrt(np.log(p) / n) if self.penalty is None else self.penalty).estimate(sample)


def _path(x: FloatArray, y: FloatArray, weights: FloatArray, penalties: FloatArray, size: int) -> FloatArray:
    """Weighted lasso solutions for centred `x`, which is overwritten."""
    root = np.sqrt(weights / weights.mean())
    x *= root[:, None]
    return LassoProblem(x, precompute=x.shape[1] < 10 * size).path(root * y, penalties, size)


def _cross_validate(x: FloatArray, y: FloatArray, weights: FloatArray, folds: IntArray) -> tuple[float, int]:
    """The penalty with the least error, and a number of columns that is enough for it.

    The far end of a path is its costly part, so paths grow only until the best penalty is well inside them.
    """
    penalties = _GRID * np.abs((weights * y) @ x).max() / len(y)
    size = _FIRST_SIZE
    while True:
        trials = [_try_fold(x, y, weights, held, penalties, size) for held in _held_out(folds)]
        errors, counts = np.array(trials).transpose(1, 0, 2)
        best = errors.sum(axis=0).argmin()
        if counts[:, best].max() < 0.8 * size or size >= min(x.shape):
            return penalties[best], min(2 * size, *x.shape)
        size *= 2


def _held_out(folds: IntArray) -> list[BoolArray]:
    if folds.max() == 0:
        raise ValueError("Cross-validation needs at least two clusters. Give the pilot a penalty instead.")
    return [folds == fold for fold in range(folds.max() + 1)]


def _try_fold(
    x: FloatArray, y: FloatArray, weights: FloatArray, held: BoolArray, penalties: FloatArray, size: int
) -> tuple[FloatArray, IntArray]:
    """The squared error on the `held` rows at each penalty, and the number of columns in use."""
    share = np.where(held, 0, weights) / weights[~held].sum()
    center = share @ x
    training = x.T.compress(~held, axis=1).T
    training -= center
    solutions = _path(training, y[~held], weights[~held], penalties, size)
    used = solutions.any(axis=0)
    residuals = (y[held] - share @ y)[:, None] - (x[np.ix_(held, used)] - center[used]) @ solutions[:, used].T
    return weights[held] @ residuals**2, np.count_nonzero(solutions, axis=1)
