"""Fixtures shared by all tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """``shared_data("pension")`` reads a data set kept beside the repository, or skips the test."""

    def load(name):
        for path in SHARED_DATA.glob(f"{name}.csv*"):
            return pd.read_csv(path)
        pytest.skip(f"{name} is not in {SHARED_DATA}")

    return load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame():
    """300 clean rows: outcomes y and event; x1 to x3, a positive size, a dummy d, a factor g; w and firm."""
    rng, n = np.random.default_rng(1), 300
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x1", "x2", "x3"])
    data["size"] = rng.lognormal(sigma=0.5, size=n)
    data["d"] = rng.integers(2, size=n)
    data["g"] = rng.choice(["a", "b", "c"], size=n)
    data["w"] = rng.uniform(0.5, 2, size=n)
    data["firm"] = rng.integers(40, size=n)
    index = data.x1 - 0.7 * data.x2 + 0.5 * data.d + 0.4 * (data.g == "c")
    data["y"] = index + np.tanh(index) + 0.5 * rng.normal(size=n)
    data["event"] = (index + rng.logistic(size=n) > 0).astype(int)
    return data
