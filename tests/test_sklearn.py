import sys

import numpy as np
import pytest

from semiparsim import SingleIndexModel

pytest.importorskip("sklearn", minversion="1.6")

from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from semiparsim import SingleIndexClassifier, SingleIndexRegressor


@pytest.mark.filterwarnings("ignore::semiparsim.exceptions.SemiparsimWarning")
@pytest.mark.parametrize("estimator", [SingleIndexRegressor(), SingleIndexClassifier()])
def test_passes_check_estimator(estimator):
    # A sampling weight of 2 is not two rows: it buys no more freedom for the link.
    expected = {"check_sample_weight_equivalence_on_dense_data": "the weights are no frequencies"}
    outcomes = check_estimator(estimator, expected_failed_checks=expected, on_fail=None, on_skip=None)
    assert [(each["check_name"], each["exception"]) for each in outcomes if each["status"] == "failed"] == []


def test_the_classifier_gives_the_models_probabilities(frame):
    x, labels = frame[["x1", "x2", "d"]], np.where(frame.event, "yes", "no")
    fitted = SingleIndexClassifier().fit(x, labels, sample_weight=frame.w)
    chances = SingleIndexModel(frame.event, x, weights=frame.w).fit().fittedvalues
    np.testing.assert_allclose(fitted.predict_proba(x), np.c_[1 - chances, chances])
    assert (fitted.predict(x) == np.where(chances > 0.5, "yes", "no")).all()


def test_agrees_with_the_model_and_takes_names(frame):
    x = frame[["x1", "x2", "x3", "d"]]
    regressor = SingleIndexRegressor(linear=["d"], keep="x3").fit(x, frame.y)
    results = SingleIndexModel(frame.y, x, linear=["d"]).fit(keep="x3")
    np.testing.assert_allclose(regressor.predict(x), results.fittedvalues)
    np.testing.assert_allclose(regressor.coef_, results.sparse_params)


def test_beats_least_squares_in_a_pipeline_when_the_link_bends(rng):
    x = rng.normal(size=(400, 5))
    y = np.exp(0.7 * x[:, 0] - 0.5 * x[:, 1]) + 0.2 * rng.normal(size=400)
    ours = cross_val_score(make_pipeline(StandardScaler(), SingleIndexRegressor()), x, y, cv=3)
    assert ours.mean() > cross_val_score(LinearRegression(), x, y, cv=3).mean() + 0.1


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "semiparsim.sklearn")
    with pytest.raises(ImportError, match=r"pip install .semiparsim\[sklearn\]"):
        from semiparsim import SingleIndexRegressor  # noqa: F401
