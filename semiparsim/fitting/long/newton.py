"""From the optimum of a sample to that of all rows, by the steps of `solver.advance`. Each is one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.long.bins import on_bins
from semiparsim.fitting.long.blocks import Point
from semiparsim.fitting.long.passes import Survey
from semiparsim.fitting.long.source import Source, Sums
from semiparsim.fitting.long.summed import Summed, SummedLocal, with_meat, without_rows
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.recoding import Recoding
from semiparsim.fitting.solver import STEPS
from semiparsim.terms.index import Index
from semiparsim.terms.term import Terms

# The errors are those of a point that is at most this squared number of errors from the optimum.
_TOLERANCE = 0.1
_EXACT = 1e-10  # the same for a straight link, which must give OLS or the GLM
_MOST_MOVE = 2.0  # of a sampled row's predictor in one step, under an outer link


def converge(source: Source, problem: Problem, recoding: Recoding, start: Linearization) -> SummedLocal:
    """Step until the Hessian is that of the optimum. Then the pass for the errors also gives a last step.

    `problem` and `recoding` are of the sample, whose optimum is `start`.
    """
    problem = replace(problem, covariance=without_rows(problem.covariance, source.clusters))
    walk = _Walk(source, problem, Point.of(problem, recoding, start.terms))
    terms = _reshaped(start.terms, ridge=problem.shape.ridge)
    is_exact, size = problem.shape.df == 2, len(start.score)
    fit, is_settled, levels = walk.survey(terms, None, has_bend=False), is_exact, None
    for done in range(STEPS):
        gain = fit.allowed_step[1] / fit.dispersion
        if fit.index.shape.monotone is None and gain < size and fit.cost_of_bounds > np.sqrt(fit.nobs):
            fit = Summed(fit.problem, _reshaped(fit.terms, monotone=False), fit.sums, fit.nobs, None)
            is_settled, levels = False, None
            continue
        is_settled |= done > 0 and (gain < size or done > STEPS / 4)
        # Least squares has one Hessian; any other must be taken within about an error of the optimum.
        is_near = (
            (problem.loss.family.is_linear or gain < _EXACT) if is_exact else is_settled and gain < size / 4
        )
        if not is_near and done < STEPS - 1:
            stepped = walk.descend(fit, levels or (fit.levels if is_settled else None), is_settled=is_settled)
            if stepped is not None:
                fit = stepped
                continue
        terms = _adapted(fit.moved(_newton_step(fit) * is_near), is_settled=True)
        spread = fit.spread_pass(walk.point, terms, source)
        sums = fit.sums | with_meat(source.total(type(spread).__call__, spread), len(fit.score))
        fit = walk.summed(terms, sums, fit.levels)
        is_close = fit.allowed_step[1] < (_EXACT if is_exact else _TOLERANCE) * fit.dispersion
        if levels is None:
            fit = Summed(fit.problem, fit.terms, sums, fit.nobs, None)
            levels = fit.levels
        # The link is linear in its values, so a step that only follows new levels is safe for longer.
        if not is_near or (is_close and fit.allowed_step[1] < size * fit.dispersion) or done == STEPS - 1:
            final = _after_last_step(fit) if is_near else fit
            return SummedLocal(final, final, recoding, spread)
        fit = walk.descend(fit, levels, is_settled=True) or fit
    raise AssertionError("The last round returns.")


@dataclass(frozen=True)
class _Walk:
    source: Source
    problem: Problem
    point: Point

    def summed(self, terms: Terms, sums: Sums, levels: Sequence[float] | None) -> Summed:
        return Summed(*on_bins(self.problem, terms, sums, self.source.nobs), sums, self.source.nobs, levels)

    def survey(self, terms: Terms, levels: Sequence[float] | None, *, has_bend: bool = True) -> Summed:
        inner = tuple(cast(Index, terms[-1]).inner_range.tolist())
        has_bend |= self.problem.shape.df == 2
        return self.summed(
            terms, self.source.total(Survey.__call__, Survey(self.point.at(terms), inner, has_bend)), levels
        )

    def descend(self, fit: Summed, levels: Sequence[float] | None, *, is_settled: bool) -> Summed | None:
        """The fit after the longest part of the step that lowers the penalised loss."""
        step = self._trusted(fit, _newton_step(fit))
        now = fit.sums["loss"] + fit.penalty(0 * step) + fit.cost_of_return
        for size, holds_knots in [(1.0, False)] * (not is_settled) + [(0.4**k, True) for k in range(6)]:
            moved = self.survey(_adapted(fit.moved(size * step), is_settled=holds_knots), levels)
            slack = 1e-12 * abs(now) + (0 if holds_knots else len(step) * fit.dispersion)
            if moved.sums["loss"] + fit.penalty(size * step) < now + slack:
                return moved
        return None

    def _trusted(self, fit: Summed, step: FloatArray) -> FloatArray:
        """The loss of so many rows would fall even if the step threw a rare level's far past its optimum."""
        problem, index, outside = self.problem, fit.index, step[fit.parts[0]]
        if problem.loss.family.is_linear:
            return step
        x = problem.take(index.columns)
        moves = x @ step[-len(index.columns) :] * index.link(x @ index.coefficients, 1)
        return (
            step
            * _MOST_MOVE
            / np.abs(moves + problem.take(problem.outside) @ outside).max(initial=_MOST_MOVE)
        )


def _newton_step(fit: Summed) -> FloatArray:
    return fit.bounded_step(fit.factor @ fit.exact_turn(fit.bend()))[0]


def _after_last_step(fit: Summed) -> Summed:
    """The sums follow from the quadratic, since the step is short."""
    step, sums = _newton_step(fit), fit.sums
    fall, is_linear = fit.fall(step), fit.problem.loss.family.is_linear
    moved = {
        "score": fit.score - (fit.gram - fit.bend()) @ step,
        "squares": max(sums["squares"] - fall, 0),
        "deviance": max(sums["deviance"] - fall, 0),
        "errors": max(sums["errors"] - fall * is_linear, 0),
    }
    return Summed(fit.problem, _adapted(fit.moved(step), is_settled=True), sums | moved, fit.nobs, fit.levels)


def _adapted(terms: Terms, *, is_settled: bool) -> Terms:
    return tuple(term.adapted(is_settled=is_settled) for term in terms)


def _reshaped(terms: Terms, **changes: object) -> Terms:
    index = cast(Index, terms[-1])
    return *terms[:-1], replace(index, shape=replace(index.shape, **changes))  # type: ignore[arg-type]
