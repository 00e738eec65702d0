import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from semiparsim import SingleIndexModel

FORMULA = "y ~ cr(x1, df=3, constraints='center') + g * center(x2) + I(size / size.mean()) + C(d) + x3"


@pytest.fixture
def data(frame):
    return SingleIndexModel.from_formula(FORMULA, frame).model_data


def test_any_form_of_new_rows_uses_what_the_fit_learnt(frame, data):
    row = frame.iloc[[7]]
    forms = [
        row,
        row.iloc[:, ::-1],
        row.iloc[0],
        row.iloc[0].to_dict(),
        row.to_dict("list"),
        row.to_dict("records"),
    ]
    for new in [
        *forms,
        row.drop(columns="y"),
        row.astype({"d": float}),
        row.astype({"d": bool, "g": "category"}),
    ]:
        np.testing.assert_allclose(data.new_data(new).exog, data.sample.exog[[7]])


def test_a_missing_value_gives_nan_on_the_callers_index(frame, data):
    new = frame[:4].set_axis(["p", "q", "q", "r"]).copy()
    new.iloc[1, new.columns.get_loc("x1")], new.iloc[3, new.columns.get_loc("g")] = np.nan, None
    rows = data.new_data(new)
    assert list(rows.labels) == ["p", "q", "q", "r"]
    np.testing.assert_allclose(rows.spread(rows.exog[:, -1]), [frame.x3[0], np.nan, frame.x3[2], np.nan])


@pytest.mark.parametrize("name", ["x1", "x3", "g", "d"])
def test_a_single_incomplete_row(frame, data, name):
    assert not data.new_data(frame.iloc[0].to_dict() | {name: None}).complete.any()


def test_bad_new_rows_are_named(frame, data):
    for new, message in [
        (frame.assign(g="z"), "'g' has the level 'z'"),
        (frame.drop(columns="x3"), "no column 'x3'"),
        (frame.drop(columns="size"), "no column 'size'"),
        (frame.assign(x3="1,5"), "'x3' holds numbers as text"),
        (frame.assign(x3=np.inf), "Infinite.*'x3'"),
    ]:
        with pytest.raises(ValueError, match=message):
            data.new_data(new)
    with pytest.raises(TypeError, match="named columns"):
        data.new_data(np.ones((2, 5)))


def test_array_models_match_frames_by_name_and_arrays_by_position(frame):
    x = frame[["x2", "x1", "d"]]
    data = SingleIndexModel(frame.y, x).model_data
    for new in [frame[:1], x[:1].to_numpy(), x.iloc[0].tolist(), x.iloc[0, ::-1], x.iloc[0].to_dict()]:
        np.testing.assert_array_equal(data.new_data(new).exog, x[:1])
    with pytest.raises(ValueError, match="no column 'd'"):
        data.new_data(frame[["x1", "x2", "x3"]])
    with pytest.raises(ValueError, match="2 columns; the model has 3"):
        data.new_data(np.ones((4, 2)))


def test_a_frame_given_to_an_unnamed_model_is_read_by_position(frame):
    x = frame[["x3", "x1"]]
    data = SingleIndexModel(frame.y, x.to_numpy()).model_data
    np.testing.assert_array_equal(data.new_data(x).exog, x)
    with pytest.raises(ValueError, match="another order"):  # by name or by position?
        data.new_data(frame[["x2", "x1"]])


def test_one_regressor_takes_a_vector_as_rows(frame):
    data = SingleIndexModel(frame.y, frame.x1).model_data
    for new in [[1.0, 2.0], pd.Series([1.0, 2.0]), {"x1": [1, 2]}]:
        assert data.new_data(new).exog.tolist() == [[1], [2]]


def test_without_rows_holds_no_value_or_label(frame):
    frame.index = [f"person-{k}" for k in range(len(frame))]
    outside, unrelated = frame.x3 * 2, frame.x2.copy()  # noqa: F841
    data = SingleIndexModel.from_formula("y ~ center(x1) + g + outside", frame, weights="w").model_data
    saved = pickle.dumps(data.without_rows())
    assert len(saved) < 4000
    assert b"person-" not in saved
    assert not any(value.tobytes() in saved for value in np.c_[frame[["y", "x1", "x2"]], outside].ravel())
    new = pickle.loads(saved).new_data(frame.assign(outside=outside))
    np.testing.assert_array_equal(new.exog, data.sample.exog)
    with pytest.raises(ValueError, match="remove_data"):
        _ = data.without_rows().sample


def test_a_design_with_local_functions_works_in_a_new_process(frame, tmp_path):
    from scipy import special as sp  # noqa: F401

    offset = 2.0
    moved = lambda values: np.abs(values) + offset  # noqa: E731, F841
    formula = "y ~ moved(x1) + sp.expit(x2) + bs(x3, df=4) + C(g, Treatment('b')):standardize(size)"
    data = SingleIndexModel.from_formula(formula, frame).model_data
    (tmp_path / "saved").write_bytes(pickle.dumps((data.regressors.design, frame[:5])))
    code = (
        "import pickle, numpy; d, new = pickle.load(open('saved', 'rb')); numpy.save('out', d.build(new)[0])"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), data.sample.exog[:5])
