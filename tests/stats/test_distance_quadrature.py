import numpy as np
import pytest

from semiparsim.stats.distance_quadrature import gauss_rule


@pytest.mark.parametrize("clumped", [False, True])
def test_few_nodes_give_the_mean_of_a_smooth_function(rng, clumped):
    points = 5 * rng.normal(size=20_000)
    points = np.unique(points.round() + 1e-9 * points if clumped else points)
    mass = rng.dirichlet(np.ones(len(points)))
    rule = gauss_rule(points, mass)
    assert len(rule.nodes) < 400
    assert np.sin(rule.nodes) @ rule.mass == pytest.approx(np.sin(points) @ mass, abs=1e-13)
    assert np.abs(np.sin(rule.nodes) @ rule.checks).sum() < 1e-11


def test_the_checks_expose_a_jump(rng):
    points = np.sort(rng.uniform(0, 10, 5000))
    rule = gauss_rule(points, np.full(5000, 1 / 5000))
    for edge in np.linspace(0.5, 9.5, 40):
        error = abs((rule.nodes > edge) @ rule.mass - np.mean(points > edge))
        assert error <= 10 * np.abs((rule.nodes > edge) @ rule.checks).sum()
