"""The one solver: penalised Newton steps in the parameters of all terms."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.quadratic import Quadratic
from semiparsim.losses.family import RESOLUTION
from semiparsim.terms.index import Index, Shape, straight_link
from semiparsim.terms.term import Terms, total

STEPS = 40
SIZES = 0.4 ** np.arange(6)  # the parts of a step that are tried


def solve(problem: Problem, terms: Terms, tolerance: float, steps: int = STEPS) -> Linearization:
    """Descend from `terms` until the step left has a squared length of `tolerance` standard errors.

    The first steps are Gauss-Newton's, which are safe far from the optimum. The later ones use the exact
    Hessian, which converges where the model is wrong too. Knots and penalties follow the fit until it
    settles. Then they are held, so that every step lowers one and the same objective.
    """
    return advance(Linearization(problem, tuple(term.adapted() for term in terms)), tolerance, steps)


def advance(fit: Linearization, tolerance: float, steps: int = STEPS) -> Linearization:
    """`solve`, from the terms of `fit`."""
    problem = fit.problem
    is_settled = False
    for done in range(steps):
        step, gain = fit.allowed_step
        if gain < tolerance * fit.dispersion:
            break
        if done > 2:
            step = fit.bounded_step(fit.factor @ fit.exact_turn(fit.bend()))[0]
        if (moved := descend(fit, step)) is None:
            break
        is_settled |= gain < len(step) * fit.dispersion / 4 or done > STEPS / 4
        levels = fit.levels if is_settled else None
        del fit  # its design is larger than the data
        fit = Linearization(problem, tuple(term.adapted(is_settled=is_settled) for term in moved), levels)
    return fit


def has_converged(fit: Quadratic) -> bool:
    """Whether the step still left is shorter than a standard error."""
    return fit.allowed_step[1] < fit.dispersion


def fit_straight(problem: Problem, columns: IntArray, tolerance: float = 1e-3) -> Linearization:
    """The generalised linear model on `columns`, and on those outside the link."""
    zeros, shape = np.zeros(problem.x.shape[1]), replace(problem.shape, df=2)
    return solve(problem, problem.with_index(problem.constant(), columns, zeros, shape=shape), tolerance)


def fit_link(near: Linearization, direction: FloatArray, shape: Shape, steps: int = STEPS) -> Linearization:
    """Fit the link and the other terms for an index with this `direction`, at any scale or sign."""
    problem = near.problem
    columns = problem.whole(np.flatnonzero(direction))
    u, weights = problem.take(columns) @ direction[columns], near.root**2
    target = weights * near.index.value + near.root * near.residuals
    centered = u - np.average(u, weights=weights)
    # On a balanced design a symmetric link has no trend, and a slope of zero would lose the direction.
    slope = centered @ target / (weights @ centered**2 or 1) or RESOLUTION
    line = straight_link(float((target.sum() - slope * weights @ u) / weights.sum()))
    terms = problem.with_index(near.terms, columns, slope * direction, link=line, shape=shape, is_held=True)
    return solve(problem, terms, tolerance=1, steps=steps)


def refit(
    fit: Linearization, columns: IntArray, tolerance: float, steps: int = STEPS, **changes: Any
) -> Linearization:
    """Go on from `fit` with the index on `columns`, and any other `changes` to it."""
    changes = {"coefficients": fit.coefficients, "is_held": False, **changes}
    return solve(fit.problem, fit.problem.with_index(fit.terms, columns, **changes), tolerance, steps)


def resume(
    fit: Linearization, tolerance: float, steps: int = STEPS, columns: IntArray | None = None, **changes: Any
) -> Linearization:
    """Take the step that `fit` has left, and go on with a free index on the same or on other `columns`."""
    terms = descend(fit, fit.allowed_step[0]) or fit.terms
    coefficients = np.bincount(fit.columns, cast(Index, terms[-1]).coefficients, fit.problem.x.shape[1])
    changes = {"coefficients": coefficients, "is_held": False, **changes}
    terms = fit.problem.with_index(terms, fit.columns if columns is None else columns, **changes)
    return solve(fit.problem, terms, tolerance, steps)


def descend(
    fit: Linearization, step: FloatArray, along: Callable[[Terms, float], Terms] = lambda terms, _: terms
) -> Terms | None:
    """The terms after the longest part of `step` that lowers the penalised loss.

    After a penalty's level has jumped, nearly any step lowers that sum. So the loss alone may not rise much
    more than the linearisation expects. If the loss has parameters too, `along` moves them by the same part.
    """
    penalty, slack = fit.penalty(0 * step), len(step) * fit.dispersion
    now = fit.loss + penalty + fit.cost_of_return
    for size in SIZES:
        part = size * step
        moved, expected = along(fit.moved(part), size), float(part @ (fit.gram @ part - 2 * fit.score))
        # The penalty counts as at least what it was, less what the loss may spend on lowering it.
        charged = max(fit.penalty(part), penalty - 2 * max(expected, 0) - slack)
        if cast(Index, moved[-1]).loss.rows(total(moved)).sum() + charged < now + 1e-12 * abs(now):
            return moved
    return None
