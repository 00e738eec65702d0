import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.stats import norm, rankdata

from semiparsim import SingleIndexModel
from semiparsim.pilots import CopulaScore
from semiparsim.pilots.copula_score import estimate_score
from semiparsim.simulate import Design
from semiparsim.stats import clime, kendall_matrix, ruppert_sheather_wand, sheather_jones

DESIGN = Design.from_name("II-ar-five-12")


def sample_of(y, x, weights=None):
    return SingleIndexModel(y, x, weights=weights).model_data.sample


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture(scope="module")
def draw():
    return DESIGN.draw(0)


def test_steps_equal_the_papers_formulas(draw):
    x, y = draw.exog * np.arange(1, 13), draw.endog
    details, n = SingleIndexModel(y, x).fit_pilot().details, len(y)
    h = sheather_jones(x)
    offsets = (x[:, None] - x) / h
    density, slope = norm.pdf(offsets).mean(axis=1) / h, -(offsets * norm.pdf(offsets)).mean(axis=1) / h**2
    levels = (rankdata(x, axis=0) - 0.5) / n
    z = norm.ppf(levels)
    precision = clime(np.sin(np.pi / 2 * pd.DataFrame(x).corr("kendall")), np.sqrt(np.log(12) / n))
    score = slope / density + (z - z @ precision) * density / norm.pdf(z)
    derivative = (y.mean() - y) @ (score * ((levels >= 0.025) & (levels <= 0.975))) / n

    np.testing.assert_allclose(details.bandwidths, h)
    np.testing.assert_allclose(details.precision, precision, atol=1e-10)
    np.testing.assert_allclose(details.score, score, atol=0.03, rtol=0.01)
    np.testing.assert_allclose(details.average_derivative, derivative, atol=0.003)
    standard = details.average_derivative * x.std(axis=0) / y.std()
    shrunk = np.sign(standard) * np.maximum(np.abs(standard) - details.path.level, 0)
    np.testing.assert_allclose(unit(details.direction), unit(shrunk / x.std(axis=0)), atol=1e-12)


def test_risk_equals_a_plain_cross_validation(draw):
    x, y = draw.exog, draw.endog
    path = CopulaScore(lam=[0.05, 0.2]).inspect(sample_of(y, x)).path
    folds, errors = sample_of(y, x).folds(5), 0.0
    for seen in (folds != k for k in range(5)):
        raw = CopulaScore(lam=0).inspect(sample_of(y[seen], x[seen])).average_derivative
        raw *= x.std(axis=0) / y.std()
        u = x @ (np.sign(raw) * np.maximum(np.abs(raw) - 0.2, 0) / x.std(axis=0))
        kernel = norm.pdf(np.subtract.outer(u[~seen], u[seen]) / ruppert_sheather_wand(u[seen], y[seen]))
        errors += np.sum((y[~seen] - kernel @ y[seen] / kernel.sum(axis=1)) ** 2)
    assert path.levels.tolist() == [0.2, 0.05]
    assert path.risk[0] == pytest.approx(errors / len(y) / y.var(), rel=0.02)
    assert path.best == path.risk.argmin()


@pytest.mark.parametrize("weighted", [False, True])
def test_score_approaches_the_true_one(weighted, rng):
    x = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], size=8000)
    # Tilting a normal density by exp(t'x) moves its mean, which adds t to its score.
    tilt = np.array([0.5, 0]) * weighted
    score = estimate_score(x, np.exp(x @ tilt), 0.05)
    error = (score.values - (tilt - x @ np.linalg.inv([[1, 0.6], [0.6, 1]])))[score.kept]
    assert np.sqrt(np.mean(error**2)) < 0.25


@pytest.mark.parametrize("rule", ["lasso", "adaptive", "scad", "hard"])
def test_each_rule_finds_the_direction(rule, draw):
    details = CopulaScore(rule).inspect(sample_of(draw.endog, draw.exog))
    assert np.linalg.norm(unit(details.direction) - DESIGN.truth.unit) < 0.3
    assert (details.first_stage is not None) == (rule == "adaptive")


@pytest.mark.parametrize("method", ["start", "estimate"])
@pytest.mark.parametrize("weighted", [False, True])
def test_is_equivariant(method, weighted, draw, rng):
    x, y = draw.exog.copy(), draw.endog
    x[:, 1], x[:, 5], x[:, 6] = x[:, 1].round(), x[:, 5] > 0, np.maximum(x[:, 6], 0)
    x[:, 7], x[:, 8] = np.exp(x[:, 2]), x[:, 5] * x[:, 0]
    weights = rng.uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    rows, columns = rng.permutation(len(y)), rng.permutation(12)
    units = rng.choice([-1, 1], 12) * 10 ** rng.uniform(-5, 5, 12)
    moved = sample_of(9 - 3 * y[rows], ((x + 7) * units)[rows][:, columns], 5 * weights[rows])
    run = getattr(CopulaScore(), method)
    back = (run(moved)[np.argsort(columns)] * units, run(sample_of(y, x, weights)))
    np.testing.assert_allclose(-unit(back[0]), unit(back[1]), atol=1e-7)


def test_start_survives_awkward_columns(rng):
    x = rng.normal(size=(300, 6))
    y = x[:, 0] + (x[:, 1] > 0) + 0.3 * rng.normal(size=300)
    x[:, 1], x[:, 2], x[0, 3], x[:, 4] = x[:, 1] > 0, x[:, 2] * (x[:, 2] > 1.5), 1e12, x[:, 5] ** 3
    start = CopulaScore().start(sample_of(y, x))
    assert np.abs(start * x.std(axis=0)).argmax() == 0
    assert start[1] == 0
    assert not CopulaScore().start(sample_of(y, x[:, [1]])).any()
    assert np.isfinite(CopulaScore().start(sample_of(y[:12], rng.normal(size=(12, 60))))).all()


def test_given_tuning_values_are_used(draw):
    sample = sample_of(draw.endog, draw.exog)
    pilot = CopulaScore("adaptive", lam=0.001, first_lam=0.05, trim=0.1, precision_lam=0.3, bandwidth=0.5)
    details = pilot.inspect(sample)
    assert (details.path.level, details.first_stage.level) == (0.001, 0.05)
    assert np.isnan(details.path.risk).all()
    np.testing.assert_allclose(details.bandwidths, 0.5 * draw.exog.std(axis=0))
    np.testing.assert_allclose(details.bounds, 0.3)
    np.testing.assert_array_equal(pilot.start(sample), details.direction)
    assert CopulaScore(link_bandwidth=50).inspect(sample).path.risk.min() > 0.99
    with pytest.raises(ValueError, match="leaves no coefficient"):
        CopulaScore(lam=9).estimate(sample)


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": "soft"},
        {"lam": -1},
        {"first_lam": 1},
        {"trim": 0.5},
        {"folds": 1},
        {"bandwidth": [1, 0]},
    ],
)
def test_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CopulaScore(**options)


def test_plot_shows_every_coefficient_and_the_risk(draw):
    details = SingleIndexModel(draw.endog, draw.exog).fit_pilot().details
    figure = details.plot_path()
    assert len(figure.axes[0].lines) == 12 + 1
    np.testing.assert_array_equal(figure.axes[1].lines[0].get_ydata(), details.path.risk)
    pyplot.close(figure)


def test_the_folds_of_long_data_share_one_correlation(rng, monkeypatch):
    x = rng.normal(size=(31_000, 4)) + rng.normal(size=(31_000, 1))
    model, calls = SingleIndexModel(np.tanh(x[:, 0] - x[:, 1]) + rng.normal(size=len(x)), x), []
    monkeypatch.setattr(
        "semiparsim.pilots.copula_score.kendall_matrix", lambda x: calls.append(1) or kendall_matrix(x)
    )
    shared = model.fit_pilot().details.path
    assert len(calls) == 1
    monkeypatch.setattr("semiparsim.pilots.copula._SHARING_ROWS", np.inf)
    assert shared.risk == pytest.approx(model.fit_pilot().details.path.risk, rel=1e-3)
