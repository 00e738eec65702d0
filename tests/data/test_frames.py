"""Real data frames give the numbers of clean ones, or an error that names the column."""

import decimal
import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from semiparsim import SingleIndexModel

FORMULA = "y ~ x1 + np.log(size) + d * x2 + g + C(firm // 20)"
NUMERIC = ["x1", "x2", "size", "d"]


@pytest.fixture
def clean(frame):
    return frame.astype(dict.fromkeys(["y", "x1", "x2", "size"], "float32")).astype(frame.dtypes)


def arrow(frame):
    pytest.importorskip("pyarrow")
    return frame.convert_dtypes(dtype_backend="pyarrow")


def polars(frame):
    return pytest.importorskip("polars").DataFrame(frame.to_dict("list"))


CONVERSIONS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": arrow,
    "arrow table": lambda frame: pytest.importorskip("pyarrow").table(frame),
    "polars": polars,
    "small": lambda frame: frame.astype(
        {"y": "f4", "x1": "f4", "x2": "f4", "size": "f4", "d": "u1", "firm": "i1"}
    ),
    "object": lambda frame: frame.astype(object),
    "decimal": lambda frame: frame.assign(x1=frame.x1.map(decimal.Decimal)),
    "sparse": lambda frame: frame.astype({"d": pd.SparseDtype(int, 0)}),
    "string": lambda frame: frame.astype({"g": "string"}),
    "unused level": lambda frame: frame.assign(g=pd.Categorical(frame.g, ["none", "a", "b", "c"])),
    "duplicated index": lambda frame: frame.set_axis(frame.firm.to_numpy()),
    "shuffled index": lambda frame: frame.set_axis(np.random.default_rng(0).permutation(len(frame))),
    "multi-level index": lambda frame: frame.set_index(["firm", "g"], drop=False),
}


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_same_design_as_clean_data(clean, convert, gaps):
    if gaps:
        clean.loc[3, "x2"], clean.loc[5, "y"], clean.loc[8, "size"] = np.nan, np.nan, np.nan
    data = convert(clean)
    numeric = data.select(NUMERIC) if hasattr(data, "select") else data[NUMERIC]
    pairs = [
        (SingleIndexModel.from_formula(FORMULA, data), SingleIndexModel.from_formula(FORMULA, clean), data),
        (
            SingleIndexModel(data["y"], numeric, missing="drop"),
            SingleIndexModel(clean.y, clean[NUMERIC], missing="drop"),
            numeric,
        ),
    ]
    for model, expected, new in pairs:
        assert model.exog_names == expected.exog_names
        np.testing.assert_array_equal(model.exog, expected.exog)
        np.testing.assert_array_equal(model.endog, expected.endog)
        np.testing.assert_array_equal(*(expected.model_data.new_data(each).exog for each in (new, clean)))


def test_nullable_columns_with_gaps(frame):
    data = frame.assign(flag=frame.d == 1, code=frame.firm % 3).convert_dtypes()
    for row, name in enumerate(["flag", "code", "g", "d"]):
        data.loc[row, name] = pd.NA
    model = SingleIndexModel.from_formula("y ~ flag + C(code) + g + np.sqrt(d + size) + I(~flag):x1", data)
    assert model.exog_names[:3] == ["flag[T.True]", "C(code)[T.1]", "C(code)[T.2]"]
    assert list(model.model_data.row_labels) == list(range(4, 300))


def test_polars_keeps_the_order_of_an_enum(frame):
    data = polars(frame)
    pl = pytest.importorskip("polars")
    data = data.with_columns(pl.col("g").cast(pl.Enum(["c", "a", "b"])))
    assert SingleIndexModel.from_formula("y ~ g", data).exog_names == ["g[T.a]", "g[T.b]"]


def test_arrays_of_any_layout_give_the_same_fit(clean):
    x, y = clean[NUMERIC].to_numpy().copy(order="C"), clean.y.to_numpy()
    frozen = x.copy()
    frozen.flags.writeable = False
    expected = SingleIndexModel(y, x).fit()
    strided = np.repeat(x, 2, axis=1)[:, ::2]
    for exog in [frozen, strided, np.asfortranarray(x), x.astype("f4"), x.tolist(), sparse.csr_array(x)]:
        np.testing.assert_allclose(
            SingleIndexModel(y[:, None], exog).fit().tvalues, expected.tvalues, rtol=1e-6
        )


def test_a_large_float64_array_is_neither_copied_nor_frozen(rng):
    x = rng.normal(size=(50, 50_000))
    sample = SingleIndexModel(rng.normal(size=50), x).model_data.sample
    assert np.shares_memory(sample.exog, x)
    assert x.flags.writeable
    assert not sample.exog.flags.writeable


def test_masked_values_are_missing(rng):
    x = np.ma.masked_greater(rng.normal(size=(50, 2)), 1.5)
    y = np.ma.masked_less(rng.normal(size=50), -1.5)
    assert len(SingleIndexModel(y, x, missing="drop").endog) == (~x.mask.any(axis=1) & ~y.mask).sum()


@pytest.mark.parametrize("spell", ["{:,.2f}", "${:.0f}", "{:.1f}%", "{:.3f} ", "({:.0f})"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_numbers_as_text_are_refused_by_name(frame, spell, dtype):
    frame["income"] = (frame["size"] * 2000).map(spell.format).astype(dtype)
    for formula in ["y ~ income", "y ~ .", "y ~ np.log(income)", "income ~ x1", "y ~ x1:income"]:
        with pytest.raises(ValueError, match="'income' holds numbers as text"):
            SingleIndexModel.from_formula(formula, frame)
    with pytest.raises(ValueError, match="'income'"):
        SingleIndexModel(frame.y, frame[["x1", "income"]])


@pytest.mark.parametrize(
    ("name", "formula"), [("x1", "y ~ x1"), ("d", "y ~ d"), ("d", "y ~ C(d)"), ("g", "y ~ g")]
)
def test_a_dot_for_missing_is_refused_by_name(frame, name, formula):
    frame[name] = frame[name].astype(object).mask(frame.index == 4)
    data = pd.read_csv(io.StringIO(frame.to_csv(na_rep=".")))
    with pytest.raises(ValueError, match=rf"{name}.*'\.'"):
        SingleIndexModel.from_formula(formula, data)


def test_numeric_labels_are_accepted_inside_c(frame):
    frame["zip"] = (frame.firm % 3).map("0{}100".format)
    assert SingleIndexModel.from_formula("y ~ C(zip)", frame).exog_names == [
        "C(zip)[T.01100]",
        "C(zip)[T.02100]",
    ]


def test_other_columns_that_are_refused(frame):
    frame = frame.assign(
        when=pd.date_range("2020", periods=300),
        person=[f"id{k}" for k in range(300)],
        padded=frame.g.mask(frame.index == 0, "a "),
        z=frame.x1 * 1j,
    )
    for name, cause in [
        ("when", "datetime"),
        ("person", "identifier"),
        ("padded", "spaces"),
        ("z", "complex"),
    ]:
        with pytest.raises(ValueError, match=f"'{name}'.*{cause}"):
            SingleIndexModel.from_formula(f"y ~ {name}", frame)
        with pytest.raises(ValueError, match=f"'{name}'"):
            SingleIndexModel(frame.y, frame[["x1", name]])
    with pytest.raises(ValueError, match="named 'x1'"):
        SingleIndexModel(frame.y, frame[["x1", "x1"]])
    with pytest.raises(ValueError, match="named 'x1'"):
        SingleIndexModel.from_formula("y ~ x1", frame.rename(columns={"x2": "x1"}))


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "Missing"), (np.inf, "Infinite")])
@pytest.mark.parametrize("name", ["y", "x2", "w"])
def test_gaps_and_infinities_are_named(frame, name, value, cause):
    frame.loc[4, name] = value
    with pytest.raises(ValueError, match=f"{cause}.*'{name}'"):
        SingleIndexModel(frame.y, frame[NUMERIC], weights=frame.w)
    with pytest.raises(ValueError, match=f"{cause}.*'{name}'"):
        SingleIndexModel.from_formula("y ~ x1 + x2", frame, weights="w", missing="raise")


def test_sizes_that_are_refused(frame):
    with pytest.raises(ValueError, match="Too few rows"):
        SingleIndexModel.from_formula("y ~ x1", frame[:5])
    with pytest.raises(ValueError, match="no rows"):
        SingleIndexModel.from_formula("y ~ x1", frame[:0])
    with pytest.raises(ValueError, match="299 rows, but exog has 300"):
        SingleIndexModel(frame.y[1:], frame[NUMERIC])
    with pytest.raises(ValueError, match="no regressors"):
        SingleIndexModel(frame.y, frame[[]])
    with pytest.raises(ValueError, match="endog must be one column"):
        SingleIndexModel(frame[NUMERIC], frame.y)


def test_the_outcome_is_aligned_by_label(frame):
    model = SingleIndexModel(frame.y.sample(frac=1, random_state=0), frame[NUMERIC])
    np.testing.assert_array_equal(model.endog, frame.y)
    with pytest.raises(ValueError, match="endog cannot be aligned"):
        SingleIndexModel(frame.y.set_axis(frame.index + 1), frame[NUMERIC])


@pytest.mark.parametrize("twin", ["West End ", "West\xa0End", "West  End", "West End\u200b"])
def test_levels_that_look_the_same_are_refused(frame, twin):
    frame["g"] = frame.g.replace({"a": "West End", "b": twin})
    with pytest.raises(ValueError, match=r"'g' has the levels.*only by spaces"):
        SingleIndexModel.from_formula("y ~ g", frame)


def test_big_endian_arrays(frame):
    x = frame[["x1", "x2"]].to_numpy()
    np.testing.assert_array_equal(SingleIndexModel(frame.y.to_numpy(), x.astype(">f8")).exog, x)
