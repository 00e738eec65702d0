import numpy as np
import pandas as pd
import pytest

from semiparsim.simulate import Answer, Design, Intervals, SingleIndex, cross_validated_lasso, monte_carlo

ESTIMATORS = {"covariance": lambda data: data.endog @ data.exog}


def study(designs, estimators=ESTIMATORS, **options):
    return monte_carlo(designs, estimators, **{"replications": 3} | options).drop(columns="seconds")


def test_depends_only_on_seed_design_and_replication():
    both = study(["I-t5-five-6", "II-ar-five-6"])
    pd.testing.assert_frame_equal(study(["I-t5-five-6", "II-ar-five-6"], n_jobs=2), both)
    assert study("II-ar-five-6", replications=2).l2_error.tolist() == both.l2_error[3:5].tolist()
    assert not study("I-t5-five-6", random_state=1).l2_error.isin(both.l2_error).any()


def test_measures_of_a_known_answer():
    limits = np.array([[0.5, 0.7], [0.9, 1.3], [-1, 1], [0.1, 1.1], [np.nan, np.nan]])
    intervals = Intervals(limits, np.array([1e-9, 0.5, 0.9, 1e-9, np.nan]))
    answer = Answer(np.array([-5.0, 0, 0, 0, 0]), lambda x: x[:, :2] @ [0.6, 0.8] + 2, intervals)
    row = study(Design("linear", coefficients=[3, 4], p=5), {"known": lambda _: answer}).iloc[0]
    expected = {
        "l2_error": np.hypot(0.4, 0.8),
        "selected": 1,
        "mean_error": 4,
        "coverage_nonzero": 0.5,
        "coverage_zero": 0.5,
        "width_nonzero": 0.3,
        "width_zero": 1.5,
        "undefined": 1,
        "fdp": 0.5,
        "power": 0.5,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("link", "coverage"), [("square", 1), ("linear", 0)])
def test_only_an_even_link_excuses_the_sign(link, coverage):
    design = Design(link, p=5)
    flipped = -design.truth.outcome
    answer = Answer(flipped, coefficients=Intervals(flipped[:, None] + [-0.01, 0.01], np.zeros(5)))
    assert (study(design, {"flipped": lambda _: answer}).coverage_nonzero == coverage).all()


def test_built_in_estimators():
    estimators = {
        "default": SingleIndex(effects=True),
        "told": SingleIndex(columns=range(5)),
        "targets": SingleIndex(targets=[2, 7]),
        "lasso": cross_validated_lasso,
    }
    means = (
        study("II-dummy-five-60-clusters100-weighted", estimators)
        .groupby("estimator")
        .mean(numeric_only=True)
    )
    assert means.l2_error["told"] < means.l2_error["lasso"] < 0.3
    assert means.mean_error["default"] < means.mean_error["lasso"]
    assert means.loc["default", ["coverage_zero", "coverage_nonzero", "effect_coverage_nonzero"]].min() > 0.7
    assert means.power["targets"] == 1


def test_failures_are_located_or_recorded():
    def overwrites(data):
        data.exog[0] = 0

    with pytest.raises(ValueError, match="read-only") as caught:
        study("I-ar-five-5", {"bad": overwrites})
    assert "'bad', design 'I-ar-five-5', replication 0" in caught.value.__notes__[0]
    table = study("I-ar-five-5", ESTIMATORS | {"bad": overwrites}, record_failures=True)
    assert table.failure.notna().tolist() == [False, True] * 3


def test_designs_need_distinct_labels():
    with pytest.raises(ValueError, match="Two designs"):
        study([Design(np.tanh), Design(np.sin)])
