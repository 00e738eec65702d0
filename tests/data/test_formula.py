"""Formulas against patsy itself, and what patsy lacks."""

import numpy as np
import pandas as pd
import patsy
import pytest

from semiparsim import SingleIndexModel

SCALE = 3.0


def halve(values):
    return values / 2


def model(formula, data, **options):
    return SingleIndexModel.from_formula(formula, data, **options)


def assert_matches_patsy(formula, data, ours=None):
    _, expected = patsy.dmatrices(formula + " + 1", data, return_type="dataframe")
    ours = ours or model(formula, data)
    assert ours.exog_names == list(expected.columns[1:])
    np.testing.assert_allclose(ours.exog, expected.iloc[:, 1:], atol=1e-12)
    slices = expected.design_info.term_name_slices
    assert {term: list(columns + 1) for term, columns in ours.model_data.regressors.terms.items()} == {
        term: list(range(span.start, span.stop)) for term, span in slices.items() if term != "Intercept"
    }


@pytest.mark.parametrize(
    "right",
    [
        "x1 + g + d",
        "x1 * g + C(d) - 1",
        "0 + g:x1 + g:C(d)",
        "(x1 + x2 + g) ** 2 - x1:x2",
        "g / x1 + np.log(size) + I(x2 ** 2 - x3)",
        "C(g, Treatment('b')) * center(x1) + standardize(x2)",
        "C(g, Sum) + C(d, levels=[1, 0]):x3 + C(firm // 10, Poly)",
        "bs(x1, df=4):C(d) + cr(x2, df=3, constraints='center')",
        "halve(x1) + I(SCALE * x2) + Q('size') + I(x3 > 0)",
        "-1 + x1 + x2.abs() + np.where(g == 'a+b', x1, x3)",
        "pd.cut(x1, [-9, 0, 1, 9]) + I(x2 - x2.mean())",
        "x1.map(halve) + np.column_stack([x2, x3])",
    ],
)
def test_columns_are_those_of_ols(frame, right):
    assert_matches_patsy(f"y ~ {right}", frame)


def test_random_formulas_agree_with_patsy(frame, rng):
    atoms = ["x1", "x2", "x3", "size", "d", "g", "C(d)", "np.log(size)", "I(x1 - x2)", "I(x3 > 0)"]

    def expression(depth):
        if depth == 0 or rng.random() < 0.25:
            return rng.choice(atoms)
        operator = rng.choice([" + ", "+", " - ", ":", " * ", " / "], p=[0.3, 0.2, 0.1, 0.2, 0.15, 0.05])
        text = expression(depth - 1) + operator + expression(depth - 1)
        return rng.choice([text, f"({text})", f"({text} + event + firm)**2"], p=[0.6, 0.37, 0.03])

    for _ in range(80):
        assert_matches_patsy(f"y ~ {expression(3)} + w", frame)


@pytest.fixture
def wide(rng):
    return pd.DataFrame(rng.normal(size=(30, 1501)), columns=["y", *(f"v{j}" for j in range(1500))])


def test_thousands_of_terms(wide):
    names = list(wide.columns[1:])
    assert model("y ~ " + " + ".join(names), wide).exog_names == names
    np.testing.assert_array_equal(model("y ~ .", wide).exog, wide[names])
    crossed = model(f"y ~ v0 * ({' + '.join(names[1:700])} - v5)", wide)
    others = [name for name in names[1:700] if name != "v5"]
    assert crossed.exog_names == ["v0", *others, *(f"v0:{name}" for name in others)]


def test_regrouped_sums_agree_with_patsy(wide):
    names = list(wide.columns[1:])
    assert_matches_patsy(f"y ~ v0:({' + '.join(names[1:130])} - v3 - v4 + v200 + v3)", wide)


def test_dot(frame):
    data = frame[["x1", "y", "g", "w", "size"]]
    assert model("y ~ .", data).exog_names == ["g[T.b]", "g[T.c]", "x1", "w", "size"]
    assert model("np.log(size) ~ . - g - Q('w')", data).exog_names == ["x1", "y"]
    assert model("y ~ x1 * (. - g - w)", data).exog_names == ["x1", "size", "x1:size"]
    assert model("y ~ .:g - g - w:g + np.log(w)", data[["y", "g", "w"]]).exog_names == ["np.log(w)"]
    assert model("y ~ (. - `g` - Q('w')) ** 2", data).exog_names == ["x1", "size", "x1:size"]
    for formula in ["y ~ . - sise", "y ~ (. - sise) ** 2"]:
        with pytest.raises(ValueError, match="subtracts 'sise'"):
            model(formula, data)


def test_a_lambda_may_reuse_a_columns_name(frame):
    np.testing.assert_allclose(model("y ~ x1.map(lambda d: d ** 2)", frame).exog[:, 0], frame.x1**2)


def test_dot_leaves_out_the_weights_but_not_a_column_that_they_derive_from(frame):
    data = frame[["y", "x1", "w"]]
    for weights in ["w", data.w, data.w / data.w.sum()]:
        assert model("y ~ .", data, weights=weights).exog_names == ["x1"]
    assert model("y ~ .", data, weights=1 / data.w).exog_names == ["x1", "w"]


@pytest.mark.parametrize(
    "name", ["a b", "a-b", "größe", "µ", "<b>&", "class", "2020", "it's", "a.b", "C", "a:b"]
)
def test_odd_names(frame, name):
    data = frame[["y", "size", "g"]].rename(columns={"size": name})
    for formula in ["y ~ .", f"y ~ g + `{name}`"]:
        assert model(formula, data).exog_names == ["g[T.b]", "g[T.c]", name]
    built = model(f"y ~ C(g):np.log(`{name}`)", data)
    assert built.exog_names[0] == f"C(g)[a]:np.log(`{name}`)"
    np.testing.assert_allclose(built.exog.sum(axis=1), np.log(frame["size"]))


def test_names_that_python_would_misread(frame):
    data = frame.rename(columns={"x1": "Sepal.Length", "size": "µ", "x2": 7})
    assert model("y ~ Sepal.Length + np.log(µ) + `7`", data).exog_names == ["Sepal.Length", "np.log(µ)", "7"]


def test_the_callers_locals(frame):
    outside, matrix, power = frame.x1.sample(frac=1, random_state=0), frame[["x2", "x3"]].to_numpy(), 2  # noqa: F841

    def shifted(values):
        return values + 1

    built = SingleIndexModel.from_formula(
        "y ~ outside + matrix + shifted(size ** power)", frame.drop(columns="x1"), subset=frame.d == 1
    )
    kept = frame[frame.d == 1]
    np.testing.assert_allclose(built.exog, np.c_[kept[["x1", "x2", "x3"]], kept["size"] ** 2 + 1])


def test_a_dict_may_hold_a_matrix(frame):
    built = model("y ~ X + d", {"y": frame.y, "X": frame[["x1", "x2"]].to_numpy(), "d": frame.d})
    assert built.exog_names == ["X[0]", "X[1]", "d"]


def test_missing_rows_leave_no_trace(frame):
    frame.loc[[3, 5], "x1"], frame.loc[7, "g"], frame.loc[9, "y"] = np.nan, None, np.nan
    frame.loc[9, "g"], frame.loc[11, "size"] = "rare", -1.0
    formula = "y ~ bs(x1, df=4) + g + center(np.log(size))"
    built = model(formula, frame)
    assert_matches_patsy(formula, frame.drop([3, 5, 7, 9, 11]), built)
    assert built.model_data.counts.dropped == {"missing values": 5}
    with pytest.raises(ValueError, match=r"Missing.*'g'"):
        model("x2 ~ g", frame, missing="raise")


def test_a_comparison_does_not_turn_missing_into_false(frame):
    frame.loc[:9, "x1"] = np.nan
    assert len(model("y ~ I(x1 > 0) + x2", frame).endog) == 290
    assert len(model("y ~ np.where(x1 > 0, 1, 0) + x2", frame).endog) == 290
    assert len(model("y ~ I(x1.fillna(0) > 0) + x1.isna()", frame).endog) == 300


def test_subset(frame):
    frame.index = frame.index[::-1] + 1000
    frame["chosen"] = mask = frame.g != "a"
    expected = model("y ~ x1 + g", frame[mask])
    for subset in [mask, mask.to_numpy(), list(mask), mask.sort_index(), frame.index[mask], "chosen"]:
        built = model("y ~ x1 + g", frame, subset=subset)
        assert built.exog_names == ["g[T.c]", "x1"]
        np.testing.assert_array_equal(built.exog, expected.exog)
    with pytest.raises(ValueError, match="subset has labels"):
        model("y ~ x1", frame, subset=range(50))


def test_small_integers_do_not_overflow(frame):
    frame["age"] = (frame.firm + 60).astype("int8")
    frame["income"] = frame.firm * 100_000
    built = model("y ~ I(age + age) + I(income ** 4)", frame)
    np.testing.assert_allclose(built.exog, np.c_[2.0 * frame.age, frame.income**4.0])


def test_a_function_cannot_change_the_data(frame):
    def destructive(values):
        values.iloc[:5] = 0
        return values

    before = frame.copy()
    SingleIndexModel.from_formula("y ~ destructive(x1) + x2", frame)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x11", "'x11'.*Did you mean 'x1'"),
        ("y ~ id", "'id'"),
        ("y ~ lg(x1)", "'lg'"),
        ("x1 + x2", "tilde"),
        ("y ~ x1 ~ x2", "tilde"),
        ("y ~ x1 +", "ends"),
        ("y ~ (x1 + x2", "unmatched"),
        ("y ~ x1 x2", "backticks"),
        ("y ~ 1", "no regressors"),
        ("y + x1 ~ x2", "one outcome"),
        ("y ~ y + x1", "among its regressors"),
        ("y ~ np.log(d)", r"Infinite.*np.log\(d\)"),
        ("y ~ np.log(d):d", r"Infinite.*np.log\(d\):d"),
        ("y ~ center(np.log(d))", "infinite"),
        ("y ~ np.sqrt(-size)", "No rows are complete.*sqrt"),
        ("y ~ x1.sum()", "one value per row"),
        ("y ~ C(g, Treatment('z'))", "'z'"),
    ],
)
def test_bad_formulas(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        model(formula, frame)


def test_terms_can_be_named_loosely(frame):
    data = model("y ~ C(g) * x1 + I(x2**2)", frame).model_data
    for selection, expected in [("g", [0, 1]), ("x1:C(g)", [3, 4]), ("I(x2**2)", [5]), ([-1, "x1"], [2, 5])]:
        assert data.regressors.pick(selection, "keep").tolist() == expected
