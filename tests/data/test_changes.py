"""The scenarios of marginal effects, against derivatives by hand and against new data."""

import numpy as np
import pytest

from semiparsim import SingleIndexModel
from semiparsim.data.changes import plan_effects
from semiparsim.formula.slopes import differentiate


def checked(formula, frame):
    return SingleIndexModel.from_formula(formula, frame).model_data


def changes(data, **options):
    plan = plan_effects(data, **options)
    everything = [
        (scenario, change)
        for scenario in plan.scenarios
        for _ in range(scenario.group_count)
        for change in scenario.changes
    ]
    return dict(zip(np.array(plan.names)[plan.estimable], everything, strict=True))


def with_columns(exog, columns, values):
    exog = exog.copy()
    exog[:, columns] = values
    return exog


def test_slopes_through_transforms_and_interactions(frame):
    data = checked("y ~ x1 * d + I((x1 - x1.mean()) ** 2) + np.log(size):x2 + x3", frame)
    found = {name: change for name, (_, change) in changes(data).items()}
    assert list(found) == ["x1", "d", "size", "x2", "x3"]
    assert [data.names[j] for j in found["x1"].columns] == ["x1", "x1:d", "I((x1 - x1.mean()) ** 2)"]
    expected = np.c_[np.ones(300), frame.d, 2 * (frame.x1 - frame.x1.mean())]
    np.testing.assert_allclose(found["x1"].step, expected, atol=1e-6)
    np.testing.assert_allclose(found["size"].step[:, 0], frame.x2 / frame["size"], rtol=1e-6)
    assert plan_effects(data).discrete.tolist() == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("right", "name", "variable", "low", "high"),
    [
        ("g * x1", "g[T.c]", "g", "a", "c"),
        ("C(g, Treatment('b')) + I(g == 'a'):x1", "C(g, Treatment('b'))[T.a]", "g", "b", "a"),
        ("C(g, Sum) + x1", "C(g, Sum)[T.b]", "g", "a", "b"),
        ("x1 + I(g == 'c') + np.where(g == 'b', x1, 0)", "g[T.b]", "g", "a", "b"),
        ("d * g + I(d * x2)", "d", "d", 0, 1),
        ("d + x1", "d", "d", 0, 1),
        ("C(firm) + firm:x1", "C(firm)[T.7]", "firm", 0, 7),
    ],
)
def test_discrete_changes_are_the_design_of_changed_data(frame, right, name, variable, low, high):
    data = checked(f"y ~ {right}", frame)
    _, change = changes(data)[name]
    start, end = (data.new_data(frame.assign(**{variable: level})).exog for level in (low, high))
    np.testing.assert_allclose(
        with_columns(data.sample.exog, change.origin.columns, change.origin.values), start
    )
    np.testing.assert_allclose(with_columns(0 * start, change.columns, change.step), end - start)
    assert change.step.any(axis=0).all()


def test_a_variable_that_enters_only_in_bins_gets_changes_of_bin(frame):
    assert plan_effects(checked("y ~ I(x1 > 0) * x2", frame)).names == ["I(x1 > 0)[T.True]", "x2"]


def test_at_and_by(frame):
    frame.loc[0, "x2"] = np.nan
    data = checked("y ~ d * np.log(size) + x2 + g", frame)
    found = changes(data, at={"size": [1, 2.5], "x2": 0, "g": "b"}, by="event")
    assert len(found) == 5 * 2 * 2
    scenario, change = found["d | size=2.5, x2=0, g=b, event=1"]
    np.testing.assert_allclose(scenario.exog, data.new_data(frame[1:].assign(size=2.5, x2=0, g="b")).exog)
    np.testing.assert_array_equal(scenario.groups, frame.event[1:])
    np.testing.assert_allclose(change.step, np.tile([1, np.log(2.5)], (len(change.step), 1)))
    np.testing.assert_allclose(found["size | size=2.5, x2=0, g=b, event=0"][1].step[:, 0], 0.4)
    for by in [frame.event[::-1], frame.event.to_numpy(), frame[["event"]]]:
        np.testing.assert_array_equal(plan_effects(data, by=by).scenarios[0].groups, scenario.groups)


def test_each_column_of_an_array_is_a_variable(frame):
    data = SingleIndexModel(frame.y.to_numpy(), np.c_[frame.x1, np.ones(300), frame.d]).model_data
    plan = plan_effects(data, at={"x1": 3}, by="x3")
    assert plan.estimable.tolist() == [True, False, True] * 2
    assert plan.labels.iloc[-1].tolist() == ["x3", 3, 1]
    assert plan_effects(data, columns=np.array([2])).names == ["x3"]


def test_an_aliased_square_of_a_dummy_does_no_harm(frame):
    plan = plan_effects(checked("y ~ d + I(d ** 2) + x1 + twin", frame.assign(twin=frame.x1)))
    assert dict(zip(plan.names, plan.estimable, strict=True)) == {"d": True, "x1": True, "twin": False}


def test_splines_are_never_evaluated_outside_their_knots(frame):
    _, change = changes(checked("y ~ bs(x1, df=4, include_intercept=False)", frame))["x1"]
    assert np.isfinite(change.step).all()
    assert 0 < change.step[frame.x1.argmax(), -1] < 10


@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_slopes_at_edges_and_jumps_stay_moderate(scale):
    x = np.repeat(np.arange(10.0), 3)
    slope = differentiate(
        lambda v: np.c_[np.sqrt(v / scale), v >= 5 * scale, (v / scale) ** 2], x * scale, x * scale
    )
    slope *= scale
    np.testing.assert_allclose(slope[3:, 0], 0.5 / np.sqrt(x[3:]), rtol=1e-6)
    assert 0.5 < slope[0, 0] < 2
    np.testing.assert_array_equal(slope[:, 1], 0)
    np.testing.assert_allclose(slope[:, 2], 2 * x, atol=1e-6)


def test_a_logarithm_over_many_orders_of_magnitude(rng):
    x = rng.lognormal(sigma=2.5, size=1000)
    np.testing.assert_allclose(differentiate(lambda v: np.log(v)[:, None], x, x)[:, 0], 1 / x, rtol=1e-4)


def test_requests_that_are_refused(frame):
    data = checked("y ~ np.log(size) + g + x1", frame)
    for options, message in [
        ({"at": "mode"}, "or a dict"),
        ({"at": {"sise": 1}}, "Did you mean 'size'"),
        ({"at": {"size": -1}}, "not finite"),
        ({"at": {"x1": "high"}}, "finite numbers"),
        ({"at": {"g": "z"}}, "level 'z'"),
        ({"by": "nowhere"}, "'nowhere'"),
        ({"at": {"g": "a"}, "by": "g"}, "both"),
    ]:
        with pytest.raises(ValueError, match=message):
            changes(data, **options)
    with pytest.raises(ValueError, match="depends on other rows"):
        plan_effects(checked("y ~ x1.rank() + x2", frame))


def test_a_variable_and_its_square_have_one_effect(frame):
    data = checked("y ~ x1 + I(x1 ** 2) + x2", frame)
    assert plan_effects(data).names == ["x1", "x2"]
    np.testing.assert_allclose(changes(data)["x1"][1].step, np.c_[np.ones(300), 2 * frame.x1], atol=1e-6)


def test_a_continuous_column_gives_no_groups(frame):
    data = checked("y ~ x1 + x2", frame)
    for by in ["x1", frame.index.to_numpy() * 7, frame.index.to_numpy() % 60 / 10, ["x2", frame.d]]:
        with pytest.raises(ValueError, match=r"looks continuous.*qcut"):
            plan_effects(data, by=by)
    for by, count in [
        (frame.d / 2, 2),
        (frame.index.to_numpy() % 100, 100),
        (frame.x1.astype("category"), 300),
    ]:
        assert plan_effects(data, by=by).scenarios[0].group_count == count


def test_groups_are_one_array_of_codes(frame):
    by = [frame.g.where(frame.x3 < 1).astype("category").cat.set_categories(list("zcba")), frame.d]
    plan = plan_effects(checked("y ~ x1", frame), by=by)
    (scenario,) = plan.scenarios
    assert plan.names[:3] == ["x1 | g=c, d=0", "x1 | g=c, d=1", "x1 | g=b, d=0"]
    expected = 2 * frame.g.map({"c": 0, "b": 1, "a": 2}) + frame.d
    np.testing.assert_array_equal(scenario.groups, expected.where(frame.x3 < 1, -1))


def test_the_levels_of_a_factor_share_an_origin_and_move_one_column_each(frame):
    (scenario,) = plan_effects(checked("y ~ C(firm)", frame)).scenarios
    assert len({change.origin for change in scenario.changes}) == 1
    assert [change.columns.tolist() for change in scenario.changes] == [[j] for j in range(39)]
