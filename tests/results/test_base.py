import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.iolib.summary2 import summary_col

from semiparsim import SingleIndexModel


def test_the_table_follows_from_params_and_covariance(results):
    assert_allclose(results.bse, np.sqrt(np.diag(results.cov_params())))
    assert_allclose(results.pvalues, 2 * stats.t.sf(np.abs(results.params / results.bse), results.df_params))
    assert_allclose(
        results.conf_int(0.1).T, stats.t.interval(0.9, results.df_params, results.params, results.bse)
    )
    expected = pd.concat(
        [results.params, results.bse, results.tvalues, results.pvalues, results.conf_int()], axis=1
    )
    assert_allclose(results.summary_frame(), expected)


def test_clusters_use_t(clustered):
    df = clustered.df_params
    assert 10 < df.min() <= df.max() <= clustered.df_resid_inference == 39
    assert_allclose(clustered.pvalues, 2 * stats.t.sf(np.abs(clustered.tvalues), df))
    assert_allclose(clustered.conf_int().T, stats.t.interval(0.95, df, clustered.params, clustered.bse))
    assert_allclose(clustered.conf_int(cols="x1", simultaneous=True), clustered.conf_int(cols="x1"))


def test_parts_of_the_covariance(results):
    full = results.cov_params()
    assert results.cov_params(column="x1") == pytest.approx(full.loc["x1", "x1"])
    pd.testing.assert_frame_equal(
        results.cov_params(column=["x2", "x1"]), full.loc[["x2", "x1"], ["x2", "x1"]]
    )
    assert_allclose(results.cov_params(r_matrix=np.ones(7)), [[full.sum().sum()]])


def test_simultaneous_intervals_lie_between_single_and_bonferroni(clustered, wide):
    for fit in (clustered, wide):
        upper = fit.conf_int(simultaneous=True)[1]
        assert (fit.conf_int()[1] < upper).all()
        assert (upper <= fit.conf_int(0.05 / len(upper))[1]).all()


def test_an_aliased_row_changes_no_other(results, aliased):
    assert aliased.summary_frame().loc["one"].isna().all()
    assert_allclose(aliased.conf_int(simultaneous=True).drop("one"), results.conf_int(simultaneous=True))
    for method in ("fdr_bh", "romano-wolf"):
        tests = aliased.multipletests(method=method)
        pd.testing.assert_frame_equal(tests.drop("one"), results.multipletests(method=method))


def test_changing_what_results_return_changes_nothing(results):
    before = results.summary_frame(), results.fittedvalues
    for values in (results.params, results.bse, results.pvalues, results.sparse_params, results.fittedvalues):
        values.iloc[:] = 0
        values.index.name = "changed"
    pd.testing.assert_frame_equal(results.summary_frame(), before[0])
    pd.testing.assert_series_equal(results.fittedvalues, before[1])
    assert results.params.index.name is None


@pytest.mark.parametrize("alpha", [0, 5, np.nan])
def test_a_bad_level_is_refused(results, alpha):
    with pytest.raises(ValueError, match="alpha"):
        results.conf_int(alpha)


def test_a_wide_summary_keeps_the_selected_rows(wide):
    text = str(wide.summary(max_rows=5))
    assert all(part in text for part in ("g-250 ", "g-7 ", "5 of 300 rows"))
    assert len(str(wide.summary()).splitlines()) < 125
    assert len(wide.summary(max_rows=None).tables[1]) == 301


def test_coefficient_plot(wide, frame):
    from matplotlib.figure import Figure

    figure = Figure()
    assert wide.plot_coefficients(ax=figure.subplots()) is figure
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert len(labels) == 30
    assert {"g-250", "g-7"} <= set(labels)
    fit = SingleIndexModel(frame.y, frame[["x1", "x2"]].set_axis([r"$\bad{$", "b"], axis=1)).fit()
    figure = fit.plot_coefficients(ax=Figure().subplots())
    figure.draw_without_rendering()
    assert_allclose([line[:, 0] for line in figure.axes[0].collections[0].get_segments()], fit.conf_int())


@pytest.fixture
def side_by_side(frame, wide):
    model = SingleIndexModel.from_formula("event ~ x1 + x2 + g", frame)
    fit, slim = model.fit(), model.fit()
    slim.remove_data()
    logit = smf.logit("event ~ x1 + x2 + g", frame).fit(disp=0)
    return [logit, fit, fit.get_margeff(), model.fit(targets=["x1"]), slim, wide]


def test_summary_col(side_by_side):
    table = summary_col(side_by_side, info_dict={"N": lambda fit: str(fit.nobs)}).tables[0]
    assert list(table.loc["x1"])[:5] == [f"{fit.params['x1']:.4f}" for fit in side_by_side[:5]]
    assert list(table.loc["N"]) == ["300"] * 5 + ["80"]


def test_stargazer(side_by_side):
    html = pytest.importorskip("stargazer.stargazer").Stargazer(side_by_side).render_html()
    assert all(f"({fit.bse.iloc[0]:.3f})" in html for fit in side_by_side)


def test_a_summary_takes_other_labels(results):
    labels = [f"label {j}" for j in range(len(results.params))]
    facts, table = results.summary(yname="Spending", xname=labels).tables
    assert facts.data[0][1] == "Spending"
    assert [row[0] for row in table.data[1:]] == labels
    with pytest.raises(ValueError, match="xname has 1 names"):
        results.summary(xname=["one"])
