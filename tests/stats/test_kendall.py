import numpy as np
import pandas as pd
import pytest

from semiparsim.stats import kendall_matrix


@pytest.mark.parametrize("n", [2, 3, 63, 64, 65, 129, 700, 2501, 4200])
def test_equals_scipy_with_and_without_ties(n, rng):
    x = rng.normal(size=(n, 6)) + rng.normal(size=(n, 1))
    x[:, 1], x[:, 3], x[:, 4] = x[:, 1].round(), x[:, 3].round(1), np.arange(n) % 2
    np.testing.assert_allclose(kendall_matrix(x), pd.DataFrame(x).corr("kendall"), atol=1e-14)


def test_many_columns_span_several_tiles(rng):
    x = rng.normal(size=(600, 70))
    chosen = [0, 26, 27, 28, 69]
    expected = pd.DataFrame(x[:, chosen]).corr("kendall")
    np.testing.assert_allclose(kendall_matrix(x)[np.ix_(chosen, chosen)], expected, atol=1e-14)


def test_constant_column_is_nan_off_the_diagonal():
    tau = kendall_matrix([[1, 5, 3], [2, 5, 2], [3, 5, 1]])
    np.testing.assert_array_equal(tau, [[1, np.nan, -1], [np.nan, 1, np.nan], [-1, np.nan, 1]])


def test_any_dtype_gives_the_same(rng):
    frame = pd.DataFrame({"a": rng.integers(9, size=50), "b": rng.random(50) < 0.5, "c": rng.normal(size=50)})
    expected = kendall_matrix(frame.to_numpy(float))
    for given in (frame, frame.convert_dtypes(), frame.to_numpy().tolist()):
        np.testing.assert_array_equal(kendall_matrix(given), expected)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None], dtype="Int64")}), "Column 'b' of x has missing"),
        ([[1, np.inf], [2, 3]], "Column 1 of x has missing"),
        (np.ma.masked_equal([[1, 2], [9, 3]], 9), "Column 0 of x has missing"),
        ([["a", "b"], ["c", "d"]], "numbers only"),
        ([1, 2, 3], "shape"),
        ([[1, 2]], "at least 2 rows"),
    ],
)
def test_bad_input_is_named(x, message):
    with pytest.raises(ValueError, match=message):
        kendall_matrix(x)
