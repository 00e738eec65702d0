"""The default method on long data, from start to end."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.fit import Diagnostics, Fit
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.long.newton import converge
from semiparsim.fitting.long.source import InMemory, Source
from semiparsim.fitting.long.summed import SummedLocal
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.recoding import Recoding
from semiparsim.fitting.refined import search_rows, standard_problem, untorn
from semiparsim.fitting.search import Found, is_clear, search_all
from semiparsim.fitting.smoothing import with_all_curves
from semiparsim.fitting.solver import has_converged
from semiparsim.fitting.state import Optimum, RowState
from semiparsim.losses.ordered import Ordered
from semiparsim.sample import LONG_ROWS
from semiparsim.terms.index import RIDGE

COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")
_ROWS_PER_COLUMN = 200  # with fewer, selection may predict better than the fit of all columns
_LONE = 0.5  # a row or cluster with less leverage in every direction hides no noise


@dataclass(frozen=True, kw_only=True)
class LongFit(Fit):
    """It has also made the check for which other fits go through the rows again."""

    may_rest_on_one: bool  # whether some row or cluster may decide an estimate alone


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
    source = InMemory(with_all_curves(inputs, pilot, settings), settings.workers)
    size = search_rows(int(source.inputs.usable.sum()))
    while 3 * size <= source.nobs and (rows := source.sample(size)) is not None:
        sample = Sample(rows, settings, *standard_problem(rows, settings))
        if (found := _from_sample(sample, pilot, source)) is not None:
            fit, optimum = assemble(sample, found, source)
            return replace(fit, state=RowState(source.inputs, settings, optimum))
        size *= 3
    return None


def _from_sample(sample: Sample, pilot: FloatArray, source: Source) -> Converged | None:
    """The optimum of all rows, unless the sample shows too little to search on."""
    starts = {"pilot": sample.recoding.from_user(np.pad(pilot, (0, len(sample.inputs.usable) - len(pilot))))}
    ridge = RIDGE * (not sample.inputs.family.is_linear)  # a rare column may separate in a sample

    def search(problem: Problem) -> Found:
        return search_all(replace(problem, shape=replace(problem.shape, ridge=ridge)), starts)

    def run(problem: Problem) -> Converged:
        few, start = first if problem is sample.problem else search(problem)
        return Converged(converge(source, problem, sample.recoding, few), start)

    first = search(sample.problem)
    if sample.settings.link_df != 2 and not is_clear(first.fit):
        return None
    return untorn(sample.problem, sample.inputs, sample.recoding, run)


def _suits(inputs: Inputs, settings: Settings) -> bool:
    covariance = inputs.covariance
    return (
        len(inputs.endog) >= max(LONG_ROWS, _ROWS_PER_COLUMN * int(inputs.usable.sum()))
        and not (settings.select or inputs.may_separate)
        and inputs.baseline.factors is None
        and not isinstance(inputs.family, Ordered)
        and covariance.kind in COV_TYPES
        # The sums cut the jackknife's series short, but a straight link promises the textbook's digits.
        and len(covariance.groups) < (1 if covariance.is_textbook else 2)
    )


def assemble(sample: Sample, found: Converged, source: Source) -> tuple[LongFit, Optimum]:
    """The fit, without a state; and the optimum on the standard scale of all rows."""
    (local, name), inputs, settings = found, sample.inputs, sample.settings
    base, sums, loss = local.base, local.base.sums, sample.problem.loss
    whole, shift = _centered(local)
    reach = loss.scale * np.array([base.index.u.min(), base.index.u.max()]) - shift
    mean = replace(
        whole.of_design(inputs),
        reach=tuple(reach.tolist()),
        levels_off=inputs.family.link == "log" and settings.link_df != 2,
    )
    columns = np.union1d(settings.targets[inputs.usable[settings.targets]], np.flatnonzero(mean.coefficients))
    estimate, leverage = local.estimate(local.coefficients(columns), source, sums)
    estimate.root[:, np.isin(columns, local.explained)] = 0
    inside = np.flatnonzero(mean.coefficients * ~mean.linear)
    # The deviance grows with this power of the outcome's unit.
    unit, power = np.exp(loss.shift) if loss.family.link == "log" else loss.scale, 2 - loss.family.power
    diagnostics = Diagnostics(
        name,
        converged=has_converged(base),
        used_selection=False,
        assumes_sparsity=False,
        found_signal=len(inside) > 0,
        link_df=base.link_df,
        rsquared=1 - sums["errors"] / (sums["y squared"] - sums["y"] ** 2 / base.nobs),
        deviance=float(sums["deviance"] * unit**power),
    )
    change = (sums["size"] / base.nobs) ** -power if loss.family.link == "log" else 1.0
    optimum = Optimum(whole, base.columns, base.index.shape, tuple(change * each for each in base.levels))
    fit = LongFit(columns, estimate, mean, inside, 1.0, diagnostics, None, may_rest_on_one=leverage > _LONE)
    return fit, optimum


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
    spline = mean.spline
    spline = replace(
        spline, knots=spline.knots - inside / spline.unit, values=spline.values + outside + offset
    )
    moved = replace(
        mean, center=mean.center + moves, spline=spline, offset_center=point.offset_center + offset
    )
    return moved, inside
