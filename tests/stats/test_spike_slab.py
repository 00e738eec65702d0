"""The spike-and-slab posterior."""

import numpy as np
from numpy.testing import assert_allclose

from semiparsim.stats.spike_slab import Observed, posterior_mean


def posterior(gram, products, flat=None):
    p = len(products)
    flat = np.zeros(p, bool) if flat is None else flat
    return posterior_mean(gram, products, np.ones(p), flat, np.abs(products) > 3, Observed(*np.zeros((2, 0))))


def test_keeps_clear_signals_and_shrinks_noise(rng):
    truth = np.pad([12.0, -15.0, 20.0], (0, 47))
    observed = truth + rng.normal(size=50)
    result = posterior(np.eye(50), observed)
    assert_allclose(result.means[:3], observed[:3], rtol=0.03)
    assert np.sum((result.means - truth) ** 2) < np.sum((observed - truth) ** 2) / 4


def test_flat_coefficients_solve_their_normal_equations_in_any_order(rng):
    x = rng.normal(size=(60, 12)) + rng.normal(size=(60, 1))
    x /= np.linalg.norm(x, axis=0)
    gram, products = x.T @ x, x.T @ (8 * x[:, 4] + rng.normal(size=60))
    flat, order = np.arange(12) < 2, rng.permutation(12)
    means = posterior(gram, products, flat).means
    assert_allclose((gram @ means)[flat], products[flat], atol=1e-6)
    assert_allclose(
        posterior(gram[order][:, order], products[order], flat[order]).means, means[order], atol=1e-6
    )
