"""Long data, whose fit only sums over blocks, against the general solver and against statsmodels."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel, model
from semiparsim.exceptions import IdentificationWarning
from semiparsim.fitting import search, solver
from semiparsim.stats import products

N = 100_000
COLUMNS = "a + b + c + d"
FAMILIES = {"y": sm.families.Gaussian(), "count": sm.families.Poisson(), "event": sm.families.Binomial()}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc")).assign(
        d=1.0 * (rng.random(N) < 0.3),
        kind=rng.choice(list("pqr"), N, p=[3e-4, 0.6, 0.4 - 3e-4]),
        firm=rng.integers(1500, size=N),
        state=rng.integers(30, size=N),
        w=rng.lognormal(size=N),
        shift=1 + 0.2 * rng.normal(size=N),
        unit=np.arange(N) // 20,
        period=np.arange(N) % 40,
    )
    index = frame.eval("0.8 * a - 0.5 * b + 0.2 * c + 0.4 * d")
    curve = np.tanh(index) + 0.3 * index + 0.1 * frame.a * frame.c  # one index is only an approximation
    return frame.assign(
        treated=1.0 * (frame.state < 3),
        y=curve + rng.normal(size=N) * (1 + 0.5 * frame.d) + 0.1 * rng.normal(size=30)[frame.state],
        count=rng.poisson(np.exp(curve)),
        event=1.0 * (rng.logistic(size=N) < 2 * curve),
    )


@pytest.fixture
def iterated(monkeypatch):
    """Fit with every row in the general solver, to a thousandth of an error."""

    def converged(problem, terms, tolerance):
        return solver.solve(problem, solver.solve(problem, terms, 1e-6).terms, 1e-6)

    def fit(built, **options):
        with monkeypatch.context() as patch:
            patch.setattr(model, "fit_long", lambda *_: None)
            patch.setattr(search, "solve", converged)
            return built.fit(**options)

    return fit


def clustered(name):
    return {"cov_type": "cluster", "cov_kwds": {"groups": name}}


def long_fit(built, **options):
    results = built.fit(**options)
    assert "local" not in vars(results._record.fit.state)  # the general solver keeps its design there
    assert results.converged
    return results


def assert_agree(found, expected):
    assert (abs(found.params - expected.params) / expected.bse).max() < 0.05
    np.testing.assert_allclose(found.bse, expected.bse, rtol=0.015)


@pytest.mark.parametrize(
    ("outcome", "more", "building", "options"),
    [
        ("y", "", {}, {}),
        ("y", "+ treated", {}, clustered("state")),
        ("y", "+ kind + I(a**2)", {"weights": "w"}, {"cov_type": "HC1"}),
        ("y", "+ s(shift)", {"linear": "c"}, {"cov_type": "nonrobust"}),
        ("count", "", {"weights": "w", "offset": "shift", "linear": "c"}, clustered("firm")),
        ("event", "+ kind", {}, {}),
        ("y", "", {}, clustered(["state", "firm"])),
        ("y", "| unit + period", {}, clustered("unit")),
        ("y", "+ kind | unit + period", {"weights": "w", "linear": "c"}, {}),
        ("y", "+ s(shift) | state", {}, {"cov_type": "nonrobust"}),
        ("y", "| firm", {"offset": "shift"}, clustered("state")),
        ("y", "| unit + period", {}, {"cov_type": "DK", "cov_kwds": {"time": "period"}}),
        ("count", "| unit + period", {"offset": "shift"}, clustered("unit")),
        ("count", "| firm", {"weights": "w"}, {"cov_type": "HC1"}),
    ],
)
def test_it_agrees_with_the_iterated_fit_in_any_order(data, iterated, outcome, more, building, options):
    def build(rows):
        formula = f"{outcome} ~ {COLUMNS} {more}"
        return SingleIndexModel.from_formula(formula, rows, family=FAMILIES[outcome], **building)

    expected = iterated(build(data), **options)
    for rows in (data, data.sort_values([outcome, "a"])):
        found = long_fit(build(rows), **options)
        assert_agree(found, expected)
    np.testing.assert_allclose(1 / found.df_params, 1 / expected.df_params, rtol=0.1, atol=1e-3)
    np.testing.assert_allclose(found.deviance, expected.deviance, rtol=1e-4)
    np.testing.assert_allclose(found.rsquared, expected.rsquared, atol=1e-3)
    np.testing.assert_allclose(found.link([-0.5, 0.5]), expected.link([-0.5, 0.5]), atol=3e-3)
    assert abs(found.fittedvalues - expected.fittedvalues).mean() < 1e-3
    assert_agree(found.get_margeff(variables=["a", "d"]), expected.get_margeff(variables=["a", "d"]))


@pytest.mark.parametrize("options", [clustered("pair"), {"cov_type": "HC0"}])
def test_units_of_two_rows_get_the_same_penalty(data, iterated, options):
    built = SingleIndexModel.from_formula(f"y ~ {COLUMNS} | pair", data.assign(pair=data.index // 2))
    found, expected = long_fit(built, **options), iterated(built, **options)
    assert_agree(found, expected)
    np.testing.assert_allclose(found.link_df, expected.link_df, rtol=0.02)


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ("", clustered("firm")),
        ("| unit + period", clustered("state")),
        ("| unit + firm", clustered(["unit", "firm"])),
        ("| unit", {"cov_type": "HAC", "cov_kwds": {"maxlags": 12}}),
    ],
)
def test_a_straight_link_has_the_digits_of_the_general_solver(data, iterated, more, options):
    built = SingleIndexModel.from_formula(f"y ~ {COLUMNS} {more}", data)
    found, expected = long_fit(built, link_df=2, **options), iterated(built, link_df=2, **options)
    for name in ("params", "bse", "rsquared_within"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-5)
    np.testing.assert_allclose(found.fittedvalues, expected.fittedvalues, atol=1e-7)


def test_an_index_of_dummies_keeps_its_ties(data, iterated):
    rows = data.assign(high=data.a > 1, rare=data.b > 2.2, low=data.c < 0)
    built = SingleIndexModel.from_formula("y ~ high + rare + low + d", rows)
    assert_agree(long_fit(built), iterated(built))


def test_a_link_that_turns(data, iterated):
    built = SingleIndexModel.from_formula(f"I(y + (a - b) ** 2) ~ {COLUMNS}", data)
    assert_agree(long_fit(built), iterated(built))


def test_a_faint_signal_gets_a_larger_sample(data, iterated):
    noise = np.random.default_rng(1).normal(size=N)
    built = SingleIndexModel.from_formula(f"I(y + 5 * noise) ~ {COLUMNS}", data.assign(noise=noise))
    assert_agree(long_fit(built), iterated(built))


@pytest.mark.parametrize(
    ("outcome", "kind"), [("y", "HC3"), ("y", "HC1"), ("y", "nonrobust"), ("count", "HC0"), ("event", "HC0")]
)
def test_a_straight_link_is_ols_or_the_glm(data, outcome, kind):
    formula, family = f"{outcome} ~ {COLUMNS} + kind", FAMILIES[outcome]
    found = long_fit(SingleIndexModel.from_formula(formula, data, family=family), link_df=2, cov_type=kind)
    if outcome == "y":
        expected = smf.ols(formula, data).fit(cov_type=kind)
    else:
        expected = smf.glm(formula, data, family=family).fit(cov_type=kind, tol=1e-12)
    np.testing.assert_allclose(found.params, expected.params[found.params.index], rtol=1e-7)
    np.testing.assert_allclose(found.bse, expected.bse[found.params.index], rtol=1e-5)


def test_a_level_of_one_row_has_no_error(data):
    built = SingleIndexModel.from_formula(f"y ~ {COLUMNS} + lone", data.assign(lone=1.0 * (data.index == 77)))
    with pytest.warns(IdentificationWarning, match="only one row"):
        found = long_fit(built)
    assert found.bse.isna().tolist() == [False] * 4 + [True]


def test_cores_saving_and_the_layout_of_arrays_change_nothing(data):
    x = data[list("abcd")].to_numpy()
    one = long_fit(SingleIndexModel(data.y.to_numpy(), np.ascontiguousarray(x)))
    two = long_fit(SingleIndexModel(data.y.to_numpy(), np.asfortranarray(x)), n_jobs=2)
    np.testing.assert_allclose(one.params, two.params, rtol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(one)).bse, one.bse)


def test_a_fit_holds_nothing_as_long_as_the_data(data):
    built = SingleIndexModel(np.tile(data.y, 5), np.tile(data[list("abcd")], (5, 1)))
    long_fit(built)
    tracemalloc.start()
    built.fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 5 * N


@pytest.mark.parametrize("width", [1, 4, 11])
def test_products_of_blocks(width):
    rng = np.random.default_rng(0)
    block, other, weights = rng.normal(size=(width, 1100)), rng.normal(size=(6, 1100)), rng.normal(size=1100)
    matrix, codes = np.triu(rng.normal(size=(width, width))), rng.integers(-1, 3, size=1100)
    np.testing.assert_allclose(products.gram(block, weights), block * weights @ block.T)
    np.testing.assert_allclose(products.cross(block, other), block @ other.T)
    np.testing.assert_allclose(products.squared_lengths(matrix, block), ((matrix @ block) ** 2).sum(axis=0))
    products.add_grams(codes, block, grams := np.zeros((3, width, width)))
    np.testing.assert_allclose(grams, [block[:, codes == g] @ block[:, codes == g].T for g in range(3)])
