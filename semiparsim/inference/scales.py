"""Move an estimate from the outcome scale to another, by the delta method."""

import numpy as np
from scipy import linalg

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.inference.influence import Estimate


def length(values: FloatArray) -> float:
    """The Euclidean norm, safe where the squares would overflow."""
    return float(linalg.norm(values, check_finite=False))


def length_statistic(estimate: Estimate) -> float:
    """The length of the estimates over its standard error. Dividing by the length needs this to be large."""
    size = length(estimate.values)
    error = length(estimate.root @ (estimate.values / size))
    return size / error if error else np.inf


def divided(estimate: Estimate, scaled: BoolArray, divisor: float) -> Estimate:
    """The entries in the mask `scaled` divided by a constant."""
    divisors = np.where(scaled, divisor, 1.0)
    return Estimate(estimate.values / divisors, estimate.root / divisors)


def relative_to(estimate: Estimate, scaled: BoolArray, anchor: int) -> Estimate:
    """The entries in the mask `scaled` divided by entry `anchor`, which becomes 1 with no variance."""
    ratios = divided(estimate, scaled, estimate.values[anchor])
    change = np.outer(ratios.root[:, anchor], np.where(scaled, ratios.values, 0))
    return Estimate(ratios.values, ratios.root - change)


def unit_length(estimate: Estimate, scaled: BoolArray, among: IntArray, sign: float) -> Estimate:
    """The entries in the mask `scaled` divided by `sign` times the length of the entries `among`."""
    # Going through ratios to the largest entry keeps its variance accurate when it dwarfs the others.
    anchor = int(among[np.argmax(np.abs(estimate.values[among]))])
    ratios = relative_to(estimate, scaled, anchor)
    unit = divided(ratios, scaled, sign * np.sign(estimate.values[anchor]) * length(ratios.values[among]))
    change = np.outer(unit.root[:, among] @ unit.values[among], np.where(scaled, unit.values, 0))
    return Estimate(unit.values, unit.root - change)
