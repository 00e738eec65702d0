import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiparsim.pilots import Lasso
from semiparsim.pilots.screened import Screened
from semiparsim.sample import Sample
from semiparsim.screening import screen


def wide_sample(rng, n=100, p=300):
    x = rng.normal(size=(n, p))
    y = x[:, 5] - x[:, 50] + x[:, 0] + 0.3 * rng.normal(size=n)
    return Sample(y, x, np.ones(n), None, np.zeros(p, dtype=bool), rng)


@pytest.mark.parametrize("method", ["sis", "isis", "dc"])
def test_the_inner_pilot_sees_what_screen_selects(rng, method):
    sample = wide_sample(rng)
    pilot = Screened("lasso", method)
    kept = np.sort(screen(sample.endog, sample.exog, method=method).selected)
    assert_array_equal(pilot.columns(sample), kept)
    assert pilot.inspect(sample).screened_to == len(kept) == 22
    assert set(np.flatnonzero(pilot.start(sample))) <= set(kept)
    direction = pilot.estimate(replace(sample, rng=np.random.default_rng(1)))
    inner = Lasso().estimate(replace(sample.take_columns(kept), rng=np.random.default_rng(1)))
    assert_allclose(direction, np.bincount(kept, inner, 300) / np.abs(inner).max())


def test_a_given_column_is_always_kept(rng):
    sample = wide_sample(rng)
    pilot = Screened("lasso", given=sample.exog[:, [0, 200]], size=2, method="sis")
    assert_array_equal(pilot.columns(sample), [0, 5, 50, 200])


@pytest.mark.parametrize("method", ["sis", "dc", "cdc"])
def test_whole_weights_equal_repeated_rows(rng, method):
    sample, counts, z = wide_sample(rng), rng.integers(1, 5, size=100), rng.normal(size=100)
    rows = np.repeat(np.arange(100), counts)

    def kept(sample, z):
        options = {"given": z, "bandwidth": 0.5} if method == "cdc" else {}
        return Screened("lasso", method, size=30, **options).columns(sample)

    weighted = replace(sample, weights=counts / counts.mean())
    assert_array_equal(kept(weighted, z), kept(sample.take_rows(rows), z[rows]))


def test_ties_do_not_depend_on_column_order_or_units(rng):
    sample = wide_sample(rng, n=30)
    sample = replace(sample, endog=1.0 * (sample.endog > 0), exog=1.0 * (sample.exog > 0))
    order = rng.permutation(300)
    moved = replace(sample, exog=sample.exog[:, order] * rng.lognormal(size=300))
    for size in range(5, 40, 5):
        pilot = Screened("lasso", "sis", size=size)
        assert_array_equal(np.sort(order[pilot.columns(moved)]), pilot.columns(sample))


def test_exog_is_not_copied(rng):
    sample = wide_sample(rng, n=200, p=20_000)
    tracemalloc.start()
    Screened("lasso", "sis").columns(sample)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sample.exog.nbytes / 4


def test_bad_options_are_refused_at_once(rng):
    with pytest.raises(ValueError, match="Unknown pilot"):
        Screened("lars")
    with pytest.raises(ValueError, match="needs given"):
        Screened("lasso", "cdc")
    with pytest.raises(ValueError, match="100 rows"):
        Screened("lasso", given=np.ones(3)).estimate(wide_sample(rng))
