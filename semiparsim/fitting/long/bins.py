"""The rows in fine bins of the index, which stand in for them wherever only its distribution matters.

That is for the knots, the outcome scale and its gradient. A bin has the weight and the mean columns of its
rows, so it has their mean index at any coefficients.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from semiparsim._jit import jit
from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.problem import Problem
from semiparsim.terms.index import Index
from semiparsim.terms.linear import Linear
from semiparsim.terms.scale import TAIL_SHARE
from semiparsim.terms.term import Terms

BINS = 2048
_TAIL = 1 / 8  # the bins of each tail, against those from the middle of the inner range to its end
_WEIGHTLESS = 1e-9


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
    filled, index = sums["masses"] > 0, cast(Index, terms[-1])
    masses, means = sums["masses"][filled], sums["bins"][filled] / sums["masses"][filled, None]
    u, squares = means[:, len(sample.outside) :] @ index.coefficients, sums["index squares"][filled] / masses
    weights, pieces = _pieces(masses, means, is_tie=squares - u**2 < 1e-12 * (squares + np.median(squares)))
    weights = np.append(weights, [_WEIGHTLESS] * len(sums["ends"]))
    x = np.zeros((len(weights), sample.x.shape[1]), order="F")
    x[:, np.append(sample.outside, sample.inside)] = np.vstack([pieces, *sums["ends"]])
    loss = replace(sample.loss, y=np.full(len(x), 0.0 if sample.loss.is_binary else 0.5), weights=weights)
    problem = replace(sample, x=x, loss=loss, baseline=Baseline())
    return problem, (
        replace(cast(Linear, terms[0]), z=problem.take(problem.outside)),
        replace(index, x=problem.take(problem.inside), loss=loss, nobs=nobs),
    )


def _pieces(masses: FloatArray, means: FloatArray, is_tie: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Cut the bins so that their quantiles are the rows', and the outcome scale trims as much weight.

    A bin in which a tail starts is cut there, and its outer piece moved a hair outwards. A tie stays whole,
    and gets a weightless piece on each side that says where it starts and ends.
    """
    ends = np.cumsum(masses)
    tails, hair = ends[-1] * np.array([TAIL_SHARE, 1 - TAIL_SHARE]), 1e-6 * masses
    cuts = np.unique(
        np.concatenate([[0], ends, tails, (ends - masses + hair)[is_tie], (ends - hair)[is_tie]])
    )
    middles = (cuts[1:] + cuts[:-1]) / 2
    homes = np.searchsorted(ends, middles)
    is_outer = ((middles < tails[0]) | (middles > tails[1])) & ~is_tie[homes]
    return np.diff(cuts), means[homes] + 1e-7 * is_outer[:, None] * (means[homes] - masses @ means / ends[-1])
