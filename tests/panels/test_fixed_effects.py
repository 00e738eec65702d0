"""Absorbed effects, against the same model with dummies."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

from semiparsim import SingleIndexModel
from semiparsim.exceptions import AliasedColumnWarning
from semiparsim.inference.covariance import Covariance

POISSON, LOG = sm.families.Poisson(), sm.families.links.Log()
BY_UNIT = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}
NAMES = ["x1", "x2", "d"]
model = SingleIndexModel.from_formula


@pytest.mark.parametrize(
    ("outcome", "family"),
    [
        ("rate", sm.families.Gaussian()),
        ("rate", sm.families.Gaussian(LOG)),
        ("rate", sm.families.Gamma(LOG)),
        ("fatal", POISSON),
        ("fatal", sm.families.Tweedie(var_power=1.5)),
    ],
)
def test_a_straight_link_is_the_glm_with_dummies(states, outcome, family):
    formula = f"{outcome} ~ beertax + unemp + income"
    ours = model(f"{formula} | state + year", states, family=family, weights="milestot").fit(link_df=2)
    dummies = smf.glm(f"{formula} + state + C(year)", states, family=family, var_weights=states.milestot)
    theirs = dummies.fit(tol=1e-12, tol_criterion="params")
    np.testing.assert_allclose(ours.params, theirs.params[ours.params.index], rtol=1e-6)
    np.testing.assert_allclose(ours.predict(states), theirs.fittedvalues, rtol=1e-6)
    years = ours.fixed_effects["year"]
    np.testing.assert_allclose(years[1:] - years.iloc[0], theirs.params.filter(like="year"), atol=1e-6)


@pytest.mark.filterwarnings("ignore:::pyfixest")
def test_agrees_with_pyfixest(states, men):
    pyfixest = pytest.importorskip("pyfixest")
    men = men.sample(frac=0.4, random_state=0)
    formula = "lwage ~ married + union + expersq | nr + year:south + occ1"
    ours, theirs = model(formula, men).fit(link_df=2), pyfixest.feols(formula, men)
    np.testing.assert_allclose(ours.params, theirs.coef(), rtol=1e-6)
    assert ours.nobs == len(theirs.resid()) < len(men)
    assert ours.rsquared_within == pytest.approx(theirs._r2_within)
    formula = "nfatal1517 ~ beertax + unemp | state + year"
    ours = model(formula, states, family=POISSON).fit(link_df=2)
    theirs = pyfixest.fepois(formula, states.astype({"state": "category"}), iwls_tol=1e-12)
    np.testing.assert_allclose(ours.params, theirs.coef(), rtol=1e-6)


@pytest.mark.parametrize(
    ("effects", "cov_type"), [("state", "HC3"), ("state + year", "HC1"), ("state + year", "nonrobust")]
)
def test_errors_count_the_effects(states, effects, cov_type):
    ours = model(f"rate ~ beertax + unemp | {effects}", states).fit(link_df=2, cov_type=cov_type)
    theirs = smf.ols(f"rate ~ beertax + unemp + {effects.replace('year', 'C(year)')}", states).fit(
        cov_type=cov_type
    )
    np.testing.assert_allclose(ours.bse, theirs.bse[ours.bse.index], rtol=1e-6)
    assert ours.df_resid == theirs.df_resid


def test_clustered_errors_are_the_jackknife_of_units(panel):
    ours = model("y ~ x1 + x2 + d | unit", panel).fit(link_df=2, **BY_UNIT)
    within = panel[["y", *NAMES]] - panel.groupby("unit")[["y", *NAMES]].transform("mean")
    parts = (within[panel.unit != unit] for unit in range(60))
    moves = np.array([sm.OLS(part.y, part[NAMES]).fit().params - ours.params for part in parts])
    np.testing.assert_allclose(ours.bse**2, 59 / 60 * (moves**2).sum(axis=0), rtol=1e-6)


def test_effects_across_the_clusters_cost_their_degrees_of_freedom(panel):
    options = {"link_df": 2, "cov_type": "cluster", "cov_kwds": {"groups": "year"}}
    absorbed = model("y ~ x1 + x2 + d | unit", panel).fit(**options)
    within = panel - panel.groupby("unit").transform("mean")
    demeaned = model("y ~ x1 + x2 + d", within.assign(year=panel.year)).fit(**options)
    np.testing.assert_allclose(absorbed.bse / demeaned.bse, np.sqrt(6 / 5), rtol=0.02)


@pytest.mark.parametrize(("outcome", "family"), [("y", None), ("visits", POISSON)])
def test_a_curved_link_gives_what_dummies_outside_it_do(panel, outcome, family):
    options = {"link_df": 5, "cov_type": "HC0"}
    ours = model(f"{outcome} ~ x1 + x2 + d | unit", panel, family=family).fit(**options)
    theirs = model(f"{outcome} ~ x1 + x2 + d + C(unit)", panel, family=family, linear="unit").fit(**options)
    np.testing.assert_allclose(ours.params, theirs.params[NAMES], rtol=0.01)
    np.testing.assert_allclose(ours.bse, theirs.bse[NAMES], rtol=0.02)
    for by in (None, "region"):
        effects, expected = ours.get_margeff(by=by), theirs.get_margeff(by=by)
        np.testing.assert_allclose(effects.params, expected.params[effects.params.index], rtol=0.01)
        np.testing.assert_allclose(effects.bse, expected.bse[effects.params.index], rtol=0.02)


def test_prediction_errors_include_the_effects(panel):
    ours = model("visits ~ x1 + x2 | unit", panel, family=POISSON).fit(link_df=2, cov_type="nonrobust")
    theirs = smf.glm("visits ~ x1 + x2 + C(unit)", panel, family=POISSON).fit(scale="X2")
    np.testing.assert_allclose(ours.get_prediction(panel).se_mean, theirs.get_prediction().se_mean, rtol=1e-5)


def test_selection_is_that_of_demeaned_data(panel, rng):
    noise = pd.DataFrame(rng.normal(size=(360, 240)) + 3 * rng.normal(size=(60, 240))[panel.unit]).add_prefix(
        "z"
    )
    wide = pd.concat([panel[["y", "unit", *NAMES]], noise], axis=1)
    results = model("y ~ . | unit", wide).fit(targets=[*NAMES, "z0"], **BY_UNIT)
    narrow = model("y ~ x1 + x2 + d | unit", panel).fit(**BY_UNIT)
    assert "few columns matter" in str(results.summary())  # the effects leave only 301 rows
    assert set(NAMES) <= set(results.support) and len(results.support) < 8
    assert (abs(results.params[NAMES] - narrow.params) < 1.5 * narrow.bse).all()
    np.testing.assert_allclose(results.bse[NAMES], narrow.bse, rtol=0.25)
    assert abs(results.tvalues["z0"]) < 3


def test_effects_under_sparsity_have_the_errors_of_the_exact_step(panel, rng):
    wide = pd.concat(
        [panel[["visits", "unit", *NAMES]], pd.DataFrame(rng.normal(size=(360, 5))).add_prefix("z")], axis=1
    )
    fits = [
        model("visits ~ . | unit", wide, family=POISSON).fit(select=each, link_df=2, cov_type="HC0")
        for each in (True, False)
    ]
    np.testing.assert_allclose(*(each.get_margeff().bse[NAMES] for each in fits), rtol=0.05)


def test_shifting_the_levels_changes_only_the_effects(panel, rng):
    shifts = 100 * rng.normal(size=60)
    first, second = (
        model("y ~ x1 + x2 + d | unit + year", each).fit()
        for each in (panel, panel.assign(y=panel.y + shifts[panel.unit]))
    )
    np.testing.assert_allclose(second.params, first.params, rtol=1e-6)
    np.testing.assert_allclose(
        second.fixed_effects["unit"] - first.fixed_effects["unit"], shifts - shifts.mean(), atol=1e-5
    )
    assert second.test_linearity().pvalue == pytest.approx(first.test_linearity().pvalue, rel=1e-4)
    assert first.test_linearity().pvalue < 1e-3 < second.test_specification().pvalue


def test_counts_of_very_different_sizes_converge(panel, rng):
    panel["visits"] *= 10 ** rng.integers(7, size=60)[panel.unit]
    ours = model("visits ~ x1 + x2 | unit + year", panel, family=POISSON).fit(link_df=2)
    for name in ("unit", "year"):  # the likelihood's equations
        np.testing.assert_allclose(
            ours.fittedvalues.groupby(panel[name]).sum(), panel.visits.groupby(panel[name]).sum(), rtol=1e-5
        )


def test_labels_of_any_kind_give_the_same_fit(panel):
    expected = model("y ~ x1 + x2 | unit + year:region", panel).fit()
    dates = pd.to_datetime((2000 + panel.year).astype(str))
    odd = panel.assign(unit=2**60 + panel.unit, year=dates, region=pd.Categorical(panel.region, range(9)))
    for formula, data in [
        ("y ~ x1 + x2 | C(unit) + year ^ region", odd.sample(frac=1, random_state=0)),
        ("y ~ x1 + x2 | unit + year^region", odd.set_index(["unit", "year"])),
        (
            "y ~ x1 + x2 | `the unit` + year.dt.year:region",
            odd.assign(**{"the unit": "u" + panel.unit.astype(str)}),
        ),
        ("y ~ . | unit + year:region", panel[["y", "x1", "x2", "unit", "year", "region"]]),
    ]:
        results = model(formula, data).fit()
        np.testing.assert_allclose(results.params, expected.params, rtol=1e-6)
        np.testing.assert_allclose(pickle.loads(pickle.dumps(results)).predict(data), results.fittedvalues)


def test_uninformative_rows_are_dropped_counted_and_named(panel):
    panel.loc[panel.unit == 0, "visits"] = 0
    panel.loc[6, "unit"] = 100
    panel.loc[[6, 7], "region"] = 9  # a singleton once row 6 has gone
    panel.loc[20, "unit"] = np.nan
    formula = "visits ~ x1 + x2 | region + unit"
    results = model(formula, panel, family=POISSON).fit()
    clean = model(formula, panel.drop([*range(8), 20]), family=POISSON).fit()
    np.testing.assert_allclose(results.params, clean.params, rtol=1e-6)
    text = " ".join(str(results.summary()).split())
    assert "6 for levels of 'unit' whose outcome is always 0" in text
    assert "1 for levels of 'region' with a single row" in text
    np.testing.assert_array_equal(results.fixed_effects["unit"].loc[[0, 100]], [-np.inf, np.nan])
    np.testing.assert_array_equal(results.predict(panel)[[0, 6, 7, 20]], [0, np.nan, np.nan, np.nan])
    with pytest.raises(ValueError, match="'unit' has the level 777"):
        results.predict({"x1": 0, "x2": 0, "region": 1, "unit": 777})


def test_absorbed_regressors_are_named_and_have_no_effect(panel):
    panel["group"], panel["age"] = panel.unit % 2, 20 + panel.unit / 7 + panel.year
    panel["twin"] = panel.x2 + panel.unit
    with pytest.warns(AliasedColumnWarning, match="'age'.* absorbed by the fixed effects.*'twin'.* and 'x2'"):
        results = model("y ~ group * x1 + age + x2 + twin | unit + year", panel).fit()
    expected = model("y ~ x1 + group:x1 + x2 | unit + year", panel).fit()
    np.testing.assert_allclose(results.params.dropna(), expected.params, rtol=1e-6)
    assert results.get_margeff().params.dropna().index.tolist() == ["x1", "x2"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x1 | unti", "Did you mean 'unit'"),
        ("y ~ x1 | unit | year", "more than one"),
        ("y ~ x1 | unit[x2]", "slope for each level"),
        ("y ~ x1 | .", "a dot"),
        ("y ~ x1 | x2", "360 for levels of 'x2' with a single row"),
        ("y ~ year | year", "No regressor is left"),
        ("event ~ unit | unit", "No regressor is left"),
        ("year ~ x1 | year", "absorb the outcome 'year'"),
        ("y ~ x1 | np.where(d, 'a', '')", "has the level ''"),
    ],
)
def test_bad_effects_are_refused(panel, formula, message):
    with pytest.raises(ValueError, match=message):
        model(formula, panel)


def test_results_survive_saving_and_fill_tables(panel):
    results = model("visits ~ x1 + x2 | unit + year", panel, family=POISSON, exposure="people").fit(**BY_UNIT)
    loaded = pickle.loads(pickle.dumps(results))
    np.testing.assert_allclose(loaded.get_margeff().bse, results.get_margeff().bse, rtol=1e-6)
    np.testing.assert_allclose(loaded.get_prediction().se_mean, results.get_prediction().se_mean, rtol=1e-6)
    binned = loaded.plot_link().axes[0].lines[1].get_xydata()
    assert np.corrcoef(results.link(binned[:, 0]), binned[:, 1])[0, 1] > 0.98
    loaded.remove_data()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(loaded)).predict(panel), results.fittedvalues)
    table = summary_col([model("y ~ x1", panel).fit(), results]).tables[0]
    assert table.loc["year effects"].tolist() == ["", "fixed"]
    assert table.loc["Within R-squared"].iloc[1] == f"{results.rsquared_within:.3f}"


def test_the_jackknife_of_many_units_is_as_exact(rng):
    x = rng.normal(size=(4000, 3)) * rng.lognormal(sigma=0.5, size=(4000, 1))
    y = x + rng.normal(size=x.shape)
    data = {"y": y.ravel(), "x": x.ravel(), "unit": np.arange(x.size) // 3}
    ours = model("y ~ x | unit", data).fit(link_df=2, **BY_UNIT)
    x -= x.mean(axis=1, keepdims=True)
    products, squares = (x * y).sum(axis=1), (x * x).sum(axis=1)
    moves = (products.sum() - products) / (squares.sum() - squares) - ours.params["x"]
    assert ours.bse["x"] ** 2 == pytest.approx(3999 / 4000 * moves @ moves, rel=1e-6)


def test_the_bootstrap_resamples_whole_units(panel):
    fit = model("visits ~ x1 + x2 | unit + year", panel, family=POISSON).fit
    drawn, clustered = fit(link_df=2, cov_type="bootstrap", cov_kwds={"reps": 60}), fit(link_df=2, **BY_UNIT)
    np.testing.assert_allclose(drawn.get_margeff().bse, clustered.get_margeff().bse, rtol=0.3)


def test_a_subsample_keeps_units_whole(panel):
    data = model("y ~ x1 + offset(w) | year + unit", panel).model_data
    inputs = data.inputs(data.outcome.family, Covariance())
    rows = panel.iloc[inputs.some_rows(200)]
    assert len(rows) == 204 and (rows.unit.value_counts() == 6).all()
    # Few large clusters would not represent the data.
    coarse = replace(
        inputs, baseline=type(inputs.baseline)(), covariance=Covariance("cluster", (panel.year.values,))
    )
    assert len(coarse.some_rows(100)) == 100
