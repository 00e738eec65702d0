"""Estimates that rest on one row or one cluster."""

import numpy as np
import pandas as pd
import pytest

from semiparsim import SingleIndexModel
from semiparsim.exceptions import IdentificationWarning
from semiparsim.identification.lone import find_blind_spots

BY_FIRM = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}


def untested(results):
    return results.bse.index[results.bse.isna()].tolist()


def warned(formula, frame, match="only one row", **options):
    with pytest.warns(IdentificationWarning, match=match):
        return SingleIndexModel.from_formula(formula, frame).fit(**options)


def test_the_hidden_share_is_that_of_the_rows_with_full_leverage(rng):
    x = np.c_[np.eye(5)[np.r_[0, 3, rng.choice([1, 2, 4], 58)]][:, 1:], rng.normal(size=60)]
    (spots,) = find_blind_spots(x, np.arange(5), [], np.arange(60))
    contrasts = rng.normal(size=(4, 5))
    squares = (contrasts @ np.linalg.pinv(np.c_[x, np.ones(60)])[:5]) ** 2
    expected = squares[:, :2].sum(axis=1) / squares.sum(axis=1)
    np.testing.assert_allclose(spots.hidden_share(np.arange(5), contrasts), expected)


@pytest.mark.parametrize(("level", "expected"), [("z", ["g[T.z]"]), ("Z", ["g[T.a]", "g[T.b]", "g[T.c]"])])
def test_a_level_with_one_row(frame, level, expected):
    frame.loc[7, "g"] = level
    results = warned("y ~ x1 + g", frame)
    effects = results.get_margeff()
    assert untested(results) == untested(effects) == expected
    assert effects.params.notna().all()
    assert "only one row" in str(effects.summary())
    assert not untested(SingleIndexModel.from_formula("y ~ x1 + g", frame).fit(cov_type="nonrobust"))


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("value", [0, 1])
def test_a_cell_with_one_row_voids_only_the_effects_that_need_it(frame, level, value):
    frame = frame.drop(frame.index[(frame.g == level) & (frame.d == value)][1:])
    results = warned("y ~ x1 + g * d", frame)
    assert "d" in untested(results.get_margeff())
    assert "x1" not in untested(results.get_margeff())
    assert [name for name in untested(results.get_margeff(by="g")) if name[0] == "d"] == [f"d | g={level}"]


def test_a_small_share_of_an_average_keeps_its_test(frame):
    frame.loc[:1, ["g", "d"]] = [["z", 0], ["z", 1]]
    assert untested(warned("y ~ x1 + g * d", frame).get_margeff()) == ["g[T.z]"]


@pytest.mark.parametrize("term", ["C(firm)", "C(firm, Sum)", "C(firm) + C(firm):x2"])
def test_fixed_effects_of_the_clusters_get_a_note_and_no_warning(frame, term):
    frame["firm"] = frame.index % 15
    results = SingleIndexModel.from_formula(f"y ~ x1 + d + {term}", frame).fit(**BY_FIRM)
    assert results.bse.dropna().index.tolist() == ["x1", "d"]
    assert "fixed effect within the clusters" in " ".join(str(results.summary()).split())
    assert {"x1", "d"}.isdisjoint(untested(results.get_margeff()))


def test_one_treated_cluster_warns_even_beside_fixed_effects(frame):
    frame["firm"] = frame.index % 15
    frame["treated"] = frame.d * (frame.firm == 3)
    exog = pd.get_dummies(frame[["x1", "treated", "firm"]], columns=["firm"], drop_first=True)
    with pytest.warns(IdentificationWarning, match=r"error: 'treated' \(differs in only one cluster[^;]*$"):
        SingleIndexModel(frame.y, exog).fit(cov_type="cluster", cov_kwds={"groups": frame.firm})
    results = warned("y ~ x1 + treated + C(firm)", frame, "one cluster", **BY_FIRM)
    assert "treated" in untested(results.get_margeff())


def test_a_reference_level_in_one_cluster(frame):
    frame.loc[frame.firm == 3, "g"] = "Z"
    results = warned("y ~ x1 + g", frame, "one cluster", **BY_FIRM)
    assert untested(results) == untested(results.get_margeff()) == ["g[T.a]", "g[T.b]", "g[T.c]"]


def test_a_lone_reference_in_a_wide_design(frame, rng):
    frame = frame.loc[:59, ["y", "x1", "g"]].join(pd.DataFrame(rng.normal(size=(60, 80))).add_prefix("z"))
    frame.loc[7, "g"] = "Z"
    assert untested(warned("y ~ .", frame, targets=["g", "x1"])) == ["g[T.a]", "g[T.b]", "g[T.c]"]
