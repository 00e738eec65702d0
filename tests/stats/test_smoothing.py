import numpy as np
from scipy.stats import norm

from semiparsim.stats.smoothing import KernelSmoother, kernel_densities


def test_densities_equal_the_plain_sums(rng):
    samples = np.sort([rng.normal(size=300), rng.standard_cauchy(300)], axis=1)
    weights, bandwidths = rng.dirichlet(np.full(300, 5), size=2), np.array([0.3, 0.5])
    density, slope = kernel_densities(samples, weights, bandwidths)
    for j, h in enumerate(bandwidths):
        offsets = np.subtract.outer(samples[j], samples[j]) / h
        np.testing.assert_allclose(density[j], norm.pdf(offsets) @ weights[j] / h, rtol=0.01)
        np.testing.assert_allclose(slope[j], -offsets * norm.pdf(offsets) @ weights[j] / h**2, atol=0.003)


def test_smoother_equals_the_plain_sums(rng):
    u, y, weights = np.append(rng.normal(size=299), 1e6), rng.normal(size=300), rng.uniform(0.5, 2, 300)
    offsets = np.subtract.outer(u, u) / 0.4
    kernel, smoother = norm.pdf(offsets) * weights, KernelSmoother(u, weights, 0.4)
    np.testing.assert_allclose(smoother.means(y), kernel @ y / kernel.sum(axis=1), atol=0.005)
    np.testing.assert_allclose(smoother.slopes(y), -offsets * kernel @ y / 0.4, atol=0.1)
    np.fill_diagonal(kernel, 0)
    np.testing.assert_allclose(smoother.other_sums(y), kernel @ y, atol=0.05)
    assert abs(smoother.other_sums()[-1]) < 1e-14


def test_rows_out_of_reach_follow_their_neighbours():
    smoother = KernelSmoother(np.array([0.0, 50, 100, 900]), np.array([1.0, 0, 1, 0]), 1.0)
    np.testing.assert_allclose(smoother.means(np.array([2.0, 99, 4, 99])), [2, 3, 4, 4])
