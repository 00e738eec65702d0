"""The link's freedom: what the user may fix, and what the data choose."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.exceptions import ConvergenceWarning
from semiparsim.fitting import solver


def least_rise(results):
    return np.diff(results.link(np.linspace(results.index.min(), results.index.max(), 500))).min()


def test_link_df_fixes_the_flexibility(rng):
    x = rng.normal(size=(500, 3))
    u = x @ [1, -1, 0]
    model = SingleIndexModel(2 * u + np.sin(2 * u) + 0.3 * rng.normal(size=500), x)
    fits = [model.fit(link_df=df) for df in (2, 3.5, 6, 12)]
    assert_allclose([each.link_df for each in fits], [2, 3.5, 6, 12], atol=0.2)
    assert (np.diff([each.resid.std() for each in fits]) < 0).all()


def test_the_data_choose_the_flexibility(rng):
    x, noise = rng.normal(size=(1000, 3)), rng.normal(size=1000)
    u = x @ [1, -1, 0]
    flat, line, wavy = (
        SingleIndexModel(mean + noise, x).fit().link_df for mean in (0, u, 4 * u + 2 * np.sin(2 * u))
    )
    assert flat < 3.5
    assert line < 5 < 8 < wavy


def test_a_faint_curve_is_not_tested_away(rng):
    """So a straight truth, which looks the same, keeps some freedom too."""
    found = [
        SingleIndexModel(x[:, 0] + x[:, 2], x[:, :2]).fit().link_df for x in rng.normal(size=(8, 500, 3))
    ]
    assert 2.2 < min(found) <= np.median(found) < 4.5


def test_a_clear_turn_is_fitted_unless_the_link_must_rise(rng):
    x = rng.normal(size=(500, 3))
    u = x @ [0.8, -0.6, 0]
    model = SingleIndexModel(u + u**2 + 0.5 * rng.normal(size=500), x)
    for monotone in (None, False):
        assert np.std(model.fit(monotone=monotone).fittedvalues - u - u**2) < 0.15
    assert least_rise(model.fit(monotone=True)) > -1e-3


def test_noise_does_not_turn_a_link_unless_it_is_set_free(rng):
    rises = []
    for x in rng.normal(size=(6, 400, 3)):
        model = SingleIndexModel(2 * np.maximum(x[:, 0], 0) + 0.5 * x[:, 2], x[:, :2])
        rises.append([least_rise(model.fit(monotone=monotone)) for monotone in (None, False)])
    default, free = np.median(rises, axis=0)
    assert free < -5e-4 < default


def test_a_steep_link_is_followed_into_its_tails(rng):
    x = rng.normal(size=(1000, 3))
    mean = np.exp(1.5 * x @ [0.8, -0.6, 0])
    assert (
        np.abs(SingleIndexModel(mean + 0.3 * rng.normal(size=1000), x).fit().fittedvalues - mean).max()
        < 0.03 * mean.max()
    )


def test_a_few_far_rows_do_not_decide_the_scale_of_a_steep_link(rng):
    fits = [
        SingleIndexModel(np.exp(1.5 * x[:, 0]) + x[:, 2], x[:, :2]).fit()
        for x in rng.normal(size=(12, 1000, 3))
    ]
    assert np.std([np.log(each.params[0]) for each in fits]) < 0.17


def test_weights_with_an_effective_sample_of_four_rows(rng):
    x, weights = rng.normal(size=(500, 2)), np.where(np.arange(500) < 4, 2000, 1)
    results = SingleIndexModel(x @ [1, 0.5] + rng.normal(size=500), x, weights=weights).fit()
    assert results.df_params.max() < 4
    assert "degrees of freedom" in " ".join(str(results.summary()).split())
    low, high = results.conf_int().T
    assert ((low < [1, 0.5]) & (high > [1, 0.5])).all()


def test_four_heavy_rows_buy_no_wiggles(rng):
    weights = np.where(np.arange(500) < 4, 2000, 1)
    fits = [
        SingleIndexModel(x @ [1, 0.5, 1], x[:, :2], weights=weights).fit()
        for x in rng.normal(size=(5, 500, 3))
    ]
    assert np.median([each.link_df for each in fits]) < 5


def test_a_fit_that_stops_short_says_so(rng, monkeypatch):
    x = rng.normal(size=(300, 3))
    model = SingleIndexModel(np.tanh(x @ [2, -1, 0]) + 0.1 * rng.normal(size=300), x)
    assert model.fit().converged
    monkeypatch.setattr(solver, "descend", lambda *_: None)
    with pytest.warns(ConvergenceWarning):
        results = model.fit(link_df=5)
    assert not results.converged
    assert "did not converge" in str(results.summary())


def test_a_line_with_little_noise_is_not_made_to_wiggle(rng):
    x = rng.normal(size=(500, 3))
    assert SingleIndexModel(x[:, 0] + 0.02 * x[:, 2], x[:, :2]).fit().link_df < 7


def test_many_free_columns_buy_no_wiggles(rng):
    draws = rng.normal(size=(12, 200, 60))
    fits = [SingleIndexModel(x.sum(axis=1) / 8 + rng.normal(size=200), x).fit(select=False) for x in draws]
    assert np.mean([each.link_df for each in fits]) < 4.5


def test_errors_under_pure_noise_stay_near_those_of_ols(rng):
    """The loss is then nearly flat in some directions, where its exact Hessian cannot be trusted."""
    for x in rng.normal(size=(30, 150, 16)):
        assert SingleIndexModel(x[:, 0], x[:, 1:]).fit(select=False).bse.max() < 4 / np.sqrt(150)


def test_a_gap_in_the_index_keeps_its_effect(rng):
    x = np.column_stack([rng.uniform(-1, 1, (400, 2)), rng.integers(2, size=400)])
    y = np.tanh(2 * x[:, 0] + x[:, 1]) + 20 * x[:, 2] + 0.2 * rng.normal(size=400)
    effects = SingleIndexModel(y, x).fit().get_margeff()
    assert abs(effects.params[2] - 20) < 3 * effects.bse[2] < 0.3
