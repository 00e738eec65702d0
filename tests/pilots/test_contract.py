"""What every pilot promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiparsim import SingleIndexModel, pilots, simulate

DESIGN = simulate.Design("tanh", "normal", [2, -1, 1], p=12, n=500, errors=lambda z, u, mean: 0.3 * z)
DATA, TRUTH = DESIGN.draw(1), DESIGN.truth.unit


class LeastSquares:
    def estimate(self, sample):
        root = np.sqrt(sample.weights)
        x = np.column_stack([root, root[:, None] * sample.exog])
        return np.linalg.lstsq(x, root * sample.endog, rcond=None)[0][1:].tolist()


EQUIVARIANT = {
    **{name: name for name in ("copula", "sir", "monotone", "gaussian", "lasso", "second-order")},
    "screened": pilots.Screened("lasso", method="sis", size=6),
    "user's": LeastSquares(),
}
ALL = EQUIVARIANT | {"known": pilots.KnownScore(np.negative), "fixed": pilots.Fixed(TRUTH + 0.03)}
every_pilot = pytest.mark.parametrize("pilot", ALL.values(), ids=ALL)
equivariant_pilots = pytest.mark.parametrize("pilot", EQUIVARIANT.values(), ids=EQUIVARIANT)


def direction(pilot, y=DATA.endog, x=DATA.exog, **options):
    return SingleIndexModel(y, x, **options).fit_pilot(pilot).params


def distance(a, b):
    a, b = a / np.linalg.norm(a), b / np.linalg.norm(b)
    return min(np.linalg.norm(a - b), np.linalg.norm(a + b))


@every_pilot
def test_finds_the_direction_and_repeats_it(pilot):
    found = direction(pilot)
    assert_allclose(np.linalg.norm(found), 1)
    assert distance(found, TRUTH) < 0.3
    assert_array_equal(direction(pilot), found)


@every_pilot
@pytest.mark.parametrize(("method", "tolerance"), [("refined", 0.08), ("liu-tao", 0.2)])
def test_feeds_both_methods(pilot, method, tolerance):
    results = SingleIndexModel(DATA.endog, DATA.exog).fit(method=method, pilot=pilot)
    assert distance(results.params, TRUTH) < tolerance
    assert (results.pvalues[:3] < 1e-4).all()


@every_pilot
def test_default_fit_survives_pure_noise(pilot, rng):
    results = SingleIndexModel(rng.normal(size=500), DATA.exog).fit(pilot=pilot)
    assert np.isfinite(results.bse).all()


@every_pilot
def test_ignores_row_order_and_the_outcomes_units(pilot, rng):
    rows = rng.permutation(500)
    assert distance(direction(pilot, 1e3 * DATA.endog[rows] + 50, DATA.exog[rows]), direction(pilot)) < 1e-6


@equivariant_pilots
def test_follows_the_columns_units_origin_and_order(pilot, rng):
    order, scale = rng.permutation(12), rng.choice([-1, 1], 12) * 10.0 ** rng.uniform(-2, 2, 12)
    found = direction(pilot, x=(DATA.exog[:, order] + rng.normal(size=12)) * scale)
    assert distance(found * scale, direction(pilot)[order]) < 1e-6


@every_pilot
def test_uses_the_weights(pilot, rng):
    """Rows from another model count for nothing if their weights are tiny."""
    other = rng.normal(size=(500, 12))
    y, x = np.r_[DATA.endog, 1.5 * np.tanh(other[:, 7])], np.vstack([DATA.exog, other])
    assert distance(direction(pilot, y, x, weights=np.repeat([1, 1e-4], 500)), TRUTH) < 0.3


@equivariant_pilots
def test_handles_a_single_column(pilot):
    assert_allclose(np.abs(direction(pilot, x=DATA.exog[:, :1])), [1])
