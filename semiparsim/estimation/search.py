"""Refine from several starts, and keep the best optimum."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.estimation.gauss_newton import Refit, fit_linear, refit
from semiparsim.estimation.link import LinkFit, fit_link
from semiparsim.estimation.problem import Problem
from semiparsim.estimation.selection import advantage, select
from semiparsim.estimation.smoothness import Smoothness
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.second_order import second_order_direction

_ROWS_PER_COLUMN = 50
_START_SIZE = 12


@dataclass(frozen=True)
class Found:
    """The refined fit, and how it came about."""

    refit: Refit
    start: str
    used_selection: bool


def search(problem: Problem, pilot: FloatArray) -> Found:
    """Refine the pilot, and any other start that promises a better optimum."""
    n, p = problem.x.shape
    selecting = p * _ROWS_PER_COLUMN > n and not problem.forced.all()
    empty = fit_linear(problem, np.flatnonzero(problem.forced))
    linear = None if selecting else fit_linear(problem, np.arange(p))
    best, winner = None, "pilot"
    for name, direction in _starts(problem, pilot, empty, linear):
        if not direction[~problem.linear].any():
            continue
        if selecting:
            direction = np.where(
                np.abs(direction) >= np.sort(np.abs(direction))[-min(p, _START_SIZE, max(2, n // 10))],
                direction,
                0,
            )
        direction = np.where(problem.linear, (linear or empty).fit.coefficients, direction)
        fit = fit_link(problem, direction, Smoothness())
        if best is not None and not _is_promising(fit, best.fit, empty.fit):
            continue
        if selecting:
            columns = np.flatnonzero((direction != 0) | problem.forced)
            candidate = select(problem, refit(problem, fit, columns, steps=2, tolerance=1))
        else:
            candidate = refit(problem, fit, np.arange(p), steps=20, tolerance=0.5)
        if best is None or advantage(problem, candidate, best) > 2:
            best, winner = candidate, name
    if best is None:
        best = empty
    if selecting and advantage(problem, best, empty) < 0:
        best = empty
    if linear is not None and advantage(problem, best, linear) < 2:
        return Found(linear, "linear", selecting)
    return Found(refit(problem, best.fit, best.columns, steps=30, tolerance=0.01), winner, selecting)


def _starts(
    problem: Problem, pilot: FloatArray, empty: Refit, linear: Refit | None
) -> Iterator[tuple[str, FloatArray]]:
    yield "pilot", pilot
    working = empty.fit.working
    n, p = problem.x.shape
    if linear is not None:
        yield "linear", linear.fit.coefficients
    else:
        score = (working.root * working.residuals) @ problem.x
        shortlist = np.argsort(-np.abs(score))[:1000]
        penalty = np.abs(score).max() / n / 50
        direction = np.zeros(p)
        direction[shortlist] = LassoProblem(problem.x[:, shortlist] * working.root[:, None]).path(
            working.residuals, np.array([penalty]), _START_SIZE
        )[0]
        yield "lasso", direction
    yield (
        "second-order",
        second_order_direction(problem.x, working.residuals / working.root, problem.response.weights),
    )


def _is_promising(start: LinkFit, best: LinkFit, empty: LinkFit) -> bool:
    """Whether `start` points somewhere new and already explains a fair part of what `best` does."""
    if best.index.any() and abs(np.corrcoef(start.index, best.index)[0, 1]) > 0.9:
        return start.gain_over(best) > 0
    return start.gain_over(empty) > 0.3 * best.gain_over(empty)
