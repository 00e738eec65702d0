"""The errors of predictions and of the link's band."""

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from semiparsim import SingleIndexModel


def band(results):
    """The plotted values of the index, and the standard errors that the band there stands for."""
    (axes,) = results.plot_link(ax=Figure().subplots()).axes
    grid, (u, limits) = axes.lines[0].get_xdata(), axes.collections[0].get_paths()[0].vertices.T
    return grid, np.array([np.ptp(limits[u == each]) for each in grid]) / (2 * stats.norm.isf(0.025))


@pytest.mark.parametrize("p", [1, 20])
def test_the_band_of_a_line_has_the_errors_of_ols_for_rows_with_that_index(rng, p):
    x = rng.normal(size=(400, p))
    y = x[:, 0] + rng.normal(size=400)
    results = SingleIndexModel(y, x).fit(link_df=2)
    errors = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3").get_prediction().se_mean
    assert np.mean(np.interp(results.index, *band(results)) ** 2) == pytest.approx(
        np.mean(errors**2), rel=0.1
    )


def test_errors_match_the_misses_under_a_curved_link(rng):
    new, z = rng.normal(size=(100, 5)), []
    for x in rng.normal(size=(25, 400, 6)):
        found = (
            SingleIndexModel(2 * np.tanh(x[:, 0] - x[:, 1]) + 0.5 * x[:, 5], x[:, :5])
            .fit()
            .get_prediction(new)
        )
        z.append((found.predicted_mean - 2 * np.tanh(new[:, 0] - new[:, 1])) / found.se_mean)
    assert 0.7 < np.std(z) < 1.15


def test_intervals_widen_where_the_link_is_extrapolated(rng):
    """Faster than a line's would, since the truth may bend where no fit can see it."""
    x, far = rng.uniform(-1, 1, (2000, 1)), np.array([[2.0], [4.0], [8.0]])
    results = SingleIndexModel(
        rng.poisson(np.exp(1 + np.sin(1.5 * x[:, 0]))), x, family=sm.families.Poisson()
    ).fit()
    predicted = results.get_prediction(far)
    assert (np.diff(predicted.se_mean / predicted.predicted_mean / (far[:, 0] - 1)) > 0).all()


def test_intervals_allow_for_the_columns_that_selection_dropped(rng):
    coefficients, covered = np.pad([2, *[0.25] * 8], (0, 191)), []
    for x in rng.normal(size=(6, 150, 200)):
        new, results = (
            rng.normal(size=(200, 200)),
            SingleIndexModel(x @ coefficients + rng.normal(size=150), x).fit(targets=[0]),
        )
        low, high = results.get_prediction(new).conf_int().T
        covered.append((low < new @ coefficients) & (new @ coefficients < high))
    assert 0.85 < np.mean(covered) < 0.995


def test_intervals_surround_the_fit_of_all_columns_when_predictions_select(rng):
    x = rng.normal(size=(300, 100))
    y = x[:, 0] + rng.normal(size=300)
    results, ols = SingleIndexModel(y, x).fit(), sm.OLS(y, sm.add_constant(x)).fit()
    assert len(results.support) < 100
    assert np.std(results.get_prediction().conf_int().mean(axis=1) - ols.fittedvalues) < 0.2
    assert_allclose(results.get_prediction().se_mean.mean(), ols.get_prediction().se_mean.mean(), rtol=0.2)


def test_errors_grow_with_the_columns_that_selection_dropped(rng):
    x, new = rng.normal(size=(150, 200)), np.pad(3 * rng.normal(size=(50, 199)), [(0, 0), (1, 0)])
    results = SingleIndexModel(2 * x[:, 0] + rng.normal(size=150), x).fit(targets=[0], link_df=2)
    new[:, results._record.fit.state.optimum.columns] = 0
    assert results.get_prediction(new).se_mean.mean() > 2 * results.get_prediction(0 * new).se_mean.mean()


def test_errors_include_the_bias_of_smoothing(rng):
    """For a smoother matrix S they come from ``S``, not ``S S'``, so their squares sum to its trace."""
    x = rng.normal(size=(1000, 1))
    results = SingleIndexModel(x[:, 0] + rng.normal(size=1000), x).fit(link_df=6, cov_type="nonrobust")
    variances = results.get_prediction().se_mean ** 2
    assert variances.sum() / results.resid.var() > 0.97 * 6
