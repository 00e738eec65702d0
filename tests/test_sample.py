"""The arrays that pilots see."""

import numpy as np
from numpy.testing import assert_array_equal

from semiparsim.sample import Sample


def sample(y, x, groups=None):
    return Sample(y, x, np.ones(len(y)), groups, np.zeros(x.shape[1], bool), np.random.default_rng(0))


def test_folds_follow_the_rows_whatever_their_order_and_units(rng):
    y, x, order = rng.normal(size=100), rng.normal(size=(100, 3)), rng.permutation(100)
    folds = sample(y, x).folds(5)
    assert_array_equal(np.bincount(folds), [20] * 5)
    assert_array_equal(sample(3 * y[order] + 1, 10 * x[order, ::-1]).folds(5), folds[order])


def test_folds_keep_clusters_whole(rng):
    groups = np.arange(100) % 20
    folds = sample(rng.normal(size=100), rng.normal(size=(100, 3)), groups).folds(5)
    assert_array_equal(folds, folds[groups])
    assert len(set(folds)) == 5
