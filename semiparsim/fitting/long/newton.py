"""From the optimum of a sample to that of all rows, by the steps of `solver.advance`. Each is one pass."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.long.bins import on_bins
from semiparsim.fitting.long.blocks import Point
from semiparsim.fitting.long.passes import Spread, Survey
from semiparsim.fitting.long.source import Source
from semiparsim.fitting.long.summed import Summed, SummedLocal, in_units, with_meat
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.recoding import Recoding
from semiparsim.fitting.solver import SIZES, STEPS
from semiparsim.terms.index import Index
from semiparsim.terms.term import Terms

# The errors are those of a point that is at most this squared number of errors from the optimum.
_TOLERANCE = 0.1
_EXACT = 1e-10  # the same for a straight link, which must give OLS or the GLM
_MOST_MOVE = 2.0  # of a sampled row's predictor in one step, under an outer link
_NEAR_MOVE = 0.2  # the same, for a step that is taken to reach the optimum


def converge(source: Source, problem: Problem, recoding: Recoding, start: Linearization) -> SummedLocal:
    """Step until the optimum is near. Then the pass for the errors also gives a last, short step.

    `problem` and `recoding` are of the sample, whose optimum is `start`.
    """
    groups = (np.arange(source.clusters),) if source.clusters else ()  # one row of each cluster
    problem = replace(problem, covariance=replace(problem.covariance, groups=groups))
    walk = _Walk(problem, Point.of(problem, recoding, start.terms))
    shape = replace(start.index.shape, ridge=problem.shape.ridge)
    terms = (*start.terms[:-1], replace(start.index, shape=shape))
    is_exact, size = problem.shape.df == 2, len(start.score)
    fit, is_settled = walk.surveyed(source, terms, walk.survey(terms), None), False
    is_tuned = is_exact  # whether the levels allow for robust variances
    for done in range(STEPS):
        gain, step = fit.allowed_step[1] / fit.dispersion, _newton_step(fit)
        if gain < size and fit.wants_turn:
            fit, is_settled = fit.released(), False
            continue
        is_settled |= is_tuned and (gain < 1 or done > STEPS / 3)
        if is_exact:  # one step solves least squares; otherwise each squares the error
            is_near = problem.loss.family.is_linear or gain < _EXACT**0.25
        else:
            is_near = (done == 1 or is_settled) and gain < size and walk.farthest_move(fit, step) < _NEAR_MOVE
        if not is_near:
            # The first step is nearly always the only long one, so it does without a bend and a meat.
            if (lower := walk.descend(fit, is_settled=is_settled, is_full=done > 0)) is None:
                break
            fit, is_tuned = lower, is_tuned or done > 0
            continue
        fit, spread = walk.spread(_followed(fit, step))
        is_close = fit.allowed_step[1] < (_EXACT if is_exact else _TOLERANCE) * fit.dispersion
        if not is_settled:
            fit, is_tuned = Summed(fit.problem, fit.terms, fit.sums, fit.source, None), True
        is_settled |= fit.allowed_step[1] < size / 4 * fit.dispersion
        # The link is linear in its values, so a step that only follows new levels may be longer.
        if is_close and fit.allowed_step[1] < fit.dispersion:
            fit = _followed(fit, _newton_step(fit))
            return SummedLocal(fit, fit, recoding, spread)
    fit, spread = walk.spread(fit)
    return SummedLocal(fit, fit, recoding, spread)


@dataclass(frozen=True)
class _Walk:
    problem: Problem
    point: Point

    def survey(self, terms: Terms) -> Survey:
        return Survey(self.point.at(terms), tuple(cast(Index, terms[-1]).inner_range.tolist()))

    def surveyed(
        self, source: Source, terms: Terms, task: Survey | Spread, levels: Sequence[float] | None
    ) -> Summed:
        """The fit at `terms`, from one pass."""
        source = source.at(self.point.at(terms))
        sums = with_meat(source.total(operator.call, task), self.problem.covariance)
        problem, (linear, index) = on_bins(self.problem, terms, sums, source.nobs)
        return Summed(problem, (linear, cast(Index, index).raised(source.level)), sums, source, levels)

    def spread(self, near: Summed) -> tuple[Summed, Spread]:
        """The fit at the terms of `near`, with all that the errors need; and the pass that found it."""
        spread = near.spread_pass(self.survey(near.terms))
        return self.surveyed(near.source, near.terms, spread, near.levels), spread

    def descend(self, fit: Summed, *, is_settled: bool, is_full: bool) -> Summed | None:
        """The fit after the longest part of the step that lowers the penalised loss."""
        step = _newton_step(fit)
        if not self.problem.loss.family.is_linear:  # or a rare level may be thrown far past its optimum
            step *= _MOST_MOVE / max(self.farthest_move(fit, step), _MOST_MOVE)
        now = fit.sums["loss"] + fit.penalty(0 * step) + fit.cost_of_return
        for size in SIZES:
            moved = fit.moved(size * step)
            terms = _adapted(moved, is_settled=is_settled)
            survey = self.survey(terms)
            if not (is_settled or fit.index.is_straight):  # the step is judged without the new knots
                link = cast(Index, moved[-1]).link
                survey = replace(survey, former=replace(link, unit=link.unit * _stretch(moved, terms)))
            task = fit.tuning_pass(survey) if is_full else survey
            trial = self.surveyed(fit.source, terms, task, fit.levels if is_settled else None)
            loss = trial.sums["loss" if survey.former is None else "former loss"]
            if loss + fit.penalty(size * step) < now + 1e-12 * abs(now):
                return trial
        return None

    def farthest_move(self, fit: Summed, step: FloatArray) -> float:
        """Of a sampled row's predictor, by the coefficients' `step`. Sums hardly notice a rare level's."""
        problem, index = self.problem, fit.index
        x = problem.take(index.columns)
        moves = x @ step[-len(index.columns) :] * index.link(x @ index.coefficients, 1)
        return float(np.abs(moves + problem.take(problem.outside) @ step[fit.parts[0]]).max())


def _newton_step(fit: Summed) -> FloatArray:
    return fit.bounded_step(fit.factor @ fit.exact_turn(fit.bend()))[0]


def _followed(fit: Summed, step: FloatArray) -> Summed:
    """The fit after a `step` so short that the sums follow from the quadratic, with no pass."""
    moved, fall = fit.moved(step), fit.fall(step)
    terms, sums = _adapted(moved, is_settled=True), dict(fit.sums)
    sums["score"] = fit.score - (fit.gram - fit.bend()) @ step
    for name in {"squares", "loss", "deviance", *["errors"] * fit.problem.loss.family.is_linear} & set(sums):
        sums[name] = sums[name] - fall if name == "loss" else max(sums[name] - fall, 0)
    # The index is put back on the outcome scale, which changes the unit of its coefficients.
    units = np.ones(len(step))
    units[-len(fit.columns) :] /= _stretch(moved, terms)
    return Summed(fit.problem, terms, in_units(sums, units), fit.source, fit.levels)


def _stretch(before: Terms, after: Terms) -> float:
    """The factor by which adapting has multiplied the index."""
    old, new = (cast(Index, terms[-1]).coefficients for terms in (before, after))
    return float(new @ old / (old @ old))


def _adapted(terms: Terms, *, is_settled: bool) -> Terms:
    return tuple(term.adapted(is_settled=is_settled) for term in terms)
