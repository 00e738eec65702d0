import numpy as np
import pandas as pd
import pytest

from semiparsim import SingleIndexModel
from semiparsim.exceptions import AliasedColumnWarning

FORMULA = "y ~ x1 + x2 + x3 + np.log(size) + d + g"


@pytest.fixture
def results(frame):
    return SingleIndexModel.from_formula(FORMULA, frame).fit()


@pytest.fixture
def clustered(frame):
    return SingleIndexModel.from_formula(FORMULA, frame).fit(cov_type="cluster", cov_kwds={"groups": "firm"})


@pytest.fixture
def aliased(frame):
    """The same fit as `results`, with a constant column besides."""
    with pytest.warns(AliasedColumnWarning):
        return SingleIndexModel.from_formula(FORMULA + " + one", frame.assign(one=1.0)).fit()


@pytest.fixture(scope="session")
def wide_frame():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(80, 300))).add_prefix("g-")
    return data, (3 * data["g-250"] - 2 * data["g-7"] + 0.5 * rng.normal(size=80)).rename("y")


@pytest.fixture(scope="session")
def wide(wide_frame):
    exog, endog = wide_frame
    return SingleIndexModel(endog, exog).fit()


@pytest.fixture(scope="session")
def empty():
    """A fit to an outcome of noise, with most of its chance correlations removed."""
    rng = np.random.default_rng(3)
    exog, noise = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("x"), rng.normal(size=200)
    design = np.column_stack([np.ones(200), exog])
    endog = noise - 0.9 * design @ np.linalg.lstsq(design, noise, rcond=None)[0]
    return SingleIndexModel(endog, exog).fit()
