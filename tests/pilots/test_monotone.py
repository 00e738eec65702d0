import numpy as np
from numpy.testing import assert_allclose

from semiparsim.pilots import Monotone
from semiparsim.simulate import Design


def test_recovers_a_noiseless_index_of_skewed_columns(make_sample):
    design = Design("tanh", "lognormal", p=60)
    data = design.draw(0)
    found = Monotone().estimate(make_sample(data.mean, data.exog))
    assert_allclose(found / np.linalg.norm(found), design.truth.unit, atol=0.01)


def test_keeps_the_given_number_of_columns(make_sample):
    data = Design("tanh", p=30).draw(0)
    assert np.count_nonzero(Monotone(sparsity=7).estimate(make_sample(data.endog, data.exog))) == 7
