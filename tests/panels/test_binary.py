"""A binary outcome: correlated random effects in a short panel, and absorbed ones in a long one."""

import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel
from semiparsim.exceptions import AliasedColumnWarning
from semiparsim.identification.absorbed import is_short
from semiparsim.losses.family import Family


def test_a_short_panel_gets_mundlaks_logit(men):
    men = men.sample(frac=0.7, random_state=0)
    with pytest.warns(AliasedColumnWarning, match="'educ'"):
        ours = SingleIndexModel.from_formula("union ~ married + lwage + educ | nr + year", men).fit(link_df=2)
    means = men.groupby("nr")[["married", "lwage"]].transform("mean").add_prefix("mean_")
    formula = "union ~ married + lwage + mean_married + mean_lwage + educ + C(year)"
    theirs = smf.logit(formula, men.join(means)).fit(disp=0)
    np.testing.assert_allclose(ours.params.dropna(), theirs.params[-5:], rtol=1e-6)
    assert ours.cov_type == "cluster" and list(ours.fixed_effects) == ["year"]
    assert "Correlated random effects for 'nr'" in str(ours.summary())
    effects = ours.get_margeff().params
    assert effects.index.tolist() == ["married", "lwage", "educ"]
    assert effects["lwage"] == pytest.approx(theirs.get_margeff().margeff[-4])
    # A unit keeps its fitted means, whatever rows it is predicted with.
    loaded = pickle.loads(pickle.dumps(ours))
    np.testing.assert_allclose(loaded.predict(men.head(3)), theirs.predict()[:3], rtol=1e-6)


def test_means_that_do_not_vary_are_not_added(panel):
    model = SingleIndexModel.from_formula("event ~ x1 + I(year / 7) | unit", panel)
    assert model.exog_names == ["x1", "I(year / 7)", "mean(x1 | unit)"]


def test_long_levels_are_absorbed_unless_their_outcome_is_constant(panel):
    panel.loc[panel.year == 0, "event"] = 1
    ours = SingleIndexModel.from_formula("event ~ x1 + x2 | year", panel).fit(link_df=2)
    theirs = smf.logit("event ~ x1 + x2 + C(year)", panel[panel.year > 0]).fit(disp=0)
    np.testing.assert_allclose(ours.params, theirs.params[-2:], rtol=1e-6)
    assert ours.nobs == 300 and ours.predict(panel)[0] == 1


@pytest.mark.parametrize(
    ("each", "levels", "expected"), [(20, 150, True), (30, 5, False), (150, 1000, False)]
)
def test_what_counts_as_short(each, levels, expected):
    assert is_short(Family("Binomial", "logit"), each * levels, levels) == expected
