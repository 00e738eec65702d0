import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from semiparsim.exceptions import SizeLimitError
from semiparsim.stats.distance import conditional_distance_correlation, distance_correlation
from semiparsim.stats.distance_conditioning import Conditioning
from semiparsim.stats.distance_scores import TOLERANCE, DistanceScorer, Variable

REFERENCE = Path(__file__).parents[1] / "reference"
R = json.loads((REFERENCE / "cdc.json").read_text())
INPUTS = pd.read_csv(REFERENCE / "cdc_inputs.csv")
COLUMNS = [f"x{j}" for j in range(1, 9)]
CASES = [pytest.param(case, id=case["name"]) for case in R["cases"] if case["index"] == 1]


def gaps(x):
    x = np.asarray(x, dtype=np.longdouble).reshape(len(x), -1)
    return np.sqrt(((x[:, None] - x) ** 2).sum(axis=-1))


def by_definition(a, b, kernel, weights=None):
    """The statistic from doubly centred distance matrices, in extended precision."""
    weights = np.ones(len(a)) if weights is None else weights
    ratios = []
    for row in kernel.astype(np.longdouble) * weights:
        w = row / row.sum()
        A, B = (d - d @ w - (d @ w)[:, None] + w @ d @ w for d in (a, b))
        product = (w @ A**2 @ w) * (w @ B**2 @ w)
        ratios.append(w @ (A * B) @ w / np.sqrt(product) if product > 0 else 0)
    return float(np.average(ratios, weights=weights))


def gaussian(z, bandwidth):
    return np.exp(-(gaps(z / bandwidth) ** 2) / 2)


@pytest.mark.parametrize("case", CASES)
def test_conditional_equals_r(case):
    rest = INPUTS[case["y"]], INPUTS[case["z"]], case["kernel_sd"]
    scores = [conditional_distance_correlation(INPUTS[name], *rest) for name in COLUMNS]
    assert_allclose(scores, case["cdcor"], rtol=0, atol=1e-12)
    if "cdcor_x1x2_jointly" in case:
        jointly = conditional_distance_correlation(INPUTS[["x1", "x2"]], *rest)
        assert jointly == pytest.approx(case["cdcor_x1x2_jointly"], abs=1e-12)


@pytest.mark.parametrize(("key", "outcome"), [("y1", "y1"), ("y12", ["y1", "y2"])])
def test_plain_equals_r(key, outcome):
    values = [distance_correlation(INPUTS[name], INPUTS[outcome]) for name in COLUMNS]
    assert_allclose(values, R["dcor"][key], rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_weights_ties_cells_and_factors_follow_the_definition(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(25, 50)
    z, cell, weights = (
        rng.normal(size=n).round(seed % 3),
        rng.integers(2, size=n) * 1.0,
        rng.uniform(0.2, 3, n),
    )
    levels = rng.integers(4, size=(2, n))
    kinds = [
        [
            (Variable.of(v), gaps(v))
            for v in (rng.standard_t(2, (n, 1)).round(seed % 4), rng.normal(size=(n, 2)))
        ]
        + [(Variable.of_group(np.eye(4)[codes, 1:], weights), gaps(np.eye(4)[codes]))]
        for codes in levels
    ]
    same_cell = cell[:, None] == cell
    for conditioning, kernel in [
        (None, np.ones((n, n))),
        (Conditioning.on(cell[:, None], weights), same_cell),
        (
            Conditioning.on(np.c_[z, cell], weights, 0.7, np.array([False, True])),
            same_cell * gaussian(z, 0.7),
        ),
    ]:
        for y, b in kinds[0]:
            scorer = DistanceScorer(y, weights, conditioning)
            for x, a in kinds[1]:
                assert scorer.variable(x) == pytest.approx(by_definition(a, b, kernel, weights), abs=1e-10)


@pytest.mark.parametrize("outcomes", [1, 2])
@pytest.mark.parametrize("gap", [3, 5, 7, 9])
def test_isolated_rows_and_locally_constant_columns_lose_no_digits(gap, outcomes):
    rng = np.random.default_rng(gap)
    z = np.r_[rng.uniform(-1, 0, 30), 0.0, 0.5 * gap, -1 - 0.5 * gap, -1.1 - 0.5 * gap]
    y = rng.normal(size=(len(z), outcomes))
    for x in (rng.normal(size=len(z)), z > -0.5, z > 0.1, z):
        expected = by_definition(gaps(x), gaps(y), gaussian(z, 0.5))
        assert conditional_distance_correlation(x, y, z, 0.5) == pytest.approx(expected, abs=1e-10)


def test_wide_bandwidth_gives_the_squared_plain_statistic():
    x, y, z = INPUTS["x1"], INPUTS["y1"], INPUTS["z1"]
    assert conditional_distance_correlation(x, y, z, 1e9) == pytest.approx(distance_correlation(x, y) ** 2)


def test_many_rows_match_the_normal_closed_form():
    rho = 0.6
    x, noise = np.random.default_rng(0).normal(size=(2, 200_000))
    top = rho * np.arcsin(rho) + np.sqrt(1 - rho**2) - rho * np.arcsin(rho / 2) - np.sqrt(4 - rho**2) + 1
    expected = np.sqrt(top / (1 + np.pi / 3 - np.sqrt(3)))
    assert distance_correlation(x, rho * x + 0.8 * noise) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("scale", [1e-150, -3.0, 1e150])
def test_units_do_not_matter(scale):
    x, y, z = INPUTS["x1"], INPUTS[["y1", "y2"]], INPUTS[["z1", "z2"]]
    expected = conditional_distance_correlation(x, y, z)
    assert conditional_distance_correlation(x * scale, y * scale, z * [scale, 7]) == pytest.approx(expected)


def test_a_constant_has_no_correlation():
    constant, y, z = np.full(60, 0.1), INPUTS["y1"], INPUTS["z1"]
    assert distance_correlation(constant, y) == distance_correlation(y, constant) == 0
    assert conditional_distance_correlation(constant, y, z) == 0


def test_default_bandwidth_widens_for_many_columns():
    x, y, *z = np.random.default_rng(0).normal(size=(22, 60))
    assert 0 < conditional_distance_correlation(x, y, np.transpose(z)) < 0.9


@pytest.mark.parametrize(
    ("bandwidth", "message"),
    [(1e-4, "only themselves"), (1e-300, "only themselves"), (0, "positive"), ([1, 2], "one per column")],
)
def test_bad_bandwidth_is_refused(bandwidth, message):
    with pytest.raises(ValueError, match=message):
        conditional_distance_correlation(INPUTS["x1"], INPUTS["y1"], INPUTS["z1"], bandwidth)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="same number of rows"):
        distance_correlation([1, 2, 3], [1, 2])
    with pytest.raises(ValueError, match="y has missing"):
        distance_correlation([1, 2, 3], [1, 2, np.nan])


def test_work_past_the_limits_is_refused():
    x = np.random.default_rng(0).normal(size=(120_000, 3))
    with pytest.raises(SizeLimitError, match=r"1.4e\+10 distances"):
        distance_correlation(x[:, :2], x[:, 2])
    with pytest.raises(SizeLimitError, match="Round"):
        conditional_distance_correlation(x[:60_000, 0], x[:60_000, 1], x[:60_000, 1:])


@pytest.mark.parametrize("tails", [2, 100])
@pytest.mark.parametrize("outcome", ["continuous", "step", "rare"])
def test_quadrature_stays_within_its_tolerance(rng, tails, outcome):
    n = 1200
    z, noise, weights = rng.standard_t(tails, n), rng.normal(size=n), rng.uniform(0.5, 2, n)
    rare = np.arange(n) < 3
    # Where x and y are both nearly constant, the local correlation jumps, and the rule must give way.
    x = np.c_[noise + rng.normal(size=n), z, rng.standard_cauchy(n), z > 0, rare, rng.random(n) < 0.05]
    y = {"continuous": noise + z, "step": z + 0.05 * noise > 0, "rare": np.arange(n) < 6}[outcome]
    problem = Variable.of(1.0 * y[:, None]), weights, Conditioning.on(z[:, None], weights)
    exact = DistanceScorer(*problem, exact=True).columns(x)
    scorer = DistanceScorer(*problem)
    assert_allclose(scorer.columns(x), exact, rtol=0, atol=1e-9 if outcome == "continuous" else TOLERANCE)
    assert_allclose([scorer.group(x[:, [j]]) for j in (3, 4)], exact[3:5], rtol=0, atol=TOLERANCE)


def test_a_dummy_and_its_complement_score_alike_far_from_their_rare_rows():
    z, rows = np.linspace(0, 30, 300), np.arange(300)
    x, y = 1.0 * (rows < 3), 1.0 * (rows < 6)
    scores = [conditional_distance_correlation(a, b, z, 1) for a in (x, 1 - x) for b in (y, 1 - y)]
    assert_allclose(scores, scores[0], rtol=0, atol=1e-12)
