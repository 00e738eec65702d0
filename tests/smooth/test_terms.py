"""Smooth terms, as users write them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.exceptions import ExtrapolationWarning
from semiparsim.fitting import smoothing


@pytest.fixture
def data(rng):
    n = 800
    data = pd.DataFrame(rng.uniform(-2, 2, (n, 4)), columns=["x", "z", "a", "b"])
    data = data.assign(d=rng.integers(2, size=n), g=rng.choice(list("pqr"), n), firm=rng.integers(40, size=n))
    data["noise"], data["w"] = 0.3 * rng.normal(size=n), rng.uniform(0.5, 2, n)
    u = np.sin(2 * data.x) + data.a + 0.5 * data.d
    return data.assign(mean=u + np.tanh(u), y=u + np.tanh(u) + data.noise, count=rng.poisson(np.exp(u / 2)))


def fit(formula, data, options=None, **given):
    return SingleIndexModel.from_formula(formula, data, **given).fit(**options or {})


def error(results, truth):
    return np.sqrt(np.mean((results.fittedvalues - truth) ** 2))


def test_a_curve_inside_the_link_and_the_table_beside_it(data):
    results = fit("y ~ s(x) + s(z) + s(a) + b + d", data)
    assert error(results, data["mean"]) < 0.08
    assert results.params.index.tolist() == ["b", "d"]
    terms = results.smooth_terms
    assert terms.df["s(x)"] > 5 > terms.df["s(z)"]
    assert (terms.pvalue < 1e-3).tolist() == [True, False, True]
    assert (terms.pvalue_straight < 1e-3).tolist() == [True, False, False]


def test_a_binary_outcome_shows_its_curve(data, rng):
    data["event"] = 1 * (data["mean"] + rng.logistic(size=len(data)) > 0)
    assert fit("event ~ s(x) + a + d", data).smooth_terms.pvalue_straight.item() < 1e-6


def test_arrays_agree_with_the_formula(data):
    arrays = SingleIndexModel(data.y, data[["x", "a", "d"]], smooth="x").fit()
    assert_allclose(arrays.fittedvalues, fit("y ~ s(x) + a + d", data).fittedvalues, atol=1e-6)


def test_a_curve_outside_the_link(data):
    truth = 2 * np.tanh(data.a + data.b) + np.cos(2 * data.x)
    data["y"] = truth + data.noise
    assert error(fit("y ~ a + b + s(x)", data, linear="s(x)"), truth) < 0.07
    assert error(fit("y ~ a + b + s(x)", data), truth) > 0.15


def test_a_surface(data):
    truth = np.sin(data.x) * data.z + data.a
    results = fit("y ~ s(x, z) + a", data.assign(y=truth + data.noise))
    assert error(results, truth) < 0.08
    assert abs(results.params["a"] - 1) < 3 * results.bse["a"]
    assert results.plot_terms().axes[0].get_ylabel() == "z"


def test_a_curve_for_each_group(data):
    truth = np.select([data.g == "p", data.g == "q"], [np.sin(2 * data.x), data.x**2], data.x) + data.a
    results = fit("y ~ s(x, by=g) + a", data.assign(y=truth + data.noise))
    assert error(results, truth) < 0.09
    assert (results.smooth_terms.pvalue_straight < 1e-3).tolist() == [True, True, False]


def test_the_band_holds_the_curve(data):
    results = fit("y ~ s(x) + a", data.assign(y=np.sin(2 * data.x) + data.a + data.noise), {"link_df": 2})
    ax = results.plot_terms().axes[0]
    grid, curve = ax.lines[0].get_data()
    width = np.median(
        np.abs(np.subtract(*np.reshape(ax.collections[0].get_paths()[0].vertices[:120, 1], (2, -1))))
    )
    assert np.abs(curve - np.sin(2 * grid) + np.sin(2 * data.x).mean()).mean() < 0.04 < width


@pytest.mark.parametrize("right", ["s(x) + a + d", "s(x, a) + d", "s(x, by=d) + a", "s(x) + a + d | firm"])
@pytest.mark.parametrize("outcome", ["y", "count"])
def test_effects_and_predictions_run_through_curves(data, outcome, right):
    family = sm.families.Poisson() if outcome == "count" else None
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    results = fit(f"{outcome} ~ {right}", data, errors, family=family, weights="w")

    def average(**values):
        return np.average(results.predict(data.assign(**values)), weights=data.w)

    effects = results.get_margeff()
    assert effects.params["x"] == pytest.approx(
        (average(x=data.x + 1e-6) - average(x=data.x - 1e-6)) / 2e-6, abs=1e-3
    )
    assert effects.params["d"] == pytest.approx(average(d=1) - average(d=0), rel=1e-3)
    assert_allclose(results.get_prediction(at={"x": [0.5]}).predicted_mean, average(x=0.5), rtol=1e-3)
    assert_allclose(
        results.get_prediction(data[:9], average=True).predicted_mean, results.fittedvalues[:9].mean()
    )
    opened = pickle.loads(pickle.dumps(results))
    assert_allclose(opened.get_margeff().bse, effects.bse, rtol=1e-5)
    assert_allclose(
        opened.get_prediction(data[:5]).conf_int(), results.get_prediction(data[:5]).conf_int(), 1e-5
    )
    assert_allclose(opened.smooth_terms.df, results.smooth_terms.df, rtol=1e-5)
    results.remove_data()
    assert_allclose(results.predict(data), opened.fittedvalues)


def test_a_treatment_may_have_its_own_curve(data):
    gain = 1 + np.cos(2 * data.x)
    results = fit("y ~ s(x, by=d) + a", data.assign(y=data.a + data.d * gain + data.noise))
    effect = results.treatment_effect("d")
    assert abs(effect.params.item() - gain.mean()) < 2 * effect.bse.item() < 0.1


def test_the_bootstrap_agrees(data):
    plain, drawn = (
        fit("y ~ s(x) + a + d", data[:300], options)
        for options in ({}, {"cov_type": "bootstrap", "cov_kwds": {"reps": 40}, "n_jobs": 1})
    )
    assert_allclose(drawn.bse, plain.bse, rtol=0.4)


def test_the_data_choose_curves_and_pairs(data):
    truth = np.sin(2 * data.x) + data.a * data.b
    results = fit("y ~ x + z + a + b + d", data.assign(y=truth + data.noise), smooth=True)
    assert error(results, truth) < 0.1
    assert [name for name in results.smooth_terms.index if "," in name] == ["s(a, b)"]


def test_the_data_choose_curves_among_more_columns_than_rows(rng):
    x = rng.normal(size=(200, 300))
    truth = 2 * x[:, 0] + x[:, 0] ** 2 + 2 * x[:, 1] + 2 * np.tanh(3 * x[:, 2])
    y = truth + 0.5 * rng.normal(size=200)
    plain, smooth = (SingleIndexModel(y, x, smooth=each).fit(targets=[1]) for each in ((), True))
    assert error(smooth, truth) < error(plain, truth) / 2


def test_a_rejection_names_terms_that_mend_it(data):
    data["y"] = np.sin(2 * data.x) + data.a + data.z * data.b + data.noise
    test = fit("y ~ x + z + a + b", data).test_specification()
    assert set(test.terms) == {"s(x)", "s(z, b)"}
    assert "s(z, b)" in str(test)
    mended = fit(f"y ~ x + z + a + b + {' + '.join(test.terms)}", data).test_specification()
    assert mended.pvalue > 0.01


def test_long_data_are_blamed_on_a_sample(data, monkeypatch):
    monkeypatch.setattr(smoothing, "_CHOICE_ROWS", 300)
    results = fit("y ~ s(x) + z + a + b", data.assign(y=data.x + data.a + data.z * data.b + data.noise))
    assert len(smoothing.choice_rows(results._record.fit.state.inputs).endog) == 300
    assert results.test_specification().terms[0] == "s(z, b)"


def test_far_rows_warn_and_do_not_explode(data):
    results = fit("count ~ x + a", data, family=sm.families.Poisson())
    with pytest.warns(ExtrapolationWarning, match="1 of the rows"):
        near, far = results.predict(pd.DataFrame({"x": 0, "a": [2, 100]}))
    assert near < far < 2 * results.fittedvalues.max()
    assert far > 1.02 * results.fittedvalues.max()  # new rows just beyond the fitted ones still rise


def test_a_curve_that_fixed_effects_absorb_is_refused(data):
    with pytest.raises(ValueError, match=r"absorb s\(founded\)"):
        fit("y ~ s(founded) + a | firm", data.assign(founded=np.sqrt(data.firm)))


def test_poly_has_the_values_of_r():
    data = pd.DataFrame({"x": np.arange(1.0, 11), "y": np.arange(10) % 3})
    model = SingleIndexModel.from_formula("y ~ poly(x, 2)", data)
    assert_allclose(model.exog[:2], [[-0.49543369, 0.52223297], [-0.38533732, 0.17407766]], atol=1e-8)
    results = model.fit(link_df=2)
    assert_allclose(results.predict(data[3:5]), np.polyval(np.polyfit(data.x, data.y, 2), [4, 5]))


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("s(g)", "numeric"),
        ("s(d)", "three values"),
        ("s(x, k=4)", "Cannot read"),
        ("s(x):d", "by itself"),
        ("s(x, by=z)", "surface"),
        ("s(x, x)", "twice"),
    ],
)
def test_bad_terms_are_refused(data, right, words):
    with pytest.raises(ValueError, match=words):
        SingleIndexModel.from_formula(f"y ~ a + {right}", data)
