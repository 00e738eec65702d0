"""Models of a Dask DataFrame, on a real cluster on the loopback address, against the fit in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.exceptions import AliasedColumnWarning, SeparationWarning
from semiparsim.partitioned import sampling

dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.usefixtures("client")

N = 120_000
CUTS = [0, 0, 7, 50_000, 50_000, 51_000, 100_000, N]  # uneven, and two partitions are empty


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that most rows, and most rare levels, are outside it."""
    monkeypatch.setattr(sampling, "LONG_ROWS", 12_000)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc")).assign(
        d=1 * (rng.random(N) < 0.3),
        kind=rng.choice(list("pq"), N),
        firm=rng.integers(900, size=N),
        state=[f"s{k}" for k in rng.integers(25, size=N)],
        w=rng.lognormal(sigma=0.5, size=N) * (rng.random(N) > 0.01),
        time=rng.uniform(1, 3, size=N),
    )
    frame.loc[50_100:50_900, "kind"] = "r"  # only one partition has it
    frame.loc[[60_000, 60_001, 70_000, 80_000, 110_000], "kind"] = "z"
    index = frame.eval("0.8 * a - 0.5 * b + 0.3 * sin(2 * c) + 0.4 * d") + 0.2 * (frame.kind == "q")
    curve = np.tanh(index) + 0.3 * index
    frame = frame.assign(
        y=curve + rng.normal(size=N) + 0.3 * rng.normal(size=900)[frame.firm],
        count=rng.poisson(frame.time * np.exp(curve)),
        event=np.where(rng.logistic(size=N) < 2 * curve, "yes", "no"),
    )
    frame.loc[:6, "a"] = frame.loc[::97, "b"] = np.nan  # one partition has no complete row
    return frame


@pytest.fixture
def lazy(tmp_path_factory):
    def written(frame, cuts=CUTS):
        folder = tmp_path_factory.mktemp("partitions")
        paths = [folder / str(number) for number in range(len(cuts) - 1)]
        for path, first, end in zip(paths, cuts, cuts[1:], strict=False):
            frame.iloc[first:end].to_pickle(path)
        return dd.from_map(pd.read_pickle, paths, meta=frame.iloc[:0])

    return written


def assert_agree(found, expected, errors=0.05):
    assert list(found.params.index) == list(expected.params.index)
    assert (abs(found.params - expected.params) / expected.bse).max() < errors
    assert_allclose(found.bse, expected.bse, rtol=0.02)
    assert found.nobs == expected.nobs


def clustered(name):
    return {"cov_type": "cluster", "cov_kwds": {"groups": name}}


@pytest.mark.parametrize(
    ("formula", "building", "options"),
    [
        ("y ~ a + b + I(a**2) + d + kind", {}, {}),
        ("y ~ a + b + s(c) + d", {"weights": "w"}, clustered("firm")),
        (
            "count ~ a + b * d + kind",
            {"family": sm.families.Poisson(), "exposure": "time"},
            clustered("state"),
        ),
        ("event ~ a + b + C(d) + offset(0.1 * c)", {"linear": "b"}, {"cov_type": "HC1"}),
    ],
)
def test_it_matches_the_fit_in_memory(data, lazy, client, formula, building, options):
    expected = SingleIndexModel.from_formula(formula, data, **building).fit(**options)
    before = client.tasks_run()
    found = SingleIndexModel.from_formula(formula, lazy(data), **building).fit(**options)
    assert client.tasks_run() > before + 4 * len(CUTS)
    assert_agree(found, expected)
    assert found.model.model_data.counts == expected.model.model_data.counts
    assert found.df_resid_inference == expected.df_resid_inference
    assert_allclose(found.rsquared, expected.rsquared, atol=1e-3)
    assert_agree(found.get_margeff(), expected.get_margeff())
    residuals = found.resid.compute()
    assert residuals.index.equals(expected.resid.index)
    assert abs(residuals - expected.resid).mean() < 5e-3
    assert str(expected.nobs) in str(found.summary())


@pytest.fixture
def fits(data, lazy):
    return [
        SingleIndexModel.from_formula(
            "count ~ a + np.log(time) + d + kind", each, family=sm.families.Poisson()
        ).fit()
        for each in (lazy(data), data)
    ]


def test_effects_at_values_and_elasticities(fits):
    for options in [
        {"at": {"a": [0, 1]}, "variables": ["time", "kind"]},
        {"method": "eyex", "variables": "time"},
    ]:
        assert_agree(*(each.get_margeff(**options) for each in fits))


def test_predictions_are_lazy_and_outlive_the_frame(data, lazy, client, fits):
    found, expected = fits
    before, series = client.tasks_run(), found.predict(lazy(data))
    assert client.tasks_run() == before
    assert_allclose(series.compute(), found.predict(data))
    assert_allclose(expected.predict(lazy(data)).compute(), expected.predict(data))
    assert_allclose(found.predict().compute(), found.predict(data).dropna())
    assert_allclose(found.normalize("a").get_margeff().params, found.get_margeff().params)
    assert_allclose(pickle.loads(pickle.dumps(found)).predict(data[:50]), found.predict(data[:50]))
    found.remove_data()
    assert_allclose(found.predict(lazy(data)).compute(), series.compute())


def test_a_straight_link_is_ols(data, lazy):
    formula = "y ~ a + b + d + kind"
    found = SingleIndexModel.from_formula(formula, lazy(data)).fit(link_df=2)
    expected = smf.ols(formula, data).fit(cov_type="HC3")
    assert_allclose(found.params, expected.params[found.params.index], rtol=1e-8)
    assert_allclose(found.bse, expected.bse[found.params.index], rtol=1e-6)


def test_few_rows_are_fitted_exactly_as_in_memory(data, lazy):
    few, formula = data[:900], "y ~ a + b + d + kind"
    found = SingleIndexModel.from_formula(formula, lazy(few, [0, 10, 10, 900])).fit(**clustered("state"))
    expected = SingleIndexModel.from_formula(formula, few).fit(**clustered("state"))
    assert_allclose(found.bse, expected.bse)
    assert_allclose(found.get_margeff().bse, expected.get_margeff().bse)


def test_only_all_rows_decide_what_is_aliased_or_separated(data, lazy):
    rows = data.assign(
        twin=data.d,
        nearly=data.d.mask(data.index % 15_000 == 9, 0.5),
        sure=1 * ((data.event == "yes") & (data.c > 2)),
        almost=1
        * (((data.event == "yes") & (data.c < -3)) | data.index.isin(data.index[data.event == "no"][-3:])),
    )
    found = []
    for each in (lazy(rows), rows):
        with pytest.warns((AliasedColumnWarning, SeparationWarning)):
            found.append(
                SingleIndexModel.from_formula("event ~ a + d + twin + nearly + sure + almost", each).fit(
                    link_df=2
                )
            )
    assert found[0].params.isna().tolist() == [False, False, True, False, True, False]
    assert_agree(*found, errors=1e-4)


@pytest.mark.filterwarnings("ignore:Running on a single-machine")
def test_parquet_survives_a_dead_worker(data, client, tmp_path):
    dd.from_pandas(data.astype({"kind": "category"}), npartitions=6).to_parquet(
        tmp_path, compute_kwargs={"scheduler": "sync"}
    )
    model = SingleIndexModel.from_formula("y ~ a + b + kind", dd.read_parquet(tmp_path))
    expected = model.fit(**clustered("firm"))
    victim = client.kill_a_worker_at_its_second_task()
    try:
        found = model.fit(**clustered("firm"))
    finally:
        client.unregister_worker_plugin("killer")
    assert victim not in client.worker_pids()
    assert_allclose(found.cov_params(), expected.cov_params())
    assert_agree(found, SingleIndexModel.from_formula("y ~ a + b + kind", data).fit(**clustered("firm")))


@pytest.mark.parametrize(
    ("formula", "options", "name"),
    [
        ("y ~ a | firm", {}, "fixed effects 'firm'"),
        ("y ~ a + [b ~ c]", {}, "instruments"),
        ("y ~ a", {"observed": "d ~ a + c"}, "observed="),
        ("y ~ a", {"subset": "d"}, "subset="),
        ("y ~ a", {"weights": np.ones(N)}, "weights="),
    ],
)
def test_a_model_is_refused_before_any_row_is_read(data, lazy, client, formula, options, name):
    before = client.tasks_run()
    with pytest.raises(ValueError, match=f"{name}.* not available for a Dask DataFrame"):
        SingleIndexModel.from_formula(formula, lazy(data), **options)
    assert client.tasks_run() == before


@pytest.mark.parametrize(
    "formula",
    ["y ~ center(a)", "y ~ I(a - a.mean())", "y ~ a.shift()", "I(y > y.median()) ~ a", "y.rank() ~ a"],
)
def test_a_transform_that_learns_from_all_rows_is_refused(data, lazy, formula):
    with pytest.raises(ValueError, match="learns from all rows"):
        SingleIndexModel.from_formula(formula, lazy(data))


def test_other_options_and_methods_are_refused_by_name(fits):
    found = fits[0]
    calls = {
        "liu-tao": lambda: found.model.fit(method="liu-tao"),
        "select=True": lambda: found.model.fit(select=True),
        "'bootstrap'": lambda: found.model.fit(cov_type="bootstrap"),
        "Two-way": lambda: found.model.fit(**clustered(["firm", "state"])),
        "fit_pilot": found.model.fit_pilot,
        "by=": lambda: found.get_margeff(by="d"),
        "'mean'": lambda: found.get_margeff(at="mean"),
        "test_linearity": found.test_linearity,
        "treatment_effect": lambda: found.treatment_effect("d"),
    }
    for name, call in calls.items():
        with pytest.raises(ValueError, match=f"{name}.* not available for a Dask DataFrame"):
            call()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": -1.0}, {"weights": "w"}, "must not be negative"),
        ({"a": np.inf}, {}, "Infinite values in 'a'"),
        ({"count": -1}, {"family": sm.families.Poisson()}, "not negative"),
        ({"c": np.nan}, {"missing": "raise"}, "Missing values .* in 'c'"),
    ],
)
def test_one_bad_row_is_found(data, lazy, change, options, message):
    rows = data[7:].copy()
    rows.loc[77_777, list(change)] = list(change.values())
    with pytest.raises(ValueError, match=message):
        SingleIndexModel.from_formula("count ~ a + c", lazy(rows), **options)
