"""Each start and safeguard of the search, on a design that needs it."""

import itertools

import numpy as np
import pytest

from semiparsim import SingleIndexModel


def cosine(one, two):
    return abs(one @ two) / (np.linalg.norm(one) * np.linalg.norm(two) or 1)


@pytest.mark.parametrize("select", [None, False, True])
def test_a_users_pilot_feeds_the_fit(rng, select):
    """A fast wave leaves no trace in low moments, so no other start comes near it."""

    class Informed:
        def estimate(self, sample):
            return direction + 0.02

    x, direction = rng.normal(size=(600, 12)), np.pad([0.5, -0.5, 0.5, 0.5, -0.5, 0.5], (0, 6))
    model = SingleIndexModel(np.sin(3 * x @ direction) + 0.2 * rng.normal(size=600), x)
    assert cosine(model.fit(pilot=Informed(), select=select).params, direction) > 0.999
    assert model.fit(select=select).resid.std() > 0.5


@pytest.mark.parametrize(("p", "select"), [(15, False), (60, True)])
def test_a_symmetric_link_is_found_without_a_trend(rng, p, select):
    direction = np.pad([0.5, -0.5, 0.5, 0.5], (0, p - 4))
    for half in rng.normal(size=(3, 250, p)):
        x = np.vstack([half, -half])
        y = (x @ direction) ** 2 + np.tile(0.5 * rng.normal(size=250), 2)
        assert cosine(SingleIndexModel(y, x).fit(select=select).sparse_params, direction) > 0.98


@pytest.mark.parametrize("link", [np.square, np.abs])
@pytest.mark.parametrize(
    ("levels", "direction"),
    [(4, [2, 1]), (4, [1, 0, 0]), (5, [2, 1]), (5, [1, 0]), (6, [1, 1, 0]), (7, [2, 1])],
)
def test_a_balanced_experiment_whose_trend_is_exactly_zero(link, levels, direction):
    grid = list(itertools.product(np.arange(levels) - (levels - 1) / 2, repeat=len(direction)))
    x = np.array(2 * grid)
    mean = link(x @ direction)
    results = SingleIndexModel(mean + np.repeat([-0.25, 0.25], len(grid)), x).fit()
    assert np.var(results.fittedvalues - mean) < 0.1 * np.var(mean)


def test_a_wiggly_link_that_promises_more_than_is_left_hides_no_better_start():
    x = np.array(10 * list(itertools.product(np.arange(9) - 4.0, repeat=2)))
    y = np.abs(x.sum(axis=1)) + 0.25 * np.random.default_rng(163).normal(size=len(x))
    assert cosine(SingleIndexModel(y, x).fit(select=True).params, np.ones(2)) > 0.999


def test_wild_outcomes_do_not_hide_the_columns_that_matter(rng):
    found = [
        np.isin(
            [0, 1, 2],
            SingleIndexModel(x[:, :3].sum(axis=1) + rng.standard_cauchy(200), x).fit(targets=[0]).support,
        )
        for x in rng.normal(size=(5, 200, 160))
    ]
    assert np.mean(found) > 0.8


def test_a_columns_own_outliers_do_not_hide_it_from_selection(rng):
    for x in rng.normal(size=(8, 500, 30)):
        x[:2, 1] = 1000, -750
        y = 2 * np.tanh(x[:, 0] + 0.3 * x[:, 1]) + 0.5 * rng.normal(size=500)
        coefficients = SingleIndexModel(y, x).fit(select=True).sparse_params
        assert abs(coefficients[1] / coefficients[0] - 0.3) < 0.15


@pytest.mark.filterwarnings("ignore::semiparsim.exceptions.SeparationWarning")
@pytest.mark.parametrize("p", [3, 200])
def test_separation_leaves_the_fit_finite(rng, p):
    x = rng.normal(size=(150, p))
    results = SingleIndexModel(x[:, 0] - x[:, 1] > 0, x).fit()
    assert cosine(results.sparse_params, np.pad([1, -1], (0, p - 2))) > 0.97
    assert np.abs(results.sparse_params).max() < 20


def test_a_signal_too_faint_for_the_sample_is_sought_on_all_rows(rng):
    x = rng.normal(size=(60_000, 12))
    direction = np.repeat([0.5, 0], [4, 8])
    results = SingleIndexModel(0.04 * (x @ direction) ** 2 + rng.normal(size=len(x)), x).fit(monotone=False)
    assert cosine(results.params, direction) > 0.9
