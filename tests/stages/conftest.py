import numpy as np
import pandas as pd
import pytest


def draw(n=1000, seed=1, strength=0.7):
    """d and the dummy t share the cause v with each outcome. The true index is 0.5 d + 0.5 x."""
    rng = np.random.default_rng(seed)
    x, x2, z, z2, v, e = rng.normal(size=(6, n))
    firm = rng.integers(n // 10, size=n)
    d = strength * (z + 0.5 * z2) + 0.3 * x + v
    t = 1.0 * (1.5 * z + 0.3 * x + v > 0)
    index = 0.5 * d + 0.5 * x + 0.6 * v
    seen = 1.0 * (0.4 + z + 0.7 * x + v > 0)
    return pd.DataFrame(
        {
            **{"x": x, "x2": x2, "z": z, "z2": z2, "v": v, "d": d, "t": t, "firm": firm, "seen": seen},
            "w": rng.uniform(0.5, 2, n),
            "g": rng.choice(list("abc"), n),
            "y": index + 0.5 * t + e * (1 + 0.3 * np.abs(x)) + np.sin(firm),
            "curved": np.exp(index / 2) + 0.3 * e,
            "added": np.exp(0.25 * d + 0.25 * x) + 0.6 * v + 0.2 * e,
            "stepped": np.exp(0.6 * x + 0.3 * x2) + t + 0.7 * v + 0.3 * e,
            "binary": 1.0 * (index + e > 0),
            "visits": rng.poisson(np.exp(0.5 * t + 0.3 * x + 0.5 * v)),
            "wage": np.where(seen, x + 0.5 * x2 + v + 0.3 * e, np.nan),
        }
    )


@pytest.fixture
def data():
    return draw()


@pytest.fixture
def make():
    return draw
