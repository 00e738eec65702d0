"""Ordered outcomes, against statsmodels' OrderedModel and against differences in the weights."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

from semiparsim import SingleIndexModel
from semiparsim.exceptions import SeparationWarning

LEVELS = ["poor", "fair", "good", "best"]
COLUMNS = ["x1", "x2", "d"]


@pytest.fixture
def data(frame, rng):
    u = frame.x1 - 0.7 * frame.x2 + 0.5 * frame.d
    latent = u + np.tanh(u) + rng.logistic(size=len(u))
    return frame.assign(health=pd.cut(latent, [-np.inf, -1.5, 0, 2, np.inf], labels=LEVELS))


def fit(data, options=None, right="x1 + x2 + d", **given):
    return SingleIndexModel.from_formula(f"health ~ {right}", data, **given).fit(**options or {})


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_a_straight_link_gives_statsmodels_fit(data, link, cov_type):
    family = sm.families.Binomial(sm.families.links.Probit()) if link == "probit" else None
    ours = fit(data, {"link_df": 2, "cov_type": cov_type}, family=family)
    model = OrderedModel(data.health, data[COLUMNS], distr=link)
    theirs = model.fit(method="newton", disp=0, cov_type=cov_type)

    def errors(function):
        gradients = np.atleast_2d(approx_fprime(theirs.params.to_numpy(), function, centered=True))
        return np.sqrt(np.diag(gradients @ theirs.cov_params() @ gradients.T))

    assert_allclose(ours.params, theirs.params[:3], rtol=1e-5)
    assert_allclose(ours.bse, theirs.bse[:3], rtol=1e-3)
    assert_allclose(ours.fittedvalues, theirs.predict(), atol=1e-6)
    assert ours.deviance == pytest.approx(-2 * theirs.llf)
    assert_allclose(ours.thresholds["coef"], model.transform_threshold_params(theirs.params)[1:-1], atol=1e-5)
    assert_allclose(
        ours.thresholds["std err"], errors(lambda b: model.transform_threshold_params(b)[1:-1]), 1e-3
    )
    rows = data[COLUMNS][:3]
    expected = errors(lambda b: model.predict(b, rows.to_numpy()).ravel())
    assert_allclose(ours.get_prediction(rows).summary_frame()["mean_se"], expected, rtol=0.1)
    average = ours.get_prediction(rows, average=True)
    assert_allclose(average.bse, errors(lambda b: model.predict(b, rows.to_numpy()).mean(axis=0)), rtol=1e-3)


def test_effects_are_changes_in_each_probability(data):
    results = fit(data, weights="w")
    effects = results.get_margeff()

    def average(**values):
        return np.average(results.predict(data.assign(**values)), axis=0, weights=data.w)

    table = (
        effects.labels.assign(value=effects.params).pivot(index="outcome", columns="term").value.loc[LEVELS]
    )
    assert_allclose(table.d, average(d=1) - average(d=0), atol=1e-8)
    assert_allclose(table.x1, (average(x1=data.x1 + 1e-6) - average(x1=data.x1 - 1e-6)) / 2e-6, atol=1e-6)
    assert_allclose(results.get_prediction(at={"d": [1]}).params, average(d=1))
    assert results.link_df > 2.5
    assert "P(good)" in str(results.get_margeff(by="g", method="eydx").summary())
    assert len(results.plot_prediction("x1").axes[0].lines) == len(LEVELS)


def test_effects_have_the_errors_of_differences_in_the_weights(data):
    data, options = data[:60], {"link_df": 2, "cov_type": "HC0"}
    effects = fit(data, options).get_margeff()
    moved = [fit(data, options, weights=1 + 0.01 * row).get_margeff().params for row in np.eye(len(data))]
    assert_allclose(
        effects.bse, np.linalg.norm((np.array(moved) - effects.params.to_numpy()) / 0.01, axis=0), 0.02
    )


@pytest.mark.parametrize("right", ["x1 + x2 + d", "s(x1) + x2 + offset(x3)", "x1 + x2 | g", "x1 + x2 | firm"])
def test_a_saved_fit_opens_whole(data, right):
    results = fit(data, right=right)
    opened = pickle.loads(pickle.dumps(results))
    assert results.converged
    assert_allclose(opened.get_margeff().bse, results.get_margeff().bse, rtol=1e-5)
    assert_allclose(opened.thresholds, results.thresholds, rtol=1e-5)
    assert "poor < fair < good < best" in str(opened.summary())
    assert 0 <= opened.test_specification().pvalue <= 1
    opened.plot_link()
    opened.remove_data()
    pd.testing.assert_frame_equal(opened.predict(data), results.fittedvalues)


def test_more_columns_than_rows(data, rng):
    x = np.c_[data[COLUMNS], rng.normal(size=(len(data), 400))]
    results = SingleIndexModel(data.health, x).fit(targets=[0, 1, 9])
    assert_allclose(results.params[:2], fit(data).params[:2], rtol=0.2)
    assert results.pvalues.iloc[2] > 0.01


def test_a_dummy_of_the_top_level_separates(data):
    data["star"] = 1 * ((data.health == "best") & (data.x3 > 1))
    with pytest.warns(SeparationWarning, match="star"):
        results = fit(data, right="x1 + star")
    assert results.predict(data[data.star == 1]).drop_duplicates().to_numpy().tolist() == [[0, 0, 0, 1]]


def test_an_unused_level_changes_nothing(data):
    wider = data.assign(health=data.health.cat.set_categories(["dead", *LEVELS]))
    assert_allclose(fit(wider).params, fit(data).params)


def test_refusals(data):
    with pytest.raises(ValueError, match="Perfect separation"):
        fit(data.assign(x3=data.health.cat.codes + 0.1 * data.x1), right="x3 + x2")
    with pytest.raises(ValueError, match="logit or probit"):
        fit(data, family=sm.families.Poisson())
    with pytest.raises(ValueError, match="ordered categorical"):
        fit(data.assign(health=data.health.astype(str)))
    with pytest.raises(ValueError, match="limit is 50"):
        fit(data.assign(health=pd.Categorical(data.y, ordered=True)))
    with pytest.raises(ValueError, match="no bootstrap"):
        fit(data, {"cov_type": "bootstrap"})
    with pytest.raises(ValueError, match="no ordered outcome"):
        fit(data, {"method": "liu-tao"})
    with pytest.raises(ValueError, match="no ordered outcome"):
        fit(data).treatment_effect("d")
