"""Errors for panels whose units share shocks."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel


@pytest.fixture
def shocked(rng):
    """10 units in 300 periods, in no order, whose regressor and noise each share a persistent shock."""
    time = rng.permutation(3000) % 300
    x, noise = (
        np.convolve(rng.normal(size=303), np.ones(4), "valid")[time] + rng.normal(size=3000) for _ in "xy"
    )
    return pd.DataFrame({"y": x + noise, "x": x, "time": time})


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        ("hac-groupsum", {"time": "time", "maxlags": 4}),
        ("DK", {"time_id": "time", "panel_id": "unit", "lag": 4}),
        ("driscoll-kraay", {"time": "time"}),
    ],
)
def test_agrees_with_statsmodels_but_for_the_jackknife(shocked, cov_type, cov_kwds):
    ours = SingleIndexModel.from_formula("y ~ x", shocked).fit(
        link_df=2, cov_type=cov_type, cov_kwds=cov_kwds
    )
    options = {"time": shocked.time.to_numpy(), "maxlags": 4}
    theirs = smf.ols("y ~ x", shocked).fit(cov_type="hac-groupsum", cov_kwds=options)
    assert 1 < ours.bse["x"] / theirs.bse["x"] < 1.03
    assert "DK (300 periods, maxlags 4)" in str(ours.summary())


def test_without_lags_it_clusters_by_period(panel):
    fit = SingleIndexModel.from_formula("y ~ x1 + x2 | unit + year", panel).fit
    clustered = fit(cov_type="cluster", cov_kwds={"groups": "year"})
    np.testing.assert_allclose(fit(cov_type="DK", cov_kwds={"time": "year", "maxlags": 0}).bse, clustered.bse)


def test_bad_periods_are_refused(panel):
    fit = SingleIndexModel.from_formula("y ~ x1 | unit", panel).fit
    for cov_kwds, message in [
        (None, "needs cov_kwds={'time'"),
        ({"time": "year", "maxlags": 6}, "from 0 to 5"),
        ({"time": panel.year.astype(str)}, "'year' are text"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(cov_type="DK", cov_kwds=cov_kwds)
