"""Semiparametric least squares on a given set of columns."""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.jacobian import Jacobian
from semiparsim.estimation.link import LinkFit, fit_link
from semiparsim.estimation.overlap import AMPLE, guarded_columns, overlap
from semiparsim.estimation.problem import Problem
from semiparsim.estimation.smoothness import STRAIGHT, Smoothness


@dataclass(frozen=True)
class Refit:
    """A fit on `columns`, and the squared length of the step still left, in standard errors."""

    fit: LinkFit
    columns: IntArray
    remaining: float


def inverse_gram(gram: FloatArray) -> FloatArray:
    """The inverse of a Gram matrix, with a ridge just large enough for collinear columns."""
    size = np.sqrt(np.maximum(np.diagonal(gram), 1e-300))
    scale = np.outer(size, size)
    return np.linalg.inv(gram / scale + 1e-11 * np.eye(len(gram))) / scale


def fit_linear(problem: Problem, columns: IntArray) -> Refit:
    """The generalised linear model on `columns`."""
    empty = fit_link(problem, np.zeros(problem.x.shape[1]), STRAIGHT)
    return _descend(problem, empty, columns, STRAIGHT, None, steps=25, tolerance=1e-3)


def refit(problem: Problem, fit: LinkFit, columns: IntArray, *, steps: int, tolerance: float) -> Refit:
    """Gauss-Newton from `fit`, never splitting on a dummy."""
    smoothness = Smoothness(curved_tails=fit.smoothness.curved_tails)
    guard = _Guard(problem, columns, smoothness)
    if not guard.allows(fit):
        fit = guard.linear_start
    return _descend(problem, fit, columns, smoothness, guard, steps, tolerance)


class _Guard:
    """Rejects a fit that halves a dummy's overlap, compared with the linear start on the same columns."""

    def __init__(self, problem: Problem, columns: IntArray, smoothness: Smoothness) -> None:
        self._problem, self._columns, self._smoothness = problem, columns, smoothness
        self._guarded = guarded_columns(problem, columns)
        self._floor: FloatArray | None = None

    def allows(self, fit: LinkFit) -> bool:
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
    return full, (step @ score - stretch) / fit.dispersion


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
