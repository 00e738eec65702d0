import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

from semiparsim.inference.bootstrap import Bootstrap
from semiparsim.inference.distribution import two_sided_pvalues
from semiparsim.inference.influence import Estimate


def pvalues_of(estimate):
    return two_sided_pvalues(estimate.values / estimate.standard_errors, np.inf)


def test_independent_estimates_get_sidak():
    estimate, bootstrap = Estimate(np.linspace(0.5, 3, 8), np.eye(8)), Bootstrap(0, 50_000)
    assert bootstrap.single_level(estimate, 0.2) == pytest.approx(1 - 0.8 ** (1 / 8), rel=0.04)
    pvalues = pvalues_of(estimate)
    assert_allclose(
        bootstrap.step_down(estimate, pvalues), multipletests(pvalues, method="hs")[1], atol=0.007
    )


def test_identical_estimates_need_no_adjustment():
    assert Bootstrap(0, 50_000).single_level(Estimate(np.ones(6), np.ones((1, 6))), 0.1) == pytest.approx(
        0.1, abs=0.005
    )


def test_joint_coverage_matches_the_multivariate_normal(rng):
    correlation = 0.8 ** np.abs(np.subtract.outer(np.arange(4), np.arange(4)))
    estimate = Estimate(rng.normal(size=4), np.linalg.cholesky(correlation).T)
    reach = np.full(4, stats.norm.isf(Bootstrap(0, 50_000).single_level(estimate, 0.1) / 2))
    coverage = stats.multivariate_normal(cov=correlation, seed=0).cdf(reach, lower_limit=-reach)
    assert coverage == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize("rows", [8, 60])
def test_results_ignore_order_units_and_the_choice_of_root(rng, rows):
    terms = rng.normal(size=(rows, 20)) + rng.normal(size=(rows, 1))
    first = Estimate(2 * np.sqrt(rows) * rng.normal(size=20), terms)
    order, units = rng.permutation(20), rng.choice([-1e100, 1e-100, 3], 20)
    root = np.linalg.qr(rng.permutation(terms)[:, order], "r")
    second, bootstrap = Estimate(first.values[order] * units, root * units), Bootstrap(1)
    assert bootstrap.single_level(second, 0.05) == pytest.approx(bootstrap.single_level(first, 0.05))
    assert_allclose(
        bootstrap.step_down(second, pvalues_of(second)), bootstrap.step_down(first, pvalues_of(first))[order]
    )


def test_step_down_controls_the_familywise_error_with_more_estimates_than_rows(rng):
    root = rng.normal(size=(10, 40)) + rng.normal(size=(10, 1))
    estimates = [Estimate(rng.normal(size=10) @ root, root) for _ in range(600)]
    smallest = [Bootstrap(k, 199).step_down(each, pvalues_of(each)).min() for k, each in enumerate(estimates)]
    assert 0.16 < np.mean(np.array(smallest) <= 0.2) < 0.25


def test_tiny_pvalues_stay_tiny():
    estimate = Estimate(np.array([9.0, 0.1]), np.eye(2))
    assert Bootstrap(0).step_down(estimate, pvalues_of(estimate))[0] == 2 * pvalues_of(estimate)[0]
