"""The model's options, and data at the edge of what can be fitted."""

import copy
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from statsmodels.genmod import families

from semiparsim import SingleIndexModel, limits, pilots
from semiparsim.__main__ import main
from semiparsim.exceptions import ColumnError, IdentificationWarning, SizeLimitError

FORMULA = "y ~ x1 + x2 + x3 + d + g"


@pytest.fixture
def model(frame):
    return SingleIndexModel.from_formula(FORMULA, frame)


class Spy:
    def estimate(self, sample):
        self.sample, self.draw = sample, sample.rng.random()
        return np.ones(sample.exog.shape[1])


def test_what_statsmodels_tools_read(model, frame):
    assert (model.formula, model.endog_names) == (FORMULA, "y")
    assert model.data.param_names == model.exog_names == ["g[T.b]", "g[T.c]", "x1", "x2", "x3", "d"]
    assert model.data.row_labels.equals(frame.index)
    assert model.data.frame.equals(frame)
    assert model.without_rows().data.param_names == model.exog_names
    assert model.without_rows().exog is None
    np.testing.assert_array_equal(copy.deepcopy(model).fit().params, model.fit().params)


def test_arrays_in_give_arrays_out_with_the_same_numbers(model):
    results = SingleIndexModel(model.endog, model.exog).fit()
    assert isinstance(results.params, np.ndarray)
    np.testing.assert_allclose(results.params, model.fit().params)


def test_the_pilot_sees_the_columns_inside_the_link_and_a_fresh_stream(frame):
    model, spy = SingleIndexModel.from_formula(FORMULA, frame, linear="g"), Spy()
    results = model.fit(pilot=spy, cov_type="cluster", cov_kwds={"groups": "firm"}, random_state=3)
    np.testing.assert_array_equal(spy.sample.exog, frame[["x1", "x2", "x3", "d"]])
    assert len(set(spy.sample.groups)) == frame.firm.nunique()
    assert results.pilot_params.tolist() == [0, 0, 0.5, 0.5, 0.5, 0.5]
    first = spy.draw
    model.fit_pilot(spy, random_state=3)
    assert spy.draw == first
    model.fit_pilot(spy, random_state=4)
    assert spy.draw != first


def test_a_pilots_error_gets_the_users_names(frame):
    class Fussy:
        def estimate(self, sample):
            raise ColumnError([1], "is not to my taste.")

    with pytest.raises(ValueError, match="Column 'x2': is not to my taste"):
        SingleIndexModel.from_formula(FORMULA, frame, linear="g").fit(pilot=Fussy())


def test_names_in_a_pilots_options(model, frame):
    direction = model.fit_pilot(pilots.Fixed({"x2": -3, "d": 4})).params
    assert direction[["x2", "d"]].abs().tolist() == pytest.approx([0.6, 0.8])
    forms = ["size", ["size"], frame["size"][::-1], frame[["size"]].to_numpy()]
    fits = [model.fit_pilot(pilots.Screened("lasso", given=given, size=2)).params for given in forms]
    assert all(fit.equals(fits[0]) for fit in fits)


def test_targets_and_the_column_that_sets_the_scale(model):
    some = model.fit(targets=["g", 3], normalize="x1")
    pd.testing.assert_series_equal(some.bse, model.fit(normalize="x1").bse[["g[T.b]", "g[T.c]", "x2"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "refine"}, "'refined', 'liu-tao'"),
        ({"pilot": "copla"}, "'copula'"),
        ({"keep": ["x9"]}, "keep names 'x9'"),
        ({"targets": []}, "empty"),
        ({"targets": [6]}, "position 6"),
        ({"normalize": "units"}, "'outcome', 'unit'"),
        ({"normalize": "g"}, "one column"),
        ({"random_state": -1}, "random_state"),
        ({"method": "liu-tao", "keep": "d"}, "takes no keep"),
    ],
)
def test_options_that_are_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**options)


def test_other_refusals(model, frame):
    with pytest.raises(TypeError, match="cov_typ"):
        model.fit(cov_typ="HC1")
    with pytest.raises(ValueError, match="'drop', 'raise'"):
        SingleIndexModel(frame.y, frame.x1, missing="skip")
    with pytest.raises(ValueError, match="none for the index"):
        SingleIndexModel(frame.y, frame.x1, linear="x1")
    for option, value in [("family", families.Binomial()), ("linear", "x2")]:
        with pytest.raises(ValueError, match=f"takes no {option}"):
            SingleIndexModel.from_formula("event ~ x1 + x2", frame, **{option: value}).fit(method="liu-tao")


def test_too_many_targets_are_refused_at_once(rng, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 10**8)
    model, spy = SingleIndexModel(rng.normal(size=30), rng.normal(size=(30, 5000))), Spy()
    with pytest.raises(SizeLimitError, match=r"0\.20 GB.*targets="):
        model.fit(pilot=spy)
    assert not hasattr(spy, "sample")


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
def test_the_memory_limit_respects_a_cap():
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9));"
        "from semiparsim.limits import memory_limit; print(memory_limit())"
    )
    assert 10**8 < int(subprocess.check_output([sys.executable, "-c", code])) < 5 * 10**8


def test_a_fit_changes_nothing_global(frame):
    before, filters, state = frame.copy(), list(warnings.filters), np.random.get_state()[1].copy()  # noqa: NPY002
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SingleIndexModel.from_formula(FORMULA, frame, weights="w").fit(random_state=None)
    pd.testing.assert_frame_equal(frame, before)
    assert warnings.filters == filters
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_results_do_not_depend_on_n_jobs(rng):
    x = rng.normal(size=(80, 150))
    model = SingleIndexModel(x[:, 0] + np.sin(x[:, 0]) + rng.normal(size=80), x)
    np.testing.assert_allclose(model.fit(n_jobs=2).tvalues, model.fit(n_jobs=1).tvalues, atol=1e-9)


@pytest.mark.parametrize("outcome_scale", [1e-150, 1e150])
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_units(model, frame, scale, outcome_scale):
    data = frame.assign(x1=frame.x1 * scale, y=frame.y * outcome_scale)
    np.testing.assert_allclose(
        SingleIndexModel.from_formula(FORMULA, data).fit().tvalues, model.fit().tvalues, rtol=1e-5
    )


@pytest.mark.parametrize("right", ["x1", "d", "d + g"])
def test_few_or_only_discrete_regressors(frame, right):
    results = SingleIndexModel.from_formula(f"y ~ {right}", frame).fit()
    assert 2 < results.tvalues.iloc[-1] < 100


def test_a_noiseless_outcome(frame):
    results = SingleIndexModel.from_formula("I(2 * x1 - x2) ~ x1 + x2 + x3", frame).fit()
    np.testing.assert_allclose(results.params, [2, -1, 0], atol=1e-6)


def test_a_dummy_with_a_single_one_is_untestable_alone(frame):
    frame["lone"] = (frame.index == 7).astype(int)
    with pytest.warns(IdentificationWarning, match="'lone'"):
        results = SingleIndexModel.from_formula("y ~ x1 + x2 + lone", frame).fit()
    assert results.multipletests().pvalue_adjusted.isna().tolist() == [False, False, True]


def test_the_command_line_prints_the_summary_and_the_discoveries(capsys):
    main([])
    summary, discoveries = capsys.readouterr().out.split("Benjamini-Hochberg discoveries")
    assert "20186" in summary
    assert "C(site)[T.6]" in summary
    assert "disea" in discoveries


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, semiparsim; print(list({'numba', 'pandas', 'scipy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_compiling_is_announced_only_when_the_cache_is_empty(tmp_path):
    code = "from semiparsim.stats.spline import *; Spline.through(np.arange(3.0), np.ones(3))(np.ones(2))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True)
        for _ in "12"
    ]
    assert [run.stderr.count(b"compiling") for run in runs] == [1, 0]


def test_fixed_effects_that_are_not_reported_raise_no_warning(frame):
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + C(firm)", frame, linear="firm")
    results = model.fit(targets=["x1", "x2"], cov_type="cluster", cov_kwds={"groups": "firm"})
    assert (results.bse > 0).all()
    assert "Not identified" not in str(results.summary())


def test_a_reference_level_with_one_row_leaves_its_factor_without_errors(frame):
    frame.loc[7, "g"] = "**a**"
    with pytest.warns(IdentificationWarning, match="level or cell with only one row"):
        results = SingleIndexModel.from_formula("y ~ C(g) + x1", frame).fit()
    assert results.conf_int(cols="g").isna().all(axis=None)
    assert results.bse["x1"] > 0


@pytest.mark.parametrize(
    ("name", "formula", "columns"),
    [
        ("riboflavin", "y ~ .", 4088),
        ("eyedata", "trim32 ~ .", 200),
        ("growth", "Outcome ~ . - intercept", 61),
    ],
)
def test_wide_real_data_get_an_error_for_every_column(shared_data, name, formula, columns):
    results = SingleIndexModel.from_formula(formula, shared_data(name)).fit()
    assert results.converged
    assert (np.isfinite(results.bse) & (results.bse > 0)).sum() == columns
    assert len(str(results.summary()).splitlines()) < 125  # 100 rows, the head and the notes


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("link_df", value) for value in (1, 1.9, 100, np.nan, np.inf, "3", True, [3])),
        *((name, value) for name in ("select", "monotone") for value in ("yes", 1, 0.0, [True])),
    ],
)
def test_bad_values_for_selection_and_the_link_are_refused_by_name(model, option, value):
    with pytest.raises(ValueError, match=f"{option} must be"):
        model.fit(**{option: value})


@pytest.mark.parametrize(
    "options", [{"select": False}, {"link_df": 3}, {"monotone": True}, {"cov_type": "bootstrap"}]
)
def test_liu_tao_refuses_what_it_would_ignore(model, options):
    with pytest.raises(ValueError, match="takes no"):
        model.fit(method="liu-tao", **options)


@pytest.mark.parametrize("option", ["select", "keep", "linear"])
def test_forcing_in_more_columns_than_rows_is_refused(rng, option):
    x, linear = rng.normal(size=(50, 60)), range(5, 60) if option == "linear" else ()
    options = {"select": {"select": False}, "keep": {"keep": range(55)}, "linear": {}}[option]
    with pytest.raises(ValueError, match=option):
        SingleIndexModel(x[:, 0] + rng.normal(size=50), x, linear=linear).fit(**options)


@pytest.mark.parametrize(("n", "p"), [(10, 1), (10, 6), (12, 40), (25, 2)])
def test_the_smallest_samples_give_everything(rng, n, p):
    x = rng.normal(size=(n, p))
    results = SingleIndexModel(x[:, 0] + 0.3 * rng.normal(size=n), x).fit()
    for errors in (results.bse, results.get_margeff().bse, results.get_prediction().se_mean):
        assert ((errors > 0.01) & (errors < 10)).all()


@pytest.mark.parametrize("p", [3, 300])
def test_an_exact_line_is_recovered(rng, p):
    x, coefficients = rng.normal(size=(100, p)), np.pad([1, -0.5], (0, p - 2))
    np.testing.assert_allclose(SingleIndexModel(x @ coefficients, x).fit().params, coefficients, atol=1e-8)
