"""CLIME, the sparse approximate inverse of Cai, Liu and Luo (2011)."""

import warnings
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import ConvergenceWarning, check_choice
from semiparsim.limits import require_memory
from semiparsim.stats.clime_homotopy import follow_columns
from semiparsim.stats.inputs import finite_array

_TOLERANCE = 1e-7


class ClimeSolution(NamedTuple):
    """The approximate `inverse`, and the `bounds` that its columns met before any symmetrising."""

    inverse: FloatArray
    bounds: FloatArray


def clime(matrix: ArrayLike, lam: float, symmetrize: bool = True, solver: str = "homotopy") -> FloatArray:
    """A sparse approximate inverse: column j minimises ``|w|_1`` subject to ``|matrix @ w - e_j| <= lam``.

    Parameters
    ----------
    matrix : array_like of shape (p, p)
        Usually a correlation matrix. It is not rescaled, and need not be positive definite.
    lam : float
        The bound on each entry of the residual, at least 0. ``sqrt(log(p) / n)`` is the usual size.
    symmetrize : bool
        Of the entries (j, k) and (k, j), keep the one nearer zero.
    solver : {"homotopy", "cvxopt"}
        "homotopy" is exact and fast. Each of its columns is checked by the optimality conditions, and
        one that fails is solved again with more care, and then by cvxopt's interior point method.
        Where cvxopt stalls or is missing, scipy's ``linprog`` takes over.

    Returns
    -------
    ndarray of shape (p, p)

    Warns
    -----
    ConvergenceWarning
        If `matrix` is singular and a column cannot meet `lam`. That column is solved at its smallest
        feasible bound, which `solve_clime` returns.

    References
    ----------
    Cai, Liu and Luo (2011). A constrained l1 minimization approach to sparse precision matrix
    estimation. Journal of the American Statistical Association 106, 594-607.
    """
    inverse, bounds = solve_clime(matrix, lam, symmetrize, solver)
    if (bounds > lam).any():
        warnings.warn(
            f"lam={lam:g} is infeasible for {(bounds > lam).sum()} of {len(bounds)} columns, which stop at "
            f"their smallest feasible bounds, up to {bounds.max():.4g}. solve_clime returns these bounds.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return inverse


def solve_clime(
    matrix: ArrayLike, lam: float, symmetrize: bool = True, solver: str = "homotopy"
) -> ClimeSolution:
    """`clime`, with the bound that each column met in place of a warning.

    Parameters
    ----------
    matrix, lam, symmetrize, solver
        As for `clime`.

    Returns
    -------
    inverse : ndarray of shape (p, p)
    bounds : ndarray of shape (p,)
        `lam`, or the smallest feasible bound where that is larger.
    """
    square = finite_array(matrix, "matrix", [2])
    p, lam = len(square), float(lam)
    if square.shape != (p, p):
        raise ValueError(f"matrix must be square, but has the shape {square.shape}.")
    if not 0 <= lam < np.inf:
        raise ValueError(f"lam must be finite and at least 0, not {lam}.")
    check_choice("solver", solver, ("homotopy", "cvxopt"))
    if solver == "cvxopt" and find_spec("cvxopt") is None:
        raise ImportError('solver="cvxopt" needs that package: pip install cvxopt.')
    require_memory(64 * p**2, f"CLIME on {p:,} columns", "Screen the columns first.")
    unit = np.abs(square).max() or 1.0
    square = square / unit
    solutions, bounds, unsolved = np.empty((p, p)), np.full(p, lam), np.ones(p, dtype=bool)
    for afresh in (False, True) if solver == "homotopy" else ():
        # A path that stopped short of lam met a singular matrix, whose rounding error would pass for pivots.
        if len(chosen := np.flatnonzero(unsolved & (bounds == lam))):
            solutions[chosen], bounds[chosen], unsolved[chosen] = _by_homotopy(square, lam, chosen, afresh)
    for j in np.flatnonzero(unsolved):
        solutions[j], bounds[j] = _solve_as_program(square, int(j), lam)
    bounds[bounds < lam + _TOLERANCE] = lam
    inverse = solutions.T / unit
    return ClimeSolution(_nearer_zero(inverse) if symmetrize else inverse, bounds)


def _by_homotopy(
    matrix: FloatArray, lam: float, chosen: IntArray, afresh: bool
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """The solutions and bounds of the `chosen` columns, and which of them fail the optimality conditions."""
    solutions, multipliers, bounds = follow_columns(matrix, lam, chosen, afresh=afresh)
    failed = ~_is_optimal(matrix, chosen, solutions, multipliers, bounds)
    if failed.any():
        for k in np.flatnonzero(failed & np.isfinite(bounds)):
            _solve_basis(matrix, chosen[k], bounds[k], solutions[k], multipliers[k])
        failed = ~_is_optimal(matrix, chosen, solutions, multipliers, bounds)
    return solutions, bounds, failed


def _solve_basis(
    matrix: FloatArray, own: int, bound: float, solution: FloatArray, multiplier: FloatArray
) -> None:
    """Solve a path's last basis afresh, in place. Collinear columns make its updates drift."""
    support, tight = np.flatnonzero(solution), np.flatnonzero(multiplier)
    if len(support) and len(tight):
        block, target = matrix[np.ix_(tight, support)], (tight == own) - bound * np.sign(multiplier[tight])
        multiplier[tight] = np.linalg.lstsq(block.T, np.sign(solution[support]), rcond=1e-15)[0]
        solution[support] = np.linalg.lstsq(block, target, rcond=1e-15)[0]


def _nearer_zero(inverse: FloatArray) -> FloatArray:
    size = np.abs(inverse)
    # Halving before the sum settles equal sizes symmetrically.
    kept = inverse * ((1 + np.sign(size.T - size)) / 2)
    return kept + kept.T


def _is_optimal(
    matrix: FloatArray, chosen: IntArray, solutions: FloatArray, multipliers: FloatArray, bounds: FloatArray
) -> BoolArray:
    """Whether each row of `solutions` is feasible, has feasible multipliers, and leaves no duality gap."""
    residuals, own = sparse.csr_array(solutions) @ matrix.T, (np.arange(len(chosen)), chosen)
    residuals[own] -= 1
    gradients = sparse.csr_array(multipliers) @ matrix
    primal, dual_size = np.abs(solutions).sum(axis=1), np.abs(multipliers).sum(axis=1)
    gap = primal - (multipliers[own] - bounds * dual_size)
    # Rounding error grows with the size of the terms that cancel.
    return (
        (np.abs(residuals).max(axis=1) <= bounds + _TOLERANCE + 1e-13 * primal)
        & (np.abs(gradients).max(axis=1) <= 1 + _TOLERANCE + 1e-13 * dual_size)
        & (np.abs(gap) <= _TOLERANCE * (1 + primal))
    )


def _solve_as_program(matrix: FloatArray, column: int, lam: float) -> tuple[FloatArray, float]:
    """One column as a linear program in the positive and negative parts of w, and the bound it met."""
    p = len(matrix)
    target = np.zeros(2 * p)
    target[[column, p + column]] = 1, -1
    constraints = np.vstack([np.block([[matrix, -matrix], [-matrix, matrix]]), -np.eye(2 * p)])
    for raised in (False, True):
        bound = max(lam, _smallest_bound(matrix, target) + _TOLERANCE) if raised else lam
        parts = _linear_program(np.ones(2 * p), constraints, np.append(target + bound, np.zeros(2 * p)))
        if parts is not None:
            return parts[:p] - parts[p:], bound
    raise np.linalg.LinAlgError(f"CLIME failed on column {column}: the matrix is too badly conditioned.")


def _smallest_bound(matrix: FloatArray, target: FloatArray) -> float:
    """The least feasible bound: the minimum over w of ``max |matrix @ w - e_j|``."""
    vectors, values, _ = np.linalg.svd(matrix)
    span = vectors[:, values > _TOLERANCE * values[0]]  # cvxopt needs constraints of full rank
    constraints = np.column_stack([np.vstack([span, -span]), -np.ones(len(target))])
    best = _linear_program(np.append(np.zeros(span.shape[1]), 1), constraints, target)
    return 1.0 if best is None else float(best[-1])


def _linear_program(cost: FloatArray, constraints: FloatArray, limits: FloatArray) -> FloatArray | None:
    """The x that minimises ``cost @ x`` subject to ``constraints @ x <= limits``, or None if none does."""
    from scipy.optimize import linprog

    if find_spec("cvxopt") is not None:  # it has no wheel for the newest Python
        import cvxopt

        options = {"show_progress": False, "abstol": 1e-8, "reltol": 1e-8, "feastol": 1e-8}
        result = cvxopt.solvers.lp(*map(cvxopt.matrix, (cost, constraints, limits)), options=options)
        # A run that stalls can end far from the optimum and still report a small gap.
        if result["status"] == "optimal":
            return np.array(result["x"])[:, 0]
    return linprog(cost, constraints, limits, bounds=(None, None)).x
