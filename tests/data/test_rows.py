"""Which rows are fitted and in what order, what is said of the others, and what a model keeps of the data."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from semiparsim import SingleIndexModel
from semiparsim.data.dependence import read_covariance
from semiparsim.exceptions import MissingDataWarning

model = SingleIndexModel.from_formula
BY_FIRM = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
INDEXES = {
    "default": lambda frame: frame,
    "text": lambda frame: frame.set_axis([f"row {k}" for k in frame.index]),
    "levels": lambda frame: frame.set_index([frame.index // 10, frame.index % 10]),
    "dates": lambda frame: frame.set_axis(pd.date_range("2020", periods=len(frame))),
}


def reloaded(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("size", [200, 300])
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("relabel", INDEXES.values(), ids=INDEXES)
def test_arrays_follow_the_order_of_the_subsets_labels(frame, rng, relabel, has_gaps, size):
    data = relabel(frame.assign(x2=frame.x2.mask(has_gaps & (frame.index % 9 == 0))))
    labels = data.index[rng.permutation(300)[:size]]
    chosen = data.loc[labels]
    peer = smf.wls("y ~ x1 + x2", data, subset=labels, weights=chosen.w.to_numpy())
    for subset, weights in [(labels, chosen.w.to_numpy()), (list(labels), "w"), (labels, data.w)]:
        built = model("y ~ x1 + x2", data, subset=subset, weights=weights)
        assert built.data.row_labels.equals(peer.data.row_labels)
        np.testing.assert_array_equal(built.exog, peer.exog[:, 1:])
        np.testing.assert_allclose(built.weights, peer.weights / peer.weights.mean())
    for groups in ["firm", data.firm, chosen.firm, chosen.firm.to_numpy(), chosen.dropna().firm.to_numpy()]:
        (codes,) = read_covariance("cluster", {"groups": groups}, built.model_data.observed.table).groups
        np.testing.assert_array_equal(codes, pd.factorize(chosen.dropna().firm, sort=True)[0])


def test_a_subset_of_an_index_with_repeated_labels(frame):
    data = frame.set_index("firm")
    np.testing.assert_array_equal(model("y ~ x1", data, subset=[9, 3, 5]).endog, data.y.loc[[9, 3, 5]])
    whole_firms = data.index < 9
    np.testing.assert_array_equal(
        model("y ~ x1", data, subset=data.index[whole_firms]).endog, data.y[whole_firms]
    )
    with pytest.raises(ValueError, match="subset repeats labels"):
        model("y ~ x1", data, subset=data.index[data.d == 1])


def test_a_model_and_its_copies_never_reread_the_callers_data(frame):
    data, weights, rows = frame[["y", "x1", "g", "firm"]].copy(), frame.w.to_numpy().copy(), frame.x3 < 1
    extra, picked = frame.x2.to_numpy().copy(), {"levels": ["a"]}
    built = model("y ~ . + extra + x1:g.isin(picked['levels'])", data, weights=weights, subset=rows)
    first, new = built.fit(**BY_FIRM), frame.assign(extra=0.0)
    predicted = first.predict(new)
    assert "firm" not in first.params
    data["y"] *= 10
    data.loc[:, "firm"], weights[::2], extra[:], rows[:] = 0, 5, 0, True
    picked["levels"].append("b")
    pd.testing.assert_series_equal(first.predict(new), predicted)
    for same in (built, copy.copy(built), copy.deepcopy(built), reloaded(built), reloaded(first).model):
        pd.testing.assert_frame_equal(same.fit(**BY_FIRM).summary_frame(), first.summary_frame())


def test_the_callers_arrays_may_be_reused(frame):
    y, x = frame.y.to_numpy().copy(), frame[["x1", "x2"]].to_numpy().copy()
    fits = [SingleIndexModel(y, x).fit(), model("y ~ x", {"y": y, "x": x}).fit()]
    before = [(fit.resid, fit.get_margeff().params) for fit in fits]
    y[:], x[:] = 0, 0
    for fit, (resid, effects) in zip(fits, before, strict=True):
        np.testing.assert_array_equal(fit.resid, resid)
        np.testing.assert_array_equal(fit.get_margeff().params, effects)


def test_the_note_on_dropped_rows_names_the_columns(frame):
    frame.loc[:9, "x2"], frame.loc[8:10, "y"], frame.loc[20, "w"], frame.loc[21, "w"] = (
        np.nan,
        np.nan,
        np.nan,
        0,
    )
    note = "Rows dropped: 12 for missing values ('x2' lacks 10, 'y' lacks 3, 'w' lacks 1), 1 for zero weight."
    for built in (
        model("y ~ x1 + x2", frame, weights="w"),
        SingleIndexModel(frame.y, frame[["x1", "x2"]], weights=frame.w, missing="drop"),
    ):
        assert note in " ".join(str(built.fit().summary()).split())


def test_losing_most_rows_warns(frame):
    frame.loc[:149, "x2"] = np.nan
    model("y ~ x1 + x2", frame)
    model("y ~ x1", frame, subset=frame.index < 30)
    frame.loc[150, "x2"] = np.nan
    for build in (lambda: model("y ~ .", frame), lambda: SingleIndexModel(frame.y, frame.x2, missing="drop")):
        with pytest.warns(MissingDataWarning, match=r"149 are left.*'x2' lacks 151") as caught:
            build()
        assert caught[0].filename == __file__


@pytest.mark.parametrize("formula", ["y ~ x1 + np.log(size) + town", "y ~ . - name"])
@pytest.mark.parametrize("index", ["person", "category", ["d", "person"]])
def test_a_saved_fit_holds_only_the_variables_and_rows_in_use(frame, formula, index):
    left_out = frame.index >= 250
    person = np.where(left_out, "secret ", "person ") + frame.index.astype(str)
    data = frame.assign(
        name="secret name",
        town=pd.Categorical(frame.g.mask(left_out, "secret town")),
        person=person,
        category=pd.Categorical(person),
        x1=frame.x1.mask(left_out, 1234.5678),
    ).set_index(index)[["y", "x1", "size", "town", "name", "w", "firm"]]
    results = model(formula, data, weights="w", subset=~left_out).fit(**BY_FIRM)
    content = pickle.dumps(results)
    assert b"secret" not in content
    assert np.float64(1234.5678).tobytes() not in content
    loaded = pickle.loads(content)
    assert loaded.resid.to_dict() == results.resid.to_dict()
    pd.testing.assert_series_equal(loaded.get_margeff(by="town").bse, results.get_margeff(by="town").bse)
    pd.testing.assert_series_equal(loaded.model.fit(**BY_FIRM).bse, results.bse)
    assert {"w", "firm"} <= set(loaded.model.data.frame)


def test_unused_columns_serve_in_memory_and_are_explained_after_loading(frame):
    frame.loc[3, "x1"] = np.nan
    results = model("y ~ x1 + x2", frame).fit()
    expected, loaded = results.get_margeff(by="g").params, reloaded(results)
    for same in (copy.copy(results), copy.deepcopy(results)):
        pd.testing.assert_series_equal(same.get_margeff(by="g").params, expected)
    pd.testing.assert_series_equal(loaded.get_margeff(by=frame.g).params, expected)
    for call in (lambda: loaded.get_margeff(by="g"), lambda: loaded.model.fit(**BY_FIRM)):
        with pytest.raises(ValueError, match="was not saved with the fit"):
            call()


def test_a_loaded_dot_does_not_keep_new_clusters_as_a_regressor(frame):
    loaded = reloaded(model("y ~ .", frame[["y", "x1", "firm"]]).fit())
    with pytest.raises(ValueError, match=r"'firm'.*Build the model again"):
        loaded.model.fit(**BY_FIRM)


@pytest.mark.parametrize(("term", "ordered"), [("g.cat.codes", False), ("I(g > 'none')", True)])
def test_unused_categories_that_the_formula_counts_are_saved(frame, term, ordered):
    frame["g"] = pd.Categorical(frame.g, ["a", "none", "b", "c"], ordered)
    results = model(f"y ~ x1 * {term}", frame).fit()
    pd.testing.assert_series_equal(reloaded(results).get_margeff().params, results.get_margeff().params)
