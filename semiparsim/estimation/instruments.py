"""Rows of a regularised inverse of the Hessian, as instruments: one residual weight per row and target."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.jacobian import inverse_gram
from semiparsim.parallel import Workers
from semiparsim.stats.lasso import LassoProblem

_TARGETS_PER_TASK = 64
_LEVEL = 1.15  # times sqrt(log p / n): a little below the largest chance correlation
_CHANCE_SHARE = 0.01
_COLLINEAR = 100  # a variance inflation factor, as of uncentred polynomials
_MOST_CHECKED = 1000  # columns


def find_instruments(
    design: FloatArray, targets: IntArray, selected: IntArray, workers: Workers
) -> FloatArray:
    """For each target, z with ``z'G_j = 1``, orthogonal to the other selected columns and nearly to all.

    `design` is G with columns of mean square 1. A target that the others explain fully gets zeros.
    """
    inverse = _exact_inverse(design)
    if inverse is None:
        return _sparse_instruments(design, targets, selected, workers)
    return (inverse[:, targets].T @ design.T).T


def combination_instruments(
    design: FloatArray, columns: IntArray, combinations: FloatArray, selected: IntArray
) -> FloatArray:
    """The same for each row of `combinations`, which weights the coefficients of `columns`.

    A sum of sparse instruments would keep the noise of each, although that of a variable and its
    interactions should cancel. So the columns are recoded to make the combination one coefficient.
    """
    inverse, workers = _exact_inverse(design), Workers(progress=False)
    if inverse is not None:
        return design @ (inverse[:, columns] @ combinations.T)
    places = np.abs(combinations).argmax(axis=1)
    pivots, sizes = columns[places], combinations[np.arange(len(places)), places]
    mixed = np.count_nonzero(combinations, axis=1) > 1
    instruments = np.empty((len(design), len(combinations)))
    instruments[:, ~mixed] = _sparse_instruments(design, pivots[~mixed], selected, workers)
    for row in np.flatnonzero(mixed):
        involved = (combinations[row] != 0) & (columns != pivots[row])
        others = columns[involved]
        original = design[:, others]
        recoded = original - np.outer(design[:, pivots[row]], combinations[row, involved] / sizes[row])
        design[:, others] = recoded / np.sqrt(np.maximum((recoded**2).mean(axis=0), 1e-20))
        instruments[:, [row]] = _sparse_instruments(design, pivots[[row]], selected, workers)
        design[:, others] = original
    return instruments * sizes


def dual_basis(columns: FloatArray) -> FloatArray:
    """For each of `columns`, the z in their span with ``z'G_j = 1`` that is orthogonal to the others."""
    return (inverse_gram(columns.T @ columns).T @ columns.T).T  # column-major, like the design


def _exact_inverse(design: FloatArray) -> FloatArray | None:
    """The inverse of ``G'G`` if rows are plenty, or if they suffice and a sparse inverse would be far off."""
    n, p = design.shape
    if p > max(n / 10, min(n / 2, _MOST_CHECKED)):
        return None
    inverse = inverse_gram(design.T @ design)
    inflation = (n - p) * np.diagonal(inverse)
    explained = n * np.diagonal(inverse) > 1e10
    if p > n / 10 and inflation[~explained].max(initial=0) < _COLLINEAR:
        return None
    inverse[:, explained] = 0
    return inverse


def _sparse_instruments(
    design: FloatArray, targets: IntArray, selected: IntArray, workers: Workers
) -> FloatArray:
    n, p = design.shape
    if len(targets) == 0:
        return np.zeros((n, 0))
    held = design[:, selected]
    lasso = LassoProblem(design, precompute=50 * len(targets) > p and p * p <= 100 * design.size)
    job = _Job(design, lasso, selected, dual_basis(held), held, _level(design))
    size = _TARGETS_PER_TASK if 50 * len(targets) > p else 1
    tasks = [targets[first : first + size] for first in range(0, len(targets), size)]
    return np.hstack(workers.map(_nodewise_instruments, job, tasks, label="debiasing"))


def _level(design: FloatArray) -> float:
    """The correlation that a column needs to enter another's instrument.

    Rows of uneven size raise chance correlations. Each chance column widens the interval and lets in the
    next, so the level keeps their expected number to a small share of the rows.
    """
    n, p = design.shape
    sizes = np.einsum("ij,ij->i", design, design)
    effective_rows = sizes.sum() ** 2 / (sizes @ sizes)
    by_chance = -special.ndtri(min(_CHANCE_SHARE * effective_rows / p, 1) / 2) / np.sqrt(effective_rows)
    return max(_LEVEL * np.sqrt(np.log(p) / n), by_chance)


@dataclass(frozen=True)
class _Job:
    design: FloatArray
    lasso: LassoProblem
    selected: IntArray
    duals: FloatArray  # each is orthogonal to all selected columns but its own
    held: FloatArray
    level: float


def _nodewise_instruments(job: _Job, targets: IntArray) -> FloatArray:
    """Each target's residual on the columns that a square-root lasso picks for it.

    The lasso's own residual stays correlated with those columns, which costs coverage whenever selection
    has missed one that matters.
    """
    n, p = job.design.shape
    rows = job.lasso.nodewise(targets, job.level, max_size=n // 3)
    own = job.design[:, targets]
    used = np.flatnonzero(rows.any(axis=0))
    raw = own - (job.design @ rows.T if 2 * len(used) > p else job.design[:, used] @ rows[:, used].T)
    instruments = raw - job.duals @ (job.held.T @ raw)
    _, places, among_selected = np.intersect1d(targets, job.selected, return_indices=True)
    duals = job.duals[:, among_selected]
    instruments[:, places] += duals * ((duals * raw[:, places]).sum(axis=0) / (duals**2).sum(axis=0))
    strength = np.einsum("ij,ij->j", instruments, own)
    return instruments / np.where(np.abs(strength) > 1e-9 * n, strength, np.inf)
