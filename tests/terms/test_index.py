"""The index term's derivatives, against numerical ones; and where it puts its knots."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from semiparsim.losses.family import Family
from semiparsim.losses.loss import Loss
from semiparsim.stats.spline import Spline
from semiparsim.terms.index import MOST_KNOTS, Index, Shape, straight_link
from semiparsim.terms.linear import Linear
from semiparsim.terms.scale import TAIL_SHARE

FAMILIES = [Family(), Family("Poisson", "log", 1), Family("Binomial", "probit")]


def index_of(x, coefficients, weights=None, family=FAMILIES[0], discrete=False, **shape):
    (n, p), knots = x.shape, np.linspace(-3, 3, 9)
    loss = Loss(np.zeros(n), np.ones(n) if weights is None else weights, family, 0.0, 1.0)
    link = Spline.through(knots, np.tanh(knots) + 0.3 * knots + 0.05 * knots**2)
    return Index(x, np.arange(p), np.full(p, discrete), np.array(coefficients), link, Shape(**shape), loss)


@pytest.fixture(params=FAMILIES, ids=lambda family: family.name)
def index(request, rng):
    x, weights = rng.normal(size=(300, 3)), rng.uniform(0.2, 2, 300)
    return index_of(x, [1, -0.5, 0.2], weights, request.param).adapted()


def jacobian(function, term):
    return approx_fprime(np.zeros(term.size), lambda step: function(term.moved(step)), 1e-6, centered=True)


def test_linearize(index):
    line, held = replace(index, link=straight_link(0.3)), replace(index, is_held=True)
    for term in (index, line, held, Linear(index.x, np.ones(3))):
        term.linearize(design := np.empty((300, term.size)))
        assert_allclose(design, jacobian(lambda moved: moved.value, term), atol=1e-7)


def test_bend(index, rng):
    scores = rng.normal(size=300)
    expected = approx_hess(np.zeros(index.size), lambda step: scores @ index.moved(step).value, 1e-4)
    assert_allclose(index.bend(scores), expected, atol=1e-3)


def test_scale_gradient(index):
    for term in (index, replace(index, link=straight_link(0.3))):
        expected = jacobian(lambda moved: np.log(moved.spreads.ratio), term)
        assert_allclose(np.hstack(term.scale_gradient(term.x)), expected, atol=1e-6)


def test_the_gauge_holds_the_spread_of_the_index(index):
    inner, masses = index.spreads.inner, index.spreads.masses
    expected = jacobian(lambda moved: np.log(np.cov(moved.u[inner], aweights=masses[inner])) / 2, index)
    assert_allclose(index.gauge(), expected, atol=1e-6)


def test_adapting_keeps_the_function_and_gives_the_index_the_spread_of_its_link(index):
    flipped = replace(index, link=index.link.with_values(-3 * index.link.values))
    adapted = flipped.adapted()
    assert_allclose(adapted.value, flipped.value, atol=1e-8)
    order, weights = np.argsort(adapted.u), index.loss.weights
    levels = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    inner = order[(levels > TAIL_SHARE) & (levels < 1 - TAIL_SHARE)]
    masses = weights * index.loss.family.information(adapted.value)
    spreads = np.cov(adapted.u[inner], adapted.value[inner], aweights=masses[inner])
    assert spreads[0, 0] == pytest.approx(spreads[1, 1])
    assert spreads[0, 1] > 0


def test_the_bounds_enclose_the_links_slope(index, rng):
    matrix, slack = index.bounds
    values = slack
    grid = np.linspace(index.u.min() - 1, index.u.max() + 1, 4000)
    for step in 0.2 * rng.normal(size=(20, index.size)):
        bounds, slopes = values + matrix @ step, index.moved(step).link(grid, 1)
        assert bounds.min() - 1e-9 <= slopes.min() <= slopes.max() <= bounds.max() + 1e-9
    assert values.min() == pytest.approx(index.link(grid, 1).min(), rel=0.1)
    assert replace(index, shape=Shape(monotone=False)).bounds is None


def test_penalties_follow_the_roughness_and_the_coefficients_on_the_outcome_scale(index):
    term = replace(index, shape=Shape(ridge=0.1))
    roughness, ridge = term.penalties()
    assert_allclose(roughness.matrix, jacobian(lambda moved: moved.penalties()[0].values, term), atol=1e-5)
    assert_allclose(
        ridge.matrix, jacobian(lambda moved: moved.coefficients * moved.spreads.ratio, term), atol=1e-6
    )


def test_the_scales_sampling_error_matches_its_spread_over_samples(rng):
    """Under a steep link, where the rows at the edge of the trimming carry much of it."""
    knots = np.linspace(-4, 4, 17)
    link = Spline.through(knots, np.exp(knots))
    spreads = [replace(index_of(x, [1.0]), link=link).spreads for x in rng.normal(size=(400, 1500, 1))]
    errors = [np.linalg.norm(each.sampling()) for each in spreads]
    assert np.mean(errors) == pytest.approx(np.std([np.log(each.ratio) for each in spreads]), rel=0.12)


def knots_of(x, coefficients, **options):
    link = index_of(x, coefficients, **options).adapted().link
    return link.knots * link.unit


def test_knots_grow_with_the_rows_that_the_columns_leave(rng):
    counts = [
        len(knots_of(rng.normal(size=size), np.ones(size[1]) / 8)) for size in [(60, 55), (60, 2), (2000, 2)]
    ]
    assert 2 == counts[0] < counts[1] < counts[2] == MOST_KNOTS + 6  # three in each tail


def test_a_discrete_index_has_no_more_parameters_than_values(rng):
    x = rng.integers(2, size=(1000, 2)).astype(float)
    assert len(knots_of(x, [1, 0.4], discrete=True)) == 2
    assert len(knots_of(x.sum(axis=1, keepdims=True), [1.0], discrete=True)) == 3


def test_ties_leave_the_knots_apart(rng):
    for share in (0.7, 0.995):
        x = rng.normal(size=(1000, 1)) * (np.arange(1000) >= 1000 * share)[:, None]
        knots = knots_of(x, [1.0])
        assert np.diff(knots).min() > 0.005 * np.ptp(knots) > 0


def test_the_knots_reach_the_far_rows(rng):
    index = index_of(rng.standard_t(3, size=(1000, 1)), [1.0]).adapted()
    assert_allclose(index.link.knots[[0, -1]] * index.link.unit, [index.u.min(), index.u.max()])
