"""The rows in fine bins of the index, which stand in for them wherever only its distribution matters.

That is for the knots, the outcome scale and its gradient. A bin has the weight and the mean columns of its
rows, so it has their mean index at any coefficients.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.problem import Problem
from semiparsim.terms.index import Index
from semiparsim.terms.linear import Linear
from semiparsim.terms.term import Terms

BINS = 2048
_TAIL = 1 / 8  # the bins of each tail, against those from the middle of the inner range to its end
_WEIGHTLESS = 1e-9
_TIED = 1e-3  # a bin with this share of the weight may hold a tie that spans a quantile


@jit
def bin_codes(u: FloatArray, low: float, high: float) -> IntArray:
    """Bins are even from `low` to `high`, and widen beyond without a limit."""
    codes, middle, rate = np.empty(len(u), np.intp), (low + high) / 2, 2 / (high - low + 1e-300)
    for i in range(len(u)):
        t = (u[i] - middle) * rate
        beyond = max(abs(t) - 1, 0.0)
        place = np.copysign(min(abs(t), 1.0) + _TAIL * beyond / (_TAIL + beyond), t)
        codes[i] = max(min(int((place / (1 + _TAIL) + 1) * (BINS / 2)), BINS - 1), 0)
    return codes


def on_bins(sample: Problem, terms: Terms, sums: dict[str, Any], nobs: int) -> tuple[Problem, Terms]:
    """The problem and the `terms` with the bins as rows, and also the rows at the ends of the index."""
    filled = sums["masses"] > 0
    masses, means = sums["masses"][filled], sums["bins"][filled] / sums["masses"][filled, None]
    # Weightless copies on both sides of a tie tell the quantiles where it starts and ends.
    is_tied = masses > _TIED * masses.sum()
    copies = np.repeat(np.arange(len(masses)), 1 + 2 * is_tied)
    is_middle = np.diff(copies, prepend=-1).astype(bool) == np.diff(copies, append=-1).astype(bool)
    weights = np.append(np.where(is_middle, masses[copies], _WEIGHTLESS), [_WEIGHTLESS] * len(sums["ends"]))
    x = np.zeros((len(weights), sample.x.shape[1]), order="F")
    x[:, np.append(sample.outside, sample.inside)] = np.vstack([means[copies], *sums["ends"]])
    loss = replace(sample.loss, y=np.full(len(x), 0.0 if sample.loss.is_binary else 0.5), weights=weights)
    problem = replace(sample, x=x, loss=loss, baseline=Baseline())
    linear, index = cast(Linear, terms[0]), cast(Index, terms[-1])
    return problem, (
        replace(linear, z=problem.take(problem.outside)),
        replace(index, x=problem.take(problem.inside), loss=loss, nobs=nobs),
    )
