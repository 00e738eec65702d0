"""Expressions that read other rows: replayed where that is possible, and otherwise refused."""

import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
from scipy.stats import rankdata, zscore  # noqa: F401

from semiparsim import SingleIndexModel
from semiparsim.data.changes import plan_effects


def unit_range(values):
    return (values - values.min()) / (values.max() - values.min())


def cap(values):
    return values.clip(upper=values.quantile(0.999))


def trim(values):
    return values.where(values <= values.quantile(0.99))


def impute(values):
    return values.fillna(values.median())


def lag(values, unit, time):
    known = pd.Series(values.to_numpy(), pd.MultiIndex.from_arrays([unit, time + 1]))
    return known.reindex(pd.MultiIndex.from_arrays([unit, time])).to_numpy()


def squeezed(values):
    return (2 * values.to_numpy()[:, None]).squeeze()


def rounded_by_batch(values):
    return values + 1e-8 * len(values) / 240


def model(formula, data, **options):
    return SingleIndexModel.from_formula(formula, data, **options)


def restored(built):
    return pickle.loads(pickle.dumps(built.model_data.without_rows()))


@pytest.mark.parametrize(
    "term",
    [
        "zscore(z)",
        "unit_range(z)",
        "cap(z)",
        "trim(z)",
        "impute(wage)",
        "wage.ffill()",
        "z.rank()",
        "rankdata(top)",
        "C(pd.qcut(z, 4, labels=False))",
        "pd.cut(z, 3)",
        "z.shift(1)",
        "z.groupby(firm).diff().fillna(0)",
        "lag(z, firm, year)",
        "center(z.cumsum())",
        "z.rolling(3, min_periods=1).mean()",
        "I(z - z.groupby(firm).transform('mean'))",
        "g.astype('category').cat.codes",
        "np.arange(len(z))",
        "np.r_[0, np.diff(z)]",
    ],
)
def test_mixing_is_refused_for_other_data(panel, term):
    built = model(f"y ~ x + {term}", panel)
    data = restored(built)
    without_x = built.exog * (np.array(built.exog_names) != "x")
    np.testing.assert_allclose(data.new_data(panel.assign(x=0)).exog, without_x)
    for new in [panel[panel.z > 1], panel[:1], panel.assign(z=panel.z + 1, wage=1.0, top=0.0, g="a")]:
        with pytest.raises(ValueError, match=r"depends on other rows.*Add it to the data"):
            data.new_data(new)


@pytest.mark.parametrize(
    "term",
    [
        "I(z - z.mean())",
        "I((z - np.mean(z)) / np.std(z))",
        "I(z / max(z))",
        "I(z - z.sum() / len(z))",
        "I(z - z.sum() / z.shape[0])",
        "I((date - date.min()).dt.days)",
        "I((date - date.min()) / pd.Timedelta(days=365))",
        "z.clip(upper=z.quantile(.9))",
        "z.clip(*z.quantile([.05, .95]))",
        "pd.cut(z, z.quantile([0, .5, 1]), include_lowest=True)",
        "np.digitize(z, np.percentile(z, [25, 75]))",
        "I(z / z[year == 2005].iloc[0])",
        "I(z - z.describe()['mean'])",
        "I(g == g.mode()[0])",
        "firm.map(z.groupby(firm).mean())",
        "wage.fillna(wage.mean())",
        "np.maximum(z, np.zeros(len(z)))",
        "z[age == 30].reindex(z.index).fillna(0)",
        "center(z).clip(lower=0)",
        "squeezed(z)",
        "rounded_by_batch(z - z.min())",
    ],
)
def test_summaries_are_replayed(panel, term):
    built = model(f"y ~ x + {term}", panel)
    data = restored(built)
    for rows in [np.flatnonzero(panel.z > 1), [7], np.flatnonzero(panel.age == 30)]:
        new = panel.iloc[rows].reset_index(drop=True)
        np.testing.assert_allclose(data.new_data(new).exog, built.exog[rows], atol=1e-7)


@pytest.mark.parametrize("n", [12, 50, 240])
@pytest.mark.parametrize("term", ["np.array([x, z]).max(0)", "np.r_[x, z].reshape(2, -1).max(0)"])
def test_nothing_is_frozen_at_its_fitted_values(panel, term, n):
    data, new = restored(model(f"y ~ I({term} - x.mean())", panel[:n])), panel[-n:]
    np.testing.assert_allclose(data.new_data(new).exog[:, 0], np.maximum(new.x, new.z) - panel.x[:n].mean())


@pytest.mark.parametrize("term", ["unit_range(z)", "cap(z)", "z.shift(1)", "works.groupby(firm).cumsum()"])
def test_no_effect_through_mixing(panel, term):
    panel.loc[[0, 2], "z"] = [-4, 4]
    with pytest.raises(ValueError, match=r"depends on other rows, so '(z|firm)' has no marginal effect"):
        plan_effects(model(f"y ~ x + {term}", panel).model_data)


def test_other_variables_have_effects_at_the_fitted_values_of_a_lag(panel):
    data = model(
        "y ~ x + x:z.shift(1) + x:C(pd.qcut(age, 2, labels=False))", panel, subset=panel.year != 2003
    ).model_data
    (scenario,) = plan_effects(data, columns=np.array([data.names.index("x")])).scenarios
    (change,) = scenario.changes
    np.testing.assert_allclose(
        change.step * panel.x[data.row_labels].to_numpy()[:, None], data.sample.exog, atol=1e-6
    )


def test_bins_have_effects_but_their_variable_cannot_be_set(panel, tmp_path):
    model("y ~ x * C(pd.qcut(z, 2, labels=False))", panel).fit().save(tmp_path / "fit")
    results = pickle.loads((tmp_path / "fit").read_bytes())
    by_hand = model("y ~ x * C(half)", panel.assign(half=pd.qcut(panel.z, 2, labels=False))).fit()
    np.testing.assert_allclose(results.get_margeff().params, by_hand.get_margeff().params)
    with pytest.raises(ValueError, match="depends on other rows"):
        results.get_margeff(at={"z": 0})


@pytest.mark.parametrize(
    "term",
    ["z.shift(1)", "z.groupby(firm).diff()", "z.groupby(firm).shift().fillna(0)", "lag(z, firm, year)"],
)
@pytest.mark.parametrize("years", [[2005], [2000, 2002, 2004], [2009, 2010, 2011]])
def test_lags_are_taken_before_rows_are_left_out(panel, term, years):
    chosen = panel.year.isin(years)
    panel["made"] = eval(term, globals(), dict(panel))
    expected = model("made ~ x + center(made * x)", panel[chosen])
    for options in [{"subset": chosen}, {"weights": chosen * 1.0}]:
        built = model(f"{term} ~ x + center({term} * x)", panel, **options)
        np.testing.assert_allclose(built.exog, expected.exog)
        np.testing.assert_allclose(built.endog, expected.endog)


@pytest.mark.parametrize(
    "term", ["zscore(z)", "I(z - z.mean())", "I(z - z.groupby(firm).transform('mean'))", "z.rank()"]
)
def test_all_else_is_taken_within_the_subset_as_in_statsmodels(panel, term):
    chosen = panel.year > 2005
    expected = patsy.dmatrix(f"0 + {term}", panel[chosen])
    np.testing.assert_allclose(model(f"y ~ {term}", panel, subset=chosen).exog, expected)


def test_rows_left_out_may_be_unusable_unless_a_lag_needs_them(panel):
    chosen = panel.year > 2005
    panel["text"] = panel.z.astype(str).where(chosen, "none")
    np.testing.assert_allclose(
        model("y ~ text.astype(float)", panel, subset=chosen).exog[:, 0], panel.z[chosen]
    )
    with pytest.raises(ValueError, match="'none'"):
        model("y ~ text.astype(float).shift()", panel, subset=chosen)


def test_values_in_the_order_of_groups_return_to_their_rows(panel):
    panel, term = panel.sort_values(["year", "firm"]), "z.groupby(firm).rolling(2).mean()"
    expected = (panel.z + panel.z.groupby(panel.firm).shift()).dropna() / 2
    np.testing.assert_allclose(model(f"y ~ {term}", panel).exog[:, 0], expected)
    with pytest.raises(ValueError, match="index repeats labels"):
        model(f"y ~ {term}", panel.set_index("age"))


def test_a_long_column_is_run_in_full_only_once(rng):
    lengths = []

    def counted(values):
        lengths.append(len(values))
        return values

    data = pd.DataFrame(rng.normal(size=(5000, 2)), columns=["y", "x"])
    SingleIndexModel.from_formula("y ~ counted(x)", data)
    assert sum(lengths) < 5100
