import numpy as np
import pytest
from numpy.testing import assert_allclose

from semiparsim.pilots import Lasso
from semiparsim.stats.moments import standardize


@pytest.mark.parametrize("active", [3, 70])
def test_equals_scikit_learn_on_the_same_folds(make_sample, rng, active):
    """With 70 active columns the path must be lengthened."""
    linear_model = pytest.importorskip("sklearn.linear_model")
    weights = np.tile([0.5, 1.5], 150)
    x = standardize(rng.normal(size=(300, 120)), weights).values
    y = standardize(x[:, :active].sum(axis=1, keepdims=True) + rng.normal(size=(300, 1)), weights).values[
        :, 0
    ]
    folds = make_sample(y, x, weights).folds(5)
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)]
    penalties = np.geomspace(1, 1e-3, 101) * np.abs((weights * y) @ x).max() / 300
    peer = linear_model.LassoCV(alphas=penalties, cv=splits, tol=1e-8).fit(x, y, sample_weight=weights)
    assert_allclose(Lasso().estimate(make_sample(y, x, weights)), peer.coef_, atol=3e-3)


def test_one_cluster_cannot_be_cross_validated(make_sample, rng):
    sample = make_sample(rng.normal(size=30), rng.normal(size=(30, 2)), groups=np.zeros(30, int))
    with pytest.raises(ValueError, match="two clusters"):
        Lasso().estimate(sample)
