import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.exceptions import IdentificationWarning


def words(results):
    return " ".join(str(results.summary()).split())


def test_arrays_in_give_arrays_out(frame):
    exog = frame[["x1", "x2", "d"]]
    plain, named = (
        SingleIndexModel(frame.y.to_numpy(), exog.to_numpy()).fit(),
        SingleIndexModel(frame.y, exog).fit(),
    )
    for name in ("params", "bse", "sparse_params", "pilot_params", "fittedvalues", "resid", "index"):
        assert type(getattr(plain, name)) is np.ndarray
        assert type(getattr(named, name)) is pd.Series
        assert_allclose(getattr(plain, name), getattr(named, name))
    for method in ("conf_int", "cov_params", "predict"):
        assert type(getattr(plain, method)()) is np.ndarray
    assert list(exog.columns[plain.support]) == named.support


@pytest.mark.parametrize("scale", ["outcome", "unit", "x2"])
def test_every_scale_describes_the_same_fit(results, scale):
    scaled = results.normalize(scale)
    assert_allclose(scaled.index, scaled.model.exog @ scaled.sparse_params)
    pd.testing.assert_series_equal(scaled.link(scaled.index), results.fittedvalues)
    assert scaled.link(scaled.index[0]) == pytest.approx(results.fittedvalues[0])
    assert_allclose(scaled.params / scaled.params["x1"], results.params / results.params["x1"])
    assert_allclose(scaled.normalize("outcome").bse, results.bse)


def test_unit_length_is_that_of_the_support(wide):
    unit = wide.normalize("unit")
    assert np.linalg.norm(unit.sparse_params) == pytest.approx(1)
    assert np.linalg.norm(unit.params[unit.support]) == pytest.approx(1)
    assert np.linalg.norm(unit.pilot_params) == pytest.approx(1)


def test_a_column_scale_has_no_test_of_that_column(results):
    ratios = results.normalize("x2")
    assert (ratios.params["x2"], ratios.sparse_params["x2"], ratios.bse["x2"]) == (1, 1, 0)
    assert ratios.multipletests().pvalue_adjusted.isna().tolist() == (ratios.params.index == "x2").tolist()


def test_partially_linear_terms_are_never_rescaled(frame):
    fit = SingleIndexModel.from_formula("y ~ x1 + x2 + d", frame, linear=["d"]).fit()
    for scale in ("unit", "x2"):
        assert_allclose(fit.normalize(scale).summary_frame().loc["d"], fit.summary_frame().loc["d"])
        assert fit.normalize(scale).sparse_params["d"] == fit.sparse_params["d"]
    assert_allclose(
        fit.link(fit.index) + fit.sparse_params["d"] * (frame.d - frame.d.mean()), fit.fittedvalues
    )


def test_a_scale_that_may_divide_by_zero_is_flagged(frame, wide):
    with pytest.raises(ValueError, match="selection dropped it"):
        wide.normalize(wide.sparse_params.abs().idxmin())
    fit = SingleIndexModel.from_formula("y ~ x1 + x2 + x3", frame.assign(x3=frame.x3 / 1e6)).fit(keep="x3")
    for scale in ("x3", "unit"):
        with pytest.warns(IdentificationWarning, match="may be zero"):
            assert "may be zero" in words(fit.normalize(scale))


def test_an_empty_fit_says_so_and_keeps_its_tests(empty):
    assert empty.support == []
    assert "No column was selected" in words(empty)
    unit = empty.normalize("unit")
    assert_allclose(unit.pvalues, empty.pvalues)
    assert np.linalg.norm(unit.params) == pytest.approx(1)
    assert "flat" in unit.plot_link(ax=Figure().subplots()).axes[0].get_title()
    with pytest.raises(ValueError, match="index is empty"):
        empty.normalize("x0")


def test_only_targets_are_reported(wide, wide_frame):
    fit = SingleIndexModel(*wide_frame[::-1]).fit(targets=["g-7", "g-1"])
    for scale in ("outcome", "unit", "g-250"):
        expected = wide.normalize(scale).summary_frame().loc[["g-1", "g-7"]]
        pd.testing.assert_frame_equal(fit.normalize(scale).summary_frame(), expected, rtol=1e-4)
    assert fit.support == wide.support
    assert list(fit.get_margeff().params.index) == ["g-1", "g-7"]


def test_predictions_keep_the_index_and_its_gaps(results, frame):
    new = frame.iloc[[5, 2, 9], ::-1].assign(x1=lambda rows: rows.x1.mask(rows.index == 2))
    expected = results.fittedvalues[[5, 2, 9]].mask(new.x1.isna())
    pd.testing.assert_series_equal(results.predict(new), expected)
    assert_allclose(results.get_prediction(new).summary_frame()["mean"], expected)
    assert_allclose(results.resid, frame.y - results.predict())


def test_intervals_for_probabilities_stay_in_range(frame):
    fit = SingleIndexModel.from_formula("event ~ x1 + x2", frame).fit()
    table = fit.get_prediction({"x1": [-6, 0, 6], "x2": [0, 0, 0]}).summary_frame()
    assert (
        (table.mean_ci_lower > 0) & (table.mean_ci_lower < table["mean"]) & (table.mean_ci_upper < 1)
    ).all()
    assert table.mean_ci_upper[1] - table.mean_ci_lower[1] == pytest.approx(3.92 * table.mean_se[1], rel=0.02)


def test_the_summary_says_how_the_fit_was_made(frame):
    frame = frame.assign(event=frame.event.map({0: "no", 1: "yes"}), x1=frame.x1.mask(frame.index < 4))
    fit = SingleIndexModel.from_formula("event ~ x1 + x2", frame, weights="w").fit(
        cov_type="HAC", cov_kwds={"maxlags": 3}, pilot="lasso"
    )
    facts = [
        "event = yes",
        "Binomial (logit)",
        "Method: refined",
        "Scale: outcome",
        "Errors assume: no sparsity",
    ]
    facts += [
        "296 (weighted)",
        "4 for missing values",
        "HAC (maxlags 3)",
        "Converged: yes",
        "Selected columns",
    ]
    assert [fact for fact in facts if fact not in words(fit)] == []
    assert fit.diagnostics == {"pilot": "Lasso", "start": "linear", "converged": True}


def test_the_link_plot_draws_the_link_on_the_current_scale(frame):
    fit = SingleIndexModel(frame.y.rename("$y_$"), frame[["x1", "x2"]]).fit(normalize="x2")
    figure = fit.plot_link(ax=Figure().subplots())
    figure.draw_without_rendering()
    curve, bins, _ = (line.get_data() for line in figure.axes[0].lines)
    assert_allclose(curve[1], fit.link(curve[0]))
    assert np.abs(bins[1] - fit.link(bins[0])).mean() < 0.3


def test_marginal_effects_of_a_linear_truth_are_those_of_ols(frame, rng):
    frame["y"] = frame.x1 - frame.d + 0.3 * rng.normal(size=300)
    effects = SingleIndexModel.from_formula("y ~ x1 + d + g", frame).fit().get_margeff()
    ols = sm.OLS.from_formula("y ~ x1 + d + g", frame).fit()
    assert ((effects.params - ols.params[effects.params.index]).abs() < effects.bse).all()
    assert "dy/dx" in words(effects)


def test_marginal_effects_by_scenario_can_be_compared(results):
    effects = results.get_margeff(at={"x2": [-2, 0]})
    first, second = effects.labels.query("term == 'x1'").index
    assert effects.t_test(f"{first} = {second}").effect == pytest.approx(
        effects.params[first] - effects.params[second]
    )
    assert list(effects.multipletests(cols="x1").index) == [first, second]


def test_liu_tao_points_to_the_default_method(frame):
    fit = SingleIndexModel.from_formula("y ~ x1 + x2 + x3", frame).fit(method="liu-tao")
    for method in (fit.get_margeff, fit.get_prediction, fit.test_linearity, fit.test_specification):
        with pytest.raises(ValueError, match="method='refined'"):
            method()
    assert_allclose(fit.link(fit.index), fit.predict(frame))
    assert len(fit.plot_link(ax=Figure().subplots()).axes[0].lines) == 3


def test_a_pilot_has_a_direction_and_no_errors(results):
    pilot = results.model.fit_pilot("lasso")
    assert np.linalg.norm(pilot.params) == pytest.approx(1)
    assert "x1" in str(pilot.summary())
    with pytest.raises(AttributeError, match=r"model\.fit\(pilot="):
        pilot.conf_int()


def test_the_effects_of_a_factors_levels_form_one_term(results):
    effects = results.get_margeff()
    assert list(effects.conf_int(cols="g").index) == ["g[T.b]", "g[T.c]"]
    assert effects.wald_test_terms().table.loc["g", "df_constraint"] == 2
