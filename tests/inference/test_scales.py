import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tools.numdiff import approx_fprime_cs

from semiparsim.inference.influence import Estimate
from semiparsim.inference.scales import relative_to, unit_length

SCALED = np.array([True, True, True, True, False])
AMONG = np.array([0, 1, 3])


@pytest.fixture
def estimate(rng):
    return Estimate(np.array([0.8, -2.0, 0.1, 1.0, 3.0]), 0.1 * rng.normal(size=(5, 5)))


def check_delta_method(scaled, estimate, function):
    assert_allclose(scaled.values, function(estimate.values))
    assert_allclose(scaled.root, estimate.root @ approx_fprime_cs(estimate.values, function).T, atol=1e-14)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_unit_length_matches_a_numerical_jacobian(estimate, sign):
    def function(b):
        return np.where(SCALED, sign * b / np.sqrt(b[AMONG] @ b[AMONG]), b)

    check_delta_method(unit_length(estimate, SCALED, AMONG, sign), estimate, function)


def test_ratios_match_a_numerical_jacobian(estimate):
    ratios = relative_to(estimate, SCALED, 1)
    check_delta_method(ratios, estimate, lambda b: np.where(SCALED, b / b[1], b))
    assert (ratios.values[1], ratios.standard_errors[1]) == (1, 0)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_unit_length_ignores_the_size_of_the_outcome(estimate, size):
    everything = np.ones(5, dtype=bool)
    resized = unit_length(Estimate(estimate.values * size, estimate.root * size), everything, AMONG, 1.0)
    assert_allclose(resized.root, unit_length(estimate, everything, AMONG, 1.0).root)


def test_a_dominant_coefficient_keeps_an_accurate_error():
    estimate = Estimate(np.array([1.0, 1e-10]), np.diag([0.1, 1e-11]))
    errors = unit_length(estimate, np.ones(2, dtype=bool), np.arange(2), 1.0).standard_errors
    assert_allclose(errors, np.sqrt(2) * np.array([1e-21, 1e-11]))


def test_a_missing_error_stays_in_its_own_row(estimate):
    estimate.root[:, 2] = np.nan
    errors = unit_length(estimate, SCALED, AMONG, 1.0).standard_errors
    assert np.isnan(errors).tolist() == [False, False, True, False, False]
