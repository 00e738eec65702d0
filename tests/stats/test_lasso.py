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
