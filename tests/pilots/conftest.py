import numpy as np
import pytest

from semiparsim.pilots import Sample


@pytest.fixture
def make_sample():
    def make(y, x, weights=None, groups=None):
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        discrete = np.array([len(np.unique(column)) <= 5 for column in x.T])
        return Sample(y, x, weights, groups, discrete, np.random.default_rng(0))

    return make
