import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel


def fit(formula, data, **options):
    return SingleIndexModel.from_formula(formula, data, **options).fit(link_df=2)


@pytest.mark.parametrize(
    "formula",
    ["y ~ [d ~ z] + x", "y ~ x | d ~ z", "y ~ x | 0 | d ~ z", "y ~ . + [d ~ z]", "y ~ x + d + [d ~ z]"],
)
def test_spellings_agree(data, formula):
    results, usual = fit(formula, data[["y", "x", "d", "z"]]), fit("y ~ x + [d ~ z]", data)
    assert_allclose(results.params.sort_index(), usual.params.sort_index())


def test_a_row_without_its_instrument_is_dropped_but_predicted(data):
    data.loc[:9, "z"] = np.nan
    results = fit("y ~ x + [d ~ z]", data)
    assert results.nobs == results.first_stage.nobs == len(data) - 10
    assert "'z' lacks 10" in str(results.summary())
    assert np.isfinite(results.predict(data[["x", "d"]])).all()


def test_a_function_of_an_endogenous_regressor_is_no_instrument(data):
    results = fit("y ~ x + I(d**2) + d:x + [d ~ z]", data)
    assert results.first_stage.model.exog_names == ["x", "z"]


def test_a_factor_can_be_endogenous_or_an_instrument(data):
    data["level"] = np.array(list("abc"))[np.digitize(data.d, [-0.5, 0.5])]
    data["band"] = np.digitize(data.z, [-1, 0, 1])
    results = fit("y ~ x + [level ~ C(band)]", data)
    assert list(results.first_stage) == ["level[T.b]", "level[T.c]"]
    assert results.test_overidentification().df == 1


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + [d + t ~ z]", "Too few instruments: 1 for 2"),
        ("y ~ x + [d ~ x]", "'x' is also a regressor"),
        ("y ~ x + [d ~ I(2 * x)]", r"Too few instruments.*already hold 'I\(2 \* x\)'"),
        ("y ~ x | firm | d ~ np.sin(firm)", "Too few instruments"),
        ("y ~ 1 | firm | d ~ np.sin(firm)", "Too few instruments"),
        ("y ~ [d ~ I(0 * z)]", "Too few instruments"),
        ("y ~ x + [d ~ I(d**2)]", "made of an endogenous regressor"),
        ("y ~ x + [d ~ y]", "or of the outcome"),
        ("y ~ x + t:x + [t ~ z]", "needs instruments of its own"),
        ("y ~ x | firm | np.sin(firm) ~ z", "endogenous regressor .* is absorbed"),
        ("rank ~ x + [d ~ z]", "ordered outcome 'rank' takes no instruments"),
        ("y ~ x * [d ~ z]", "a term by itself"),
        ("y ~ x + [d ~ ]", "Cannot read the instruments"),
        ("y ~ x + [d ~ .]", "a dot cannot"),
        ("y ~ x + [d ~ s(z)]", "cannot be a smooth term"),
        ("y ~ x + [d ~ z] - d", "subtracts the endogenous"),
    ],
)
def test_bad_formulas_are_refused_with_the_reason(data, formula, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, data.assign(rank=pd.qcut(data.y, 3)))


def test_calls_that_would_ignore_a_first_stage_or_need_one_are_refused(data):
    model, plain = SingleIndexModel.from_formula("y ~ x + [t ~ z]", data), fit("y ~ x + t", data)
    for call, message in [
        (lambda: model.fit().treatment_effect("t"), "takes no instruments"),
        (lambda: model.fit(method="liu-tao"), "instruments"),
        (model.fit_pilot, "knows nothing of instruments"),
        (lambda: model.fit().anderson_rubin([1, 2]), "one for each of 't'"),
        (plain.test_exogeneity, "needs instruments"),
        (plain.anderson_rubin, "needs instruments"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not hasattr(plain, "first_stage")
