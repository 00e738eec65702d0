"""No origin or reference level changes what is fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel

model = SingleIndexModel.from_formula


def assert_same(one, two, names):
    assert np.abs((one.params - two.params)[names] / one.bse[names]).max() < 0.1
    assert_allclose(one.bse[names], two.bse[names], rtol=0.03)


@pytest.mark.parametrize("select", [None, True])
def test_centring_a_variable_moves_no_other_coefficient(frame, select):
    frame["y"] += 0.4 * frame.x1 * frame.x3
    formula = "y ~ x1 * x3 + I(x3**2) + x2 + d + g"
    one, two = (model(formula, frame.assign(x3=frame.x3 + by)).fit(select=select) for by in (0, 50))
    assert_same(one, two, ["x2", "d", "g[T.c]", "x1:x3", "I(x3 ** 2)"])
    assert_same(one.get_margeff(), two.get_margeff(), ["x1", "x2", "x3"])
    assert_allclose(one.fittedvalues, two.fittedvalues, atol=0.02)


@pytest.mark.parametrize("select", [None, True])
@pytest.mark.parametrize("outcome", ["y", "event"])
def test_a_reference_level_moves_no_other_coefficient(frame, select, outcome):
    one, two = (
        model(f"{outcome} ~ x1 + x2 + d + g * x3", frame.assign(g=pd.Categorical(frame.g, list(order)))).fit(
            select=select
        )
        for order in ("abc", "cab")
    )
    assert_same(one, two, ["x1", "x2", "d"])
    assert_allclose(one.fittedvalues, two.fittedvalues, atol=0.02)


def test_a_cubic_in_calendar_years(frame, rng):
    frame["t"] = rng.integers(2000, 2021, 300)
    frame["y"] += 0.002 * (frame.t - 2010) ** 3
    formula = "y ~ x1 + x2 + t + I(t**2) + I(t**3)"
    raw, centred = (model(formula, frame.assign(t=frame.t - by)).fit() for by in (0, 2010))
    assert_same(centred, raw, ["x1", "I(t ** 3)"])
    assert_same(centred.get_margeff(), raw.get_margeff(), ["t"])
