import numpy as np
import pandas as pd
import pytest

from semiparsim import SingleIndexModel
from semiparsim.pilots import CopulaScore
from semiparsim.pilots.horowitz_hardle import DiscretePart

LINKS = {
    "straight": lambda u: u,
    "flattening": lambda u: 3 * np.tanh(u / 2),
    "convex": lambda u: np.exp(u / 2),
}


@pytest.fixture
def data(rng):
    n = 4000
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x1", "x2", "x3"])
    frame["d"] = (rng.random(n) < 0.4).astype(float)
    frame["g"] = rng.choice(list("abc"), n)
    frame["k"] = rng.integers(4, size=n)
    frame["x2"] += 0.5 * frame.d
    frame["e"] = 0.2 * rng.normal(size=n)
    return frame


def ratios(formula, data):
    params = SingleIndexModel.from_formula(formula, data).fit_pilot(CopulaScore("hard")).params
    return (params / params["x1"]).to_dict()


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_dummy_factor_and_count(link, data):
    index = data.eval("x1 - 0.5 * x2 + 1.2 * d + 0.3 * k - 0.7") - 0.8 * (data.g == "b")
    found = ratios("y ~ x1 + x2 + d + g + k", data.assign(y=link(index) + data.e))
    expected = {"x1": 1, "x2": -0.5, "d": 1.2, "k": 0.3, "g[T.b]": -0.8, "g[T.c]": 0}
    assert found == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
@pytest.mark.parametrize("controls", [" + x3", ""])
def test_treatment_with_interactions(link, controls, data):
    index = data.eval(f"0.8 * d + x1 - 0.5 * x2 + 0.6 * d * x1 - 0.4 * d * x2{controls}")
    found = ratios(f"y ~ d * (x1 + x2){controls}", data.assign(y=link(index) + data.e))
    expected = {"d": 0.8, "x1": 1, "x2": -0.5, "d:x1": 0.6, "d:x2": -0.4} | ({"x3": 1} if controls else {})
    assert found == pytest.approx(expected, abs=0.12)


def test_thirty_dummies_need_no_cells(data, rng):
    dummies, effects = rng.random((len(data), 30)) < 0.3, rng.uniform(-0.4, 0.4, 30)
    y = LINKS["convex"](data.x1 + dummies @ effects) + data.e
    params = SingleIndexModel(y.to_numpy(), np.column_stack([data.x1, dummies])).fit_pilot().params
    np.testing.assert_allclose(params[1:] / params[0], effects, atol=0.08)


def test_interactions_are_recognised_from_the_values(data):
    model = SingleIndexModel.from_formula("e ~ g * x1 + d + d:x2 + np.maximum(x3, 0)", data)
    names, part = model.exog_names, DiscretePart.find(model.model_data.sample)
    found = {names[each.column]: each.parent for each in part.interactions}
    assert found == {"g[T.b]:x1": names.index("x1"), "g[T.c]:x1": names.index("x1"), "d:x2": None}


@pytest.mark.parametrize("link", [lambda u: u, np.tanh])
def test_groups_without_overlap_are_named(link, data):
    model = SingleIndexModel.from_formula(
        "y ~ x1 + g + d", data.assign(y=link(data.x1 + 9 * data.d) + data.e)
    )
    with pytest.raises(ValueError, match="Column 'd': the groups do not overlap"):
        model.fit(method="liu-tao")


def test_a_continuous_column_is_needed(data):
    with pytest.raises(ValueError, match=r"'d', 'k'.*needs a continuous column"):
        SingleIndexModel.from_formula("e ~ d + k", data).fit_pilot()
