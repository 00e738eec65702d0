import numpy as np
import pytest
from numpy.testing import assert_allclose

from semiparsim import pilots
from semiparsim.exceptions import ColumnError
from semiparsim.parallel import Workers


class Returns:
    def __init__(self, answer):
        self.answer = answer

    def estimate(self, sample):
        return self.answer


def run(pilot, sample, as_start=False):
    return pilots.run_pilot(pilot, sample, as_start=as_start, workers=Workers())


@pytest.fixture
def sample(make_sample, rng):
    x = rng.normal(size=(100, 3))
    return make_sample(x[:, 2] + rng.normal(size=100), x)


def test_unknown_name_lists_the_valid_ones(sample):
    with pytest.raises(ValueError, match=r"'lassoo'.*'copula', 'sir', 'monotone'"):
        run("lassoo", sample)


@pytest.mark.parametrize(("pilot", "advice"), [(pilots.Lasso, r"Lasso\(\)"), ([1, 2, 3], "Fixed")])
def test_non_pilots_get_advice(sample, pilot, advice):
    with pytest.raises(TypeError, match=advice):
        run(pilot, sample)


@pytest.mark.parametrize("as_start", [False, True])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([1, 2], r"shape \(2,\)"),
        (np.ones((3, 1)), r"shape \(3, 1\)"),
        ([1, np.nan, 0], "NaN"),
        ([0, 0, 0], "zeros"),
        (None, "NoneType"),
        ([1j, 1, 1], "real numbers"),
    ],
)
def test_bad_answer_names_the_pilot(sample, answer, cause, as_start):
    with pytest.raises(ValueError, match=f"Pilot Returns .*{cause}"):
        run(Returns(answer), sample, as_start)


def test_only_a_start_may_be_empty(sample):
    assert not run(pilots.Lasso(penalty=2), sample, as_start=True).direction.any()
    with pytest.raises(ValueError, match="Lasso returned only zeros"):
        run(pilots.Lasso(penalty=2), sample)


def test_subclass_keeps_its_own_estimate(sample):
    class First(pilots.Lasso):
        def estimate(self, sample):
            return [1, 0, 0]

    assert_allclose(run(First(), sample, as_start=True).direction, [1, 0, 0])


@pytest.mark.parametrize(
    ("pilot", "p", "kept"), [("copula", 100, None), ("copula", 300, 50), ("sir", 2100, 150)]
)
def test_wide_samples_are_screened(make_sample, rng, pilot, p, kept):
    x = rng.normal(size=(150, p))
    result = run(pilot, make_sample(x[:, -1] + 0.3 * rng.normal(size=150), x), as_start=True)
    assert result.screened_to == kept
    assert np.abs(result.direction).argmax() == p - 1


def test_start_sees_few_rows_and_no_constant_column(make_sample, rng, monkeypatch):
    seen = []
    monkeypatch.setattr(
        pilots.Lasso, "start", lambda _, part: seen.append(part.exog) or np.ptp(part.exog, axis=0)
    )
    x = np.column_stack([np.eye(10_000, 20), rng.normal(size=10_000)])
    result = run("lasso", make_sample(x[:, -1], x), as_start=True)
    assert len(seen[0]) == 2000
    assert np.count_nonzero(result.direction) == seen[0].shape[1] < 21
    assert result.direction[-1] == 1


def test_column_errors_point_into_the_whole_sample(sample):
    class Refuses:
        def estimate(self, sample):
            raise ColumnError([0], "no good")

    with pytest.raises(ColumnError, match=r"\[2\]: no good"):
        run(pilots.Screened(Refuses(), method="sis", size=1), sample)


@pytest.mark.parametrize(
    ("pilot", "option"),
    [(pilots.Lasso, {"penalty": -1}), (pilots.LassoSIR, {"slices": 1}), (pilots.Monotone, {"sparsity": 2.5})],
)
def test_bad_tuning_values_are_named(pilot, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        pilot(**option)
