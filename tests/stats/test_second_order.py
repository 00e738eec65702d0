import numpy as np
import pytest
from numpy.testing import assert_allclose

from semiparsim.simulate import Design
from semiparsim.stats.moments import standardize
from semiparsim.stats.second_order import second_order_direction

WEIGHTS = np.ones(500)


@pytest.mark.parametrize("link", ["square", "abs", "II"])
@pytest.mark.parametrize("covariates", ["normal", "ar8", "cs", "skew", "dummy"])
def test_finds_the_index(link, covariates):
    design, correlations = Design(link, covariates), []
    for data in map(design.draw, range(5)):
        x = standardize(data.exog).values
        index = x @ second_order_direction(x, data.endog, WEIGHTS)
        correlations.append(abs(np.corrcoef(index, data.exog @ design.truth.unit)[0, 1]))
    assert np.median(correlations) > 0.9


def test_ignores_column_order_and_signs(rng):
    data = Design("square", "skew", p=50).draw(rng)
    x, order, signs = standardize(data.exog).values, rng.permutation(50), rng.choice([-1, 1], 50)
    expected = second_order_direction(x, data.endog, WEIGHTS)[order] * signs
    assert_allclose(second_order_direction(x[:, order] * signs, data.endog, WEIGHTS), expected, atol=1e-9)


def test_constant_outcome_or_columns_give_zeros(rng):
    assert not second_order_direction(rng.normal(size=(500, 3)), WEIGHTS, WEIGHTS).any()
    assert not second_order_direction(np.zeros((500, 3)), rng.normal(size=500), WEIGHTS).any()
