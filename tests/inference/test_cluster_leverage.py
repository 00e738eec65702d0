"""Powers of the clusters' blocks, by the series and by eigenvectors, against scipy's matrix power."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from semiparsim.inference.cluster_leverage import OwnBlocks


@pytest.mark.parametrize("power", [0.5, 0.8, 1])
@pytest.mark.parametrize("width", [3, 20])
def test_light_and_heavy_clusters_of_any_size(rng, power, width):
    codes = rng.permutation(np.repeat(np.arange(46), [1] * 10 + [4] * 30 + [15, 15, 15, 30, 30, 150]))
    x = rng.standard_t(3, size=(len(codes), width))
    hat_root, values = np.linalg.qr(x)[0], rng.normal(size=len(codes))
    blocks, expected = OwnBlocks.of(hat_root, codes), np.empty(len(codes))
    for rows in codes == np.arange(46)[:, None]:
        left = np.eye(rows.sum()) - hat_root[rows] @ hat_root[rows].T
        expected[rows] = linalg.fractional_matrix_power(left, -power).real @ values[rows]
    assert 0 < blocks.is_light.mean() < 1
    assert_allclose(blocks.enlarged(values, power), expected, atol=1e-9)


def test_many_small_leverages_need_no_eigenvectors_though_they_add_up(rng):
    hat_root = np.linalg.qr(rng.normal(size=(2000, 50)))[0]
    assert OwnBlocks.of(hat_root, np.arange(2000) % 40).is_light.all()
