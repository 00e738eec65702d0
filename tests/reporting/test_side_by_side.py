import re
import sys

import pytest
from statsmodels.iolib.summary2 import summary_col

from semiparsim import SingleIndexModel


@pytest.fixture
def model(frame):
    return SingleIndexModel.from_formula("y ~ x1 + x2", frame)


def stars(table):
    """The stars that follow the names x1 and x2."""
    return [part.count("*") for part in re.search("x1(.*)x2(.*?)\\)", table, re.DOTALL).groups()]


@pytest.mark.parametrize("render", ["render_latex", "render_html"])
def test_stargazer_gives_no_stars_without_a_test(model, monkeypatch, render):
    for name in [name for name in sys.modules if name.startswith("stargazer")]:
        monkeypatch.delitem(sys.modules, name)
    results = model.fit(normalize="x1")
    table = pytest.importorskip("stargazer.stargazer").Stargazer([results])  # imported after the fit
    assert stars(getattr(table, render)()) == [0, 3]


@pytest.mark.parametrize("render", ["as_text", "as_latex", "as_html"])
def test_summary_col_gives_no_stars_without_a_test(model, render):
    assert stars(getattr(summary_col([model.fit(normalize="x1")], stars=True), render)()) == [0, 3]


def test_a_fit_with_targets_does_not_change_the_next(model):
    first = model.fit(targets=["x1"])
    fits = {"x1": first, "x2": first.model.fit(targets=["x2"]), "x1x2": first.model.fit()}
    for names, results in fits.items():
        assert "".join(summary_col([results], include_r2=False).tables[0].index) == f"{names}Link dfDeviance"
    assert fits["x1x2"].model.data.ynames == "y"
