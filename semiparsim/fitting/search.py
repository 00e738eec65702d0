"""Fit from several starts, and keep the best optimum."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.comparison import column_price, is_better
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.selection import SHORTLIST, beats, select, with_masked_column
from semiparsim.fitting.solver import advance, fit_link, fit_straight, resume, solve
from semiparsim.losses.family import Family
from semiparsim.losses.loss import Loss
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.projection import times
from semiparsim.stats.second_order import MOST_COLUMNS, second_order_direction
from semiparsim.terms.linear import Linear

_HEAVY_KURTOSIS = 7  # under lighter tails, the columns that ranks add make wide predictions worse


class Found(NamedTuple):
    """An optimum, and the name of the start that led to it."""

    fit: Linearization
    start: str


def search_all(problem: Problem, others: dict[str, FloatArray]) -> Found:
    """Fit all columns. The optimum next to the linear fit stands unless another start does clearly better."""
    if problem.shape.df == 2:
        return Found(fit_straight(problem, problem.inside, tolerance=1e-14), "linear")
    straight = fit_straight(problem, problem.inside, tolerance=1)
    start = fit_link(straight, straight.coefficients, problem.shape, steps=0)
    best = Found(_on_all_columns(start), "linear")
    for name, direction in (
        others if problem.blocks else others | {"second-order": _second_order(problem)}
    ).items():
        start = fit_link(straight, direction, problem.shape, steps=0)
        if _is_promising(start, best.fit):
            # A search over all directions gains about 2 a column from noise alone.
            candidate = _on_all_columns(start)
            price = 2.0 * best.fit.index.unpenalized
            if candidate.index.shape.monotone is False and best.fit.index.shape.monotone is None:
                price += candidate.turn_price
            if is_better(candidate, best.fit, price):
                best = Found(candidate, name)
    return best._replace(fit=_finished(best.fit))


def _on_all_columns(start: Linearization) -> Linearization:
    return resume(_with_best_turn(start), tolerance=0.5, columns=start.problem.inside)


def search_long(problem: Problem, rows: IntArray, others: dict[str, FloatArray]) -> Found:
    """`search_all` on some `rows`, then converge on all. If those rows show little, search on all.

    So many rows need not be left out to judge a turn.
    """
    few, start = search_all(problem.on_rows(rows), others)
    if not is_clear(few):
        return search_all(problem, others)
    linear, *rest = problem.constant()
    shape = replace(few.index.shape, ridge=problem.shape.ridge)
    terms = (linear.moved(cast(Linear, few.terms[0]).coefficients), *rest)
    terms = problem.with_index(terms, few.columns, few.coefficients, link=few.index.link, shape=shape)
    fit = solve(problem, terms, tolerance=0.01)
    return Found(resume(fit.released(), tolerance=0.01) if fit.wants_turn else fit, start)


def is_clear(fit: Linearization) -> bool:
    """Whether the index explains so much that more rows would not lead to another optimum."""
    return fit.gain >= column_price(fit.problem) * fit.design.shape[1] * fit.dispersion


def search_sparse(problem: Problem, pilot: FloatArray) -> Found:
    """Select columns. Under heavy-tailed noise, search again and keep those that the outcome's ranks need.

    The ranks only name columns. Estimating from them would change what is estimated whenever one index is
    only an approximation.
    """
    found = _select_from_starts(problem, pilot)
    squares = found.fit.residuals**2 / problem.loss.weights
    if not problem.loss.is_binary and np.mean(squares**2) > _HEAVY_KURTOSIS * np.mean(squares) ** 2:
        ranked = _select_from_starts(_on_ranks(problem), pilot).fit
        if not np.isin(ranked.columns, found.fit.columns).all():
            problem = replace(problem, forced=ranked.columns)
            found = Found(_select_from_starts(problem, ranked.coefficients).fit, "ranks")
    return found._replace(fit=_finished(with_masked_column(found.fit)))


def _select_from_starts(problem: Problem, pilot: FloatArray) -> Found:
    straight = fit_straight(problem, problem.forced, tolerance=1)
    (name, direction), *others = _sparse_starts(straight, pilot)
    best = Found(_selected(fit_link(straight, direction, problem.shape, steps=0)), name)
    for name, direction in others:
        columns = np.flatnonzero(direction)
        if _is_near(problem.take(columns) @ direction[columns], best.fit):  # selection has looked there
            continue
        start = fit_link(straight, direction, problem.shape, steps=0)
        if _is_promising(start, best.fit) and beats(candidate := _selected(start), best.fit):
            best = Found(candidate, name)
    return best


def _selected(start: Linearization) -> Linearization:
    return select(resume(_with_best_turn(start), tolerance=1, steps=1))


def _sparse_starts(straight: Linearization, pilot: FloatArray) -> Iterator[tuple[str, FloatArray]]:
    """The first columns of a lasso on the residuals of `straight`, and the largest of the other starts."""
    problem, n = straight.problem, len(straight.root)
    size = min(MOST_COLUMNS, max(2, n // 10))
    strength = np.abs(times(straight.root * straight.residuals, problem.x))[problem.inside]
    shortlist = problem.inside[np.argsort(-strength)[:SHORTLIST]]
    lasso = LassoProblem(problem.x[:, shortlist] * straight.root[:, None])
    direction = straight.coefficients
    direction[shortlist] += lasso.path(straight.residuals, np.zeros(1), size)[0]
    yield "lasso", direction
    for name, direction in [("pilot", pilot), ("second-order", _second_order(problem))]:
        yield name, np.where(np.abs(direction) >= np.sort(np.abs(direction))[-size:][0], direction, 0)


def _second_order(problem: Problem) -> FloatArray:
    direction, loss = np.zeros(problem.x.shape[1]), problem.loss
    direction[problem.inside] = second_order_direction(
        problem.take(problem.inside), problem.baseline.net_outcome(loss), loss.weights
    )
    return direction


def _is_promising(start: Linearization, best: Linearization) -> bool:
    """Whether `start` fits better than `best`, or points somewhere new and explains a fair part as much."""
    # After a penalty's level has jumped, a step may promise more than there is left to explain.
    own, other = (
        fit.gain + min(fit.gradient @ fit.step, fit.residuals @ fit.residuals) for fit in (start, best)
    )
    return bool(start.index.u.any() and own > (1 if _is_near(start.index.u, best) else 0.3) * other)


def _is_near(u: FloatArray, fit: Linearization) -> bool:
    return bool(abs(u @ fit.index.u) > 0.9 * np.linalg.norm(u) * np.linalg.norm(fit.index.u))


def _with_best_turn(held: Linearization) -> Linearization:
    """Let the link turn, if that is clearly better for the direction that `held` has.

    Were the direction free, dummies could run off until the index fell into islands under a wavy link.
    """
    held = _within_one_step(held)
    if held.wants_turn and is_better(free := _within_one_step(held.released()), held, held.turn_price):
        return free
    return held


def _within_one_step(held: Linearization) -> Linearization:
    """With the direction held, one step solves least squares from anywhere."""
    return held if held.problem.loss.family.is_linear else advance(held, held.turn_price, steps=3)


def _finished(fit: Linearization) -> Linearization:
    """Converge, with a turn if that is now clearly better."""
    if fit.wants_turn:
        held = _with_best_turn(resume(fit, fit.turn_price, steps=0, is_held=True))
        fit = held if held.index.shape.monotone is False else fit
    return resume(fit, tolerance=0.01)


def _on_ranks(problem: Problem) -> Problem:
    """The same columns, with the outcome's normal scores."""
    weights, codes = (
        problem.loss.weights,
        np.unique(problem.baseline.net_outcome(problem.loss), return_inverse=True)[1],
    )
    shares = np.bincount(codes, weights) / weights.sum()
    scores = special.ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-9, 1 - 1e-9))[codes]
    return replace(
        problem, loss=Loss.of(scores, weights, Family()), baseline=replace(problem.baseline, offset=None)
    )
