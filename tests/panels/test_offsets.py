"""Offsets and exposure, against statsmodels' GLM."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel, SingleIndexRegressor

POISSON = sm.families.Poisson()
FORMULA = "fatal ~ beertax + unemp + income"


def fit(formula, data, link_df=None, **options):
    return SingleIndexModel.from_formula(formula, data, **options).fit(link_df=link_df, cov_type="HC0")


def test_a_straight_link_is_the_glm_with_exposure(states):
    ours = fit(FORMULA, states, 2, family=POISSON, exposure=states["pop"].to_numpy())
    theirs = smf.glm(FORMULA, states, family=POISSON, exposure=states["pop"]).fit(cov_type="HC0", tol=1e-13)
    np.testing.assert_allclose(ours.params, theirs.params[1:], rtol=1e-6)
    np.testing.assert_allclose(ours.bse, theirs.bse[1:], rtol=1e-6)
    np.testing.assert_allclose(ours.fittedvalues, theirs.fittedvalues, rtol=1e-6)
    np.testing.assert_allclose(ours.get_margeff().params, ours.params * theirs.fittedvalues.mean(), rtol=1e-6)
    new = states.head(4)
    for given in ({}, {"exposure": 1e5}, {"exposure": new["pop"], "offset": np.arange(4.0)}):
        np.testing.assert_allclose(ours.predict(new, **given), theirs.predict(new, **given), rtol=1e-6)
    frames = (each.get_prediction(new, exposure=new["pop"]).summary_frame() for each in (ours, theirs))
    np.testing.assert_allclose(*frames, rtol=1e-6)


def test_a_binary_offset_is_the_glms(panel):
    ours = fit("event ~ x1 + d + offset(-x2)", panel, 2)
    theirs = smf.glm("event ~ x1 + d", panel, family=sm.families.Binomial(), offset=-panel.x2).fit()
    np.testing.assert_allclose(ours.params, theirs.params[1:], rtol=1e-6)


def test_all_spellings_agree(panel):
    formula, logs, x = "visits ~ x1 + x2", np.log(panel.people), panel[["x1", "x2"]]
    named = fit(formula, panel, family=POISSON, exposure="people")
    written = fit(f"{formula} + offset(np.log(people))", panel, family=POISSON)
    columns = panel[["visits", "x1", "x2", "people"]]
    for other in (
        written,
        fit(formula, panel, family=POISSON, exposure=1e9 * panel.people[::-1]),
        fit(f"{formula} + offset(np.log(people) - w)", panel, family=POISSON, offset="w"),
        fit("visits ~ .", columns, family=POISSON, exposure="people"),
        fit("visits ~ . + offset(np.log(people))", columns, family=POISSON),
        SingleIndexModel(panel.visits, x, family=POISSON, offset=logs).fit(),
    ):
        np.testing.assert_allclose(other.params, named.params, rtol=1e-6)
    estimator = SingleIndexRegressor(family=POISSON).fit(x, panel.visits, exposure=panel.people)
    loaded = [pickle.loads(pickle.dumps(each)) for each in (named, written)]
    for predicted in (estimator.predict(x, exposure=panel.people), *(each.predict(panel) for each in loaded)):
        np.testing.assert_allclose(predicted, named.fittedvalues, rtol=1e-6)
    assert estimator.score(x, panel.visits, exposure=panel.people) > estimator.score(x, panel.visits)
    np.testing.assert_allclose(loaded[0].get_margeff().bse, named.get_margeff().bse)
    np.testing.assert_allclose(named.predict(exposure=1) * panel.people, named.fittedvalues)
    assert "log(people)" in str(named.summary())


def test_a_gaussian_offset_is_subtracted_from_the_outcome(panel):
    panel["known"] = 1e3 * panel.w + 50 * panel.x2
    shifted, plain = fit("I(y + known) ~ x1 + x2 + d", panel, offset="known"), fit("y ~ x1 + x2 + d", panel)
    assert plain.link_df > 3
    np.testing.assert_allclose(shifted.params, plain.params, rtol=1e-6)
    np.testing.assert_allclose(shifted.bse, plain.bse, rtol=1e-6)


def test_a_missing_exposure_drops_its_row(panel):
    panel.loc[3, "people"] = np.nan
    results = fit("visits ~ x1 + x2", panel, family=POISSON, exposure="people")
    assert "'people' lacks 1" in str(results.summary())
    assert results.predict(panel).isna().tolist() == panel.people.isna().tolist()
    with pytest.raises(ValueError, match="no column 'people'"):
        results.predict(panel[["x1", "x2"]])
    with pytest.raises(ValueError, match=r"Missing values.*'people'"):
        SingleIndexModel(panel.visits, panel[["x1"]], family=POISSON, exposure=panel.people)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("x1", {"exposure": "d"}, "'d' is zero or negative"),
        ("x1", {"exposure": "x2"}, "'x2' is zero or negative"),
        ("x1", {"exposure": "people", "family": None}, "log link"),
        ("x1", {"offset": np.full(360, np.inf)}, "Infinite"),
        ("x1", {"offset": np.ones(7)}, "offset has 7 rows"),
        ("x1 + offset(np.log(d))", {}, r"Infinite.*offset\(np.log\(d\)\)"),
        ("x1 + offset(d > 0)", {}, "one number for each row"),
        ("x1 * offset(w)", {}, "a term by itself"),
        ("offset(w)", {}, "no regressors"),
    ],
)
def test_bad_offsets_are_refused(panel, terms, options, message):
    with pytest.raises(ValueError, match=message):
        fit(f"visits ~ {terms}", panel, **{"family": POISSON} | options)


def test_liu_tao_refuses_what_it_would_ignore(panel):
    with pytest.raises(ValueError, match="no offset or exposure or fixed effects"):
        SingleIndexModel.from_formula("y ~ x1 + x2 + offset(w) | unit", panel).fit(method="liu-tao")


def test_the_callers_own_offset_function_keeps_its_meaning(frame):
    def offset(x):
        return x**2

    model = SingleIndexModel.from_formula("y ~ x1 + offset(x2)", frame)
    np.testing.assert_allclose(model.exog[:, 1], offset(frame.x2))
