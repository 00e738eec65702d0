import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from semiparsim.stats import ruppert_sheather_wand, sheather_jones

REFERENCE = Path(__file__).parents[1] / "reference"
FROM_R = json.loads((REFERENCE / "bandwidth.json").read_text())["samples"]
INPUTS = pd.read_csv(REFERENCE / "bandwidth_inputs.csv")


@pytest.mark.parametrize("name", FROM_R)
def test_equal_r(name):
    rows, expected = INPUTS[INPUTS["sample"] == name], FROM_R[name]
    assert sheather_jones(rows.x) == pytest.approx(expected["sj_ste_fine"], rel=1e-3)
    assert sheather_jones(rows.x, "dpi") == pytest.approx(expected["sj_dpi_fine"], rel=1e-3)
    assert ruppert_sheather_wand(rows.x, rows.y) == pytest.approx(expected["dpill_fine"], rel=1e-3)


def test_many_columns_equal_one_at_a_time(rng):
    x = np.column_stack([rng.normal(size=200), rng.standard_cauchy(200), rng.lognormal(size=200)])
    np.testing.assert_allclose(sheather_jones(x), [sheather_jones(list(c)) for c in x.T], rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-150, 7.0, 1e150])
def test_follow_units_and_origin(unit, rng):
    x = rng.gamma(2, size=300)
    y = np.sin(x) + rng.normal(size=300)
    assert sheather_jones(-unit * (x + 50)) / unit == pytest.approx(sheather_jones(x), rel=1e-9)
    moved = ruppert_sheather_wand(unit * (x + 50), (y + 9) / unit)
    assert moved / unit == pytest.approx(ruppert_sheather_wand(x, y), rel=1e-7)


def test_a_far_outlier_does_not_coarsen_the_grid(rng):
    x = rng.normal(size=300)
    assert sheather_jones(np.append(x, 1e9)) == pytest.approx(sheather_jones(np.append(x, 100)), rel=1e-3)


def test_degenerate_data_give_a_usable_bandwidth(rng):
    x = rng.normal(size=200)
    mostly_zero = x * (x > 1)
    assert 0 < sheather_jones(mostly_zero) < mostly_zero.std()
    assert 0 < sheather_jones([0, 1]) < 1
    for a, b in [(x, 2 * x), (x, 0 * x), (x, x**2), (x.round(), x), (mostly_zero, x), (x[:6], x[6:12])]:
        assert 0 < ruppert_sheather_wand(a, b) <= np.ptp(a)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (sheather_jones, ([1, np.nan, 2],), "missing"),
        (sheather_jones, ([3, 3, 3],), "constant"),
        (sheather_jones, ([1, 2, 3], "cv"), "Unknown method"),
        (ruppert_sheather_wand, (range(9), range(8)), "9 values"),
        (ruppert_sheather_wand, (range(4), range(4)), "at least 6"),
        (ruppert_sheather_wand, ([1] * 9, range(9)), "constant"),
        (ruppert_sheather_wand, (range(9), [None] * 9), "y has missing"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
