"""Covariances from influence functions, against statsmodels and plain formulas."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats import sandwich_covariance

from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Influence, Residuals


@pytest.fixture
def ols(rng):
    x = sm.add_constant(rng.normal(size=(120, 3)))
    return sm.OLS(x[:, 1] + rng.normal(size=120) * (1 + np.abs(x[:, 2])), x).fit()


def ours(ols, covariance):
    x = ols.model.exog
    hat_root = np.linalg.qr(x)[0]
    residuals = Residuals(ols.resid, (hat_root**2).sum(axis=1), np.ones(len(x)), hat_root=hat_root)
    root = covariance.estimate(ols.params, Influence(np.linalg.pinv(x).T), residuals).root
    return root.T @ root


@pytest.mark.parametrize("kind", ["nonrobust", "HC0", "HC1", "HC2", "HC3"])
def test_equals_statsmodels(ols, kind):
    assert_allclose(ours(ols, Covariance(kind)), ols.model.fit(cov_type=kind).cov_params(), atol=1e-12)


def test_hac_has_bartletts_weights(ols):
    scores = ols.model.pinv_wexog.T * (ols.resid / np.sqrt(1 - ols.get_influence().hat_matrix_diag))[:, None]
    expected = sandwich_covariance.S_hac_simple(scores, nlags=4)
    assert_allclose(ours(ols, Covariance("HAC", maxlags=4)), expected, atol=1e-12)


def test_clusters_get_the_jackknife(ols, rng):
    codes = np.unique(rng.geometric(0.1, 120), return_inverse=True)[1]
    x, y, count = ols.model.exog, ols.model.endog, codes.max() + 1
    moves = np.array([sm.OLS(y[codes != g], x[codes != g]).fit().params for g in range(count)]) - ols.params
    expected = moves.T @ moves * (count - 1) / count
    assert_allclose(ours(ols, Covariance("cluster", (codes,))), expected, atol=1e-12)


def test_two_way_errors_are_a_covariance_and_no_smaller_than_one_way(ols):
    first, second = np.arange(120) % 6, np.arange(120) // 10
    both = ours(ols, Covariance("cluster", (first, second)))
    assert np.linalg.eigvalsh(both).min() > -1e-12
    assert (np.diagonal(both) >= np.diagonal(ours(ols, Covariance("cluster", (first,)))) - 1e-12).all()
