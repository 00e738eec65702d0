"""Weights and groups follow labels, and the rows that are dropped."""

import numpy as np
import pandas as pd
import pytest

from semiparsim import SingleIndexModel
from semiparsim.data.dependence import read_covariance

FORMULA = "y ~ center(x1) + x2 + g"


@pytest.fixture
def gappy(frame, rng):
    frame.loc[[2, 50], "x2"] = np.nan
    return frame.set_axis(rng.permutation(300))


def forms(data, name):
    return [
        name,
        data[name],
        data[name].sort_index(),
        data[name].to_numpy(),
        data[name].tolist(),
        data[[name]],
    ]


def test_weights_in_any_form(gappy):
    kept = gappy[gappy.d == 1].dropna()
    for weights in [*forms(gappy, "w"), gappy.w * 1e300]:
        model = SingleIndexModel.from_formula(FORMULA, gappy, weights=weights, subset=gappy.d == 1)
        np.testing.assert_allclose(model.weights, kept.w / kept.w.mean())


def test_groups_in_any_form(gappy):
    table = SingleIndexModel.from_formula(FORMULA, gappy).model_data.observed.table
    kept = gappy.dropna()
    for groups in [*forms(gappy, "firm"), *forms(kept, "firm"), gappy.firm.map("f{:02}".format)]:
        (codes,) = read_covariance("cluster", {"groups": groups}, table).groups
        np.testing.assert_array_equal(codes, np.unique(kept.firm, return_inverse=True)[1])
    both = gappy[["firm", "g"]]
    for groups in [["firm", "g"], both, both.to_numpy(), (gappy.firm.to_numpy(), gappy.g)]:
        codes = read_covariance("cluster", {"groups": groups}, table).groups
        assert [len(set(each)) for each in codes] == [3, kept.firm.nunique()]


def test_groups_may_be_a_level_of_the_index(frame):
    table = SingleIndexModel.from_formula(FORMULA, frame.set_index(["firm", "d"])).model_data.observed.table
    (codes,) = read_covariance("cluster", {"groups": "firm"}, table).groups
    np.testing.assert_array_equal(codes, np.unique(frame.firm, return_inverse=True)[1])


def test_a_zero_weight_equals_a_dropped_row(frame):
    frame.loc[:29, ["w", "g", "x1"]] = [0, "rare", 99]
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    one, two = (
        SingleIndexModel.from_formula(FORMULA, data, weights="w").fit(**options)
        for data in (frame, frame[30:])
    )
    pd.testing.assert_frame_equal(one.summary_frame(), two.summary_frame())
    assert one.nobs == 270


def test_the_dot_leaves_out_the_clusters_unless_they_are_written(frame):
    data, options = frame[["y", "x1", "x2", "firm"]], {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    model = SingleIndexModel.from_formula("y ~ .", data)
    expected = SingleIndexModel.from_formula("y ~ x1 + x2", data).fit(**options)
    pd.testing.assert_series_equal(model.fit(**options).bse, expected.bse)
    assert "firm" not in model.fit(cov_type="cluster", cov_kwds={"groups": data.firm}).params
    assert "firm" in model.fit().params
    assert "firm" in SingleIndexModel.from_formula("y ~ . + firm", data).fit(**options).params


def test_weights_that_are_refused(frame):
    for weights, message in [
        (-frame.w, "negative"),
        (0 * frame.w, "all zero"),
        ("ww", "'ww'.*Did you mean 'w'"),
        (np.ones(7), "7 rows"),
        (frame.w[:200], "lacks the labels"),
        (frame.w.set_axis(frame.firm), "do not identify rows"),
        ("g", "'g' is not numeric"),
    ]:
        with pytest.raises(ValueError, match=message):
            SingleIndexModel.from_formula(FORMULA, frame, weights=weights)


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds", "message"),
    [
        ("HC4", None, "'nonrobust', 'HC0'"),
        ("HC3", {"groups": "firm"}, "does not use.*'groups'"),
        ("cluster", None, "needs.*groups"),
        ("cluster", {"groups": "firm", "maxlags": 2}, "does not use.*'maxlags'"),
        ("cluster", {"groups": "d"}, "Too few clusters.*'d' has 2"),
        ("cluster", {"groups": ["firm", "g", "d"]}, "two-way"),
        ("cluster", {"groups": "gap"}, "'gap' are missing for 1"),
        ("HAC", None, "needs.*maxlags"),
        ("HAC", {"maxlags": 1.5}, "integer"),
        ("HAC", {"maxlags": 300}, "0 to 299"),
    ],
)
def test_covariance_options_that_are_refused(frame, cov_type, cov_kwds, message):
    model = SingleIndexModel.from_formula(FORMULA, frame.assign(gap=frame.firm.mask(frame.index == 3)))
    with pytest.raises(ValueError, match=message):
        model.fit(cov_type=cov_type, cov_kwds=cov_kwds)
