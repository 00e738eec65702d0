import numpy as np
import pytest

from semiparsim.stats.lasso import LassoProblem


def correlated(seed, n, p):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p)) + rng.uniform(0, 2) * rng.standard_normal((n, 1))
    return x, x[:, :3] @ [1, -2, 1] + rng.standard_normal(n)


def assert_optimal(x, y, coef, penalty):
    gradient = x.T @ (y - x @ coef) / len(y)
    active = coef != 0
    np.testing.assert_allclose(gradient[active], penalty * np.sign(coef[active]), atol=1e-9)
    assert np.abs(gradient).max() <= penalty + 1e-9


@pytest.mark.parametrize("precompute", [False, True])
@pytest.mark.parametrize(("n", "p"), [(60, 8), (50, 45), (40, 200)])
@pytest.mark.parametrize("seed", range(4))
def test_path_meets_the_optimality_conditions(seed, n, p, precompute):
    x, y = correlated(seed, n, p)
    penalties = np.geomspace(30, 1e-3, 25)
    path = LassoProblem(x, precompute=precompute).path(y, penalties, max_size=p)
    for coef, penalty in zip(path, penalties, strict=True):
        assert_optimal(x, y, coef, penalty)


def test_path_stops_at_its_size_limit():
    x, y = correlated(0, 80, 40)
    coef = LassoProblem(x).path(y, [1e-6], max_size=7)[0]
    assert np.count_nonzero(coef) == 7
    assert_optimal(x, y, coef, np.abs(x.T @ (y - x @ coef)).max() / len(y))


def test_a_repeated_column_is_harmless():
    x, y = correlated(1, 60, 10)
    x = np.column_stack([x, x[:, 1]])
    assert_optimal(x, y, LassoProblem(x).path(y, [0.01], max_size=11)[0], 0.01)


@pytest.mark.parametrize("precompute", [False, True])
def test_nodewise_is_least_squares_on_a_lasso_support(precompute):
    x, _ = correlated(2, 100, 30)
    columns = np.array([0, 7, 29])
    rows = LassoProblem(x, precompute=precompute).nodewise(columns, 0.15, max_size=30)
    for column, coef in zip(columns, rows, strict=True):
        others, coef, y = np.delete(x, column, 1), np.delete(coef, column), x[:, column]
        np.testing.assert_allclose(coef[coef != 0], np.linalg.lstsq(others[:, coef != 0], y, rcond=None)[0])
        penalty = 0.15 * np.sqrt(np.mean((y - others @ coef) ** 2))
        np.testing.assert_array_equal(LassoProblem(others).path(y, [penalty], 30)[0] != 0, coef != 0)


def test_nodewise_on_a_shortlist_equals_the_full_solution():
    x = np.random.default_rng(3).standard_normal((150, 1500))
    arguments = np.array([0, 700, 1499]), 0.15, 50
    np.testing.assert_allclose(
        LassoProblem(x).nodewise(*arguments), LassoProblem(x, precompute=True).nodewise(*arguments), atol=1e-9
    )
