import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from semiparsim.simulate import Covariates, Design


@pytest.mark.parametrize(
    "name", ["II-ar-five-200", "tanh-rare-weak-9-n80-t3", "I-cs-dense-2-count-clusters7-weighted"]
)
def test_names_round_trip(name):
    assert Design.from_name(name).name == name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("III-ar-five-20", "Unknown link 'III'.*'tanh'"),
        ("I-ar-five", "link-covariates-coefficients-p"),
        ("I-ar-five-20-t4", "Unknown part 't4'"),
        ("binary-ar-five-20-t3", "continuous"),
        ("I-ar-five-0", "p must be"),
    ],
)
def test_bad_names_are_explained(name, message):
    with pytest.raises(ValueError, match=message):
        Design.from_name(name)


@pytest.mark.parametrize(("compound", "row"), [(False, [1, 0.8, 0.64, 0.512]), (True, [1, 0.8, 0.8, 0.8])])
def test_correlations(rng, compound, row):
    x = Covariates(correlation=0.8, compound=compound).draw(50_000, 4, rng)
    assert_allclose(np.cov(x.T)[0], row, atol=0.03)


def test_marginals(rng):
    x = Covariates(("t5", "skew", "rare"), 0.5).draw(20_000, 3, rng)
    assert stats.kstest(x[:, 0], stats.t(5).cdf).pvalue > 0.001
    assert stats.kstest(2 + np.sqrt(2) * x[:, 1], stats.gamma(2).cdf).pvalue > 0.001
    assert_allclose(x[:, 2].mean(), 0.03, atol=0.005)


@pytest.mark.parametrize(
    "part", ["hetero", "t3", "lognormal", "multiplicative", "binary", "count", "gamma", "spending"]
)
def test_outcomes_have_the_stated_mean(part):
    data = Design.from_name(f"tanh-ar-five-5-n40000-{part}").draw(0)
    fit = sm.OLS(data.endog - data.mean, sm.add_constant(data.mean)).fit(cov_type="HC0")
    assert (np.abs(fit.tvalues) < 4).all()


def test_weights_undo_the_selection():
    design = Design("linear", p=5, n=40_000, weighted=True)
    data = design.draw(0)
    x = sm.add_constant(data.exog)
    assert_allclose(sm.WLS(data.endog, x, data.weights).fit().params[1:], design.truth.outcome, atol=0.025)
    assert sm.OLS(data.endog, x).fit().params[1] > design.truth.outcome[0] + 0.1


def test_rows_of_a_cluster_are_correlated():
    data = Design("noise", p=1, n=20_000, clusters=10_000).draw(0)
    for values in (data.endog, data.exog[:, 0]):
        pairs = values[np.argsort(data.groups)].reshape(-1, 2)
        assert_allclose(np.cov(pairs.T), [[1, 0.5], [0.5, 1]], atol=0.05)
