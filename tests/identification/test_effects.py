"""Effects at values that the data do not span."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel

pytestmark = pytest.mark.filterwarnings("ignore::semiparsim.exceptions.SemiparsimWarning")


def effects(formula, frame, **options):
    return SingleIndexModel.from_formula(formula, frame).fit().get_margeff(**options)


def missing(results):
    return results.params.index[results.params.isna()].tolist()


@pytest.mark.parametrize("order", ["abc", "bca", "cab"])
@pytest.mark.parametrize("value", [0, 1])
def test_only_the_effects_that_need_an_empty_cell_are_lost(frame, order, value):
    frame = frame[(frame.g != "c") | (frame.d != value)].assign(g=lambda f: pd.Categorical(f.g, list(order)))
    frame["y"] = frame.x1 + frame.d * (1 + (frame.g == "b")) + 0.1 * frame.x3
    results = SingleIndexModel.from_formula("y ~ x1 + g * d", frame).fit()
    overall = results.get_margeff()
    assert set(missing(overall)) == {"d", *(f"g[T.{g}]" for g in order[1:] if "c" in (g, order[0]))}
    assert "data do not have" in " ".join(str(overall.summary()).split())
    ols = smf.ols("y ~ x1 + g * d", frame.assign(g=frame.g.astype(str)).query("g != 'c'")).fit().params
    expected = [ols["d"], ols["d"] + ols["g[T.b]:d"], np.nan]
    for found in (results.get_margeff(by="g"), results.get_margeff(at={"g": list(order)})):
        np.testing.assert_allclose(found.params[[f"d | g={g}" for g in "abc"]], expected, atol=0.03)
    slopes = results.get_margeff(at={"g": "c", "d": [value, 1 - value]}).params.filter(like="x1")
    assert slopes.isna().tolist() == [True, False]


def test_a_slope_in_a_group_where_the_variable_is_constant(frame):
    frame.loc[frame.g == "b", "x2"] = 2010.0
    lost = missing(effects("y ~ x1 + g * x2", frame, by="g"))
    assert [name for name in lost if name[0] == "x"] == ["x2 | g=b"]


def test_a_redundant_variable_leaves_the_others_as_without_it(frame):
    frame["total"] = frame.x1 + frame.x2
    found = effects("y ~ x1 + x2 + total", frame)
    np.testing.assert_allclose(found.params, [*effects("y ~ x1 + x2", frame).params, np.nan])
    assert "linear combination" in str(found.summary())


def test_a_factor_cannot_change_while_one_nested_in_it_stays(frame):
    frame["region"] = np.where(frame.g == "c", "south", "north")
    assert missing(effects("y ~ x1 + region + g", frame)) == ["region[T.south]", "g[T.b]", "g[T.c]"]


def test_a_separated_cell_voids_only_its_own_effects(frame):
    frame.loc[(frame.g == "a") & (frame.d == 1), "event"] = 0
    found = effects("event ~ x1 + g * d", frame, by="g")
    assert found.bse.filter(like="d |").isna().tolist() == [True, False, False]
    assert found.bse.filter(like="x1").notna().all()
