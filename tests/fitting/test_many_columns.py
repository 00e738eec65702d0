"""What the errors assume as columns grow in number, and what selection may and may not drop."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.identification.aliasing import MOST_COLUMNS_PER_ROW


def words(results):
    return " ".join(str(results.summary()).split())


def noise(rng, n, p):
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")


@pytest.mark.parametrize("p", [75, 200, 350])
def test_many_small_confounders_are_all_controlled(rng, p):
    x = rng.normal(size=(500, p))
    hidden = x @ rng.normal(size=p) / np.sqrt(p)
    y, exog = hidden + rng.normal(size=500), np.column_stack([hidden + rng.normal(size=500), x])
    ours, ols = SingleIndexModel(y, exog).fit(), sm.OLS(y, sm.add_constant(exog)).fit()
    assert abs(ours.params[0] - ols.params[1]) < ols.bse[1]
    assert abs(ours.get_margeff().tvalues[0]) < 3.5
    assert 0.9 < np.median(ours.bse / ols.bse[1:]) < 1.2
    predicted = ours.get_prediction().conf_int()
    assert np.mean((predicted[:, 0] < hidden) & (hidden < predicted[:, 1])) > 0.88


@pytest.mark.parametrize("p", [10, 50, 125])
def test_nothing_jumps_when_a_column_of_noise_is_added(rng, p):
    x = rng.normal(size=(500, p + 1))
    y = x[:, 0] + x[:, :p].sum(axis=1) / np.sqrt(4 * p) + rng.normal(size=500)
    before, after = (SingleIndexModel(y, x[:, :count]).fit() for count in (p, p + 1))
    assert np.abs((after.params[:p] - before.params) / before.bse).max() < 0.75
    assert_allclose(after.bse[:p], before.bse, rtol=0.1)
    errors = [each.get_prediction().se_mean.mean() for each in (before, after)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


@pytest.mark.parametrize(
    ("extra", "select", "assumed"),
    [(0, None, "no sparsity"), (1, None, "sparsity"), (1, False, "no sparsity"), (-40, True, "sparsity")],
)
def test_the_summary_says_what_the_errors_assume(rng, extra, select, assumed):
    x = rng.normal(size=(120, int(MOST_COLUMNS_PER_ROW * 120) + extra))
    results = SingleIndexModel(x[:, 0] - x[:, 1] + 0.5 * rng.normal(size=120), x).fit(select=select)
    assert f"Errors assume: {assumed}" in words(results)
    assert np.abs((results.params[:2] - [1, -1]) / results.bse[:2]).max() < 4


def test_asserting_sparsity_narrows_the_intervals(rng):
    x = rng.normal(size=(200, 130))
    model = SingleIndexModel(x[:, 0] - x[:, 1] + rng.normal(size=200), x)
    default, sparse, whole = (model.fit(select=select) for select in (None, True, False))
    assert np.median(sparse.bse / default.bse) < 0.75
    assert np.median(whole.bse / default.bse) == pytest.approx(1, abs=0.15)
    assert np.median(np.abs(whole.params - default.params) / default.bse) < 0.3
    assert max(len(default.support), len(sparse.support)) < 40 < len(whole.support) == 130


@pytest.mark.parametrize(("p", "select"), [(4, None), (60, None), (60, False), (60, True), (300, None)])
def test_predictions_use_the_table_or_the_summary_says_otherwise(rng, p, select):
    x = rng.normal(size=(200, p))
    results = SingleIndexModel(2 * np.tanh(x[:, 0] - x[:, 1]) + rng.normal(size=200), x).fit(select=select)
    follows = np.allclose(results.predict(x), results.link(x @ results.params), atol=1e-9)
    assert follows == np.allclose(results.index, x @ results.params, atol=1e-9)
    assert follows != ("use another fit" in words(results))
    assert follows or (p > 4 and select is not False)


@pytest.fixture
def panel(rng):
    """More columns than rows. Small effects of 30 groups confound the treatment d, which does nothing."""
    data, g = noise(rng, 240, 220), np.arange(240) % 30
    effects = rng.normal(size=30)[g]
    data["d"] = effects + 0.5 * rng.normal(size=240)
    return data.assign(g=pd.Categorical(g), y=2 * data.x0 + 0.6 * effects + rng.normal(size=240))


def test_a_factor_stays_whole_past_the_limit(panel):
    results, ols = SingleIndexModel.from_formula("y ~ .", panel).fit(), smf.ols("y ~ d + x0 + g", panel).fit()
    assert "Errors assume: sparsity" in words(results)
    assert sum(name.startswith("g[") for name in results.support) in (0, 29)
    assert abs(results.params["d"] - ols.params["d"]) < ols.bse["d"]
    assert results.bse["d"] > 0.8 * ols.bse["d"]


def test_a_factor_is_selected_whole_if_it_matters_and_not_at_all_otherwise(panel, rng):
    panel = panel.assign(
        y=panel.y + 2 * rng.normal(size=30)[panel.g.astype(int)], h=rng.choice(list("abcdefgh"), 240)
    )
    support = SingleIndexModel.from_formula("y ~ .", panel).fit(targets="d").support
    assert [sum(name.startswith(start) for name in support) for start in ("g[", "h[")] == [29, 0]


def test_kept_and_linear_columns_survive_selection(rng):
    x = noise(rng, 100, 150)
    y = 2 * np.tanh(x.x0) + x.x1 + 0.3 * rng.normal(size=100)
    results = SingleIndexModel(y, x, linear=["x1", "x2"]).fit(keep=["x2", "x3"])
    assert {"x0", "x1", "x2", "x3"} <= set(results.support)
    assert abs(results.params["x1"] - 1) < 4 * results.bse["x1"] < 0.25


def test_keeping_everything_is_not_selecting(rng):
    x = rng.normal(size=(200, 30))
    model = SingleIndexModel(2 * np.tanh(x[:, 0]) + rng.normal(size=200), x)
    kept, whole = model.fit(select=True, keep=range(30)), model.fit(select=False)
    assert np.abs((kept.params - whole.params) / whole.bse).max() < 0.5
    assert_allclose(kept.sparse_params, kept.params)


def test_debiasing_allows_for_a_confounder_that_selection_misses(rng):
    """Column 1 nearly copies the treatment, so that one of the two is dropped."""
    x = rng.normal(size=(200, 300))
    x[:, 0] = x[:, 1] + 0.3 * x[:, 0]
    y = x[:, 0] + 0.3 * x[:, 1] + rng.normal(size=200)
    ours, ols = SingleIndexModel(y, x).fit(targets=[0, 1]), sm.OLS(y, sm.add_constant(x[:, :2])).fit()
    assert (np.abs(ours.params - ols.params[1:]) < ols.bse[1:]).all()
    assert_allclose(ours.bse, ols.bse[1:], rtol=0.3)


def test_a_modest_model_predicts_from_its_table(rng):
    """Selection would predict about as well here."""
    draws = rng.normal(size=(10, 300, 14))
    fits = [SingleIndexModel(x[:, 0] + 0.13 * x.sum(axis=1) + rng.normal(size=300), x).fit() for x in draws]
    assert np.mean([np.allclose(each.sparse_params, each.params) for each in fits]) > 0.6


def test_rows_of_uneven_size_do_not_widen_debiased_intervals(rng):
    x = rng.normal(size=(150, 400)) * rng.lognormal(sigma=0.6, size=(150, 1))
    errors = SingleIndexModel(x[:, 0] + rng.normal(size=150), x).fit(targets=range(60)).bse
    assert np.median(errors) < 1.3 / np.sqrt(150) / x.std()


def test_a_factor_that_is_not_selected_is_still_controlled_exactly(rng):
    """Each of its 60 levels confounds the treatment too little to be noticed alone."""
    data, g = noise(rng, 240, 150), np.arange(240) % 60
    data["g"], data["d"] = pd.Categorical(g), rng.choice([-1, 1], 60)[g] + 0.3 * rng.normal(size=240)
    data["y"] = 2 * data.x0 + rng.normal(size=240)
    ours, ols = (
        SingleIndexModel.from_formula("y ~ .", data).fit(targets="d"),
        smf.ols("y ~ d + x0 + g", data).fit(),
    )
    assert 0.85 < ours.bse["d"] / ols.bse["d"] < 1.5
    assert abs(ours.params["d"] - ols.params["d"]) < ols.bse["d"]


def test_levels_without_an_effect_enter_with_their_factor(rng):
    data = noise(rng, 200, 200).assign(g=rng.choice(list("abcdefgh"), 200))
    data["y"] = 3 * (data.g == "b") + 0.5 * rng.normal(size=200)
    support = SingleIndexModel.from_formula("y ~ .", data).fit(targets="x0").support
    assert sum(name.startswith("g[") for name in support) == 7
