"""The caller's own frames and functions in a formula, and what is saved of them."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm

from semiparsim import SingleIndexModel


@pytest.fixture
def df(panel):
    return panel.assign(name=[f"private-{k}" for k in panel.index])


@pytest.mark.parametrize("mean", ["df.z.mean()", "np.mean(df['z'])", "df.describe().loc['mean', 'z']"])
@pytest.mark.parametrize("n", [240, 100])
def test_a_summary_of_the_callers_frame_is_a_constant(df, mean, n):
    data = df[["y", "z", "year"]][:n]
    built = SingleIndexModel.from_formula(f"y ~ I(z - {mean})", data, subset=data.year > 2002)
    np.testing.assert_allclose(built.model_data.new_data({"z": 1.0}).exog, 1 - df.z.mean())
    assert b"private-" not in pickle.dumps(built.model_data)
    assert len(pickle.dumps(built.model_data.without_rows())) < 4000


def test_a_column_of_the_callers_frame_is_one_variable(df):
    chosen = df.year > 2002
    formula = "y ~ np.log(df.age) + df.groupby('firm').z.shift() + I(center(df['x']) * 2)"
    built = SingleIndexModel.from_formula(formula, df[["y"]], subset=chosen)
    expected = np.c_[np.log(df.age), df.groupby("firm").z.shift(), 2 * (df.x - df.x[chosen].mean())]
    np.testing.assert_allclose(built.exog, expected[chosen])
    assert b"private-" not in pickle.dumps(built.model_data)
    with pytest.raises(ValueError, match="no column"):
        built.model_data.new_data(df)


def test_a_frame_that_only_a_summary_reads_is_not_kept(df):
    built = SingleIndexModel.from_formula("y ~ I(z - df[works == 1].z.mean())", df[["y", "z", "works"]])
    np.testing.assert_allclose(built.model_data.new_data({"z": 0}).exog, -df.z[df.works == 1].mean())
    assert b"private-" not in pickle.dumps(built.model_data)


def test_parts_of_other_objects_are_variables(df):
    first, chosen = smf.ols("x ~ z", df).fit(), df.year > 2002
    built = SingleIndexModel.from_formula("y ~ first.resid + df[['x', 'z']]", df[["y"]], subset=chosen)
    np.testing.assert_allclose(built.exog, np.c_[first.resid, df.x, df.z][chosen])
    assert b"private-" not in pickle.dumps(built.model_data)


def smugglers(df):
    class Scaler:
        def __init__(self):
            self.seen = df.z.to_numpy()

        def scale(self, values):
            return values / self.seen.std()

    scope, incomes, by_name, few = {"df": df}, df.z.tolist(), dict(zip(df.name, df.z, strict=True)), df[:5]
    return {
        "closure": lambda values: values - df.z.mean(),
        "global": eval("lambda values: values - df.z.mean()", scope),
        "default": lambda values, base=df.z: values - base.mean(),
        "bound": Scaler().scale,
        "partial": functools.partial(lambda base, values: values - base[0], df.z.to_numpy()[None].T),
        "list": lambda values: values - incomes[0],
        "dict": lambda values: values - by_name["private-0"],
        "few": lambda values: values - few.z.mean(),
    }


@pytest.mark.parametrize("kind", ["closure", "global", "default", "bound", "partial", "list", "dict", "few"])
@pytest.mark.parametrize("n", [40, 240])
def test_a_function_cannot_carry_rows_past_remove_data(df, kind, n, tmp_path):
    shifted = smugglers(df[:n])[kind]  # noqa: F841
    results = SingleIndexModel.from_formula("y ~ x + shifted(z)", df[:n]).fit()
    with pytest.raises(ValueError, match="'shifted' in the formula"):
        results.save(tmp_path / "fit", remove_data=True)
    with pytest.raises(ValueError, match="'shifted' in the formula"):
        results.remove_data()
    assert not (tmp_path / "fit").exists()


def test_constants_and_small_lookups_are_no_rows(df):
    middle, rates = df.z.mean(), pd.Series({"a": 1.0, "b": 2.0, "c": 4.0})  # noqa: F841
    shifted = lambda values: values - middle  # noqa: E731, F841
    built = SingleIndexModel.from_formula("y ~ shifted(z) + g.map(rates) + norm.cdf(z)", df[:12])
    data = pickle.loads(pickle.dumps(built.model_data.without_rows()))
    np.testing.assert_allclose(data.new_data({"z": 0, "g": "c"}).exog, [[-middle, 4, norm.cdf(0)]])


def test_a_summary_keeps_none_of_the_rows_behind_it(df):
    built = SingleIndexModel.from_formula("y ~ I(z - z[firm == 0].to_numpy().mean())", df)
    saved = pickle.dumps(built.model_data.without_rows())
    assert not any(value.tobytes() in saved for value in df.z.to_numpy())
