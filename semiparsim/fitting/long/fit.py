"""The default method on long data, from start to end."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.fit import Fit, assembled, finished, rsquared_within
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.long.absorbing import Absorbing
from semiparsim.fitting.long.blocks import Point
from semiparsim.fitting.long.newton import converge
from semiparsim.fitting.long.source import InMemory
from semiparsim.fitting.long.summed import SummedLocal
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.recoding import Recoding
from semiparsim.fitting.refined import padded, refine, search_rows, standard_problem, untorn
from semiparsim.fitting.search import Found, is_clear, search_all
from semiparsim.fitting.smoothing import with_all_curves
from semiparsim.fitting.state import Optimum, RowState
from semiparsim.inference.influence import Estimate
from semiparsim.losses.ordered import Ordered
from semiparsim.sample import LONG_ROWS
from semiparsim.terms.index import RIDGE

_ROWS_PER_COLUMN = 200  # with fewer, selection may predict better than the fit of all columns
_LONE = 0.5  # a row or cluster with less leverage in every direction hides no noise


class Converged(NamedTuple):
    """The optimum of all rows, and the name of the start that led to it."""

    local: SummedLocal
    start: str


@dataclass(frozen=True)
class Sample:
    """Some of the rows, whose standard scale all are put on."""

    inputs: Inputs
    settings: Settings
    problem: Problem
    recoding: Recoding


def fit_long(inputs: Inputs, pilot: FloatArray, settings: Settings) -> Fit | None:
    """What `fit_refined` gives, for long data in memory. None if they need what only that can do."""
    if not _suits(inputs, settings):
        return None
    source = InMemory(inputs := with_all_curves(inputs, pilot, settings), settings.workers)
    size = search_rows(int(inputs.usable.sum()))
    while 3 * size <= source.nobs:
        if (rows := source.sample(size)) is not None:
            sample = Sample(rows, settings, *standard_problem(rows, settings))
            if (found := _from_sample(sample, pilot, source)) is not None:
                fit, optimum = assemble(sample, found)
                return replace(fit, state=RowState(inputs, settings, optimum))
        size *= 3
    refined = refine(inputs, pilot, settings)
    return finished(RowState.of(refined.local, inputs, settings, None), refined)


def _from_sample(sample: Sample, pilot: FloatArray, rows: InMemory) -> Converged | None:
    """The optimum of all rows, unless the sample shows too little to search on."""
    starts, source = {"pilot": sample.recoding.from_user(padded(pilot, sample.problem))}, rows
    ridge = RIDGE * (not sample.inputs.family.is_linear)  # a rare column may separate in a sample

    def search(problem: Problem) -> Found:
        return search_all(replace(problem, shape=replace(problem.shape, ridge=ridge)), starts)

    def run(problem: Problem) -> Converged:
        few, start = first if problem is sample.problem else search(problem)
        return Converged(converge(source, problem, sample.recoding, few), start)

    first = search(sample.problem)
    if sample.settings.link_df != 2 and not is_clear(first.fit):
        return None
    if rows.inputs.baseline.factors is not None:
        source = Absorbing.of(rows, Point.of(sample.problem, sample.recoding, first.fit.terms))
    return untorn(sample.problem, sample.inputs, sample.recoding, run)


def _suits(inputs: Inputs, settings: Settings) -> bool:
    return (
        len(inputs.endog) >= max(LONG_ROWS, _ROWS_PER_COLUMN * int(inputs.usable.sum()))
        and not (settings.select or inputs.may_separate or isinstance(inputs.family, Ordered))
        and inputs.covariance.kind != "bootstrap"
    )


def assemble(sample: Sample, found: Converged) -> tuple[Fit, Optimum]:
    """The fit, without a state; and the optimum on the standard scale of all rows."""
    (local, name), inputs, leverages = found, sample.inputs, list[float]()
    base, sums, loss, source = local.base, local.base.sums, sample.problem.loss, local.source
    whole, shift = _centered(local)

    def estimate_of(columns: IntArray) -> Estimate:
        estimate, leverage = local.estimate(local.coefficients(columns), sums)
        leverages.append(leverage)
        return estimate

    # The deviance grows with this power of the outcome's unit.
    unit, power = np.exp(loss.shift) if loss.family.link == "log" else loss.scale, 2 - loss.family.power
    rsquared = 1 - sums["errors"] / (sums["y squared"] - sums["y"] ** 2 / base.nobs)
    fit = assembled(
        local,
        whole.of_design(inputs),
        loss.scale * base.index.u - shift,
        sample.settings,
        inputs.usable,
        estimate_of,
        start=name,
        used_selection=False,
        assumes_sparsity=False,
        rsquared=rsquared,
        rsquared_within=rsquared_within(source.inputs, rsquared) if isinstance(source, Absorbing) else np.nan,
        deviance=float(sums["deviance"] * unit**power),
    )
    change = (sums["size"] / base.nobs) ** -power if loss.family.link == "log" else 1.0
    optimum = Optimum(whole, base.columns, base.index.shape, tuple(change * each for each in base.levels))
    return replace(fit, may_rest_on_one=max(leverages) > _LONE), optimum


def _centered(local: SummedLocal) -> tuple[MeanFunction, float]:
    """The same mean function about the means of all rows, not the sample's; and how its index moves."""
    mean, base, point = local.mean, local.base, local.point
    moves, recoded = np.zeros(len(mean.center)), base.sums["bins"].sum(axis=0) / base.sums["masses"].sum()
    moves[point.columns] = point.scale * (
        recoded if point.mixing is None else np.linalg.solve(point.mixing, recoded)
    )
    inside, outside = (float(moves[side] @ mean.coefficients[side]) for side in (~mean.linear, mean.linear))
    offset = 0.0
    if "offset" in base.sums:
        offset = base.sums["offset"] / base.sums["masses"].sum()
        offset = float(np.log(offset)) if mean.family.link == "log" else offset
    spline, level = mean.spline, local.source.level * point.loss.scale
    if isinstance(local.source, Absorbing):
        mean = replace(mean, **local.source.term.learnt())
    spline = replace(
        spline, knots=spline.knots - inside / spline.unit, values=spline.values + outside + offset + level
    )
    moved = replace(
        mean, center=mean.center + moves, spline=spline, offset_center=point.offset_center + offset
    )
    return moved, inside
