import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def panel(rng):
    """20 firms in 12 years. The wage is missing unless `works`; `top` is top-coded."""
    firm, year = np.divmod(np.arange(240), 12)
    data = pd.DataFrame(rng.normal(size=(240, 3)), columns=["x", "z", "y"])
    data = data.assign(firm=firm, year=2000 + year, works=rng.integers(2, size=240))
    return data.assign(
        y=data.y + data.x + data.z,
        age=rng.integers(18, 80, 240),
        wage=np.where(data.works, rng.lognormal(size=240), np.nan),
        g=rng.choice(["a", "b", "c"], 240),
        top=data.z.clip(upper=1),
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=240), unit="D"),
    )
