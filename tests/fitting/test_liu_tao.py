import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import approx_fprime
from scipy.stats import norm

from semiparsim import SingleIndexModel
from semiparsim.exceptions import IdentificationWarning
from semiparsim.fitting.liu_tao import KernelLink
from semiparsim.pilots import Fixed
from semiparsim.simulate import Design
from semiparsim.stats import clime

DESIGN = Design.from_name("II-ar-five-8-n300")
START = DESIGN.truth.unit + np.array([0.1, -0.1, 0, 0, 0.1, 0.05, 0, 0])


def fit(y, x, start=START, weights=None, **options):
    return SingleIndexModel(y, x, weights=weights).fit(method="liu-tao", pilot=Fixed(start), **options)


def plain_one_step(y, x, weights):
    """Section 2.2 with n by n matrices and a numerical derivative. Returns the estimate and influences."""
    n, p = x.shape
    center = np.average(x, axis=0, weights=weights)
    index = (x - center) @ START
    start = START / np.sqrt(np.average(index**2, weights=weights))
    link = KernelLink.fit((x - center) @ start, y - np.average(y, weights=weights), weights)

    def smoother(b):
        kernel = norm.pdf(np.subtract.outer(x @ b, x @ b) / link.bandwidth) * weights * (1 - np.eye(n))
        return kernel / kernel.sum(axis=1, keepdims=True)

    w, hat, free = weights * link.kept, smoother(start), np.arange(p) != 2
    residuals, offsets = y - hat @ y, np.subtract.outer(x @ start, x @ start) / link.bandwidth**2
    slope = (hat * offsets).sum(axis=1) * (hat @ y) - (hat * offsets) @ y
    score = (w * residuals) @ approx_fprime(start, lambda b: smoother(b) @ y)[:, free] / n
    gradients = slope[:, None] * (x - hat @ x)[:, free]
    hessian = (gradients.T * w) @ gradients / n
    sizes = np.sqrt(np.outer(hessian.diagonal(), hessian.diagonal()))
    inverse = clime(hessian / sizes, np.sqrt(np.log(p) / n), symmetrize=False) / sizes
    updated = start.copy()
    updated[free] += score @ inverse
    unit = updated / np.linalg.norm(updated)
    delta = (np.eye(p) - np.outer(unit, unit))[free] / np.linalg.norm(updated)
    return unit, (w * residuals)[:, None] * gradients @ inverse @ delta / n


@pytest.fixture(scope="module")
def draw():
    return DESIGN.draw(1)


@pytest.mark.parametrize("weighted", [False, True])
def test_equals_the_plain_formulas(weighted, draw, rng):
    weights = rng.uniform(0.5, 2, 300) if weighted else np.ones(300)
    expected, influence = plain_one_step(draw.endog, draw.exog, weights / weights.mean())
    results = fit(draw.endog, draw.exog, weights=weights)
    np.testing.assert_allclose(results.params, expected, atol=1e-3)
    np.testing.assert_allclose(results.bse, np.linalg.norm(influence, axis=0), rtol=0.02)
    contrast = np.array([1, -1, 0, 2, 0, 0, 0, 1])
    assert results.t_test(contrast).sd.item() == pytest.approx(np.linalg.norm(influence @ contrast), rel=0.02)

    groups = np.arange(300) // 10
    clustered = fit(draw.endog, draw.exog, weights=weights, cov_type="cluster", cov_kwds={"groups": groups})
    pooled = influence.reshape(30, 10, 8).sum(axis=1) * np.sqrt(30 / 29)
    np.testing.assert_allclose(clustered.bse, np.linalg.norm(pooled, axis=0), rtol=0.02)


@pytest.mark.parametrize(
    "options", [{"cov_type": "nonrobust"}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}}]
)
def test_other_covariances_agree_on_independent_rows(options, draw):
    ratio = fit(draw.endog, draw.exog, **options).bse / fit(draw.endog, draw.exog).bse
    np.testing.assert_allclose(ratio, 1, atol=0.25)


def test_outcome_scale_is_invariant(draw, rng):
    rows, columns = rng.permutation(300), rng.permutation(8)
    units = rng.choice([-1, 1], 8) * 10 ** rng.uniform(-6, 6, 8)
    x = ((draw.exog + 5) * units)[rows][:, columns]
    moved = fit(3 - 1e4 * draw.endog[rows], x, (START / units)[columns], normalize="outcome")
    expected = fit(draw.endog, draw.exog, normalize="outcome")
    np.testing.assert_allclose(moved.tvalues, (-np.sign(units) * expected.tvalues)[columns], rtol=1e-6)
    np.testing.assert_allclose(moved.fittedvalues, 3 - 1e4 * expected.fittedvalues[rows], atol=1e-3)


def test_outcome_scale_matches_ols_under_a_straight_link(rng):
    x = rng.normal(size=(30_000, 4)) * [1, 2, 3, 4]
    y = x @ [1, -0.5, 0.2, 0] + rng.normal(size=30_000)
    ols = sm.OLS(y, sm.add_constant(x)).fit()
    results = fit(y, x, [1, -0.48, 0.21, 0], normalize="outcome")
    assert (np.abs(results.params - ols.params[1:]) < ols.bse[1:]).all()
    np.testing.assert_allclose(results.bse, ols.bse[1:], rtol=0.1)


def test_sign_follows_the_first_column_or_else_the_largest(draw):
    assert fit(-draw.endog, draw.exog, -START).params[0] > 0
    order = [7, 1, 2, 3, 4, 5, 6, 0]
    assert fit(draw.endog, -draw.exog[:, order], START[order]).params[2] > 0


def test_prediction_follows_the_link_and_stays_level_outside(draw):
    results = fit(draw.endog, draw.exog, DESIGN.truth.unit)
    assert np.mean((results.fittedvalues - draw.mean) ** 2) < 0.15
    far = results.predict(np.outer([-100, 100], DESIGN.truth.unit))
    assert draw.endog.min() < far[0] < far[1] < draw.endog.max() + 0.5


def test_a_column_that_trimming_removes_gets_no_error(draw):
    x = draw.exog.copy()
    x[:3, 2] += 30
    x[:, 7] = np.arange(300) < 3
    with pytest.warns(IdentificationWarning, match="fully explained by the index"):
        results = fit(draw.endog, x)
    assert np.isnan(results.bse).tolist() == [False] * 7 + [True]


def test_more_columns_than_rows():
    wide = Design.from_name("I-normal-five-120-n80").draw(0)
    results = SingleIndexModel(wide.endog, wide.exog).fit(method="liu-tao")
    assert np.linalg.norm(results.params) == pytest.approx(1)
    assert (results.bse > 0).all()
