import numpy as np
import pandas as pd
import pytest
from statsmodels.genmod import families
from statsmodels.genmod.families import links

from semiparsim import SingleIndexModel
from semiparsim.data.outcome import translate_family
from semiparsim.exceptions import SeparationWarning
from semiparsim.identification.separation import separating_combination


@pytest.mark.parametrize(
    ("code", "event"),
    [
        (lambda y: y, None),
        (lambda y: y == 1, "True"),
        (lambda y: (y == 1).astype("boolean"), "True"),
        (lambda y: y.map({0: "no", 1: "yes"}), "yes"),
        (lambda y: pd.Series(pd.Categorical.from_codes(y + 1, ["unused", "well", "ill"])), "ill"),
    ],
)
def test_two_level_outcomes_are_binomial(frame, code, event):
    data = frame.assign(z=code(frame.event))
    for model in [SingleIndexModel.from_formula("z ~ x1", data), SingleIndexModel(data.z, data.x1)]:
        np.testing.assert_array_equal(model.endog, frame.event)
        assert (model.model_data.family.name, model.model_data.event, model.endog_names) == (
            "Binomial",
            event,
            "z",
        )


def test_outcomes_that_are_refused(frame):
    with pytest.raises(ValueError, match="'g' has 3 levels"):
        SingleIndexModel.from_formula("g ~ x1", frame)
    for constant in [2.5, "yes", True]:
        with pytest.raises(ValueError, match="'y' is constant"):
            SingleIndexModel.from_formula("y ~ x1", frame.assign(y=constant))
    for family in [families.Binomial(), families.Poisson(), families.Gamma(links.Log())]:
        with pytest.raises(ValueError, match=r"family needs an outcome.*'y' runs from"):
            SingleIndexModel.from_formula("y ~ x1", frame, family=family)


@pytest.mark.parametrize(
    "family",
    [
        families.Gaussian(),
        families.Gaussian(links.Log()),
        families.Binomial(),
        families.Binomial(links.Probit()),
        families.Binomial(links.CLogLog()),
        families.Poisson(),
        families.Gamma(links.Log()),
        families.InverseGaussian(links.Log()),
        families.Tweedie(var_power=1.5),
    ],
)
def test_families_keep_their_link_and_variance(family):
    ours, mean = translate_family(family), np.array([0.1, 0.4, 0.8])
    np.testing.assert_allclose(ours.predictor(mean), family.link(mean))
    np.testing.assert_allclose(ours.variance(mean), family.variance(mean))


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (families.Gamma(), r"links\.Log\(\)"),
        (families.Binomial(links.Cauchy()), "not Cauchy"),
        (families.NegativeBinomial(alpha=1), "Poisson suits"),
        (families.Tweedie(var_power=0.5), "var_power"),
        (families.Binomial, "instance"),
        ("binomial", "instance"),
    ],
)
def test_families_that_are_refused(family, message):
    with pytest.raises((ValueError, TypeError), match=message):
        translate_family(family)


@pytest.mark.parametrize(("family", "value"), [(None, 0), (None, 1), (families.Poisson(), 0)])
def test_a_separating_dummy_leaves_with_its_rows(frame, family, value):
    frame["sure"] = (frame.index < 20).astype(int)
    frame.loc[:19, "event"] = value
    with pytest.warns(SeparationWarning, match="'sure' .predicts the outcome perfectly in 20 rows"):
        results = SingleIndexModel.from_formula("event ~ x1 + sure + x2", frame, family=family).fit()
    expected = SingleIndexModel.from_formula("event ~ x1 + x2", frame[20:], family=family).fit()
    assert np.isnan(results.params["sure"])
    np.testing.assert_allclose(results.tvalues.dropna(), expected.tvalues)
    np.testing.assert_allclose(results.predict(frame), [*[value] * 20, *expected.fittedvalues])


def test_counts_of_one_do_not_separate(frame):
    frame["sure"] = frame.event * (frame.index < 40)
    assert (
        SingleIndexModel(frame.event, frame[["x1", "sure"]], family=families.Poisson()).model_data.omitted
        == {}
    )


def test_separation_that_appears_once_rows_are_left_out(frame):
    frame["first"], frame["second"] = frame.index < 20, (frame.index >= 10) & (frame.index < 40)
    frame.loc[:19, "event"], frame.loc[20:39, "event"] = 1, 0
    data = SingleIndexModel(frame.event, frame[["x1", "second", "first"]]).model_data
    assert (sorted(data.separating), data.dropped) == ([1, 2], {"separation": 40})


def test_complete_separation_is_refused_by_column(frame):
    with pytest.raises(ValueError, match="separation: 'x2'"):
        SingleIndexModel.from_formula("I(x2 < 0.3) ~ x1 + x2", frame)


@pytest.mark.filterwarnings("ignore::semiparsim.exceptions.AliasedColumnWarning")
def test_a_separated_reference_level_leaves_its_factor_untested(frame):
    frame.loc[frame.g == "a", "event"] = 0
    with pytest.warns(SeparationWarning, match=r"g\[T.b\]"):
        results = SingleIndexModel.from_formula("event ~ g + x1", frame).fit()
    expected = SingleIndexModel.from_formula("event ~ g + x1", frame[frame.g != "a"]).fit()
    assert results.bse.isna().tolist() == [True, True, False]
    assert results.tvalues["x1"] == pytest.approx(expected.tvalues["x1"], rel=1e-3)
    assert (results.predict(frame)[frame.g == "a"] == 0).all()


def test_chance_separation_among_many_dummies_drops_no_rows(rng):
    x, y = (rng.random((200, 600)) < 0.02).astype(float), (rng.random(200) < 0.3).astype(float)
    data = SingleIndexModel(y, x).model_data
    naive = [j for j in range(600) if len(set(y[x[:, j] == 1])) == 1]
    assert sorted(data.separating) == naive
    assert data.nobs == 200


def test_columns_that_separate_only_together_get_no_errors(frame):
    with pytest.warns(SeparationWarning, match="'x1', 'x2' .together"):
        results = SingleIndexModel.from_formula("I(x1 > x2) ~ x1 + x2", frame).fit()
    assert results.pvalues.isna().all()
    assert ((results.fittedvalues > 0.5) == (frame.x1 > frame.x2)).mean() > 0.98


def test_a_separating_combination_is_found_only_where_there_is_one(frame):
    x, y = np.c_[frame.x1, frame.d, frame.g == "a", frame.x2], frame.event.to_numpy(float)
    assert separating_combination(y, x).tolist() == []
    ties = x[:, 1] == x[:, 2]
    assert separating_combination(np.where(ties, y, x[:, 1]), x).tolist() == [1, 2]
