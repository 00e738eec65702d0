"""The default method: start, refine, debias."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.comparison import is_better
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.recoding import Recoding, recode
from semiparsim.fitting.search import search_all, search_sparse
from semiparsim.fitting.shrinkage import shrink
from semiparsim.losses.loss import Loss
from semiparsim.terms.index import Shape

# On coefficients of standardised columns, where a free fit can run off: a prior deviation of about 3.
_RIDGE = 0.1


class Refined(NamedTuple):
    """What the search ends with."""

    local: LocalFit  # behind all errors
    predicting: Linearization
    start: str  # the name of the one that won


def standard_problem(inputs: Inputs, settings: Settings) -> tuple[Problem, Recoding]:
    """`inputs` on the standard scale."""
    x, recoding, groups = recode(inputs.exog, inputs.weights, inputs.terms, inputs.usable, inputs.linear)
    outside, inside = (np.flatnonzero(inputs.usable & side) for side in (inputs.linear, ~inputs.linear))
    forced = inside[np.isin(groups[inside], groups[settings.keep])]
    loss, shape = (
        Loss.of(inputs.endog, inputs.weights, inputs.family),
        Shape(settings.link_df, settings.monotone),
    )
    return Problem(
        loss, inputs.covariance, x, outside, inside, forced, groups, inputs.discrete, shape, inputs.baseline
    ), recoding


def refine(inputs: Inputs, pilot: FloatArray, settings: Settings) -> Refined:
    """Fit all columns, or selected ones if sparsity is assumed or if they predict much better.

    Either way the errors come from a Newton step in all columns, unless sparsity is assumed. So the choice
    changes the table only by terms of second order. All columns get a head start of 20 times the noise's
    variance, or 1% of the loss on long data, since predictions that follow the table are easier to explain.
    """
    problem, recoding = standard_problem(inputs, settings)
    guarded = replace(problem, shape=replace(problem.shape, ridge=_RIDGE))
    is_sparse, starts = settings.assumes_sparsity(inputs), {"pilot": recoding.from_user(pilot)}
    head_start = max(20, len(inputs.endog) / 100)
    may_select = settings.select is None and settings.link_df != 2 and 2 * len(problem.optional) > head_start
    if len(problem.optional) and (is_sparse or may_select):
        selected, start = search_sparse(guarded if inputs.may_separate else problem, starts["pilot"])
        local = LocalFit.of(selected, recoding, settings.workers, sparse=is_sparse)
        if is_sparse or not (local.is_whole or is_better(local.wider, selected, -head_start)):
            return Refined(local, selected if local.is_whole else shrink(selected), start)
        starts = {start: selected.coefficients}
    whole, start = search_all(guarded if inputs.may_separate and settings.link_df != 2 else problem, starts)
    return Refined(LocalFit.of(whole, recoding, settings.workers, sparse=False), whole, start)
