import pandas as pd
import pytest
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.pilots import Fixed


@pytest.mark.parametrize(
    "given", [[3, 0, 4], {"x3": 4, "x1": 3}, pd.Series({"x3": 8.0, "Intercept": 5, "x2": 0, "x1": 6})]
)
def test_matches_by_position_or_name(frame, given):
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + x3", frame)
    assert_allclose(model.fit_pilot(Fixed(given)).params, [0.6, 0, 0.8])


def test_skips_partially_linear_columns(frame):
    model = SingleIndexModel.from_formula("y ~ x1 + x2 + x3", frame, linear=["x2"])
    assert_allclose(model.fit_pilot(Fixed([3, 9, 4])).params[["x1", "x3"]], [0.6, 0.8])


def test_unknown_name_is_refused(frame):
    with pytest.raises(ValueError, match=r"Fixed names .*x9"):
        SingleIndexModel.from_formula("y ~ x1 + x2", frame).fit_pilot(Fixed({"x9": 1}))
