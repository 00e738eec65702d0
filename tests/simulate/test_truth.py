import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from semiparsim.simulate import Design
from semiparsim.terms.scale import TAIL_SHARE


def test_closed_form_for_a_normal_index():
    truth = Design("I", "ar", p=8).truth
    v = truth.unit @ 0.5 ** np.abs(np.subtract.outer(range(8), range(8))) @ truth.unit
    inner = stats.truncnorm(*stats.norm.interval(1 - 2 * TAIL_SHARE), scale=np.sqrt(v))
    variance = inner.expect(lambda u: (3 * u + 10 * np.sin(u)) ** 2)
    assert_allclose(truth.outcome, truth.unit * np.sqrt(variance / inner.var()), rtol=1e-4)
    assert_allclose(truth.effects, truth.unit * (3 + 10 * np.exp(-v / 2)), rtol=1e-4)


@pytest.mark.parametrize("coefficients", ["five", "decay", "dense"])
def test_agrees_with_a_large_sample(coefficients):
    """With 40 columns, some of the dummies enter through the normal approximation."""
    design = Design("binary", "dummies", coefficients, p=40, n=150_000)
    data, truth = design.draw(0), design.truth
    u, weights = data.exog @ truth.unit, data.mean * (1 - data.mean)
    inner = u == u.clip(*np.quantile(u, [TAIL_SHARE, 1 - TAIL_SHARE]))
    of_index, of_predictor = np.diag(np.cov(u, 3 * np.tanh(u), aweights=weights * inner))
    assert_allclose(truth.outcome, truth.unit * np.sqrt(of_predictor / of_index), rtol=0.01)
    assert_allclose(truth.effects[0], truth.unit[0] * np.mean(3 * weights / np.cosh(u) ** 2), rtol=0.01)
    without = u - truth.unit[2] * data.exog[:, 2]
    change = special.expit(3 * np.tanh(without + truth.unit[2])) - special.expit(3 * np.tanh(without))
    assert_allclose(truth.effects[2], change.mean(), rtol=0.01)


def test_sign_follows_the_trend():
    falling = Design(np.negative, p=5).truth
    assert falling.signed
    assert_allclose(falling.outcome, -falling.unit)
    assert not Design("square", p=5).truth.signed
    assert not Design("noise", p=5).truth.outcome.any()
