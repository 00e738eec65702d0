"""The specification tests on clear cases. Their size and power are measured in the benchmarks."""

import numpy as np
import pytest

from semiparsim import SingleIndexModel


@pytest.mark.parametrize(
    ("mean", "linear", "single"),
    [
        (lambda x: x[:, 0] - x[:, 1], True, True),
        (lambda x: 3 * np.tanh(x[:, 0] - x[:, 1]), False, True),
        (lambda x: 3 * np.tanh(x[:, 0] - x[:, 1]) + x[:, 2] * x[:, 3], False, False),
    ],
)
@pytest.mark.parametrize("errors", [{}, {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(800) % 80}}])
def test_each_rejects_only_its_own_alternative(mean, linear, single, errors, rng):
    x = rng.normal(size=(800, 5))
    results = SingleIndexModel(mean(x) + rng.normal(size=800), x).fit(**errors)
    assert (results.test_linearity().pvalue > 1e-3) == linear
    assert (results.test_specification().pvalue > 1e-3) == single


def test_one_dummy_leaves_nothing_to_test(rng):
    d = rng.integers(2, size=(200, 1))
    result = SingleIndexModel(d[:, 0] + rng.normal(size=200), d).fit().test_linearity()
    assert np.isnan(result.pvalue)
    assert "not testable" in str(result)
