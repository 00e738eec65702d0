"""Ids, levels and outcomes keep their identity and order in every container, or are refused by name."""

import decimal

import numpy as np
import pandas as pd
import pytest

from semiparsim import SingleIndexModel, screen
from semiparsim.data.dependence import read_covariance

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
model = SingleIndexModel.from_formula


def clusters(data, groups="id"):
    table = model("y ~ x1", data).model_data.observed.table
    return read_covariance("cluster", {"groups": groups}, table).groups[0]


def with_ids(frame, ids):
    return frame[["y", "x1"]].assign(id=ids)


def polars_with(frame, column):
    return pl.from_pandas(frame[["y", "x1"]]).with_columns(column.alias("id"))


HOLDERS = {
    "nullable": (10**17, lambda frame, ids: with_ids(frame, pd.array(ids, "Int64"))),
    "top of int64": (2**63 - 50, lambda frame, ids: with_ids(frame, pd.array(ids, "Int64"))),
    "uint64": (2**63 + 5, lambda frame, ids: with_ids(frame, pd.array(ids, "UInt64"))),
    "arrow-backed": (2**63 + 5, lambda frame, ids: with_ids(frame, pd.array(ids, "uint64[pyarrow]"))),
    "object": (10**17, lambda frame, ids: with_ids(frame, np.array(ids, object))),
    "25 digits": (10**24, lambda frame, ids: with_ids(frame, np.array(ids, object))),
    "decimal": (10**19, lambda frame, ids: with_ids(frame, [k and decimal.Decimal(k) for k in ids])),
    "arrow": (10**17, lambda frame, ids: pa.table({**frame[["y", "x1"]], "id": ids})),
    "polars": (10**17, lambda frame, ids: polars_with(frame, pl.Series(ids))),
    "polars uint64": (2**63 + 5, lambda frame, ids: polars_with(frame, pl.Series(ids, dtype=pl.UInt64))),
    "polars int128": (10**24, lambda frame, ids: polars_with(frame, pl.Series(ids, dtype=pl.Int128))),
    "dict": (10**17, lambda frame, ids: {**frame[["y", "x1"]], "id": ids}),
    "records": (10**17, lambda frame, ids: with_ids(frame, np.array(ids, object)).to_dict("records")),
}


@pytest.mark.parametrize("has_gap", [False, True])
@pytest.mark.parametrize(("start", "hold"), HOLDERS.values(), ids=HOLDERS)
def test_long_ids_stay_apart(frame, start, hold, has_gap):
    frame.loc[0, "y"] = np.nan
    ids = [None if has_gap and row == 0 else start + firm for row, firm in enumerate(frame.firm.tolist())]
    data = hold(frame, ids)
    np.testing.assert_array_equal(clusters(data), frame.firm[1:])
    np.testing.assert_array_equal(clusters(frame, ids), frame.firm[1:])
    np.testing.assert_array_equal(model("y ~ C(id)", data).exog, model("y ~ C(firm)", frame).exog)


def test_long_ids_in_arrow_arrays(frame):
    frame.loc[0, "y"] = np.nan
    ids = pa.array([None, *(10**17 + frame.firm[1:]).tolist()])
    for groups in (ids, pa.chunked_array([ids[:9], ids[9:]])):
        np.testing.assert_array_equal(clusters(frame, groups), frame.firm[1:])


@pytest.mark.parametrize(("start", "dtype"), [(2**53, "float64"), (2**24, "float32"), (2**24, "Float32")])
def test_float_ids_are_refused_where_they_stop_being_exact(frame, start, dtype):
    np.testing.assert_array_equal(
        clusters(with_ids(frame, (start - 40 + frame.firm).astype(dtype))), frame.firm
    )
    data = with_ids(frame, (start + frame.firm).astype(dtype))
    for call in (
        lambda: clusters(data),
        lambda: clusters(data, data.id),
        lambda: clusters(data.set_index("id")),
        lambda: model("y ~ C(id)", data),
    ):
        with pytest.raises(ValueError, match=r"'id'.*too large to be exact"):
            call()


def test_integers_beyond_64_bits_are_not_taken_for_levels(frame):
    data = with_ids(frame, frame.firm.astype(object) * 10**24)
    with pytest.raises(ValueError, match=r"'id'.*astype\(float\)"):
        model("y ~ id", data)
    np.testing.assert_allclose(SingleIndexModel(data.y, data.id).exog[:, 0], frame.firm * 1e24)


@pytest.mark.parametrize(
    ("one", "two", "may_insist"),
    [
        (1, "1", False),
        (1.0, "1", False),
        (1001, "01001", False),
        (True, "True", False),
        ("Qu\xe9bec", "Que\u0301bec", False),
        ("F1", "f1", True),
        ("1", "1.0", True),
        ("07", "7", True),
    ],
)
def test_twins_are_refused_by_name(frame, one, two, may_insist):
    data = with_ids(frame, np.array([one, two, "p", "q", "r", "s"], object)[frame.firm % 6])
    calls = [
        lambda: clusters(data),
        lambda: model("y ~ id", data),
        lambda: screen(data.y, data[["id", "x1"]]),
    ]
    if may_insist:
        assert len(model("y ~ C(id)", data).exog_names) == 5
    for call in calls + [lambda: model("y ~ C(id)", data)] * (not may_insist):
        with pytest.raises(ValueError, match=r"id\)?' has the levels"):
            call()


def test_codes_that_only_resemble_each_other_are_distinct(frame):
    assert (
        clusters(with_ids(frame, np.array(["1.1", "1.10", "10", "1", "0", "-1"])[frame.firm % 6])).max() == 5
    )


@pytest.mark.parametrize("blank", ["", " ", "."])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_blank_is_no_cluster(frame, blank, dtype):
    data = with_ids(frame, frame.firm.map("f{}".format).mask(frame.index < 7, blank).astype(dtype))
    with pytest.raises(ValueError, match="'id' are missing or blank for 7"):
        clusters(data)


@pytest.mark.parametrize("ordered", [False, True])
def test_arrow_categories_keep_their_order_and_stay_categories(frame, ordered):
    data = frame.assign(
        high=pd.cut(frame.y, [-99, 0, 99], labels=["low", "high"], ordered=ordered),
        g=pd.Categorical(frame.g, ["c", "a", "b"], ordered),
        code=pd.Categorical(frame.firm % 3, [2, 0, 1], ordered),
    )
    data.loc[4, "g"] = np.nan
    expected, table = model("high ~ g + code", data), pa.table(data)
    for held in (
        table,
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pa.concat_tables([table[:9], table[9:]]),
    ):
        found = model("high ~ g + code", held)
        assert found.exog_names == ["g[T.a]", "g[T.b]", "code[T.0]", "code[T.1]"]
        np.testing.assert_array_equal(found.exog, expected.exog)
        np.testing.assert_array_equal(found.endog, expected.endog)
        np.testing.assert_array_equal(SingleIndexModel(held["high"], frame.x1).endog, data.high.cat.codes)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(("no", "yes"), [("no", "Yes"), ("No", "yes"), ("false", "TRUE"), ("no", " yes")])
def test_the_event_does_not_depend_on_letter_case(frame, no, yes, dtype):
    answer = frame.event.map({0: no, 1: yes}).astype(dtype)
    np.testing.assert_array_equal(model("answer ~ x1", frame.assign(answer=answer)).endog, frame.event)
    chosen = model(f"C(answer, levels={[yes, no]}) ~ x1", frame.assign(answer=answer))
    np.testing.assert_array_equal(chosen.endog, 1 - frame.event)
    reverse = pd.Categorical(answer, [yes, no], ordered=True)
    np.testing.assert_array_equal(SingleIndexModel(reverse, frame.x1).endog, 1 - frame.event)


def test_statas_missing_values_get_a_clear_message(frame, tmp_path):
    frame.loc[3, "x2"] = np.nan
    frame.to_stata(tmp_path / "data.dta")
    data = pd.read_stata(tmp_path / "data.dta", convert_missing=True)
    assert len(model("y ~ x1", data).endog) == 300
    for call in [
        *(
            lambda text=text: model(text, data)
            for text in ("y ~ x2", "x2 ~ x1", "y ~ np.exp(x2)", "y ~ C(x2)")
        ),
        lambda: model("y ~ x1", data, weights="x2"),
        lambda: SingleIndexModel(data.y, data[["x1", "x2"]]),
        lambda: clusters(data, "x2"),
    ]:
        with pytest.raises(ValueError, match=r"'x2' holds Stata's missing value '\.'.*convert_missing=False"):
            call()


def unused_columns(frame):
    n, good = len(frame), frame[["y", "x1"]]
    nested = pl.from_pandas(good).with_columns(
        odd=pl.struct("x1", "y"),
        row=pl.concat_list("x1", "y").list.to_array(2),
        ragged=pl.concat_list("x1"),
        empty=None,
        raw=pl.lit(b"\xff"),
        far=pl.lit(2**31 - 1).cast(pl.Date),
        time=pl.time(1),
        wide=pl.lit(1, pl.Int128),
        money=pl.lit(1).cast(pl.Decimal(10, 2)),
        thing=pl.Series([object()] * n, dtype=pl.Object),
    )
    union = pa.UnionArray.from_sparse(pa.array([0] * n, pa.int8()), [pa.array(range(n)), pa.array(["a"] * n)])
    arrow = {
        "odd": [{"a": 1}] * n,
        "union": union,
        "far": pa.array([2**31 - 1] * n, pa.date32()),
        "zone": pa.array([0] * n, pa.timestamp("s", "Nowhere/Land")),
        "twice": pa.DictionaryArray.from_arrays([0] * n, ["a", "a", None]),
        "empty": pa.nulls(n),
        "view": pa.array(["a"] * n, pa.string_view()),
    }
    entries = {
        "odd": [1, 2],
        "cube": np.zeros((n, 2, 2)),
        "small": np.eye(3),
        "notes": {"a": 1},
        "other": pd.Series([1, 2], ["p", "p"]),
        "bag": {1, 2},
        "none": None,
        "stream": iter([1]),
    }
    return {
        "polars": nested,
        "lazy": nested.lazy(),
        "arrow": pa.table({**arrow, **good}),
        "pandas": good.assign(odd=[{"a": [1]}] * n, z=1j, gaps=np.nan, span=pd.Interval(0, 1)),
        "dict of series": {**entries, **good},
        "dict of lists": {**entries, **good.to_dict("list")},
    }


@pytest.mark.parametrize("kind", ["polars", "lazy", "arrow", "pandas", "dict of series", "dict of lists"])
def test_an_unused_column_never_matters(frame, kind, tmp_path):
    data, expected = unused_columns(frame)[kind], model("y ~ x1", frame).fit()
    results = model("y ~ x1", data).fit()
    np.testing.assert_array_equal(results.params, expected.params)
    np.testing.assert_allclose(results.predict(data), expected.fittedvalues)
    np.testing.assert_allclose(
        SingleIndexModel(frame.y, frame[["x1"]]).fit().predict(data), expected.fittedvalues
    )
    assert screen("y ~ x1", data).nobs == 300
    results.save(tmp_path / "fit")
    with pytest.raises(ValueError, match="'odd'"):
        model("y ~ x1 + odd", data)


def test_an_arrow_table_keeps_the_index_of_its_pandas_frame(frame):
    frame.index = frame.index.to_numpy()[::-1] ** 2
    labels = model("y ~ x1", pa.table(frame), weights=frame.w.sort_index()).data.row_labels
    pd.testing.assert_index_equal(labels, frame.index)
