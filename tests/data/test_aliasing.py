import numpy as np
import pytest

from semiparsim import SingleIndexModel
from semiparsim.exceptions import AliasedColumnWarning
from semiparsim.identification.aliasing import find_discrete
from semiparsim.identification.design import identify
from semiparsim.losses.family import Family


def aliased(x):
    found, _ = identify(np.ones(len(x)), x, Family(), [f"v{j}" for j in range(x.shape[1])], 10)
    return {column: reason.words for column, reason in found.reasons.items()}


@pytest.mark.parametrize("p", [8, 3000])
@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_copies_up_to_scale_and_origin(rng, p, scale):
    x = rng.normal(size=(40, p))
    x[:, 3], x[:, 4], x[:, -1] = 1e6 - 3 * x[:, 1], 7, x[:, 1]
    x[:, 5] = x[:, 0] + 1e-4 * x[:, 5]
    assert aliased(x * scale) == {3: "repeats 'v1'", 4: "is constant", p - 1: "repeats 'v1'"}


def test_copies_among_many_rare_dummies_agree_with_a_naive_search(rng):
    x = (rng.random((30, 2000)) < 0.05).astype(float)
    x[:, ::7] = 1 - x[:, ::7]
    first = np.unique(x != x[0], axis=1, return_index=True)[1]
    assert set(range(2000)) - set(aliased(x)) == {j for j in first if x[:, j].std() > 0}


def test_combinations_agree_with_the_rank(rng):
    for _ in range(20):
        x = rng.normal(size=(60, 12))
        for j in rng.choice(np.arange(2, 12), 3, replace=False):
            x[:, j] = x[:, :j] @ (rng.normal(size=j) * (rng.random(j) < 0.6)) + 5
        ranks = [np.linalg.matrix_rank(np.c_[np.ones(60), x[:, :j]]) for j in range(13)]
        assert sorted(aliased(x * 10.0 ** rng.integers(-8, 8, 12))) == list(
            np.flatnonzero(np.diff(ranks) == 0)
        )


@pytest.mark.parametrize("years", [3, 4, 8, 21, 60])
@pytest.mark.parametrize("n", [200, 50_000])
def test_powers_of_a_year_are_aliased_only_beyond_its_values(rng, years, n):
    year = rng.integers(2021 - years, 2021, n).astype(float)
    assert sorted(aliased(year[:, None] ** [1, 2, 3, 4])) == list(range(years - 1, 4))


def test_cubic_trends_by_group_are_not_aliased(rng):
    powers = rng.integers(2000, 2021, (500, 1)) ** np.arange(4.0)
    assert aliased(np.c_[powers[:, 1:], powers * rng.integers(2, size=(500, 1))]) == {}


def test_shares_in_single_precision_are_aliased_beside_powers_of_a_year(rng):
    powers = rng.integers(2000, 2021, (500, 1)) ** np.arange(1.0, 5)
    shares = rng.dirichlet(np.ones(3), 500).astype(np.float32)
    assert aliased(np.c_[powers, shares]) == {6: "is a linear combination of 'v4', 'v5'"}


def test_rounding_error_is_no_variation(rng):
    assert aliased(np.c_[rng.normal(size=20), [0.3, 0.1 + 0.2] * 10]) == {1: "is constant"}


def test_discrete_columns_agree_with_a_count(rng):
    x = rng.integers(0, rng.integers(2, 9, 50), size=(400, 50)).astype(float)
    x[:, 0] = 0
    x[-6:, 0] = np.arange(6)
    assert find_discrete(x).tolist() == [len(set(column)) <= 5 for column in x.T]


def test_aliased_columns_are_named_and_leave_the_others_alone(frame):
    expected = SingleIndexModel.from_formula("y ~ x1 + x2 + d", frame).fit()
    frame = frame.assign(one=1.0, twin=1 - frame.d, total=frame.x1 + frame.x2)
    message = r"'one' .is constant.; 'twin' .repeats 'd'.; 'total' .is a linear combination of 'x1', 'x2'"
    with pytest.warns(AliasedColumnWarning, match=message) as caught:
        results = SingleIndexModel.from_formula("y ~ x1 + one + x2 + d + twin + total", frame).fit()
    assert caught[0].filename == __file__
    assert results.params[["one", "twin", "total"]].isna().all()
    np.testing.assert_allclose(results.tvalues.dropna(), expected.tvalues)
    np.testing.assert_allclose(results.predict(frame), expected.fittedvalues)
    np.testing.assert_allclose(
        results.multipletests().pvalue_adjusted.dropna(), expected.multipletests().pvalue_adjusted
    )


def test_only_constant_columns(frame):
    with pytest.raises(ValueError, match=r"No regressor is left.*'x1' is constant"):
        SingleIndexModel(frame.y, np.ones((300, 1)))


def test_a_factor_with_one_level_is_named(frame):
    with pytest.warns(AliasedColumnWarning, match=r"one level.*'g'"):
        results = SingleIndexModel.from_formula("y ~ x1 + g", frame, subset=frame.g == "a").fit()
    assert "no dummies: 'g'" in str(results.summary())
