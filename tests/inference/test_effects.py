"""Marginal effects, against statsmodels and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.simulate import Design


def test_a_logit_truth_gives_the_logits_effects(rng):
    data = Design("linear", "dummies", p=5, n=4000, outcome="binary").draw(rng)
    ours = SingleIndexModel(data.endog, data.exog).fit().get_margeff()
    logit = sm.Logit(data.endog, sm.add_constant(data.exog)).fit(disp=False).get_margeff(dummy=True)
    assert (np.abs(ours.params - logit.margeff) < 0.5 * logit.margeff_se).all()
    assert_allclose(ours.bse, logit.margeff_se, rtol=0.15)


@pytest.mark.parametrize(
    "name", ["II-dummy-five-30-n1000", "count-ar-five-30-n1000", "tanh-ar-five-30-weighted"]
)
def test_effects_are_near_the_truth_and_dropped_columns_get_errors(name, rng):
    design = Design.from_name(name)
    data = design.draw(rng)
    results = SingleIndexModel(data.endog, data.exog, family=data.family, weights=data.weights).fit()
    effects = results.get_margeff()
    assert np.abs((effects.params - design.truth.effects) / effects.bse).max() < 4
    dropped = results.sparse_params == 0
    assert dropped.any()
    assert (effects.params[dropped] != 0).all()
    assert (effects.bse[dropped] > 0.3 * effects.bse[~dropped].min()).all()


def test_prediction_errors_under_a_linear_truth_are_those_of_ols(rng):
    x = rng.normal(size=(2000, 3))
    y = x @ [1, -1, 0.5] + rng.normal(size=2000)
    ours = SingleIndexModel(y, x).fit().get_prediction(x[:50])
    ols = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3").get_prediction(sm.add_constant(x)[:50])
    assert 0.95 < np.median(ours.se_mean / ols.se_mean) < 1.4  # the link's freedom can only add


def test_near_copies_of_selected_columns_do_not_blur_a_treatments_effect(rng):
    base = rng.normal(size=(1500, 3))
    treated = rng.integers(2, size=1500)
    x = np.column_stack([treated, base, np.tile(base, 12) + 0.02 * rng.normal(size=(1500, 36))])
    y = 0.8 * treated + base.sum(axis=1) + rng.normal(size=1500)
    effects = SingleIndexModel(y, x).fit().get_margeff()
    ols = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3")
    assert abs(effects.params[0] - ols.params[1]) < 0.3 * ols.bse[1]
    assert_allclose(effects.bse[0], ols.bse[1], rtol=0.1)


@pytest.mark.parametrize("n", [90, 300])
def test_uncentred_interactions_leave_effects_sharp(n, rng):
    data = pd.DataFrame(rng.normal(10, 1, size=(n, 10))).add_prefix("x")
    formula = f"y ~ ({' + '.join(data)}) ** 2"
    data["y"] = 2 * data.x0 - data.x1 + rng.normal(size=n)
    effects = SingleIndexModel.from_formula(formula, data).fit().get_margeff()
    assert np.abs((effects.params - np.pad([2, -1], (0, 8))) / effects.bse).max() < 3.5
    assert effects.bse.max() < 3 / np.sqrt(n)


def test_heavy_tails_leave_the_401k_effect_within_an_error_of_ols(shared_data):
    formula = "net_tfa ~ e401 + (inc + age + educ + fsize + marr + twoearn + db + pira + hown) ** 2"
    model = SingleIndexModel.from_formula(formula, shared_data("pension"))
    effects, ols = model.fit().get_margeff(), model.fit(link_df=2).params["e401"]
    assert abs(effects.params["e401"] - ols) < effects.bse["e401"] < ols / 2
