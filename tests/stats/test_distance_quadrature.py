import numpy as np
import pytest

from semiparsim.stats.distance_conditioning import Conditioning
from semiparsim.stats.distance_quadrature import gauss_rule
from semiparsim.stats.distance_scores import DistanceScorer, Variable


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


@pytest.mark.parametrize("is_tied", [False, True])
def test_leaving_out_faint_rows_keeps_the_scores(rng, is_tied):
    z, noise, weights = rng.standard_t(4, size=1500), rng.normal(size=1500), np.ones(1500)
    x = np.column_stack([rng.standard_cauchy(1500), noise + z, np.maximum(z, 0)])
    y = Variable.of(np.maximum(z, 0)[:, None] if is_tied else (z * noise)[:, None])
    given = Conditioning.on(z[:, None], weights)
    quick, exact = (DistanceScorer(y, weights, given, exact=each).columns(x) for each in (False, True))
    assert quick == pytest.approx(exact, abs=1e-6)
