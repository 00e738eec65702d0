"""Refine from several starts, and keep the best optimum."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.estimation.gauss_newton import Refit, fit_linear, refit
from semiparsim.estimation.jacobian import Jacobian
from semiparsim.estimation.link import LinkFit, fit_link
from semiparsim.estimation.problem import Problem
from semiparsim.estimation.ranks import has_heavy_tails
from semiparsim.estimation.selection import advantage, select, with_masked_column
from semiparsim.estimation.smoothness import Smoothness
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.second_order import second_order_direction

# With at least this many rows for each column, all columns are fitted.
_ROWS_PER_COLUMN = 50
_START_SIZE = 12
_SHORTLIST = 1000
_TAIL_GAIN = 12  # in variances of the tails' noise


@dataclass(frozen=True)
class Found:
    """The refined fit, and how it came about."""

    refit: Refit
    empty: Refit  # the linear fit of the columns that may not be dropped
    start: str
    used_selection: bool


def search(problem: Problem, pilot: FloatArray) -> Found:
    """Refine the pilot, and any other start that promises a better optimum."""
    n, p = problem.x.shape
    selecting = p * _ROWS_PER_COLUMN > n and not problem.forced.all()
    empty = fit_linear(problem, np.flatnonzero(problem.forced))
    straight = empty if selecting or problem.forced.all() else fit_linear(problem, np.arange(p))
    null = fit_link(problem, np.zeros(p), Smoothness())
    best, winner = None, "linear"
    for name, direction in _starts(problem, pilot, straight, selecting):
        fit = fit_link(problem, np.where(problem.linear, straight.fit.coefficients, direction), Smoothness())
        if not fit.index.any() or (best is not None and not _is_promising(fit, best.fit, null)):
            continue
        if selecting:
            columns = np.flatnonzero((direction != 0) | problem.forced)
            candidate = select(problem, refit(problem, fit, columns, steps=1, tolerance=1))
        else:
            candidate = refit(problem, fit, np.arange(p), steps=20, tolerance=0.5)
        if best is None or _beats(problem, candidate, best, 2 if selecting else 2 + 2 * p, errors=2):
            best, winner = candidate, name
    if best is None or not _beats_straight(problem, best, straight, null):
        return Found(straight, empty, "linear", selecting)
    best = _with_best_tails(problem, with_masked_column(problem, best) if selecting else best)
    best = refit(problem, best.fit, best.columns, steps=30, tolerance=0.01)
    return Found(best, empty, winner, selecting)


def _starts(
    problem: Problem, pilot: FloatArray, straight: Refit, selecting: bool
) -> Iterator[tuple[str, FloatArray]]:
    n, p = problem.x.shape
    size = min(_START_SIZE, max(2, n // 10)) if selecting else p
    if not selecting:  # first, since where optima are close the one next to it is the stable one
        yield "linear", straight.fit.coefficients
    yield "pilot", _largest(pilot, size)
    if selecting:
        yield "lasso", _lasso_direction(problem, straight.fit, size)
    inside = np.flatnonzero(~problem.linear)
    if len(inside) > 1:
        response, direction = problem.response, np.zeros(p)
        direction[inside] = second_order_direction(problem.take(inside), response.y, response.weights)
        yield "second-order", _largest(direction, size)


def _largest(direction: FloatArray, size: int) -> FloatArray:
    """`direction` with all but its `size` largest entries set to zero."""
    result, kept = np.zeros_like(direction), np.argsort(-np.abs(direction))[:size]
    result[kept] = direction[kept]
    return result


def _lasso_direction(problem: Problem, start: LinkFit, size: int) -> FloatArray:
    """The first `size` columns of a lasso on the residuals of `start`, added to it."""
    working = start.working
    strength = np.abs((working.root * working.residuals) @ problem.x) * ~problem.linear
    shortlist = np.argsort(-strength)[: min(_SHORTLIST, np.count_nonzero(~problem.linear))]
    lasso = LassoProblem(problem.x[:, shortlist] * working.root[:, None])
    direction = start.coefficients.copy()
    direction[shortlist] += lasso.path(
        working.residuals, strength.max(keepdims=True) / len(problem.x) / 50, size
    )[0]
    return direction


def _is_promising(start: LinkFit, best: LinkFit, null: LinkFit) -> bool:
    """Whether `start` points somewhere new and already explains a fair part of what `best` does."""
    if best.index.any() and abs(np.corrcoef(start.index, best.index)[0, 1]) > 0.9:
        return start.gain_over(best) > 0
    return start.gain_over(null) > 0.3 * best.gain_over(null)


def _beats_straight(problem: Problem, curved: Refit, straight: Refit, null: LinkFit) -> bool:
    """Whether `curved` gains more than a search over directions would find in noise.

    A strong linear signal pins the direction down, and leaves that search little freedom.
    """
    free = len(straight.columns)
    pinned = straight.fit.gain_over(null) / (4 * free + 10)
    margin = (2 if pinned > 1 else 2 * free + 6) * (free > 0)
    return _beats(problem, curved, straight, margin, errors=0 if curved.converged or not free else 3)


def _beats(problem: Problem, one: Refit, other: Refit, margin: float, errors: float = 0) -> bool:
    """Whether `one` wins by `margin`.

    Under heavy tails it must also pay for the outliers that it has bent towards, and lead by so many
    standard `errors`.
    """
    lead = advantage(problem, one, other) - margin
    if lead <= 0 or not has_heavy_tails(one.fit):
        return lead > 0
    (losses, excess), (other_losses, other_excess) = (_left_out(problem, each) for each in (one, other))
    if one.fit.dispersion < other.fit.dispersion / 2 and np.median(losses) < np.median(other_losses) / 2:
        return True  # one far row must not veto a fit that is this much better for the typical row too
    differences = problem.response.covariance.pool((losses - other_losses)[:, None])
    return bool(lead > excess - other_excess + errors * np.linalg.norm(differences) / one.fit.dispersion)


def _left_out(problem: Problem, refit: Refit) -> tuple[FloatArray, float]:
    """Each row's loss when it is left out, and how much more that is in all than Akaike's price expects."""
    fit, columns = refit.fit, refit.columns
    leverage = Jacobian(fit).leverage(problem.take(columns), problem.linear[columns])
    squares = fit.working.residuals**2
    losses = squares / (1 - leverage) ** 2
    return losses, (losses.sum() - squares.sum()) / fit.dispersion - 2 * leverage.sum()


def _with_best_tails(problem: Problem, current: Refit) -> Refit:
    """Let the tails curve if they clearly do, judged against their own noise so that outliers cannot."""
    fit = current.fit
    curved = fit_link(problem, fit.coefficients, Smoothness(curved_tails=True), fit)
    knots = fit.spline.knots
    outer = (fit.index / fit.spline.unit < knots[0]) | (fit.index / fit.spline.unit > knots[-1])
    if not outer.any() or len(curved.spline.knots) == len(knots):
        return current
    before, after = (one.left_out_residuals(outer) ** 2 for one in (fit, curved))
    gain, pooled = np.sum(before - after), np.zeros((len(outer), 1))
    pooled[outer, 0] = before - after
    # A run of equal binary outcomes gains a little in every row, so the gain's own spread is no yardstick.
    error = max(float(np.linalg.norm(problem.response.covariance.pool(pooled))), 2 * curved.dispersion)
    widespread = gain > 3 * error
    share = 3 / 4 if has_heavy_tails(curved) else 1 / 4
    large = gain > _TAIL_GAIN * max(after.mean(), curved.dispersion) and gain > share * before.sum()
    return replace(current, fit=curved) if widespread or large else current
