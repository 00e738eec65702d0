import dataclasses
import gc
import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from semiparsim import SingleIndexModel
from semiparsim.results import restore
from semiparsim.results.saved import pack, unpack
from semiparsim.saving.sections import Section

TRANSFORMS = (
    "y ~ center(x1) + standardize(x2, ddof=1) + bs(size, df=4, degree=2) + cr(w, df=3, constraints='center')"
    " + te(cr(x3, df=3), cc(u, df=2), constraints='center')"
)


class Share:
    def memorize_chunk(self, x):
        self.total = x.sum()

    def memorize_finish(self):
        pass

    def transform(self, x):
        return x / self.total


share = patsy.stateful_transform(Share)


def resaved(results):
    return pickle.loads(pickle.dumps(results))


@pytest.fixture
def data(frame, rng):
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=len(frame)), "D")
    return frame.assign(u=rng.uniform(size=len(frame)), when=when, visits=rng.poisson(np.exp(frame.x1 / 2)))


def test_every_field_of_a_saved_class_is_saved_or_said_not_to_be():
    sections = [each for each in gc.get_objects() if type(each) is Section]
    assert len(sections) > 25
    for section in sections:
        fields = sorted(field.name for field in dataclasses.fields(section.kind))
        assert sorted([*section.fields.values(), *section.unsaved]) == fields, section.kind


def test_a_file_names_no_class_and_no_attribute_of_patsy(data):
    content = pickle.dumps(SingleIndexModel.from_formula(TRANSFORMS, data).fit())
    names = {each.kind.__name__ for each in gc.get_objects() if type(each) is Section}
    names |= {"_sum", "_count", "current_", "_all_knots", "_degree", "_constraints", "_cyclic", "patsy"}
    assert [name for name in names if name.encode() in content] == []


@pytest.mark.parametrize(
    ("formula", "options", "fit_options"),
    [
        (TRANSFORMS, {}, {}),
        ("y ~ x1 + share(size) + I(x2 / x2.size) + I(x3 - x3.quantile([0.2, 0.8]).iloc[0])", {}, {}),
        ("y ~ x1 + x2 + I((when - when.min()).dt.days)", {"weights": "w"}, {"link_df": 2}),
        ("visits ~ x1 * g + x2 + d", {"family": sm.families.Poisson(), "linear": "x2"}, {"monotone": False}),
        ("y ~ x1 + x2 + x3 + g", {}, {"select": True, "keep": "x3", "targets": ["x1", "x3"]}),
        ("y ~ x1 + x2 + d", {}, {"cov_type": "cluster", "cov_kwds": {"groups": ["firm", "g"]}}),
        ("y ~ x1 + x2", {}, {"cov_type": "bootstrap", "cov_kwds": {"reps": 50}, "link_df": 2}),
    ],
)
def test_a_loaded_fit_does_all_that_the_original_does(data, formula, options, fit_options):
    data.loc[data.index[:3], "x2"] = np.nan
    fit = SingleIndexModel.from_formula(formula, data, **options).fit(**fit_options)
    loaded, new = resaved(resaved(fit)), data.iloc[10:20]
    assert str(loaded.summary()) == str(fit.summary())
    for ask in (
        lambda each: each.conf_int(),
        lambda each: each.predict(new),
        lambda each: each.get_prediction(new).se_mean,
        lambda each: each.get_margeff().conf_int(),
        lambda each: each.test_specification().pvalue,
        lambda each: each.model.fit(**fit_options).params,
    ):
        assert_allclose(ask(loaded), ask(fit), rtol=1e-5)


def test_a_term_that_mixes_rows_keeps_its_values_and_its_refusal(data):
    fit = SingleIndexModel.from_formula("y ~ x1 * x2.shift(1)", data).fit(targets="x1")
    loaded = resaved(fit)
    assert_allclose(loaded.get_margeff().params, fit.get_margeff().params, rtol=1e-6)
    assert_allclose(loaded.predict(data), fit.predict(data))
    with pytest.raises(ValueError, match="depends on other rows"):
        loaded.predict(data.head())


@pytest.mark.parametrize("form", ["array", "frame", "formula"])
def test_the_design_is_saved_once(rng, form):
    exog = pd.DataFrame(rng.normal(size=(2000, 20))).add_prefix("x")
    endog = exog.x0 + rng.normal(size=2000)
    if form == "formula":
        model = SingleIndexModel.from_formula("y ~ .", exog.assign(y=endog))
    else:
        model = SingleIndexModel(endog, exog if form == "frame" else exog.to_numpy())
    fit = model.fit(link_df=2)
    assert len(pickle.dumps(fit)) < 1.4 * exog.to_numpy().nbytes
    np.testing.assert_array_equal(resaved(fit).model.exog, exog)


def test_an_absent_entry_gets_its_default(data):
    fit = SingleIndexModel.from_formula("y ~ x1 + x2", data).fit()
    state = unpack(*fit.__reduce__()[1])
    del state["local"]["resampling"], state["model"]["counts"]["gaps"], state["model"]["regressors"]["linear"]
    assert_allclose(restore(pack("fit", state)).get_margeff().bse, fit.get_margeff().bse, rtol=1e-6)
