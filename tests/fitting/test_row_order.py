"""Long data are searched on a sample. How the data are sorted or coded must not change that sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from semiparsim import SingleIndexModel
from semiparsim.inference.covariance import Covariance
from semiparsim.sample import LONG_ROWS
from semiparsim.stats.row_order import sorted_rows, standard_squares

CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}


@pytest.fixture(scope="module")
def data():
    """Like a survey: most rows have copies, and one level is rare."""
    rng, n = np.random.default_rng(0), LONG_ROWS
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 60, n),
            "school": rng.integers(8, 20, n),
            "z": rng.integers(2, size=n),
            "kind": rng.choice(list("pqrs"), n, p=[0.3, 0.5, 0.2 - 1e-3, 1e-3]),
            "firm": rng.integers(2000, size=n),
            "hours": rng.integers(1, 4, n),
        }
    )
    frame["d"] = frame.z + rng.integers(3, size=n)
    index = frame.eval("0.05 * (age - 40) + 0.2 * (school - 14) + 0.3 * d") + 0.5 * (frame.kind == "q")
    return frame.assign(y=rng.poisson(2 + np.tanh(index)))


def statistics(formula, data, building=None, **options):
    return SingleIndexModel.from_formula(formula, data, **building or {}).fit(**options).tvalues


@pytest.mark.parametrize(
    ("rows", "more", "building", "options"),
    [
        (40_000, "", {}, {}),
        (LONG_ROWS, " + kind", {}, {}),
        (LONG_ROWS, "", {"weights": "hours"}, {}),
        (LONG_ROWS, "", {"offset": "z"}, {}),
        (LONG_ROWS, "", {}, CLUSTERED),
        (LONG_ROWS, " + [d ~ z]", {}, {}),
    ],
)
def test_the_order_of_the_rows_changes_nothing(data, rows, more, building, options):
    given, shuffled = (
        statistics("y ~ age + school" + more, each, building, **options)
        for each in (data[:rows], data[:rows].sample(frac=1, random_state=1))
    )
    assert_allclose(shuffled, given, rtol=0, atol=1e-5)


def test_copies_of_a_row_are_sorted_by_their_clusters(data):
    def sorted_firms(rows):
        built = SingleIndexModel.from_formula("y ~ age + school", rows).model_data
        inputs = built.inputs(built.outcome.family, Covariance("cluster", (rows.firm.to_numpy(),)))
        return rows.firm.to_numpy()[inputs.order]

    assert_array_equal(sorted_firms(data.sample(frac=1, random_state=1)), sorted_firms(data))


def test_a_pilot_gets_the_same_rows_in_any_order(data):
    given, shuffled = (
        SingleIndexModel.from_formula("y ~ age + school", each).fit().pilot_params
        for each in (data, data.sample(frac=1, random_state=1))
    )
    assert_allclose(shuffled, given, rtol=1e-9)


def test_units_origins_and_reference_levels_change_nothing(data):
    given = statistics("y ~ age + I(age**2) + school + d + kind", data)
    recoded = data.assign(age=data.age + 100, d=data.d / 1000 - 5, y=data.y * 7)
    found = statistics("y ~ C(kind, Treatment('r')) + d + school + age + I(age**2)", recoded)
    assert_allclose(found[["school", "d"]], given[["school", "d"]], rtol=0, atol=1e-5)


@pytest.mark.parametrize("layout", "CF")
def test_standard_squares(rng, layout):
    x = np.array(1e6 + rng.normal(size=(20_001, 4)) * [1, 0, 1e3, 1], order=layout)
    expected = (stats.zscore(x[:, [0, 2]]) ** 2).sum(axis=1)
    assert_allclose(standard_squares(x, np.arange(3)), expected, atol=1e-7)


@pytest.mark.parametrize("n", [255, 256, 70_000])
def test_keys_that_differ_only_in_their_last_bits_are_sorted(rng, n):
    keys, groups = rng.integers(5, size=n) + 1e-14 * rng.integers(9, size=n), rng.integers(4, size=n)
    assert_array_equal(sorted_rows(keys), np.argsort(keys, kind="stable"))
    assert_array_equal(sorted_rows(keys, [groups]), np.lexsort((groups, keys)))
