"""The search for an ordered outcome, whose thresholds move with the predictor."""

from dataclasses import replace

from semiparsim._typing import FloatArray
from semiparsim.fitting.inputs import Inputs, Settings
from semiparsim.fitting.refined import Refined
from semiparsim.fitting.smoothing import refine_smoothly
from semiparsim.fitting.thresholds import Thresholds, settled
from semiparsim.losses.ordered import Ordered

_SEARCHES = 4


def refine_any(inputs: Inputs, pilot: FloatArray, settings: Settings) -> tuple[Inputs, Refined]:
    """`refine_smoothly`. Any thresholds are fitted to what it finds, and it searches again with those."""
    if not isinstance(inputs.family, Ordered):
        return refine_smoothly(inputs, pilot, settings)
    is_exact = settings.link_df == 2
    tolerance = 1e-12 if is_exact else 0.01
    family = replace(Ordered.of(inputs.endog, inputs.weights, inputs.family.link), is_observed=is_exact)
    wider, found = refine_smoothly(replace(inputs, family=family), pilot, settings)
    for _ in range(_SEARCHES - 1):
        if Thresholds.of(found.local.base).gain < 10 * tolerance:
            break
        better = settled(found.local.base, tolerance).problem.loss.family
        wider, found = refine_smoothly(replace(inputs, family=better), pilot, settings)
    return wider, found
