import numpy as np
import pytest
from scipy import integrate, interpolate

from semiparsim.stats.spline import Spline, curvature_map

rng = np.random.default_rng(0)
KNOTS, VALUES = np.sort(rng.uniform(-3, 3, 9)), rng.standard_normal(9)
REFERENCE = interpolate.CubicSpline(KNOTS, VALUES, bc_type="natural")


@pytest.mark.parametrize("order", [0, 1, 2])
def test_equals_scipy_between_the_knots(order):
    u = np.linspace(KNOTS[0], KNOTS[-1], 200)
    np.testing.assert_allclose(Spline.through(KNOTS, VALUES)(u, order), REFERENCE(u, order), atol=1e-8)


def test_tails_are_tangent_lines():
    ends, beyond = KNOTS[[0, -1]], np.array([-5.0, 7.0])
    expected = REFERENCE(ends) + beyond * REFERENCE(ends, 1)
    np.testing.assert_allclose(Spline.through(KNOTS, VALUES)(ends + beyond), expected)


def test_roughness_is_the_integrated_squared_curvature():
    expected = integrate.quad(lambda u: REFERENCE(u, 2) ** 2, KNOTS[0], KNOTS[-1], points=KNOTS)[0]
    assert np.sum((curvature_map(KNOTS)[1] @ VALUES) ** 2) == pytest.approx(expected)
