"""The search for an ordered outcome, whose thresholds move with the predictor."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.exceptions import SeparationError
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.local import LocalFit
from semiparsim.fitting.refined import Refined, search_rows
from semiparsim.fitting.shrinkage import shrink
from semiparsim.fitting.smoothing import refine_smoothly
from semiparsim.fitting.solver import solve
from semiparsim.fitting.thresholds import settled
from semiparsim.losses.ordered import Ordered

_WIDEST_GAP = 4.0  # a search starts from a flat predictor, which has no information between wider thresholds


def refine_any(inputs: Inputs, pilot: FloatArray, settings: Settings) -> tuple[Inputs, Refined]:
    """`refine_smoothly`. For an ordered outcome it runs again with better thresholds, which then settle."""
    if not isinstance(inputs.family, Ordered):
        return refine_smoothly(inputs, pilot, settings)
    is_exact = settings.link_df == 2
    family = replace(Ordered.of(inputs.endog, inputs.weights, inputs.family.link), is_observed=is_exact)
    cuts = _rough_thresholds(replace(inputs, family=family), pilot, settings)
    family = replace(
        family, thresholds=tuple((cuts / np.maximum(1, np.diff(cuts).max() / _WIDEST_GAP)).tolist())
    )
    inputs, (local, predicting, start) = refine_smoothly(replace(inputs, family=family), pilot, settings)
    fit = settled(local.base, tolerance=1)
    fit = settled(solve(fit.problem, fit.terms, tolerance=1), 1e-12 if is_exact else 0.01)
    predicting = fit if predicting is local.base else shrink(fit)
    local = LocalFit.of(fit, local.recoding, settings.workers, sparse=settings.assumes_sparsity(inputs))
    return replace(inputs, family=_family(fit)), Refined(local, predicting, start)


def _rough_thresholds(inputs: Inputs, pilot: FloatArray, settings: Settings) -> FloatArray:
    """From a first search. On long data it sees a sample, unless that is separated."""

    def found(rows: Inputs) -> FloatArray:
        fit = refine_smoothly(rows, pilot, settings)[1].local.base
        return np.array(_family(settled(fit, tolerance=1)).thresholds)

    if len(inputs.endog) >= 3 * (size := search_rows(int(inputs.usable.sum()))):
        with suppress(SeparationError):
            return found(replace(inputs.take(inputs.some_rows(size)), may_separate=True))
    return found(inputs)


def _family(fit: Linearization) -> Ordered:
    return cast(Ordered, fit.problem.loss.family)
