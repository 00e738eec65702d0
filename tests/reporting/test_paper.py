"""Measures of fit, maketables, and what long tables and plots show."""

import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

from semiparsim import SingleIndexModel


def fit(formula, data, **options):
    return SingleIndexModel.from_formula(formula, data).fit(**options)


def test_measures_of_fit_are_those_of_statsmodels(frame):
    assert fit("y ~ x1 + g", frame, link_df=2).rsquared == pytest.approx(
        smf.ols("y ~ x1 + g", frame).fit().rsquared
    )
    ours, glm = (
        fit("event ~ x1", frame, link_df=2),
        smf.glm("event ~ x1", frame, family=sm.families.Binomial()).fit(),
    )
    assert ours.deviance == pytest.approx(glm.deviance)
    for table in (ours.summary(), summary_col([ours])):
        words = " ".join(str(table).replace(":", "").split())
        for entry in (f"Deviance {glm.deviance:.6g}", "Link df 2.0", f"R-squared {ours.rsquared:.4f}"[:-2]):
            assert entry in words


def test_maketables_shows_fixed_effects_clusters_and_scale(frame):
    maketables = pytest.importorskip("maketables")
    results = fit("y ~ x1 + x2 | firm + g", frame, cov_type="cluster", cov_kwds={"groups": "firm"})
    table = maketables.ETable([results, results.normalize("x1"), results.get_margeff()]).df.droplevel(0)
    assert table.loc["firm"].tolist() == table.loc["g"].tolist() == ["x"] * 3
    assert table.loc["S.E. type"].tolist() == ["by: firm"] * 3
    assert table.loc["Scale"].tolist() == ["outcome", "x1 = 1", "dy/dx"]
    assert ["*" in cell for cell in table.loc["x1"]] == [True, False, True]


def test_maketables_may_be_imported_after_the_fit(frame, tmp_path):
    pytest.importorskip("maketables")
    fit("y ~ x1 | firm", frame).save(tmp_path / "fit")
    code = "import pickle; fit = pickle.load(open('fit', 'rb')); import maketables as m"
    code += "; print(m.ETable([fit]).df)"
    assert b"firm" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)


def test_own_variables_come_before_the_levels_of_a_large_factor(frame):
    frame["firm"] = np.arange(len(frame)) % 40
    results = fit("y ~ C(firm) + x1 + x3", frame.assign(y=frame.y + 3 * frame.firm), link_df=2)
    for each in (results, results.get_margeff()):
        assert (each.tvalues.abs() > abs(each.tvalues["x3"])).sum() > 30
        assert [row[0] for row in each.summary(max_rows=5).tables[1].data[-2:]] == ["x1", "x3"]
        assert each.plot_coefficients().axes[0].get_yticklabels()[-1].get_text() == "x3"


def test_plots_per_standard_deviation(frame):
    results = fit("y ~ size + d", frame, link_df=2)
    for each in (results, results.get_margeff()):
        points = each.plot_coefficients(per_sd=True).axes[0].lines[-1].get_xdata()
        np.testing.assert_allclose(points, each.params * [frame["size"].std(ddof=0), 1])
    with pytest.raises(ValueError, match="per_sd needs slopes"):
        results.get_margeff(method="dyex").plot_coefficients(per_sd=True)


def test_no_label_is_clipped(frame):
    long, outcome = "W" * 30 + "_years_of_schooling_completed_by_the_mother", "hourly_wage_in_dollars_of_1990"
    effects = fit(f"{outcome} ~ {long} + x2", frame.rename(columns={"x1": long, "y": outcome})).get_margeff()
    figure = effects.plot_coefficients(simultaneous=True, per_sd=True)
    figure.draw_without_rendering()
    ax = figure.axes[0]
    assert ax.get_yticklabels()[0].get_text() == long
    for text in (ax.xaxis.label, *ax.get_yticklabels()):
        assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().get_points())


def test_a_maketables_without_plug_ins_breaks_nothing(frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "maketables.extractors", object())
    assert fit("y ~ x1", frame).pvalues.item() < 0.01
