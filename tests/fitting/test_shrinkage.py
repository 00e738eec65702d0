"""The fit that predicts after selection, against least squares on the selected columns."""

import zlib

import numpy as np
import pytest

from semiparsim import SingleIndexModel
from semiparsim.simulate import Design


def loss_ratio(rng, leading, n, p, draws):
    """The squared error of `sparse_params`, over that of the fit that they shrink."""
    truth, losses = np.pad(leading, (0, p - len(leading))), []
    for x in rng.normal(size=(draws, n, p)):
        results = SingleIndexModel(x @ truth + rng.normal(size=n), x).fit(select=True, link_df=2, targets=[0])
        selected = results._record.fit.state.optimum.mean.coefficients
        losses.append([np.sum((each - truth) ** 2) for each in (results.sparse_params, selected)])
    return np.divide(*np.sum(losses, axis=0))


def test_weak_signals_gain(rng):
    assert loss_ratio(rng, [2] + [0.2] * 12, 200, 100, 12) < 0.92


def test_many_weak_signals_gain_more(rng):
    """Here the average with a lasso does a good part of it."""
    assert loss_ratio(rng, [0.3] * 30, 150, 200, 20) < 0.79


@pytest.mark.parametrize("leading", [[1] * 5, [1] * 5 + [0.15] * 10])
def test_strong_signals_lose_nothing(rng, leading):
    assert loss_ratio(rng, leading, 150, 200, 12) < 1.06


def test_clustered_noise_is_not_fitted(rng):
    groups, losses = np.arange(300) // 10, []
    for _ in range(10):
        x = rng.normal(size=(30, 60))[groups] + 0.3 * rng.normal(size=(300, 60))
        x[:, 0] = rng.normal(size=300)
        model = SingleIndexModel(x[:, 0] + rng.normal(size=30)[groups] + 0.5 * rng.normal(size=300), x)
        results = model.fit(select=True, targets=[0], cov_type="cluster", cov_kwds={"groups": groups})
        losses.append(np.sum(results.sparse_params[1:] ** 2))
    assert np.mean(losses) < 0.6


def test_rows_on_a_flat_stretch_do_not_make_the_ridge_interpolate():
    name = "kink-ar-five-300-n200"
    data = Design.from_name(name).draw(np.random.default_rng([0, zlib.crc32(name.encode()), 78]))
    assert SingleIndexModel(data.endog, data.exog).fit(targets=[0]).rsquared > 0.3


def test_rows_do_not_slide_up_a_steep_tail():
    """The link rises to meet one outlier. Under that link, the averaged index had an R-squared of -4."""
    rng = np.random.default_rng(544)
    x = 1.0 * (rng.random((200, 20)) < 0.3)
    x[:, ::2] = rng.normal(size=(200, 10))
    y = np.append(20, rng.normal(size=200)[1:])
    results = SingleIndexModel(y, x).fit()
    assert results.rsquared > 0
    assert results.fittedvalues.max() < 20


def test_columns_picked_by_chance_do_not_keep_ridge_and_lasso_out():
    """Taking the sparse fit's risk at face value gives 0.77."""
    assert loss_ratio(np.random.default_rng(1), [0.3] * 30, 150, 200, 12) < 0.7
