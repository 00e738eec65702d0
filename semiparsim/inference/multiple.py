"""Adjust p-values for the number of tests."""

import numpy as np
from statsmodels.stats import multitest

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.inference.bootstrap import Bootstrap
from semiparsim.inference.distribution import check_level
from semiparsim.inference.influence import Estimate


def adjust_pvalues(
    estimate: Estimate, pvalues: FloatArray, alpha: float, method: str, bootstrap: Bootstrap
) -> tuple[FloatArray, BoolArray]:
    """Adjusted p-values and rejections. A NaN p-value stays NaN, and does not count as a test."""
    check_level(alpha)
    method = str(method).lower()
    if method != "romano-wolf" and method not in multitest.multitest_alias:
        raise ValueError(
            f"Unknown method {method!r}; choose 'fdr_bh', 'fdr_by', 'holm', 'bonferroni', 'romano-wolf', "
            "or another method of statsmodels' multipletests."
        )
    tested = np.flatnonzero(~np.isnan(pvalues))
    adjusted, reject = np.full(len(pvalues), np.nan), np.zeros(len(pvalues), dtype=bool)
    if len(tested) and method == "romano-wolf":
        adjusted[tested] = bootstrap.step_down(estimate.take(tested), pvalues[tested])
        reject = adjusted <= alpha
    elif len(tested):
        with np.errstate(divide="ignore"):  # some methods take log(1 - p), rightly infinite at p = 1
            reject[tested], adjusted[tested] = multitest.multipletests(pvalues[tested], alpha, method)[:2]
    return adjusted, reject
