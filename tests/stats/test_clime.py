from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.optimize import linprog

from semiparsim.exceptions import ConvergenceWarning
from semiparsim.stats import clime, kendall_matrix, solve_clime

module = import_module("semiparsim.stats.clime")
needs_cvxopt = pytest.mark.skipif(find_spec("cvxopt") is None, reason="cvxopt is not installed")


def correlated(rng, n, p):
    return rng.normal(size=(n, p)) + rng.normal(size=(n, 1))


def highs(matrix, j, bound):
    p, target = len(matrix), np.eye(len(matrix))[j]
    constraints = np.block([[matrix, -matrix], [-matrix, matrix]])
    return linprog(np.ones(2 * p), constraints, np.r_[target, -target] + bound).fun


def smallest_bound(matrix, j):
    p, target = len(matrix), np.eye(len(matrix))[j]
    constraints = np.c_[np.r_[matrix, -matrix], -np.ones(2 * p)]
    return linprog(np.r_[np.zeros(p), 1], constraints, np.r_[target, -target], bounds=(None, None)).fun


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.delattr(module, "_solve_as_program")


@needs_cvxopt
@pytest.mark.parametrize("lam", [0.02, 0.1, 0.4])
def test_homotopy_equals_cvxopt(lam, rng):
    matrix = np.corrcoef(correlated(rng, 60, 12).T)
    np.testing.assert_allclose(clime(matrix, lam), clime(matrix, lam, solver="cvxopt"), atol=1e-5)


@pytest.mark.parametrize("kind", ["indefinite", "asymmetric", "equicorrelated", "banded", "rescaled"])
def test_columns_are_feasible_and_as_short_as_highs(kind, rng, no_fallback):
    lags, units = np.abs(np.subtract.outer(range(14), range(14))), np.geomspace(0.1, 10, 14)
    matrix = {
        "indefinite": np.sin(np.pi / 2 * kendall_matrix(correlated(rng, 12, 14))),
        "asymmetric": rng.normal(size=(14, 14)),
        "equicorrelated": 0.5 + 0.5 * np.eye(14),
        "banded": 0.5**lags,
        "rescaled": 1e6 * np.outer(units, units) * 0.7**lags,
    }[kind]
    inverse = clime(matrix, 0.05, symmetrize=False)
    assert np.abs(matrix @ inverse - np.eye(14)).max() <= 0.05 + 1e-9
    unit = np.abs(matrix).max()
    expected = [highs(matrix / unit, j, 0.05) for j in range(14)]
    np.testing.assert_allclose(np.abs(inverse).sum(axis=0) * unit, expected, rtol=1e-6)


def test_ends_of_the_path(rng, no_fallback):
    matrix = np.corrcoef(correlated(rng, 50, 8).T)
    np.testing.assert_allclose(clime(matrix, 0), np.linalg.inv(matrix), atol=1e-9)
    assert not clime(matrix, 1).any()
    assert not clime(matrix, 2).any()


@pytest.mark.parametrize("solver", ["homotopy", pytest.param("cvxopt", marks=needs_cvxopt)])
def test_singular_matrix_stops_at_the_smallest_feasible_bound(solver, rng):
    matrix = np.corrcoef(correlated(rng, 7, 12).T)
    inverse, bounds = solve_clime(matrix, 0.05, symmetrize=False, solver=solver)
    np.testing.assert_allclose(bounds, [smallest_bound(matrix, j) for j in range(12)], atol=1e-6)
    np.testing.assert_allclose(np.abs(matrix @ inverse - np.eye(12)).max(axis=0), bounds, atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="infeasible for 12 of 12"):
        clime(matrix, 0.05, solver=solver)


def test_symmetrizing_keeps_the_entry_nearer_zero(rng):
    matrix = np.corrcoef(correlated(rng, 40, 10).T)
    raw = clime(matrix, 0.1, symmetrize=False)
    np.testing.assert_array_equal(clime(matrix, 0.1), np.where(np.abs(raw) <= np.abs(raw.T), raw, raw.T))


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize("find", [find_spec, lambda name: None], ids=["as installed", "without cvxopt"])
def test_a_wrong_column_is_caught_and_solved_again(factor, find, rng, monkeypatch):
    monkeypatch.setattr(module, "find_spec", find)
    matrix = np.corrcoef(correlated(rng, 40, 6).T)
    expected, follow = clime(matrix, 0.1, symmetrize=False), module.follow_columns

    def spoiled(matrix, lam, chosen, afresh):
        solutions, multipliers, bounds = follow(matrix, lam, chosen, afresh=afresh)
        solutions[chosen == 2] *= factor
        return solutions, multipliers, bounds

    monkeypatch.setattr(module, "follow_columns", spoiled)
    np.testing.assert_allclose(clime(matrix, 0.1, symmetrize=False), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, np.nan], [0, 1]], 0.1), "missing"),
        (([[1, 0, 0], [0, 1, 0]], 0.1), "square"),
        ((np.eye(2), -1), "lam must be"),
        ((np.eye(2), 0.1, True, "simplex"), "homotopy"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        clime(*arguments)


def test_nearly_collinear_columns_need_no_linear_program(rng, monkeypatch):
    x = np.cumsum(np.cumsum(rng.normal(size=(200, 40)), axis=1), axis=1) + 300 * rng.normal(size=(200, 1))
    matrix = np.sin(np.pi / 2 * kendall_matrix(x))
    every = np.arange(40)
    assert not module._is_optimal(matrix, every, *module.follow_columns(matrix, 0.15, every)).all()
    expected = [np.abs(module._solve_as_program(matrix, j, 0.15)[0]).sum() for j in range(0, 40, 8)]
    monkeypatch.delattr(module, "_solve_as_program")
    assert np.abs(clime(matrix, 0.15, symmetrize=False)).sum(axis=0)[::8] == pytest.approx(expected, rel=1e-4)


def test_spectra_that_derail_the_updated_inverse_need_no_linear_program(rng, no_fallback):
    peaks = np.exp(-((np.subtract.outer(np.arange(30), np.arange(30)) / 12) ** 2))
    matrix = np.corrcoef((rng.normal(size=(100, 30)) @ peaks + 1e-3 * rng.normal(size=(100, 30))).T)
    assert module._by_homotopy(matrix, 0.15, np.arange(30), afresh=False)[2].any()
    inverse = clime(matrix, 0.15, symmetrize=False)
    assert np.abs(matrix @ inverse - np.eye(30)).max() <= 0.15 + 1e-5
    expected = [highs(1e4 * matrix, j, 0.15) * 1e4 for j in range(0, 30, 6)]
    np.testing.assert_allclose(np.abs(inverse).sum(axis=0)[::6], expected, rtol=1e-4)
