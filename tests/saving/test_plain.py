import datetime
import pickle

import numpy as np
import pandas as pd
import pytest

from semiparsim.parallel import Workers
from semiparsim.saving.plain import from_plain, to_plain

TIMES = pd.date_range("2020-10-31", periods=3, freq="D")
COLUMNS = {
    "float32": np.float32([1, np.nan, 3]),
    "nullable": pd.array([1, None, 3], dtype="Int8"),
    "boolean": pd.array([True, None, False]),
    "text": ["a", None, "é"],
    "string": pd.array(["a", None, "c"], dtype="string"),
    "mixed": np.array([1, (2, 3), datetime.date(2020, 1, 1)], dtype=object),
    "bins": pd.cut([1, 5, 9], 2),
    "times": TIMES,
    "zoned": TIMES.tz_localize("UTC"),
    "periods": TIMES.to_period("M"),
    "stamps": np.array([TIMES[0].tz_localize("UTC"), pd.Timedelta(3), pd.NaT], dtype=object),
}


def round_trip(value):
    content = pickle.dumps(to_plain(value))
    assert b"pandas" not in content
    assert b"numpy" not in content
    return from_plain(pickle.loads(content))


@pytest.mark.parametrize(
    "index",
    [
        None,
        pd.Index(["a", "a", "b"], name="id"),
        pd.MultiIndex.from_arrays([[1, 1, 2], list("xyx")], names=["i", "t"]),
    ],
)
def test_frames_keep_their_types_and_labels(index):
    frame = pd.DataFrame(COLUMNS, index=index)
    pd.testing.assert_frame_equal(round_trip(frame), frame)
    pd.testing.assert_series_equal(round_trip(frame["bins"]), frame["bins"])


def test_arrow_columns_keep_their_values():
    arrow = pytest.importorskip("pyarrow")
    types = {"number": arrow.int32(), "list": arrow.list_(arrow.int8())}
    frame = pd.DataFrame({"number": [1, None], "list": [[1], [2, 3]]}, dtype=object)
    loaded = round_trip(frame.astype({name: pd.ArrowDtype(kind) for name, kind in types.items()}))
    assert loaded["number"].tolist() == [1, pd.NA]
    assert list(loaded["list"][1]) == [2, 3]


def test_arrays_keep_their_layout_and_stay_shared(rng):
    matrix = np.asfortranarray(rng.normal(size=(3, 4)))
    matrix.flags.writeable = False
    (values, root), same, nothing = round_trip([(matrix[0, ::2], matrix), matrix, np.empty((0, 2))])
    assert root is same
    assert np.isfortran(same)
    assert not same.flags.writeable
    assert nothing.shape == (0, 2)
    np.testing.assert_array_equal(same, matrix)
    np.testing.assert_array_equal(values, matrix[0, ::2])


def test_an_object_that_could_not_be_loaded_is_not_saved():
    with pytest.raises(TypeError, match="Workers"):
        to_plain(Workers())
