"""The default method, against R's np, statsmodels and its own invariances."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.simulate import Design

REFERENCE = Path(__file__).parents[1] / "reference"
NPINDEX = json.loads((REFERENCE / "npindex.json").read_text())["fits"]
DESIGNS = [
    "II-ar-five-60-n300",
    "I-t5-five-6",
    "binary-dummy-five-30",
    "count-skew-five-8",
    "II-ar-five-150-n100",
]


def fit(y, x, family=None, **options):
    return SingleIndexModel(y, x, family=family).fit(**options)


@pytest.mark.parametrize("case", NPINDEX, ids=lambda case: case["name"])
def test_agrees_with_np(case):
    data = pd.read_csv(REFERENCE / "npindex_simulated.csv")
    results = fit(data[case["y"]], data[case["x"]], normalize="x1")
    errors = np.array(case["se_textbook"])
    assert (np.abs(results.params[1:] - case["beta"][1:]) < errors).all()
    assert_allclose(results.bse[1:], errors, rtol=0.3)


@pytest.mark.parametrize("name", DESIGNS)
def test_z_ignores_units_origins_and_order(name, rng):
    data = Design.from_name(name).draw(rng)
    n, p = data.exog.shape
    rows, columns = rng.permutation(n), rng.permutation(p)
    units = rng.choice([-1, 1], p) * 10 ** rng.uniform(-4, 4, p)
    x = (data.exog + rng.normal(0, 50, p)) * units
    y = data.endog * 1e3 - 7e4 if data.family is None else data.endog
    expected = fit(data.endog, data.exog, data.family).tvalues * np.sign(units)
    assert_allclose(fit(y[rows], x[rows][:, columns], data.family).tvalues, expected[columns], atol=1e-4)


@pytest.mark.parametrize("name", ["II-ar-five-100", "square-normal-five-50", "II-ar-five-100-t3"])
def test_finds_the_direction_and_covers_it(name, rng):
    design = Design.from_name(name)
    data = design.draw(rng)
    results = fit(data.endog, data.exog)
    unit = results.sparse_params / np.linalg.norm(results.sparse_params)
    sign = np.sign(unit @ design.truth.unit)
    assert np.linalg.norm(sign * unit - design.truth.unit) < 0.15
    z = (sign * results.params - design.truth.unit * np.linalg.norm(design.truth.outcome)) / results.bse
    assert np.abs(z).max() < 4.5
    assert 0.7 < z.std() < 1.3
    assert results.params @ results.sparse_params > 0


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        *((kind, None) for kind in ("nonrobust", "HC0", "HC1", "HC2", "HC3")),
        ("HAC", {"maxlags": 3}),
        ("cluster", {"groups": np.arange(2000) // 10}),
        ("cluster", {"groups": np.column_stack([np.arange(2000) // 20, np.arange(2000) % 97])}),
    ],
)
def test_a_linear_truth_gives_nearly_ols(cov_type, cov_kwds, rng):
    x = rng.normal(size=(2000, 4))
    shared = np.repeat(rng.normal(size=200), 10)
    y = x @ [1, -0.5, 0.2, 0] + shared + rng.normal(size=2000) * (1 + 0.3 * np.tanh(x[:, 0]))
    ours = fit(y, x, cov_type=cov_type, cov_kwds=cov_kwds)
    ols = sm.OLS(y, sm.add_constant(x)).fit(cov_type=cov_type, cov_kwds=cov_kwds)
    assert (np.abs(ours.params - ols.params[1:]) < 0.25 * ols.bse[1:]).all()
    assert_allclose(ours.bse, ols.bse[1:], rtol=0.15 if cov_type == "cluster" else 0.08)


@pytest.mark.parametrize("outcome", ["binary", "count", "gamma"])
def test_a_linear_truth_gives_the_weighted_glm(outcome, rng):
    data = Design("linear", "dummy", p=6, n=3000, outcome=outcome).draw(rng)
    weights = rng.uniform(0.5, 2, 3000)
    ours = SingleIndexModel(data.endog, data.exog, family=data.family, weights=weights).fit(cov_type="HC0")
    glm = sm.GLM(data.endog, sm.add_constant(data.exog), data.family, var_weights=weights).fit(cov_type="HC0")
    assert (np.abs(ours.params - glm.params[1:]) < 0.5 * glm.bse[1:]).all()
    assert_allclose(ours.bse, glm.bse[1:], rtol=0.1)


def test_does_not_split_on_a_dummy(rng):
    x1, x2, noise = rng.normal(size=(3, 5000))
    d = 1.0 * (rng.random(5000) < 0.15)
    y = 0.5 * x1 + 0.3 * x2 - 1.5 * d - 0.3 * d * x1 + 0.5 * noise
    x = np.column_stack([x1, x2, d])
    ols = sm.OLS(y, sm.add_constant(x)).fit().params[1:]
    for pilot in ("copula", "second-order"):
        assert_allclose(fit(y, x, pilot=pilot).params, ols, rtol=0.25)


def test_a_linear_term_keeps_its_own_units(rng):
    x = rng.normal(size=(800, 20))
    x[:, 2] += 0.5 * x[:, 0]
    y = 3 * np.tanh(x[:, 0] - x[:, 1]) + 0.8 * x[:, 2] + 0.3 * rng.normal(size=800)
    results = SingleIndexModel(y, x, linear=[2]).fit()
    assert abs(results.params[2] - 0.8) < 3.5 * results.bse[2] < 0.06
    assert results.normalize("unit").params[2] == results.params[2]


def test_targets_are_rows_of_the_full_table(rng):
    data = Design("II", "ar", p=300, n=200).draw(rng)
    whole, some = fit(data.endog, data.exog), fit(data.endog, data.exog, targets=[1, 7, 250])
    assert_allclose(some.params, whole.params[[1, 7, 250]], atol=1e-4)
    assert_allclose(some.bse, whole.bse[[1, 7, 250]], rtol=1e-3)


def test_keep_holds_a_useless_column(rng):
    data = Design("II", "ar", p=60).draw(rng)
    assert 40 not in fit(data.endog, data.exog).support
    assert 40 in fit(data.endog, data.exog, keep=[40]).support


def test_noise_gives_an_empty_fit_with_uniform_pvalues(rng):
    results = fit(rng.normal(size=300), rng.normal(size=(300, 400)))
    assert len(results.support) == 0
    assert "No column was selected" in str(results.summary())
    assert 0.02 < np.mean(results.pvalues < 0.05) < 0.09


def test_one_wild_outcome_does_not_bend_the_link(rng):
    x = rng.normal(size=(600, 5))
    y = x[:, 0] + 0.5 * x[:, 1] + rng.normal(size=600)
    y[x[:, 0].argmax()] += 60
    results = fit(y, x)
    assert np.corrcoef(results.fittedvalues, x[:, 0] + 0.5 * x[:, 1])[0, 1] > 0.9


def test_longleys_collinear_columns_get_the_estimates_of_ols():
    data = sm.datasets.longley.load_pandas()
    ols = sm.OLS(data.endog, sm.add_constant(data.exog)).fit(cov_type="HC0")
    assert (np.abs(fit(data.endog, data.exog).params - ols.params[1:]) < 0.5 * ols.bse[1:]).all()


def test_one_far_row_does_not_veto_a_clear_curve(rng):
    x, direction = rng.normal(size=(500, 30)), np.pad([0.6, 0.6, -0.53], (0, 27))
    x[0, 0] = 25
    u = x @ direction
    results = fit(3 * u + 10 * np.sin(u) + rng.normal(size=500), x, normalize="unit")
    assert np.linalg.norm(results.sparse_params - direction) < 0.05


def test_a_columns_own_outlier_does_not_hide_it(rng):
    x = rng.normal(size=(500, 30))
    x[:2, 1] = 60, -45
    results = fit(2 * np.tanh(x[:, 0] + 0.5 * x[:, 1]) + 0.5 * rng.normal(size=500), x)
    assert abs(results.sparse_params[1] / results.sparse_params[0] - 0.5) < 0.15


def test_two_way_errors_are_not_the_smaller(rng):
    firm, year = np.divmod(np.arange(100), 5)
    x = np.column_stack([rng.normal(size=20)[firm], rng.normal(size=100)])
    y = x.sum(axis=1) + rng.normal(size=20)[firm] + 0.5 * rng.normal(size=100)
    one, two = (fit(y, x, cov_type="cluster", cov_kwds={"groups": g}).bse[0] for g in (firm, [firm, year]))
    assert two > 0.95 * one
