"""Average effects and their gradients, against averages of predictions and numerical derivatives."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.data.changes import plan_effects
from semiparsim.effects.average import AverageEffects

FORMULA = "y ~ x1 * g + x2 + I(x2**2) + np.log(size) + d + d:x3 + x3"
FAMILIES = {
    "gaussian": None,
    "poisson": sm.families.Poisson(),
    "cloglog": sm.families.Binomial(sm.families.links.CLogLog()),
}
SCENARIOS = [{}, {"by": "g"}, {"at": {"x1": [-1, 1]}, "by": "d"}]


@pytest.fixture(params=FAMILIES)
def results(request, frame):
    if request.param != "gaussian":
        frame["y"] = frame.event if request.param == "cloglog" else np.round(np.exp(frame.y / 2))
    options = {"family": FAMILIES[request.param], "weights": "w", "linear": ["d", "x3", "I(x2 ** 2)"]}
    return SingleIndexModel.from_formula(FORMULA, frame, **options).fit(link_df=5, select=False)


@pytest.mark.parametrize("options", SCENARIOS)
def test_gradients(results, options, rng):
    state = results._record.fit.state
    effects = AverageEffects(list(plan_effects(results.model.model_data, **options).scenarios))
    mean, weights = state.local.mean, state.inputs.weights

    def values(weights=weights, **changes):
        return effects(
            SimpleNamespace(mean=replace(mean, **changes)), replace(state.inputs, weights=weights)
        ).values

    def slope(function):
        return (function(1e-6) - function(-1e-6)) / 2e-6

    found, line = effects(state.local, state.inputs), mean.spline
    along = rng.normal(size=len(mean.coefficients))
    expected = slope(lambda h: values(coefficients=mean.coefficients + h * along))
    assert_allclose(found.on_columns @ along, expected, rtol=1e-4, atol=1e-6)
    along = rng.normal(size=len(line.values))
    expected = slope(lambda h: values(spline=line.with_values(line.values + h * along)))
    assert_allclose(found.on_link @ along, expected, rtol=1e-4, atol=1e-6)
    along = rng.normal(size=len(weights))
    assert_allclose(found.sampling.T @ along, slope(lambda h: values(weights * (1 + h * along))), atol=1e-6)


def test_effects_are_weighted_averages_of_changes_in_predictions(results, frame):
    def change(variable, low, high):
        rise = results.predict(frame.assign(**{variable: high})) - results.predict(
            frame.assign(**{variable: low})
        )
        return (rise * frame.w).groupby(frame.d).sum() / frame.w.groupby(frame.d).sum()

    effects = results.get_margeff(by="d")
    expected = {
        name: change(name, frame[name] - 1e-5, frame[name] + 1e-5) / 2e-5
        for name in ("x1", "x2", "x3", "size")
    }
    for term, values in (expected | {"g[T.c]": change("g", "a", "c")}).items():
        assert_allclose(effects.params[effects.labels.term == term], values, rtol=1e-4, atol=1e-6)


def test_an_effect_that_varies_over_rows_has_the_error_of_their_mean(frame):
    frame["y"] = frame.x1 * frame.x2 + 1e-4 * frame.x3
    effects = SingleIndexModel.from_formula("y ~ x1 * x2", frame).fit(link_df=2).get_margeff()
    assert_allclose(effects.bse[["x1", "x2"]], frame[["x2", "x1"]].sem(), rtol=0.01)
