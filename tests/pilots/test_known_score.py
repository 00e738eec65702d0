import numpy as np
import pytest
from numpy.testing import assert_allclose

from semiparsim.pilots import KnownScore
from semiparsim.simulate import Design


@pytest.mark.parametrize("covariates", ["t5", "ar", "cs"])
def test_estimates_the_average_derivative(make_sample, covariates):
    design = Design("tanh", covariates, p=6, n=100_000)
    data = design.draw(0)
    found = KnownScore(design.distribution.score, threshold=0).estimate(make_sample(data.endog, data.exog))
    assert_allclose(found, design.truth.effects, atol=0.02)


def test_truncates_and_thresholds(make_sample):
    sample = make_sample(np.array([-3.0, 1, 2]), np.array([[-4, 0.3], [1, 0], [0.5, 0.1]]))
    found = KnownScore(np.negative, threshold=0.5, truncation=2).estimate(sample)
    assert_allclose(found, [(4 + 1 + 1) / 3 - 0.5, 0])


def test_score_of_the_wrong_shape_is_named(make_sample, rng):
    with pytest.raises(ValueError, match=r"KnownScore.*\(9, 2\).*\(9,\)"):
        KnownScore(lambda x: x[:, 0]).estimate(make_sample(rng.normal(size=9), rng.normal(size=(9, 2))))
