import numpy as np
import pytest
from scipy import sparse

from semiparsim.inference.influence import Estimate
from semiparsim.inference.wald import Hypothesis, UntestableError, wald_statistic


def test_statistic_matches_the_quadratic_form_in_any_units(rng):
    values, root = rng.normal(size=3), rng.normal(size=(5, 3))
    units = np.array([1e-170, 1, 1e170])
    expected = values @ np.linalg.solve(root.T @ root, values)
    assert wald_statistic(Estimate(values * units, root * units), np.inf) == pytest.approx(expected)


def test_deficient_rank_is_refused(rng):
    root = rng.normal(size=(5, 3))
    with pytest.raises(UntestableError, match="rank 3"):
        wald_statistic(Estimate(np.ones(4), np.column_stack([root, root.sum(axis=1)])), np.inf)
    with pytest.raises(UntestableError, match="rank at most 2"):
        wald_statistic(Estimate(np.ones(3), root), df=2)


def test_contrasts_skip_missing_rows_and_detect_cancellation():
    estimate = Estimate(np.array([1.0, np.nan, 2.0]), np.array([[0.1, np.nan, 0.3]]))
    matrix = sparse.csr_array([[1.0, 0, 1], [0, 1, 0], [3, 0, -1]])
    errors = Hypothesis(matrix, np.zeros(3)).contrasts(estimate).standard_errors
    np.testing.assert_allclose(errors, [0.4, np.nan, 0])


def test_shortest_solution_frees_the_unmeasured_parameters():
    measured = np.array([True, True, False])
    hypothesis = Hypothesis(sparse.csr_array([[1.0, 0, 1], [0, 1, 0], [0, 0, 2]]), np.array([5.0, 4, 4]))
    assert hypothesis.shortest_solution(measured) == pytest.approx(5)
    np.testing.assert_allclose(hypothesis.shortest_solutions(measured), [0, 4, 0])
