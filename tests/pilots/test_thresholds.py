import numpy as np

from semiparsim.pilots.thresholds import adaptive_threshold, threshold


def test_each_rule_minimises_its_penalised_square():
    grid = np.linspace(-6, 6, 12001)
    size = np.abs(grid)
    scad = np.where(size < 1, size, (7.4 * np.minimum(size, 3.7) - np.minimum(size, 3.7) ** 2 - 1) / 5.4)
    values = np.array([-5, -3, -1.5, -0.5, 0, 0.9, 1.1, 2.5, 3.6, 4])
    for rule, penalty in {"lasso": size, "scad": scad, "hard": (size > 1e-9) / 2}.items():
        best = grid[np.argmin((grid - values[:, None]) ** 2 / 2 + penalty, axis=1)]
        np.testing.assert_allclose(threshold(values, 1.0, rule), best, atol=1e-3)


def test_adaptive_rule_keeps_first_stage_zeros_even_at_level_zero():
    values, first = np.array([3.0, -2, 1]), np.array([2.0, -0.5, 0])
    np.testing.assert_allclose(adaptive_threshold(values, 0.5, first), [2.75, -1, 0])
    np.testing.assert_allclose(adaptive_threshold(values, 0.0, first), [3, -2, 0])
