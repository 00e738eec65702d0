"""The reference values are from R: LassoSIR(X, y, H = 10, no.dim = 1, screening = FALSE)."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from semiparsim.pilots import LassoSIR

REFERENCE = Path(__file__).parents[1] / "reference"
EXPECTED = json.loads((REFERENCE / "lassosir.json").read_text())
INPUTS = np.loadtxt(REFERENCE / "lassosir_inputs.csv", delimiter=",", skiprows=1)
Y, X = INPUTS[:, 0], INPUTS[:, 1:]


@pytest.mark.parametrize("standardize", [True, False])
def test_direction_matches_r(make_sample, standardize):
    found = LassoSIR(standardize=standardize).estimate(make_sample(Y, X))
    assert np.linalg.norm(found / np.linalg.norm(found) - EXPECTED["direction"]) < 0.03


def test_eigenvalues_match_r(make_sample):
    fit = LassoSIR(standardize=False).inspect(make_sample(Y, X))
    assert_allclose(fit.eigenvalues, EXPECTED["eigenvalues"], atol=1e-10)


@pytest.mark.parametrize("y", [1.0 * (np.median(Y) < Y), np.maximum(Y, np.quantile(Y, 0.6)), np.round(Y / 2)])
def test_ties_share_a_slice(make_sample, rng, y):
    rows = rng.permutation(len(y))
    found = LassoSIR().estimate(make_sample(y, X))
    assert_allclose(LassoSIR().estimate(make_sample(y[rows], X[rows])), found, atol=1e-9)
    assert found @ EXPECTED["true_beta"] > 0.9 * np.linalg.norm(found)
