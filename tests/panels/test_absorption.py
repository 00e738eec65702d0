"""The projector, against least squares on dummies."""

import numpy as np
import pytest

from semiparsim.stats.absorption import FactorProjector, Factors, within


def dummies(factors):
    return np.eye(sum(factors.sizes))[factors.codes].sum(axis=0)


def layouts():
    rng = np.random.default_rng(0)
    worker = np.arange(1200) // 4
    spells = np.cumsum((rng.random(1200) < 0.2) | (np.arange(1200) % 4 == 0))
    return {
        "one, with empty levels": ([2 * rng.integers(20, size=200)], [45]),
        "finest last": ([rng.integers(5, size=200), rng.integers(40, size=200)], [5, 40]),
        "three": (list(rng.integers([[30], [8], [5]], size=(3, 300))), [30, 8, 5]),
        "nested": ([worker, worker // 10], [300, 30]),
        "sparse and disconnected": ([worker, rng.integers(150, size=1201)[spells]], [300, 150]),
        "too dense to multiply out": (list(rng.integers([[300], [290]], size=(2, 20_000))), [300, 290]),
    }


@pytest.mark.parametrize("layout", layouts())
def test_residuals_and_rank_are_those_of_dummies(layout, rng):
    factors = Factors.of(*layouts()[layout])
    columns, root = rng.normal(size=(factors.codes.shape[1], 3)), rng.lognormal(size=factors.codes.shape[1])
    columns[:, 2] = 1
    design = dummies(factors) * root[:, None]
    expected = columns - dummies(factors) @ np.linalg.lstsq(design, columns * root[:, None], rcond=None)[0]
    np.testing.assert_allclose(within(factors, columns, root**2), expected, atol=1e-6)
    projector = FactorProjector(factors, root)
    assert projector.rank == np.linalg.matrix_rank(design) - 1
    assert projector.leverage.sum() == pytest.approx(projector.rank, rel=1e-3)
    assert (1 - projector.leverage >= (1 - projector.parts[0][1]) / 4).all()
    lost = (columns**2).sum(axis=0) - (projector.project(columns.copy()) ** 2).sum(axis=0)
    np.testing.assert_allclose(projector.explained(columns, np.ones(len(root))), lost, rtol=1e-6)


def test_leverage_is_exact_for_a_balanced_pair():
    factors = Factors.of(list(np.indices((9, 4)).reshape(2, -1)), [9, 4])
    hat = dummies(factors) @ np.linalg.pinv(dummies(factors))
    np.testing.assert_allclose(FactorProjector(factors, np.ones(36)).leverage + 1 / 36, np.diag(hat))
