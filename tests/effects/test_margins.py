"""The options of marginal effects and average predictions, against statsmodels and against predictions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.gamma(4, 0.4, 600), "kids": rng.poisson(2, 600), "d": 1 * (rng.random(600) < 0.4)}
    )
    data["g"], data["w"] = rng.choice(list("abc"), 600), rng.uniform(0.5, 2, 600)
    u = 0.6 * data.x - 0.3 * data.kids + 0.5 * data.d + 0.3 * (data.g == "b")
    data["event"], data["visits"] = 1 * (u + rng.logistic(size=600) > 0.5), rng.poisson(np.exp(np.tanh(u)))
    return data.assign(y=5 + 2 * np.tanh(u) + rng.normal(size=600) / 3)


def fit(formula, data, options=None, **given):
    return SingleIndexModel.from_formula(formula, data, **given).fit(**options or {})


STRAIGHT = {"link_df": 2, "cov_type": "HC0"}


@pytest.mark.parametrize("at", ["overall", "mean", "median", "zero"])
@pytest.mark.parametrize("method", ["dydx", "eyex", "dyex", "eydx"])
@pytest.mark.parametrize(("outcome", "peer"), [("event", smf.logit), ("visits", smf.poisson)])
@pytest.mark.parametrize("right", ["x + kids + d", "I(x) + I(kids) + I(d)"])
def test_a_straight_link_gives_the_effects_of_statsmodels(data, at, method, outcome, peer, right):
    family = sm.families.Poisson() if outcome == "visits" else None
    ours = fit(f"{outcome} ~ {right}", data, STRAIGHT, family=family)
    theirs = peer(f"{outcome} ~ {right}", data).fit(disp=0, cov_type="HC0")
    for discrete in [False, True][: 1 + (at in ("overall", "mean") and method.endswith("dx"))]:
        found, expected = (
            each.get_margeff(at, method, dummy=discrete, count=discrete) for each in (ours, theirs)
        )
        np.testing.assert_allclose(found.margeff, expected.margeff, rtol=1e-5, atol=1e-9)
        tolerance = 0.08 if at == "overall" else 1e-4  # ours add the error of averaging over rows
        np.testing.assert_allclose(found.margeff_se, expected.margeff_se, rtol=tolerance, atol=1e-9)


def test_means_are_those_of_variables_within_groups(data):
    results = fit("y ~ x * d + I(x ** 2) + np.log1p(kids)", data, {"select": False}, weights="w")
    effects = results.get_margeff("mean", "eyex", by="g", variables=["x", "d"])
    assert effects.params.index[:2].tolist() == ["x | g=a", "d | g=a"]
    for level, rows in data.groupby("g"):
        row = pd.DataFrame([np.average(rows[["x", "d", "kids"]], 0, rows.w)], columns=["x", "d", "kids"])
        low, high, off, on = (
            np.log(results.predict(row.assign(**change))[0])
            for change in [{"x": row.x / 1.0001}, {"x": row.x * 1.0001}, {"d": 0}, {"d": 1}]
        )
        assert effects.params[f"x | g={level}"] == pytest.approx((high - low) / 2e-4, rel=1e-3)
        assert effects.params[f"d | g={level}"] == pytest.approx(on - off)


def test_factors_stand_at_their_shares_or_their_reference(data):
    ours, theirs = fit("event ~ g + x", data, STRAIGHT), smf.logit("event ~ g + x", data).fit(disp=0)
    for at in ("mean", "median", "zero"):
        assert ours.get_margeff(at).params["x"] == pytest.approx(theirs.get_margeff(at).margeff[-1], rel=1e-5)
    summed = fit("event ~ C(g, Sum) + x", data, STRAIGHT)
    np.testing.assert_allclose(summed.get_margeff("zero").params, ours.get_margeff("zero").params, rtol=1e-5)


def test_average_predictions_are_averages_of_predictions(data):
    results = fit(
        "visits ~ x * d + kids + g", data, {"select": False}, family=sm.families.Poisson(), weights="w"
    )
    found = results.get_prediction(at={"x": [1, 2], "d": [0, 1]}, by="g")
    for name, (_, x, d, g) in found.labels.iterrows():
        rows = data[data.g == g]
        expected = np.average(results.predict(rows.assign(x=x, d=d)), weights=rows.w)
        assert found.predicted_mean[name] == pytest.approx(expected)
    gap, effect = (
        results.get_prediction(at={"d": [0, 1]}).t_test([[-1, 1]]),
        results.get_margeff(variables="d"),
    )
    np.testing.assert_allclose(
        [gap.effect.item(), gap.sd.item()], [effect.params["d"], effect.bse["d"]], rtol=1e-3
    )


@pytest.mark.parametrize("right", ["x + kids + g", "x + kids | g"])
def test_errors_of_average_predictions(data, right):
    ours, theirs = fit(f"y ~ {right}", data, STRAIGHT), smf.ols("y ~ x + kids + g", data).fit(cov_type="HC0")
    overall = ours.get_prediction(average=True)
    np.testing.assert_allclose(
        np.r_[overall.params, overall.bse], [data.y.mean(), data.y.sem(ddof=0)], rtol=1e-4
    )
    given, expected = (
        ours.get_prediction(data[:7], average=True),
        theirs.t_test(theirs.model.exog[:7].mean(axis=0)),
    )
    np.testing.assert_allclose(
        np.r_[given.params, given.bse], [expected.effect.item(), expected.sd.item()], rtol=1e-4
    )


def test_an_undefined_effect_is_nan_and_spares_the_others(data):
    data = data.assign(wage=data.x.where(data.d == 1))
    results = fit("y ~ d + np.where(d == 1, wage, 0) + kids", data)
    effects = results.get_margeff()
    assert effects.bse.isna().to_dict() == {"d": True, "wage": False, "kids": False}
    assert np.isnan(effects.params["d"])
    assert "formula is missing or infinite" in " ".join(str(effects.summary()).split())
    assert results.get_margeff(by="d", variables="d").params.isna().tolist() == [True, False]
    assert results.get_margeff({"d": [0, 1]}, variables="kids").params.isna().tolist() == [False, True]
    assert results.get_prediction(at={"d": [0, 1]}).params.isna().tolist() == [False, True]


def test_no_prediction_sets_a_variable_that_the_fixed_effects_absorb(data):
    with pytest.warns(UserWarning, match="absorbed"):
        results = fit("y ~ x + size | g", data.assign(size=data.g.map({"a": 1, "b": 2, "c": 4})))
    assert results.get_prediction(at={"size": [1, 2]}).params.isna().all()
    assert results.get_prediction(at={"x": [1, 2]}).bse.notna().all()


def test_labels_are_short_but_distinct(data):
    results = fit("y ~ x + kids", data)
    names = results.get_prediction(at={"x": [1 / 3, 1234567.0]}).params.index
    assert names.tolist() == ["y | x=0.333333", "y | x=1234567"]
    assert results.get_prediction(at={"x": [1.00000001, 1.00000002]}).params.index.is_unique


def test_the_plot_shows_the_average_predictions(data):
    results = fit("y ~ x + kids + g + d", data)
    ax = results.plot_prediction("x", by="g", at={"d": [0, 1]}).axes[0]
    line = ax.lines[3]
    assert (len(ax.lines), line.get_label()) == (6, "d=1, g=b")
    expected = results.get_prediction(at={"d": 1, "x": line.get_xdata()}, by="g").params.filter(like="g=b")
    np.testing.assert_allclose(line.get_ydata(), expected)
    assert [label.get_text() for label in results.plot_prediction("g").axes[0].get_xticklabels()] == list(
        "abc"
    )


def test_predictions_from_the_design_itself(data):
    results = fit("y ~ np.log(x) * g", data)
    np.testing.assert_allclose(
        results.predict(results.model.exog[:5], transform=False), results.predict(data[:5])
    )
    with pytest.raises(ValueError, match="have 6 columns; the model has 5"):
        results.predict(np.ones((2, 6)), transform=False)


def test_requests_that_are_refused(data):
    results = fit("I(y - 6) ~ x + kids", data)
    for options, message in [
        ({"method": "eyex"}, "needs positive means"),
        ({"method": "dy/dx"}, "Unknown method"),
        ({"method": "dyex", "count": True}, "needs method 'dydx' or 'eydx'"),
        ({"variables": "kid"}, "Did you mean 'kids'"),
        ({"variables": []}, "is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            results.get_margeff(**options)
    with pytest.raises(ValueError, match="at and by give averages"):
        results.get_prediction(at={"x": 1}, average=False)
    with pytest.raises(ValueError, match="act on the rows fitted"):
        results.get_prediction(data, by="g")
