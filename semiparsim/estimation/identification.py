"""Coefficients that the data cannot pin down or give an error."""

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.gauss_newton import Refit
from semiparsim.estimation.overlap import NO_OVERLAP, guarded_columns, overlap
from semiparsim.estimation.problem import Problem


def unidentified_columns(problem: Problem, refined: Refit) -> dict[int, str]:
    """The reason, for each column whose coefficient cannot be tested."""
    covariance, reasons = problem.response.covariance, {}
    if covariance.kind != "nonrobust":
        for column in np.flatnonzero(problem.discrete):
            rows = _minority(problem.x[:, column])
            if len(rows) == 1:
                reasons[int(column)] = "it differs in only one row, which says nothing about its own noise"
            elif any(len(rows) and np.ptp(codes[rows]) == 0 for codes in covariance.groups):
                reasons[int(column)] = (
                    "it differs in only one cluster, which says nothing about its own noise"
                )
    guarded = guarded_columns(problem, refined.columns)
    for column in guarded[overlap(problem, refined.fit, guarded) < NO_OVERLAP]:
        reasons[int(column)] = (
            "its groups do not overlap along the index, so the link can absorb any gap between them "
            "(name it in linear= to add it outside the link)"
        )
    return reasons


def _minority(column: FloatArray) -> IntArray:
    """The rows that differ from a value that most rows share; none if there is no such value."""
    rows = np.flatnonzero(column != np.partition(column, len(column) // 2)[len(column) // 2])
    return rows if 2 * len(rows) <= len(column) else rows[:0]
