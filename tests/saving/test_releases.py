"""Files that releases really wrote, by tests/reference/make_saved.py."""

import io
import lzma
import pickle
import re
import sys
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from semiparsim import SingleIndexResults
from semiparsim.formula import bytecode
from semiparsim.identification.reasons import Cause

CASES = {
    f"{path.name[:7]} {name}": case
    for path in sorted((Path(__file__).parents[1] / "reference").glob("format*-cases.xz"))
    for name, case in pickle.loads(lzma.decompress(path.read_bytes())).items()
}
FACTS = "Dep. Variable|Family|Method|Scale|No. Observations|Rows dropped|Covariance Type"
FACTS += "|Selected columns|Link df|Converged"


def having(key):
    return pytest.mark.parametrize("name", [name for name, case in CASES.items() if key in case])


def opened(name):
    """The files are from Python 3.11, so their function must be given again."""
    functions = {"squash": lambda x: x / (1 + abs(x) / 9)}
    return SingleIndexResults.load(io.BytesIO(CASES[name]["saved"]), functions)


def resaved(results):
    return pickle.loads(pickle.dumps(results))


def new_rows(name):
    new = CASES[name]["new"]
    return pd.DataFrame(**new) if isinstance(new, dict) else np.array(new)


def facts(summary):
    return sorted(re.findall(rf"({FACTS}): +(\S+(?: \S+)*)", summary.split("\n=", 2)[1]))


def assert_same_table(results, expected):
    for name in ("params", "bse", "pvalues"):
        assert_allclose(getattr(results, name), expected[name], rtol=1e-9, atol=1e-300)
    assert_allclose(results.conf_int(), expected["limits"], rtol=1e-9)
    assert len(facts(expected["summary"])) >= 6
    assert facts(str(results.summary())) == facts(expected["summary"])


@pytest.mark.filterwarnings("ignore:This scale divides")
@having("table")
def test_a_fit_reports_what_it_did_even_after_saving_again(name):
    case, fit = CASES[name], opened(name)
    for each in (fit, resaved(fit)):
        assert_same_table(each, case["table"])
        assert_same_table(each.normalize("unit"), case["unit"])
        assert_allclose(each.predict(new_rows(name)), case["predict"], rtol=1e-10)
        assert_allclose([each.sparse_params, each.pilot_params], case["sparse"], rtol=1e-10)


@having("effects")
def test_saved_effects_report_what_they_did(name):
    assert_same_table(resaved(pickle.loads(CASES[name]["saved effects"])), CASES[name]["effects"])


@having("effects")
def test_effects_from_the_saved_rows_are_close_to_what_they_were(name):
    fit, old = opened(name), CASES[name]["effects"]
    effects = fit.get_margeff()
    assert np.nanmax(np.abs(np.asarray(effects.params) - old["params"]) / old["bse"]) < 1
    assert_allclose(np.log(effects.bse), np.log(old["bse"]), atol=1)  # methods change between releases
    assert_allclose(resaved(fit).get_margeff().bse, effects.bse, rtol=1e-6)


@pytest.mark.parametrize("name", ["format1 transforms", "format1 function", "format1 subset"])
def test_effects_of_an_old_fit_are_nearly_those_of_a_new_one(name):
    fit = opened(name)
    effects, fresh = fit.get_margeff(), fit.model.fit().get_margeff()
    assert (np.abs(effects.params - fresh.params) < 0.5 * fresh.bse).all()
    assert_allclose(effects.bse, fresh.bse, rtol=0.2)


def test_an_old_fit_with_joint_separation_keeps_its_coefficients_finite():
    fit = opened("format1 joint separation")
    assert {reason.cause for reason in fit._record.reasons.values()} == {Cause.SEPARATES}
    assert np.abs(fit._record.fit.state.optimum.mean.coefficients).max() < 20


@having("prediction errors")
def test_all_else_that_needs_the_rows_works(name):
    fit = opened(name)
    errors = fit.get_prediction(new_rows(name)).se_mean
    assert abs(np.nanmedian(np.log2(errors / np.array(CASES[name]["prediction errors"])))) < 1
    assert 0 <= fit.test_specification().pvalue <= 1
    if name.endswith(("clusters", "two-way")):  # the true links are a tanh and a line
        assert (fit.test_linearity().pvalue < 0.01) == name.endswith("clusters")
    pyplot.close(fit.plot_link())


def test_an_old_fit_has_all_its_columns_until_it_is_saved_again():
    fit = opened("format1 clusters")
    assert list(fit.model.data.frame) == ["y", "x", "z", "v", "g", "firm", "w", "note"]
    assert fit.__reduce__()[1][0]["format"] == 2
    assert b"unused" not in pickle.dumps(fit)
    model = resaved(fit).model
    assert list(model.data.frame) == ["y", "x", "z", "g", "firm", "w"]
    again = model.fit(cov_type="cluster", cov_kwds={"groups": "firm"})
    assert (np.abs(again.params - fit.params) < fit.bse).all()


def test_old_reasons_get_their_causes():
    def causes(name):
        fit = opened(name)
        return {fit.params.index[j]: reason.cause for j, reason in fit._record.reasons.items()}

    assert causes("format1 separation") == {"rare": Cause.SEPARATED, "I(2 * x)": Cause.ALIASED}
    assert causes("format1 lone") == {"once": Cause.LONE}


def test_an_old_term_that_mixes_rows_is_found():
    fit = resaved(opened("format1 lag"))
    with pytest.raises(ValueError, match="depends on other rows"):
        fit.predict(new_rows("format1 lag").head())
    fitted = fit.model.model_data.observed.table["v.shift(1)"]
    assert_allclose(fitted[0], new_rows("format1 lag").v[:-1])


def test_an_old_fit_opens_where_its_function_cannot():
    fit = resaved(pickle.loads(CASES["format1 function"]["saved"].replace(b"cloudpickle", b"not_present")))
    assert_same_table(fit, CASES["format1 function"]["table"])
    with pytest.raises(ValueError, match="cannot be restored"):
        fit.predict(new_rows("format1 function"))


@pytest.mark.parametrize("name", ["format1 function", "format2 function"])
def test_another_pythons_function_is_asked_for_by_name_and_the_table_opens(name):
    fit = resaved(SingleIndexResults.load(io.BytesIO(CASES[name]["saved"]), {"other": abs}))
    assert_same_table(fit, CASES[name]["table"])
    with pytest.raises(ValueError, match=r"another version of Python.*functions=\{'squash': squash\}"):
        fit.predict(new_rows(name))


# The bytecode of ``lambda x: x / 2``.
HALVES = {
    (3, 11): "9700 7c00 6401 7a0b 0000 5300",
    (3, 13): "9500 5500 5301 2d0b 0000 2400",
    (3, 14): "8000 5600 5e02 2c0b 0000 0000 0000 0000 0000 2300",
    (3, 15): "8000 0000 5500 5d02 2a0b 0000 0000 0000 0000 0000 2100",
}


@pytest.mark.parametrize("version", HALVES)
def test_bytecode_tells_its_version(version):
    assert bytecode._starts_as_ours(bytes.fromhex(HALVES[version])) == (version == sys.version_info[:2])


def test_a_function_without_a_version_runs_under_its_own_python():
    def outer(x, shift=1):
        return sum(each + shift for each in x)

    assert bytecode.unpack(cloudpickle.dumps({"f": outer}), {})["f"]([1, 2]) == 5


def test_a_foreign_function_is_found_inside_another_object():
    packed = cloudpickle.dumps({"f": partial(lambda x, k: k * x, k=2), "c": 3}) + b"python 4-0"
    with pytest.raises(ValueError, match="'f' was saved under another"):
        bytecode.unpack(packed, {})
    assert bytecode.unpack(packed, {"f": abs}) == {"f": abs, "c": 3}
