"""The default method: start, refine, debias."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.comparison import is_better
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import Local, LocalFit
from semiparsim.fitting.penalties import STIFF_DF
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.quadratic import Quadratic
from semiparsim.fitting.recoding import Recoding, recode
from semiparsim.fitting.search import search_all, search_long, search_sparse
from semiparsim.fitting.shrinkage import shrink
from semiparsim.fitting.solver import fit_straight, solve
from semiparsim.identification.aliasing import MAX_DISCRETE_VALUES
from semiparsim.losses.ordered import loss_of
from semiparsim.stats.projection import orthonormal
from semiparsim.stats.spline import Spline
from semiparsim.terms.index import MOST_KNOTS, RIDGE, Shape
from semiparsim.terms.term import Terms


class _HasLocal(Protocol):
    @property
    def local(self) -> Local[Any]: ...


class Refined(NamedTuple):
    """What the search ends with."""

    local: LocalFit  # behind all errors
    predicting: Linearization
    start: str  # the name of the one that won


def standard_problem(inputs: Inputs, settings: Settings) -> tuple[Problem, Recoding]:
    """`inputs` on the standard scale."""
    x, recoding, groups = recode(inputs.exog, inputs.weights, inputs.terms, inputs.usable, inputs.linear)
    outside, inside = (np.flatnonzero(inputs.usable & side) for side in (inputs.linear, ~inputs.linear))
    kept = [
        settings.keep,
        *inputs.blocks,
        *(np.append(each.term.columns, each.term.line) for each in inputs.curves),
    ]
    forced = inside[np.isin(groups[inside], groups[np.concatenate(kept)])]
    loss, shape = (
        loss_of(inputs.endog, inputs.weights, inputs.family),
        Shape(settings.link_df, settings.monotone),
    )
    blocks = [(own, 1 / recoding.scale[own]) for own in inputs.blocks]
    columns = x, outside, inside, forced, groups, inputs.discrete
    return Problem(loss, inputs.covariance, *columns, shape, inputs.baseline, blocks), recoding


def resumed(
    problem: Problem, recoding: Recoding, mean: MeanFunction, columns: IntArray, shape: Shape
) -> Terms:
    """The terms that give `mean`. Columns that it has no coefficient for get zero."""
    loss, (linear, *others) = problem.loss, problem.constant()
    coefficients = recoding.from_user(padded(mean.coefficients, problem)) / loss.scale
    link = mean.spline.transformed(-loss.shift / loss.scale, 1 / loss.scale)
    terms = (linear.moved(coefficients[problem.outside]), *others)
    return problem.with_index(terms, columns, coefficients, link=link, shape=shape)


def padded(coefficients: FloatArray, problem: Problem) -> FloatArray:
    """With zeros for the columns of curves that `coefficients` lack."""
    return np.pad(coefficients, (0, problem.x.shape[1] - len(coefficients)))


def refine(inputs: Inputs, pilot: FloatArray, settings: Settings, near: LocalFit | None = None) -> Refined:
    """Search for the optimum. A fit of all columns that is `near`, and only lacks some curves, needs none."""
    problem, recoding = standard_problem(inputs, settings)
    if near is not None and near.is_whole:
        terms = resumed(problem, recoding, near.mean, problem.inside, near.base.index.shape)
        whole = solve(problem, terms, tolerance=0.01)
        return Refined(LocalFit.of(whole, recoding, settings.workers, sparse=False), whole, "linear")
    pilot = padded(pilot, problem)
    return untorn(problem, inputs, recoding, lambda asked: _search(asked, recoding, inputs, pilot, settings))


def untorn[Found: _HasLocal](
    problem: Problem, inputs: Inputs, recoding: Recoding, search: Callable[[Problem], Found]
) -> Found:
    """The result of `search`, which is repeated with a stiffer link if a flexible one tears the index.

    Where one index is only an approximation, the loss can fall as dummies run off together until their
    groups lie apart, and each has a curve of its own. Groups that a stiff link also puts apart really are.
    """
    found = search(problem)
    base = found.local.base
    if problem.shape.df is not None or base.link_df <= 2 + STIFF_DF:
        return found
    discrete = base.columns[base.index.discrete]
    if base.index.shape.monotone is False:  # under a rising link, a count's steps may just be uneven
        discrete = base.columns[[_is_lumpy(inputs.exog[:, j]) for j in base.columns]]
    if 0 < len(discrete) < len(base.columns):
        groups = orthonormal(inputs.exog[:, discrete] - recoding.center[discrete])

        def overlap(fit: Quadratic) -> float:
            return _overlap(problem.take(fit.columns) @ fit.index.coefficients, groups)

        least = 2 * overlap(base)
        if least < 1 and least < overlap(fit_straight(problem, base.columns, 1)):
            stiff = search(replace(problem, shape=replace(problem.shape, df=2 + STIFF_DF)))
            if least < overlap(stiff.local.base):
                return stiff
    return found


def _search(
    problem: Problem, recoding: Recoding, inputs: Inputs, pilot: FloatArray, settings: Settings
) -> Refined:
    """Fit all columns, or selected ones if sparsity is assumed or if they predict much better.

    Either way the errors come from a Newton step in all columns, unless sparsity is assumed. So the choice
    changes the table only by terms of second order. All columns get a head start of 20 times the noise's
    variance, or 1% of the loss on long data, since predictions that follow the table are easier to explain.
    """
    guarded = replace(problem, shape=replace(problem.shape, ridge=RIDGE)) if inputs.may_separate else problem
    is_sparse, starts = settings.assumes_sparsity(inputs), {"pilot": recoding.from_user(pilot)}
    head_start = max(20, len(inputs.endog) / 100)
    may_select = settings.select is None and settings.link_df != 2
    if len(problem.optional) and (is_sparse or (may_select and _could_gain(problem, head_start))):
        selected, start = search_sparse(guarded, starts["pilot"])
        local = LocalFit.of(selected, recoding, settings.workers, sparse=is_sparse)
        if is_sparse or not (local.is_whole or is_better(local.wider, selected, -head_start)):
            return Refined(local, selected if local.is_whole or problem.blocks else shrink(selected), start)
        starts = {start: selected.coefficients}
    size = search_rows(len(problem.inside))
    if settings.link_df == 2 or len(problem.x) < 3 * size:
        whole, start = search_all(problem if settings.link_df == 2 else guarded, starts)
    else:
        whole, start = search_long(guarded, inputs.some_rows(size), starts)
    return Refined(LocalFit.of(whole, recoding, settings.workers, sparse=False), whole, start)


def search_rows(columns: int) -> int:
    """How many rows of long data the search for an optimum sees."""
    return 10_000 + 50 * columns


def _could_gain(problem: Problem, gain: float) -> bool:
    """Whether dropping weak terms could win half of `gain`. A column costs 2 less its squared t."""
    optional = problem.optional
    if 2 * len(optional) <= gain or len(optional) > len(problem.x) / 10:
        return 2 * len(optional) > gain
    fit = fit_straight(problem, problem.inside, tolerance=np.inf)
    places = fit.places(optional)
    squares = fit.step[places] ** 2 / (fit.dispersion * np.square(fit.factor[places]).sum(axis=1))
    return bool(np.bincount(problem.groups[optional], 2 - squares).clip(0).sum() > gain / 2)


def _is_lumpy(column: FloatArray) -> bool:
    """Whether a few values hold nearly all rows, as those of a dummy or of a small count do."""

    def share(values: FloatArray) -> float:
        return np.sort(np.unique(values, return_counts=True)[1])[-MAX_DISCRETE_VALUES:].sum() / len(values)

    # A few rows settle a continuous column.
    return bool(share(column[:: 1 + len(column) // 1000]) > 0.5 and share(column) > 0.95)


def _overlap(u: FloatArray, groups: FloatArray) -> float:
    """The least share that a spline of `u` leaves of any combination of the orthonormal `groups`."""
    knots = np.unique(np.quantile(u, np.linspace(0, 1, MOST_KNOTS // 2)))
    if len(knots) < 2:
        return 1.0
    curves = orthonormal(Spline.through(knots, knots).basis(u))
    return 1 - float(np.linalg.norm(curves.T @ groups, 2)) ** 2
