"""With ``link_df=2`` the fit is OLS or the GLM, to rounding."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.genmod.families import links

from semiparsim import SingleIndexModel

FORMULA = "y ~ g + x1 + x2 + np.log(size) + d"
FAMILIES = {
    "logit": sm.families.Binomial(),
    "probit": sm.families.Binomial(links.Probit()),
    "cloglog": sm.families.Binomial(links.CLogLog()),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "inverse gaussian": sm.families.InverseGaussian(links.Log()),
    "log gaussian": sm.families.Gaussian(links.Log()),
}


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_least_squares(frame, cov_type, weighted):
    frame["y"] = np.sinh(frame.y)  # heavy tails, and a wrong model
    weights = frame.w if weighted else np.ones(300)
    ours = SingleIndexModel.from_formula(FORMULA, frame, weights=weights).fit(link_df=2, cov_type=cov_type)
    wls = smf.wls(FORMULA, frame, weights=weights).fit(cov_type=cov_type)
    assert_allclose(ours.params, wls.params[1:], rtol=1e-7)
    assert_allclose(ours.cov_params(), wls.cov_params().iloc[1:, 1:], rtol=1e-6)
    assert_allclose(ours.fittedvalues, wls.fittedvalues, atol=1e-7)
    assert_allclose(
        ours.get_prediction(frame[:20]).se_mean, wls.get_prediction(frame[:20]).se_mean, rtol=1e-6
    )
    effects, names = ours.get_margeff(), ["g[T.b]", "x1", "d"]
    assert_allclose(
        [effects.params[names], effects.bse[names]], [wls.params[names], wls.bse[names]], rtol=1e-5
    )
    assert ours.link_df == 2
    assert "so this is OLS" in str(ours.summary())


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_equals_ols_with_many_columns(rng, cov_type):
    x = rng.normal(size=(100, 60))
    y = x[:, 0] + rng.normal(size=100)
    ours = SingleIndexModel(y, x).fit(link_df=2, cov_type=cov_type)
    ols = sm.OLS(y, sm.add_constant(x)).fit(cov_type=cov_type)
    assert_allclose([ours.params, ours.bse], [ols.params[1:], ols.bse[1:]], rtol=1e-6)
    assert_allclose(ours.predict(x), ols.fittedvalues, atol=1e-7)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("linear", [(), "x2"])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")
def test_equals_the_weighted_glm(frame, name, linear):
    family = FAMILIES[name]
    frame["y"] = frame.event if isinstance(family, sm.families.Binomial) else 50 * np.exp(frame.y / 4)
    model = SingleIndexModel.from_formula(FORMULA, frame, family=family, weights="w", linear=linear)
    ours = model.fit(link_df=2, cov_type="HC0")
    glm = smf.glm(FORMULA, frame, family=family, var_weights=frame.w)
    params = glm.fit(tol=1e-13).params.to_numpy()
    bread, scores = np.linalg.inv(glm.hessian(params, scale=1, observed=True)), glm.score_obs(params, scale=1)
    covariance = bread @ scores.T @ scores @ bread
    assert_allclose(ours.params, params[1:], atol=1e-6)
    assert_allclose(ours.bse, np.sqrt(np.diag(covariance))[1:], rtol=1e-5)
    gradients = glm.exog * family.link.inverse_deriv(glm.exog @ params)[:, None]
    predicted = ours.get_prediction()
    assert_allclose(predicted.predicted_mean, glm.predict(params), rtol=1e-5)
    assert_allclose(predicted.se_mean**2, np.sum(gradients @ covariance * gradients, axis=1), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "peer"), [("logit", sm.Logit), ("probit", sm.Probit), ("poisson", sm.Poisson)]
)
def test_marginal_effects_are_those_of_statsmodels(frame, name, peer):
    x, y = frame[["x1", "x2", "d"]], np.round(np.exp(frame.y / 3)) if name == "poisson" else frame.event
    ours = SingleIndexModel(y, x, family=FAMILIES[name]).fit(link_df=2, cov_type="HC0")
    theirs = peer(y, sm.add_constant(x)).fit(disp=False, cov_type="HC0").get_margeff(dummy=True)
    assert_allclose(ours.get_margeff().params, theirs.margeff, rtol=1e-5)
    # Ours add the error of averaging over rows, which a scenario that fixes every variable removes.
    at = {"x1": 0.5, "x2": -0.2, "d": 1}
    theirs = theirs.results.get_margeff(at="mean", atexog=dict(enumerate(at.values(), 1)))
    assert_allclose(ours.get_margeff(at).bse[:2], theirs.margeff_se[:2], rtol=1e-4)


def test_model_based_errors_are_the_logits(frame):
    x = frame[["x1", "x2", "d"]]
    ours = SingleIndexModel(frame.event, x).fit(link_df=2, cov_type="nonrobust")
    assert_allclose(ours.bse, sm.Logit(frame.event, sm.add_constant(x)).fit(disp=False).bse[1:], rtol=1e-5)


def test_a_dummy_that_dominates_the_index_has_the_error_of_ols(rng):
    x = np.c_[rng.random(500) < 0.4, rng.normal(size=(500, 2))]
    y = x @ [4, 0.2, 0] + rng.normal(size=500)
    ours, ols = SingleIndexModel(y, x).fit(), sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3")
    for each in (ours, ours.get_margeff()):
        assert abs(each.params[0] - ols.params[1]) < 0.3 * ols.bse[1]
        assert each.bse[0] == pytest.approx(ols.bse[1], rel=0.1)
