import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from semiparsim.simulate.screening import (
    ScreeningDesign,
    inclusion_rates,
    minimum_model_size,
    screening_study,
)


def test_minimum_model_size_is_the_rank_of_the_last_active_variable():
    assert minimum_model_size([3, 0, 2, 1], [0, 2]) == 3
    assert minimum_model_size(["b", "a"], {"b"}) == 1
    with pytest.raises(ValueError, match=r"\[7\]"):
        minimum_model_size([0, 1], [1, 7])


def test_inclusion_rates_count_multiples_of_the_default_size():
    assert inclusion_rates([3, 22, 23, 67], nobs=100).to_dict() == {1: 0.5, 2: 0.75, 3: 0.75}


@pytest.mark.parametrize(("compound", "lag_two"), [(False, 0.25), (True, 0.5)])
def test_a_draw_follows_its_model(compound, lag_two):
    y, x, z = ScreeningDesign("interaction", 0.5, compound, p=5, n=20_000).draw(0)
    assert_allclose(np.corrcoef(x.T)[0, 1:3], [0.5, lag_two], atol=0.03)
    assert_allclose(np.linalg.lstsq(np.c_[x, z * x[:, 4]], y, rcond=None)[0], [3, 1.5, 0, 0, 0, 4], atol=0.05)


def test_only_cdc_finds_the_interaction_and_the_study_repeats():
    design = ScreeningDesign("interaction", 0.0, p=200, n=150)
    study = screening_study(design, replications=7)
    sizes = study.groupby("method").minimum_size.median()
    assert sizes["cdc"] <= 5 < min(sizes["sis"], sizes["isis"])
    assert_frame_equal(screening_study([design], replications=2), study[:8])
