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


def estimate(ols, covariance):
    x = ols.model.exog
    hat_root = np.linalg.qr(x)[0]
    residuals = Residuals(ols.resid, (hat_root**2).sum(axis=1), np.ones(len(x)), hat_root=hat_root)
    return covariance.estimate(ols.params, Influence(np.linalg.pinv(x).T), residuals)


def ours(ols, covariance):
    root = estimate(ols, covariance).root
    return root.T @ root


def jackknife(ols, codes):
    x, y, count = ols.model.exog, ols.model.endog, codes.max() + 1
    moves = (
        np.array([np.linalg.lstsq(x[codes != g], y[codes != g], rcond=None)[0] for g in range(count)])
        - ols.params
    )
    return moves.T @ moves * (count - 1) / count


@pytest.mark.parametrize("kind", ["nonrobust", "HC0", "HC1", "HC2", "HC3"])
def test_equals_statsmodels(ols, kind):
    assert_allclose(ours(ols, Covariance(kind)), ols.model.fit(cov_type=kind).cov_params(), atol=1e-12)


def test_hac_has_bartletts_weights(ols):
    scores = ols.model.pinv_wexog.T * (ols.resid / np.sqrt(1 - ols.get_influence().hat_matrix_diag))[:, None]
    expected = sandwich_covariance.S_hac_simple(scores, nlags=4)
    assert_allclose(ours(ols, Covariance("HAC", maxlags=4)), expected, atol=1e-12)


def test_clusters_get_the_jackknife(ols, rng):
    codes = np.unique(rng.geometric(0.1, 120), return_inverse=True)[1]
    assert_allclose(ours(ols, Covariance("cluster", (codes,))), jackknife(ols, codes), atol=1e-12)


def test_a_clusters_own_dummy_leaves_the_jackknife_of_the_within_estimator(rng):
    codes, (x, noise) = np.arange(120) // 4, rng.normal(size=(2, 120))
    dummies = np.eye(30)[codes]
    within = sm.OLS(*(each - dummies @ (each @ dummies) / 4 for each in (x + noise, x))).fit()
    found = ours(sm.OLS(x + noise, np.column_stack([x, dummies])).fit(), Covariance("cluster", (codes,)))
    assert found[0, 0] == pytest.approx(jackknife(within, codes)[0, 0])


def test_two_way_errors_combine_three_jackknives(rng):
    first, second = np.arange(1800) % 30, np.arange(1800) // 60
    columns = rng.normal(size=(30, 3))[first] + rng.normal(size=(30, 3))[second] + rng.normal(size=(1800, 3))
    ols = sm.OLS(columns[:, 0], sm.add_constant(columns[:, 1:])).fit()
    one, two, both = (jackknife(ols, codes) for codes in (first, second, 30 * first + second))
    assert (np.diag(one + two - both) > 1.05 * np.maximum(np.diag(one), np.diag(two))).all()
    assert_allclose(ours(ols, Covariance("cluster", (first, second))), one + two - both, rtol=1e-6)


def test_two_way_errors_are_a_covariance_and_no_smaller_than_one_way(ols):
    first, second = np.arange(120) % 6, np.arange(120) // 10
    one, two, cells = (np.diag(jackknife(ols, codes)) for codes in (first, second, 6 * second + first))
    both = ours(ols, Covariance("cluster", (first, second)))
    assert np.linalg.eigvalsh(both).min() > -1e-12
    assert (one + two - cells < np.maximum(one, two)).any()
    assert_allclose(np.diag(both), np.max([one, two, one + two - cells], axis=0))


@pytest.mark.parametrize("groups", [(), (np.arange(120) // 8,), (np.arange(120) // 8, np.arange(120) % 20)])
def test_degrees_of_freedom_are_satterthwaites(ols, groups):
    shares = ols.model.pinv_wexog[1:].T ** 2
    pooled = [np.eye(codes.max() + 1)[codes].T @ shares for codes in groups] or [shares]
    expected = np.min([each.sum(axis=0) ** 2 / (each**2).sum(axis=0) - 1 for each in pooled], axis=0)
    assert_allclose(estimate(ols, Covariance("cluster" if groups else "HC3", groups)).df[1:], expected)


def test_a_mean_has_one_degree_of_freedom_less_than_its_rows_until_they_are_many(rng):
    found = [estimate(sm.OLS(rng.normal(size=n), np.ones(n)).fit(), Covariance()).df[0] for n in (12, 5000)]
    assert found == [pytest.approx(11), np.inf]


def test_two_rows_that_tie_do_not_make_their_level_certain(rng):
    dummy = np.arange(400) < 2
    ols = sm.OLS(np.where(dummy, 1, rng.normal(size=400)), sm.add_constant(1.0 * dummy)).fit()
    found = estimate(ols, Covariance())
    assert found.standard_errors[1] > 0.4 * ols.bse[1] > 3 * ols.HC3_se[1]
    assert found.df[1] < 1.1
    assert estimate(ols, Covariance(is_textbook=True)).standard_errors[1] == pytest.approx(ols.HC3_se[1])


@pytest.mark.parametrize("groups", [(), (np.arange(300) // 3,)])
def test_many_columns_do_not_inflate_the_jackknife(rng, groups):
    ols = sm.OLS(rng.normal(size=300), rng.normal(size=(300, 180))).fit()
    kind = "cluster" if groups else "HC3"
    default, textbook = (
        np.mean(estimate(ols, Covariance(kind, groups, is_textbook=each)).standard_errors / ols.bse)
        for each in (False, True)
    )
    assert 0.97 < default < 1.15 < 1.4 < textbook


@pytest.mark.parametrize("covariance", [Covariance("HC0"), Covariance("cluster", (np.arange(90) // 3,))])
@pytest.mark.parametrize("count", [2, 200])
def test_loadings_are_only_a_shorter_way_to_write_an_influence(rng, covariance, count):
    responses, sampling = rng.normal(size=(2, 90, 4))
    loadings, others = rng.normal(size=(2, 4, count))
    residuals = Residuals(rng.normal(size=90), np.zeros(90), np.ones(90))
    short, long = (
        covariance.root(influence, residuals)
        for influence in (
            Influence(responses, loadings, sampling, others),
            Influence(responses @ loadings, sampling=sampling @ others),
        )
    )
    assert_allclose(short.T @ short, long.T @ long, atol=1e-8)
    if not covariance.groups:
        rows = residuals.values[:, None] * responses @ loadings + sampling @ others
        assert_allclose(short.T @ short, rows.T @ rows, atol=1e-8)


def test_model_based_errors_allow_for_sampling_weights_and_for_averaging(rng):
    weights, (responses, sampling) = rng.uniform(0.2, 1.8, 50), rng.normal(size=(2, 50, 1))
    residuals = Residuals(rng.normal(size=50), np.zeros(50), weights, dispersion=1.0)
    root = Covariance("nonrobust").root(Influence(responses, sampling=sampling), residuals)
    assert np.sum(root**2) == pytest.approx(np.sum(weights @ responses**2) + np.sum(sampling**2))
