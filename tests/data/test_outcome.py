import numpy as np
import pandas as pd
import pytest
from statsmodels.genmod import families
from statsmodels.genmod.families import links

from semiparsim import SingleIndexModel
from semiparsim.data.outcome import translate_family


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
        assert (model.model_data.outcome.family.name, model.model_data.outcome.event, model.endog_names) == (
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
