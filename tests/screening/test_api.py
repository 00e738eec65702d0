import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from semiparsim.screening import screen
from semiparsim.stats.distance import conditional_distance_correlation, distance_correlation

REFERENCE = Path(__file__).parents[1] / "reference"
R = json.loads((REFERENCE / "cdc.json").read_text())
INPUTS = pd.read_csv(REFERENCE / "cdc_inputs.csv")
X = INPUTS.filter(like="x")
CONTINUOUS = (X.nunique() > 5).to_numpy()
METHODS = ["sis", "isis", "dc", "cdc"]


def run(method, y, x, z, **options):
    return screen(y, x, None if method == "dc" else z, method, **options)


@pytest.fixture
def arrays(rng):
    x, z = rng.normal(size=(120, 40)), rng.normal(size=120)
    return 2 * x[:, 3] + 2 * x[:, 17] + z + rng.normal(size=120), x, z


@pytest.mark.parametrize("case", [case for case in R["cases"] if case["index"] == 1], ids=lambda c: c["name"])
def test_cdc_equals_r(case):
    result = screen(INPUTS[case["y"]], X, INPUTS[case["z"]], bandwidth=case["kernel_sd"])
    assert_allclose(result.scores[CONTINUOUS], np.array(case["cdcor"])[CONTINUOUS], rtol=0, atol=1e-12)
    assert [name for name in result.ranking if name != "x7"] == [f"x{j}" for j in case["ranking"] if j != 7]
    dummy = conditional_distance_correlation(X.x7, INPUTS[case["y"]], INPUTS[case["z"]], case["kernel_sd"])
    assert dummy == pytest.approx(case["cdcor"][6], abs=1e-12)
    assert_allclose(result.bandwidth, case["kernel_sd"])


@pytest.mark.parametrize(("key", "formula"), [("y1", "y1 ~ . - y2"), ("y12", "y1 + y2 ~ .")])
def test_dc_equals_r(key, formula):
    result = screen(formula, INPUTS.drop(columns=["z1", "z2"]))
    assert_allclose(result.scores[CONTINUOUS], np.square(R["dcor"][key])[CONTINUOUS], rtol=0, atol=1e-12)


def test_sis_is_the_squared_correlation(arrays):
    y, x, _ = arrays
    outcomes = np.c_[y, y**2]
    expected = np.corrcoef(outcomes.T, x.T)[:2, 2:] ** 2
    assert_allclose(screen(y, x, method="sis").scores, expected[0])
    assert_allclose(screen(outcomes, x, method="sis").scores, expected.mean(axis=0))


def test_sis_given_is_the_squared_partial_correlation(frame):
    result = screen("y ~ x1 + x2", frame, given=["size", "g"], method="sis")
    for name in ("x1", "x2"):
        ols = sm.OLS.from_formula(f"y ~ {name} + size + g", frame).fit()
        assert result.scores[name] == pytest.approx(1 / (1 + ols.df_resid / ols.tvalues[name] ** 2))


def test_sis_scores_a_group_as_a_column_with_the_same_p_value(frame):
    ols, df = sm.OLS.from_formula("y ~ g", frame).fit(), len(frame) - 2
    score = screen("y ~ g + x1", frame, method="sis").scores["g"]
    assert stats.f.sf(df * score / (1 - score), 1, df) == pytest.approx(ols.f_pvalue)


def test_isis_finds_a_column_that_is_uncorrelated_with_the_outcome(rng):
    x = rng.normal(size=(150, 2000))
    x[:, 0] = 0.7 * x[:, 0] + 0.7 * x[:, 9]
    y = 2 * x[:, 0] - 1.4 * x[:, 9] + x[:, 5] + 0.5 * rng.normal(size=150)
    assert 9 not in screen(y, x, method="sis").selected
    result = screen(y, x, method="isis", size=3)
    assert set(result.selected) == {0, 5, 9}
    ols = sm.OLS(y, sm.add_constant(x[:, [0, 5, 9]])).fit()
    assert_allclose(result.scores[[0, 5, 9]], 1 / (1 + ols.df_resid / ols.tvalues[1:] ** 2))


def test_isis_on_a_noiseless_outcome(arrays):
    _, x, _ = arrays
    scores = screen(x[:, 1] - x[:, 2], x, method="isis").scores
    assert_allclose(scores, np.isin(np.arange(40), [1, 2]), atol=1e-9)


def test_cdc_sees_past_a_confounder(rng):
    z, noise = rng.normal(size=(2, 200))
    x = rng.normal(size=(200, 60))
    x[:, 1:] += 2 * z[:, None]
    y = x[:, 0] + 4 * z + noise
    assert screen(y, x).ranking[-1] == screen(y, x, z).ranking[0] == 0


def test_arrays_give_positions_and_pandas_gives_labels(arrays):
    y, x, z = arrays
    plain = screen(y, np.c_[z, x], given=0)
    named = screen(y, pd.DataFrame(x).add_prefix("g").assign(z=z), given="z")
    assert (plain.method, plain.size, plain.nobs) == ("cdc", 26, 120)
    assert set(plain.selected[:2]) == {4, 18}
    assert list(named.selected) == [f"g{j - 1}" for j in plain.selected]
    assert_allclose(named.scores.to_numpy(), plain.scores)
    assert_array_equal(pickle.loads(pickle.dumps(plain)).ranking, plain.ranking)


def test_categorical_given_averages_over_its_levels(frame):
    parts = [len(part) * distance_correlation(part.x1, part.y) ** 2 for _, part in frame.groupby("g")]
    assert screen("y ~ x1", frame, given="g").scores["x1"] == pytest.approx(sum(parts) / len(frame))
    parts = [len(p) * conditional_distance_correlation(p.x1, p.y, p.x2, 0.4) for _, p in frame.groupby("g")]
    result = screen(frame.y, frame[["x1"]], frame[["g", "x2"]], bandwidth=0.4)
    assert result.scores["x1"] == pytest.approx(sum(parts) / len(frame))


@pytest.mark.parametrize("method", METHODS)
def test_a_factor_scores_the_same_however_it_is_written(frame, method):
    expected = run(method, frame.y, frame[["g", "x1"]], frame.x2).scores
    table = pd.get_dummies(frame[["g", "x1"]])
    for result in [
        run(method, "y ~ g + x1", frame, "x2"),
        run(method, "y ~ C(g, Treatment('c')) + x1", frame, frame.x2),
        run(method, frame.y, table[["g_a", "x1", "g_c"]], frame.x2, groups={"g": ["g_a", "g_c"]}),
        run(method, frame.y, table.to_numpy(float)[:, ::-1], frame.x2, groups=["g", "g", "g", "x1"]),
    ]:
        assert_allclose(result.scores, expected, atol=1e-12)


def test_categories_are_equally_far_apart(frame):
    expected = distance_correlation(pd.get_dummies(frame.g), frame.y) ** 2
    assert screen("g ~ y", frame).scores["y"] == pytest.approx(expected)


def test_a_numeric_group_is_standardised(frame):
    pair = frame[["x1", "size"]]
    score = screen(frame.y, pair * [1, 1e6], groups=["a", "a"]).scores["a"]
    assert score == pytest.approx(screen(frame.y, pair, groups=["a", "a"]).scores["a"])
    assert score == pytest.approx(distance_correlation(pair / pair.std(), frame.y) ** 2, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_units_origin_and_order_do_not_matter(arrays, rng, method):
    y, x, z = arrays
    rows, columns = rng.permutation(120), rng.permutation(40)
    moved = (x + rng.normal(size=40)) * rng.choice([-1e150, 1e-150, 3], size=40)
    result = run(method, 5 - 1e120 * y[rows], moved[rows][:, columns], 1e-9 * (3 - z[rows]))
    assert_allclose(result.scores, run(method, y, x, z).scores[columns], atol=1e-11)


@pytest.mark.parametrize("method", METHODS)
def test_dtypes_and_offsets_score_as_centred_floats(arrays, rng, method):
    y, _, z = arrays
    counts = rng.integers(2, size=(120, 3)) * [1, 1, 100]
    expected = run(method, y, counts - counts.mean(axis=0), z).scores
    mixed = pd.DataFrame(counts + np.array([0, 2**60, 0])).astype({0: "boolean", 1: "Int64", 2: "float32"})
    for x in [counts.astype(np.int8) - 50, counts > 0, counts + 2**62, counts + 1e15, mixed, counts.tolist()]:
        assert_allclose(run(method, y, x, z).scores, expected, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_scores_zero(frame, method):
    x = frame[["x1"]].assign(number=0.1, word="same")
    for y in (frame.y, frame[["y", "x3"]]):
        assert run(method, y, x, frame.x2).scores.tolist()[1:] == [0, 0]


@pytest.mark.parametrize("column", ["y", "x1", "g", "x2"])
def test_missing_values_are_named_or_dropped(frame, column):
    data = frame.assign(**{column: frame[column].mask(frame.index < 5)})
    expected = screen("y ~ x1 + g", frame[5:], "x2").scores
    arguments = data.y, data[["x1", "g"]], data.x2
    for result in (screen("y ~ x1 + g", data=data, given="x2"), screen(*arguments, missing="drop")):
        assert_allclose(result.scores[expected.index], expected)
        assert (result.nobs, result.dropped) == (295, 5)
    for call in (arguments, ("y ~ x1 + g", data, "x2")):
        with pytest.raises(ValueError, match=f"'{column}'.*missing='drop'"):
            screen(*call, missing="raise")


def test_labelled_rows_pair_by_label(frame):
    shuffled = frame.sample(frac=1, random_state=0)
    expected = screen(frame.y, frame[["x1"]], frame.x2).scores
    assert_allclose(screen(shuffled.y, frame[["x1"]], shuffled.x2[::-1]).scores, expected)
    assert_allclose(screen("y ~ x1", frame, shuffled.x2).scores, expected)
    assert_allclose(screen(frame.y, frame.x1.to_numpy(), shuffled.x2).scores, expected)


def test_formula_sees_the_callers_functions(frame):
    def wave(x):
        return np.sin(x)

    assert screen("y ~ wave(x1)", frame).scores.item() == screen(frame.y, wave(frame.x1)).scores.item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lasso"}, "'sis', 'isis', 'dc', 'cdc'"),
        ({"method": "cdc"}, "needs given"),
        ({"method": "dc", "given": "x2"}, "ignores given"),
        ({"bandwidth": 1}, "ignores bandwidth"),
        ({"given": "g", "bandwidth": 1}, "categorical"),
        ({"given": "x2", "bandwidth": 1e-5}, "only themselves"),
        ({"given": pd.Categorical(range(300))}, "alone in their category"),
        ({"given": "X2"}, "Did you mean 'x2'"),
        ({"given": np.zeros(7)}, "given has 7 rows"),
        ({"size": 0}, "positive integer"),
        ({"missing": "none"}, "'raise' or 'drop'"),
        ({"groups": {"a": ["x1"], "b": ["x1"]}}, "'x1' twice"),
        ({"groups": {"x2": ["x1"]}}, "name of a column"),
        ({"groups": ["a"]}, "each of the 3 columns"),
        ({"endog": np.ones(300)}, "'y' is constant"),
        ({"exog": pd.DataFrame({"pay": ["1,234", "980"] * 150})}, "'pay' holds numbers as text"),
        ({"exog": pd.DataFrame({"pay": np.r_[np.inf, np.ones(299)]})}, "'pay': infinite"),
        ({"exog": pd.DataFrame({"day": pd.date_range("2020", periods=300)})}, "'day' holds date"),
        ({"exog": np.ma.masked_greater(np.arange(300.0), 290)}, "'x1': missing"),
        ({"exog": np.empty((300, 0))}, "empty"),
        ({"endog": [1, 2], "exog": [3, 4]}, "at least 4"),
    ],
)
def test_bad_input_is_refused(frame, options, message):
    with pytest.raises(ValueError, match=message):
        screen(**{"endog": frame.y, "exog": frame[["x1", "x2", "g"]], **options})


@pytest.mark.parametrize("method", METHODS)
def test_any_n_jobs_and_container_give_the_same_scores(rng, tmp_path, method):
    dask_array = pytest.importorskip("dask.array")
    x, z = rng.normal(size=(60, 5000)).astype(np.float32), rng.normal(size=60)
    y = x[:, 0] + x[:, -1] + z
    np.save(tmp_path / "x.npy", x)
    expected = run(method, y, x, z).scores
    assert_array_equal(
        run(method, y, np.load(tmp_path / "x.npy", mmap_mode="r"), z, n_jobs=2).scores, expected
    )
    assert_allclose(run(method, y, dask_array.from_array(x, (25, 1500)), z).scores, expected, atol=1e-13)


def test_a_dask_array_is_never_loaded_whole(rng):
    x = pytest.importorskip("dask.array").random.default_rng(0).normal(size=(500, 30_000), chunks=(500, 1000))
    y = x[:, 12_345].compute() + rng.normal(size=500)
    tracemalloc.start()
    result = screen(y, x, method="sis")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.ranking[0] == 12_345
    assert peak < x.nbytes / 4


def test_summary_and_plot_keep_names_as_text(frame):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    result = screen(frame.y, frame[["x3", "x1", "g"]].rename(columns={"x1": r"<b>$\a$"}), frame.d, size=2)
    assert f"{result.scores.max():.4f}" in str(result.summary())
    assert "&lt;b&gt;" in result.summary().as_html()
    assert result.summary_frame()["selected"].tolist() == [True, True, False]
    figure = result.plot()
    figure.canvas.draw()
    assert_allclose(figure.axes[0].lines[0].get_ydata(), result.scores[result.selected])
    pyplot.close(figure)
