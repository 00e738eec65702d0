"""The guard against splitting on a dummy.

Where one index is only an approximation, least squares can push a dummy's coefficient until its groups
no longer overlap along the index, and then fit each group its own curve. That optimum is spurious.
"""

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.link import LinkFit
from semiparsim.estimation.problem import Problem

# Groups that overlap this much are in no danger, whatever the linear fit had.
AMPLE = 0.25
NO_OVERLAP = 0.02


def guarded_columns(problem: Problem, columns: IntArray) -> IntArray:
    """The discrete ones among `columns` that are inside the link, if something continuous is too."""
    inside = columns[~problem.linear[columns]]
    discrete = problem.discrete[inside]
    return inside[:0] if discrete.all() else inside[discrete]


def overlap(problem: Problem, fit: LinkFit, columns: IntArray) -> FloatArray:
    """One minus the R-squared of each of `columns` on an unpenalised spline of the index."""
    root, basis = fit.working.root, fit.smoother.basis
    result = np.empty(len(columns))
    for place, column in enumerate(columns):
        centered = fit.working.centered(problem.x[:, column])
        explained = centered @ basis
        result[place] = 1 - explained @ explained / max(centered @ centered, 1e-12 * (root @ root))
    return result
