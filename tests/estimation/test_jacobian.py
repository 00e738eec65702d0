"""The Jacobian and the instruments, against their definitions."""

import numpy as np
from numpy.testing import assert_allclose

from semiparsim.estimation.family import Family
from semiparsim.estimation.instruments import find_instruments
from semiparsim.estimation.jacobian import Jacobian
from semiparsim.estimation.link import fit_link
from semiparsim.estimation.problem import Problem, Response
from semiparsim.estimation.smoothness import STRAIGHT, Smoothness
from semiparsim.inference.covariance import Covariance
from semiparsim.parallel import Workers
from semiparsim.stats.moments import standardize

DIRECTION = np.array([1.0, -1.0, 0.5, 0.0])
NONE = np.zeros(4, bool)


def fitted(rng, smoothness):
    x = standardize(rng.normal(size=(200, 4))).values
    y = np.tanh(x @ DIRECTION) + 0.2 * rng.normal(size=200)
    problem = Problem(Response.of(y, np.ones(200), Family(), Covariance()), x, NONE, NONE, NONE)
    return x, fit_link(problem, DIRECTION, smoothness)


def test_equals_the_plain_formula(rng):
    x, fit = fitted(rng, Smoothness())
    u, predictor = fit.index, fit.working.predictor
    hat = fit.smoother.basis * fit.smoother.shrinkage @ fit.smoother.basis.T
    c = u @ x / (u @ u)
    turn = fit.spline(u, 1)[:, None] * (x - np.outer(u, c))
    expected = turn - hat @ turn + np.outer(predictor - predictor.mean(), c)
    assert fit.df > 3
    assert_allclose(Jacobian(fit).form(x, NONE), expected, atol=1e-9)
    assert_allclose(u.std(), predictor.std())


def test_a_straight_link_leaves_the_columns_as_they_are(rng):
    x, fit = fitted(rng, STRAIGHT)
    assert_allclose(Jacobian(fit).form(x, NONE), x, atol=1e-9)


def test_instruments_see_their_target_and_no_other_selected_column(rng):
    design = standardize(rng.normal(size=(80, 120)) + rng.normal(size=(80, 1))).values
    selected, targets = np.array([0, 3, 9]), np.array([0, 1, 9, 50])
    products = find_instruments(design, targets, selected, Workers()).T @ design
    assert_allclose(products[np.arange(4), targets], 1)
    assert_allclose(products[:, selected], targets[:, None] == selected, atol=1e-8)
