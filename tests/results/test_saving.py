import io
import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.results import SingleIndexResults, restore

REFERENCE = Path(__file__).parents[1] / "reference"


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert (module, name) == ("semiparsim.results", "restore")
        return restore


def test_a_new_process_predicts_the_same(frame, tmp_path):
    def squash(x):
        return np.tanh(x)

    formula = "y ~ squash(x1) + center(x2) + bs(size, df=3) + np.exp(x3) + C(g, Sum) + C(d)"
    fit = SingleIndexModel.from_formula(formula, frame).fit()
    fit.save(tmp_path / "whole")
    fit.save(tmp_path / "slim", remove_data=True)
    frame.head().to_csv(tmp_path / "new.csv")
    code = (
        "import pickle, sys, pandas; new = pandas.read_csv(sys.argv[1]); "
        "print([pickle.load(open(name, 'rb')).predict(new).tolist() for name in sys.argv[2:]])"
    )
    paths = [tmp_path / name for name in ("new.csv", "whole", "slim")]
    printed = subprocess.check_output([sys.executable, "-c", code, *paths], cwd=REFERENCE.parents[1])
    assert_allclose(json.loads(printed), [fit.fittedvalues.head()] * 2)


def test_saved_results_are_whole_and_name_only_one_function(clustered):
    for original in (clustered.normalize("x1"), clustered.get_margeff(by="g")):
        loaded = PlainUnpickler(io.BytesIO(pickle.dumps(original))).load()
        assert str(loaded.summary()) == str(original.summary())
        pd.testing.assert_frame_equal(
            loaded.conf_int(simultaneous=True), original.conf_int(simultaneous=True)
        )
    loaded = pickle.loads(pickle.dumps(clustered))
    pd.testing.assert_series_equal(loaded.resid, clustered.resid)
    assert_allclose(loaded.get_margeff(by="g").bse, clustered.get_margeff(by="g").bse)
    assert_allclose(loaded.model.fit().params, clustered.model.fit().params)


def test_a_newer_format_is_refused(results):
    (saved,) = results.__reduce__()[1]
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        restore(saved | {"format": 3})


def test_format_1_still_opens():
    saved = SingleIndexResults.load(REFERENCE / "format1.pickle")
    expected, new = saved["expected"], saved["new"]
    for name in ("whole", "slim"):
        assert_allclose(saved[name].bse, expected["bse"])
        assert_allclose(saved[name].predict(new), expected["predict"])
        assert "Binomial" in str(saved[name].normalize("unit").summary())
    assert_allclose(saved["effects"].bse, expected["effects"])
    # These are computed afresh from the saved rows, so a later release may improve them.
    assert (saved["whole"].get_prediction(new).se_mean > 0).all()
    assert (saved["whole"].get_margeff(by="g").bse[saved["effects"].bse.index] > 0).all()
    assert_allclose(saved["liu-tao"].fittedvalues, expected["liu-tao"])


@pytest.mark.parametrize(
    "options", [{"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}, {"method": "liu-tao"}]
)
def test_remove_data_leaves_no_rows(frame, options):
    frame = frame.set_axis([f"person {i}" for i in range(300)]).assign(note="unused secret")
    model = SingleIndexModel.from_formula("y ~ x1 + center(x2) + np.log(size) + d", frame, weights="w")
    fit = model.fit(**options)
    rows = [frame[["y", "x1", "x2", "size", "w"]], model.exog[:, :3], model.weights, fit.resid, fit.index]
    traces = [b"person", b"secret", *(value.tobytes() for part in rows for value in np.ravel(part[:20]))]
    assert sum(trace in pickle.dumps(fit) for trace in traces) > 100
    fit.remove_data()
    content = pickle.dumps(fit)
    assert [trace for trace in traces if trace in content] == []
    assert max(len(arg) for _, arg, _ in pickletools.genops(content) if isinstance(arg, bytes)) < 8 * 300
    assert fit.model.endog is None


def test_remove_data_touches_nothing_else_and_explains_itself(results, frame):
    model, sibling, summary = results.model, results.normalize("unit"), str(results.summary())
    results.remove_data()
    assert str(results.summary()) == summary
    assert_allclose(results.predict(frame), sibling.fittedvalues)
    assert_allclose(model.fit().params, results.params)
    assert not hasattr(results, "resid")
    for method in ("predict", "get_prediction", "get_margeff", "test_linearity", "plot_link"):
        with pytest.raises(ValueError, match="remove_data"):
            getattr(results, method)()


def test_later_changes_to_the_data_do_not_reach_the_results(results, frame):
    before = results.resid, results.get_margeff(by="g").params
    frame.loc[:, ["x1", "y", "size"]] = 1.0
    frame.loc[:, "g"] = "a"
    pd.testing.assert_series_equal(results.resid, before[0])
    pd.testing.assert_series_equal(results.get_margeff(by="g").params, before[1])
