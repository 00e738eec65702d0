"""The tests of the model's form keep their size, and find what they look for."""

import numpy as np
import pytest

from semiparsim import SingleIndexModel
from semiparsim.effects.form import _drift
from semiparsim.simulate import Design


def test_a_line_is_rarely_rejected(rng):
    fits = [SingleIndexModel(x[:, 0] + x[:, 8], x[:, :8]).fit() for x in rng.normal(size=(60, 200, 9))]
    for pvalues in (
        [each.test_linearity().pvalue for each in fits],
        [each.test_specification().pvalue for each in fits],
    ):
        assert np.mean(np.array(pvalues) < 0.05) < 0.15
        assert 0.35 < np.mean(pvalues) < 0.7


def test_a_curve_and_a_turn_reject_linearity_but_not_one_index(rng):
    x = rng.normal(size=(400, 4))
    for link in (np.tanh, np.square):
        results = SingleIndexModel(link(x[:, 0] - x[:, 1]) + 0.3 * rng.normal(size=400), x).fit()
        assert results.test_linearity().pvalue < 1e-4
        assert results.test_specification().pvalue > 1e-3


def test_a_second_index_is_found_among_many_columns(rng):
    x = rng.normal(size=(500, 60))
    y = x[:, 40] + x[:, 50] + 0.5 * (x[:, 40] - x[:, 50]) ** 2 + 0.5 * rng.normal(size=500)
    assert SingleIndexModel(y, x).fit().test_specification().pvalue < 1e-3


@pytest.mark.parametrize("name", ["linear-skew-five-100-hetero", "linear-ar-five-40-binary"])
def test_linearity_keeps_its_size_when_many_columns_are_all_fitted(name, rng):
    draws = (Design.from_name(name).draw(rng) for _ in range(80))
    fits = (SingleIndexModel(each.endog, each.exog).fit(link_df=2, pilot="lasso") for each in draws)
    assert np.mean([each.test_linearity().pvalue < 0.05 for each in fits]) < 0.18


def test_linearity_keeps_its_size_in_a_small_sample_with_uneven_noise(rng):
    draws = (Design.from_name("linear-skew-five-10-n100-hetero").draw(rng) for _ in range(200))
    fits = (SingleIndexModel(each.endog, each.exog).fit(link_df=2, pilot="lasso") for each in draws)
    assert np.mean([each.test_linearity().pvalue < 0.01 for each in fits]) < 0.05


def test_linearity_is_tested_on_the_columns_that_a_straight_link_selects(rng):
    def agrees(draw):
        model = SingleIndexModel(draw.endog, draw.exog)
        curved, straight = (model.fit(select=True, link_df=df).test_linearity().pvalue for df in (None, 2))
        return np.isclose(curved, straight, rtol=1e-4)

    design = Design.from_name("linear-skew-five-100-hetero")
    assert np.mean([agrees(design.draw(rng)) for _ in range(40)]) > 0.85


def test_the_drift_allows_for_covariances_within_clusters(rng):
    groups, x, slopes = np.arange(90) // 6, rng.normal(size=(90, 4)), rng.normal(size=(90, 1))
    model = SingleIndexModel(x[:, 0] + rng.normal(size=15)[groups] + rng.normal(size=90), x)
    fit = model.fit(link_df=2, cov_type="cluster", cov_kwds={"groups": groups})._record.fit.state.local.base
    centered, is_shared = x - x.mean(axis=0), groups[:, None] == groups
    response = centered @ np.linalg.pinv(centered)
    left = np.eye(90) - response - 1 / 90
    errors = np.linalg.solve(left * is_shared, fit.remainders)
    expected = np.trace(left @ (slopes * response) @ (np.outer(errors, errors) * is_shared))
    assert _drift(fit, slopes).sum() == pytest.approx(expected, rel=1e-6)
