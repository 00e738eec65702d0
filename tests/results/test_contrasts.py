import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.base.model import LikelihoodModelResults

from semiparsim import SingleIndexModel
from semiparsim.exceptions import IdentificationWarning

HYPOTHESES = [
    "x3 = 0",
    "x1 = -1.5 * x2, g[T.b] = 0.1",
    "(np.log(size) = x3), (d / 2 = 0.3)",
    "x3 = g[T.b] = 0",
    ["x3", "g[T.b]"],
    np.eye(7)[:2],
    (np.eye(7)[[0, 4]], [0.1, -0.1]),
]


def native(results, df):
    """statsmodels' own tests, on the same estimates, covariance and degrees of freedom."""
    model = sm.OLS(results.model.endog, pd.DataFrame(results.model.exog, columns=results.params.index))
    reference = LikelihoodModelResults(model, results.params.to_numpy(), results.cov_params().to_numpy())
    reference.use_t, reference.df_resid = np.isfinite(df).any(), np.minimum(df, 1e9)
    return reference


@pytest.mark.parametrize("test", ["t_test", "wald_test", "f_test"])
def test_tests_agree_with_statsmodels(results, clustered, test):
    options = {"scalar": True} if test == "wald_test" else {}
    for fit in (results, clustered):
        for hypothesis in HYPOTHESES:
            ours = getattr(fit, test)(hypothesis, **options)
            df = ours.df_denom if ours.distribution in ("t", "F") else np.inf
            assert np.all((fit.df_params.min() - 1e-9 <= df) & (df <= fit.df_params.max() + 1e-9))
            theirs = getattr(native(fit, df), test)(hypothesis, **options)
            assert_allclose(ours.statistic, np.squeeze(theirs.statistic))
            assert_allclose(ours.pvalue, theirs.pvalue, rtol=1e-4)
            assert ours.distribution == theirs.distribution
            assert str(ours)


def test_t_tests_of_each_row_repeat_the_table(aliased):
    for fit in (aliased, aliased.normalize("unit"), aliased.normalize("x1")):
        tests = fit.t_test(np.eye(8))
        assert_allclose(tests.pvalue, fit.pvalues)
        assert_allclose(tests.conf_int(), fit.conf_int())


def test_an_aliased_row_is_named_and_spoils_no_other(results, aliased):
    assert aliased.wald_test("x3, g[T.b]").pvalue == pytest.approx(results.wald_test("x3, g[T.b]").pvalue)
    with pytest.raises(ValueError, match=r"'one' \(is constant\)"):
        aliased.wald_test("x1, one")


def test_deficient_rank_is_refused(results, wide):
    for fit, hypothesis in [(results, "x1, x2, x1 + x2"), (wide, np.eye(300))]:
        with pytest.raises(ValueError, match=r"rank.*max_test"):
            fit.wald_test(hypothesis)


def test_unit_length_refuses_what_it_fixes_or_rules_out(results):
    unit = results.normalize("unit")
    on_support = np.where(unit.sparse_params != 0, unit.params, 0)
    for test, hypothesis in [
        (unit.wald_test, np.eye(7)),
        (unit.t_test, on_support),
        (unit.t_test, "x1 = 1"),
        (unit.t_test, "x1 + x2 = 1.5"),
        (unit.wald_test, "x1 = 0.8, x2 = -0.8"),
    ]:
        with pytest.raises(ValueError, match="outcome scale"):
            test(hypothesis)
    assert np.isfinite(unit.t_test("x1 = 0.8, x2 = -0.8").pvalue).all()


def test_the_anchor_counts_as_the_number_one(results):
    ratios = results.normalize("x1")
    assert ratios.t_test("x2 = -0.7 * x1").pvalue == pytest.approx(ratios.t_test("x2 = -0.7").pvalue)
    with pytest.raises(ValueError, match="fixed by the scale"):
        ratios.t_test("x1 = 0")


def test_terms(aliased, clustered):
    for fit in (aliased, clustered):
        tests = fit.wald_test_terms(combine_terms=["x"], extra_constraints=[("equal", "x1 = d")])
        for term, hypothesis in [
            ("g", "g[T.b], g[T.c]"),
            ("x3", "x3"),
            ("x", "x1, x2, x3"),
            ("equal", "x1 = d"),
        ]:
            statistic = fit.wald_test(hypothesis, use_f=tests.distribution == "F").statistic
            assert_allclose(
                tests.table.loc[term, ["statistic", "pvalue"]], [statistic, fit.wald_test(hypothesis).pvalue]
            )
    assert "is constant" in str(aliased.wald_test_terms())
    assert list(aliased.wald_test_terms(skip_single=True).table.index) == ["g"]


def test_a_group_with_more_columns_than_rows(wide):
    nulls = wide.params.index.drop(["g-250", "g-7"])
    assert wide.max_test(nulls).statistic == pytest.approx(wide.tvalues[nulls].abs().max())
    adjusted = wide.multipletests(method="romano-wolf", cols=nulls).pvalue_adjusted
    assert wide.max_test(nulls).pvalue == adjusted.min() > 0.01
    tests = wide.wald_test_terms(skip_single=True, combine_terms=["g-"])
    assert tests.table.pvalue["g-"] == pytest.approx(wide.max_test().pvalue, abs=0, rel=1e-9)
    assert wide.max_test().pvalue < 1e-6
    assert "max_test" in tests.notes["g-"]


def test_odd_names(frame):
    names = ["a-b", "(x, y)", "a", "2019", "é = 1"]
    fit = SingleIndexModel(frame.y, frame[["x1", "x2", "x3", "size", "d"]].set_axis(names, axis=1)).fit()
    for name in names:
        for hypothesis in (f"{name} = 2019", f"`{name}`=2019", {name: 2019}):
            assert fit.t_test(hypothesis).tvalue == pytest.approx((fit.params[name] - 2019) / fit.bse[name])
    assert fit.t_test("a-b - a").effect == pytest.approx(fit.params["a-b"] - fit.params["a"])
    assert fit.t_test(pd.Series({"a": 1, "a-b": 2})).effect == pytest.approx(fit.params.iloc[[0, 0, 2]].sum())


def test_many_equations(wide):
    assert_allclose(
        wide.t_test([f"{name} = 0" for name in wide.params.index] * 10).pvalue[:300], wide.pvalues
    )


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("x10 = 0", "x10"),
        ("x1 * x2 = 0", "multiply"),
        ("", "hypothesis"),
        (np.ones(3), "3 columns"),
        (np.zeros(7), "no estimate"),
        ((np.eye(7), [1, 2]), "2 values"),
        (np.full(7, np.nan), "missing"),
    ],
)
def test_bad_hypotheses(results, hypothesis, message):
    with pytest.raises(ValueError, match=message):
        results.t_test(hypothesis)


def test_a_level_with_one_row_does_not_void_its_term(frame):
    frame.loc[7, "g"] = "lone"
    with pytest.warns(IdentificationWarning, match="lone"):
        fit = SingleIndexModel.from_formula("y ~ g + x1", frame).fit()
    tests = fit.wald_test_terms()
    assert tests.table.loc["g", "pvalue"] == pytest.approx(fit.wald_test("g[T.b], g[T.c]").pvalue)
    assert "Leaves out 'g[T.lone]'" in str(tests)
