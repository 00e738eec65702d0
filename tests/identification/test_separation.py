"""Separation, against a linear program and against fits without the separated rows."""

import numpy as np
import pytest
from statsmodels.genmod import families

from semiparsim import SingleIndexModel
from semiparsim.exceptions import SeparationWarning


@pytest.mark.parametrize(("family", "value"), [(None, 0), (None, 1), (families.Poisson(), 0)])
def test_a_separating_dummy_leaves_with_its_rows(frame, family, value):
    frame["sure"] = (frame.index < 20).astype(int)
    frame.loc[:19, "event"] = value
    with pytest.warns(SeparationWarning, match="'sure' .predicts the outcome perfectly in 20 rows"):
        results = SingleIndexModel.from_formula("event ~ x1 + sure + x2", frame, family=family).fit()
    expected = SingleIndexModel.from_formula("event ~ x1 + x2", frame[20:], family=family).fit()
    assert np.isnan(results.params["sure"])
    np.testing.assert_allclose(results.tvalues.dropna(), expected.tvalues)
    np.testing.assert_allclose(results.predict(frame), [*[value] * 20, *expected.fittedvalues])


def test_counts_of_one_do_not_separate(frame):
    frame["sure"] = frame.event * (frame.index < 40)
    assert (
        SingleIndexModel(frame.event, frame[["x1", "sure"]], family=families.Poisson()).model_data.omitted
        == {}
    )


def test_separation_that_appears_once_rows_are_left_out(frame):
    frame["first"], frame["second"] = frame.index < 20, (frame.index >= 10) & (frame.index < 40)
    frame.loc[:19, "event"], frame.loc[20:39, "event"] = 1, 0
    data = SingleIndexModel(frame.event, frame[["x1", "second", "first"]]).model_data
    assert (sorted(data.omitted), data.dropped) == ([1, 2], {"separation": 40})


def test_complete_separation_is_refused_by_column(frame):
    with pytest.raises(ValueError, match="separation: 'x2'"):
        SingleIndexModel.from_formula("I(x2 < 0.3) ~ x1 + x2", frame)


def test_a_separated_reference_level_leaves_its_factor_untested(frame):
    frame.loc[frame.g == "a", "event"] = 0
    with pytest.warns(SeparationWarning, match=r"g\[T.b\]"):
        results = SingleIndexModel.from_formula("event ~ g + x1", frame).fit()
    expected = SingleIndexModel.from_formula("event ~ g + x1", frame[frame.g != "a"]).fit()
    assert results.bse.isna().tolist() == [True, True, False]
    assert results.tvalues["x1"] == pytest.approx(expected.tvalues["x1"], rel=1e-3)
    assert (results.predict(frame)[frame.g == "a"] == 0).all()


def test_chance_separation_among_many_dummies_drops_no_rows(rng):
    x, y = (rng.random((200, 600)) < 0.02).astype(float), (rng.random(200) < 0.3).astype(float)
    data = SingleIndexModel(y, x).model_data
    assert any(len(set(y[column == 1])) == 1 for column in x.T)
    assert {reason.cause.name for reason in data.identification.reasons.values()} == {"ALIASED"}
    assert data.nobs == 200


def test_columns_that_separate_only_together_get_no_errors(frame):
    with pytest.warns(SeparationWarning, match="'x1', 'x2' .together"):
        results = SingleIndexModel.from_formula("I(x1 > x2) ~ x1 + x2", frame).fit()
    assert results.pvalues.isna().all()
    assert ((results.fittedvalues > 0.5) == (frame.x1 > frame.x2)).mean() > 0.98
