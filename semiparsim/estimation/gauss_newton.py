"""Semiparametric least squares on a given set of columns."""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.jacobian import Jacobian, inverse_gram
from semiparsim.estimation.link import LinkFit, fit_link
from semiparsim.estimation.overlap import AMPLE, guarded_columns, overlap
from semiparsim.estimation.problem import Problem
from semiparsim.estimation.smoothness import STRAIGHT, Smoothness

_LEAST_SPAN = 0.6  # of the start's


@dataclass(frozen=True)
class Refit:
    """A fit on `columns`, and the squared length of the step still left, in standard errors."""

    fit: LinkFit
    columns: IntArray
    remaining: float

    @property
    def converged(self) -> bool:
        """Whether the step still left is shorter than a standard error, or as short for all columns."""
        return bool(self.remaining < max(1, len(self.columns) / 10))


def fit_linear(problem: Problem, columns: IntArray) -> Refit:
    """The generalised linear model on `columns`."""
    empty = fit_link(problem, np.zeros(problem.x.shape[1]), STRAIGHT)
    return _descend(problem, empty, columns, STRAIGHT, None, steps=25, tolerance=1e-3)


def refit(problem: Problem, fit: LinkFit, columns: IntArray, *, steps: int, tolerance: float) -> Refit:
    """Gauss-Newton from `fit`, keeping away from spurious optima."""
    smoothness = Smoothness(curved_tails=fit.smoothness.curved_tails)
    guard = _Guard(problem, columns, smoothness)
    if not guard.allows(fit):
        fit = guard.linear_start
    guard.least_span = _LEAST_SPAN * fit.span
    return _descend(problem, fit, columns, smoothness, guard, steps, tolerance)


class _Guard:
    """Rejects two kinds of spurious optimum.

    In one, a dummy's overlap is half that of the linear start on the same columns. In the other, a few rows
    run off along a flat end of the link, and squeeze all the others together.
    """

    least_span = 0.0

    def __init__(self, problem: Problem, columns: IntArray, smoothness: Smoothness) -> None:
        self._problem, self._columns, self._smoothness = problem, columns, smoothness
        self._guarded = guarded_columns(problem, columns)
        self._floor: FloatArray | None = None

    def allows(self, fit: LinkFit) -> bool:
        if fit.span < self.least_span:
            return False
        found = overlap(self._problem, fit, self._guarded)
        if (found >= AMPLE).all():
            return True
        if self._floor is None:
            linear = fit_linear(self._problem, self._columns).fit
            self.linear_start = fit_link(self._problem, linear.coefficients, self._smoothness, linear)
            self._floor = np.minimum(overlap(self._problem, self.linear_start, self._guarded) / 2, AMPLE)
        return bool((found >= self._floor).all())


def _newton_step(problem: Problem, fit: LinkFit, columns: IntArray) -> tuple[FloatArray, float]:
    """The step, and the squared length in standard errors of the part of it that turns the index."""
    gram, score = Jacobian(fit).normal_equations(
        problem.take(columns), problem.linear[columns], fit.working.residuals
    )
    step = inverse_gram(gram) @ score
    # Refitting the link undoes a pure stretch, which is left over from smoothing.
    current = np.where(problem.linear, 0, fit.coefficients)[columns]
    stretch = (current @ score) ** 2 / (current @ gram @ current or np.inf)
    full = np.zeros_like(fit.coefficients)
    full[columns] = step
    return full, float(step @ score - stretch) / fit.dispersion


def _descend(
    problem: Problem,
    fit: LinkFit,
    columns: IntArray,
    smoothness: Smoothness,
    guard: _Guard | None,
    steps: int,
    tolerance: float,
) -> Refit:
    if len(columns) == 0:
        return Refit(fit, columns, 0.0)
    step, remaining = _newton_step(problem, fit, columns)
    for _ in range(steps):
        if remaining < tolerance:
            break
        for size in (1.0, 0.4, 0.1):
            trial = fit_link(problem, fit.coefficients + size * step, smoothness, fit)
            if guard is not None and not guard.allows(trial):
                continue
            gain = trial.gain_over(fit)
            if gain < -2:
                continue
            # The knots and the penalty move too, so near the optimum the loss is too rough to judge by.
            next_step, next_remaining = _newton_step(problem, trial, columns)
            if gain > 0.25 * size * remaining or next_remaining < (1 - size / 2) * remaining:
                fit, step, remaining = trial, next_step, next_remaining
                break
        else:
            if smoothness.penalty is not None:
                break
            smoothness = replace(smoothness, penalty=fit.smoothness.penalty)
    return Refit(fit, columns, remaining)
